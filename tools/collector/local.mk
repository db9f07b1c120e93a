# The collector. The components look for it beside themselves.

collectordir = $(pkglibdir)
collector_PROGRAMS = peerscope-collector
peerscope_collector_SOURCES = tools/collector/main.cpp
peerscope_collector_CXXFLAGS = $(loadable_cxxflags)
peerscope_collector_LDADD = libcommon.la -lpthread
peerscope_collector_LINK = $(link_as_c)
