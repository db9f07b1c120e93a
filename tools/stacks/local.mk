# The program that samples stacks. The collector looks for it beside itself.

if BUILD_STACKS
collector_PROGRAMS += peerscope-stacks
endif
peerscope_stacks_SOURCES = \
	tools/stacks/address_space.cpp \
	tools/stacks/clock_event.cpp \
	tools/stacks/function_name.cpp \
	tools/stacks/imports.cpp \
	tools/stacks/main.cpp \
	tools/stacks/modules.cpp \
	tools/stacks/names.cpp \
	tools/stacks/node_sampler.cpp \
	tools/stacks/python_frames.cpp \
	tools/stacks/python_lines.cpp \
	tools/stacks/report.cpp \
	tools/stacks/sampled_rank.cpp \
	tools/stacks/source_lines.cpp \
	tools/stacks/tally.cpp \
	tools/stacks/unoptimised.cpp \
	tools/stacks/unwinder.cpp
peerscope_stacks_CPPFLAGS = $(AM_CPPFLAGS) $(LIBDW_CPPFLAGS)
peerscope_stacks_LDADD = libcommon.la $(LIBDW_LIBS) -lpthread
