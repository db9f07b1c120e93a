# The last step in starting a rank with the profiler: see tools/peerscope/launch/preload.py.

agentdir = $(pkglibdir)
agent_PROGRAMS = peerscope-agent
peerscope_agent_SOURCES = tools/agent/main.cpp
peerscope_agent_CXXFLAGS = $(loadable_cxxflags)
peerscope_agent_LDADD = libcommon.la
peerscope_agent_LINK = $(link_as_c)
