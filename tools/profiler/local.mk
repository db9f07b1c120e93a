# The profiler shim, and libpeerscope.

profiler_generated = \
	tools/profiler/generated/names.h \
	tools/profiler/generated/routines.inc \
	tools/profiler/generated/c.cpp \
	tools/profiler/generated/fortran.cpp

profiler_generator = \
	tools/profiler/intercept/generate/generate.py \
	tools/profiler/intercept/generate/header.py \
	spec/routines.py \
	spec/routines.txt \
	tools/profiler/intercept/generate/table.py \
	tools/profiler/intercept/generate/wrappers.py

profiler_cppflags = $(OMPT_CPPFLAGS) -DPEERSCOPE_OMPI_LIBDIR=\"$(OMPI_LIBDIR)\"
lint_cppflags += $(profiler_cppflags) -Itools/profiler/api -Itest/mpi/programs
lint_cppflags += -Itest/support

tools/profiler/generated/stamp: $(profiler_generator) tools/profiler/intercept/installed_mpi.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	echo '#include "tools/profiler/intercept/installed_mpi.h"' | \
	$(CXX) -E -dD -I$(srcdir) $(MPI_CPPFLAGS) $(CPPFLAGS) -x c++ - >$(@D)/mpi.ii && \
	PYTHONPATH=$(srcdir) $(PYTHON) -B $(srcdir)/tools/profiler/intercept/generate/generate.py $(@D) <$(@D)/mpi.ii && touch $@

# A file, and not a flag, so that configuring again with Open MPI's source recompiles what reads it.
tools/profiler/generated/no_components.h: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '#define PEERSCOPE_NO_COMPONENTS "$(NO_COMPONENTS)"' >$@

# For `peerscope run`, which checks the names in its options.
routine_listdir = $(pkglibdir)
nodist_routine_list_DATA = tools/profiler/generated/routines.txt

$(profiler_generated) $(nodist_routine_list_DATA): tools/profiler/generated/stamp
	@test -f $@

BUILT_SOURCES += $(profiler_generated) tools/profiler/generated/no_components.h
CLEANFILES += $(profiler_generated) $(nodist_routine_list_DATA) \
	tools/profiler/generated/stamp tools/profiler/generated/mpi.ii \
	tools/profiler/generated/no_components.h

# It names no MPI library: see intercept/library.h. -z defs makes sure that it needs none.
pkglib_LTLIBRARIES += libpeerscope_profiler.la
nodist_libpeerscope_profiler_la_SOURCES = $(profiler_generated)
libpeerscope_profiler_la_SOURCES = \
	tools/profiler/api/peerscope.c \
	tools/profiler/dispatch/gates.cpp \
	tools/profiler/dispatch/general_call.cpp \
	tools/profiler/dispatch/lifetime.cpp \
	tools/profiler/dispatch/observed_paths.cpp \
	tools/profiler/dispatch/without_mpi.cpp \
	tools/profiler/intercept/library.cpp \
	tools/profiler/listeners/call_log/call_log.cpp \
	tools/profiler/listeners/call_sites/call_sites.cpp \
	tools/profiler/listeners/critical_path/channel.cpp \
	tools/profiler/listeners/critical_path/clocks.cpp \
	tools/profiler/listeners/critical_path/collectives.cpp \
	tools/profiler/listeners/critical_path/critical_path.cpp \
	tools/profiler/listeners/critical_path/delays.cpp \
	tools/profiler/listeners/critical_path/epochs.cpp \
	tools/profiler/listeners/critical_path/gaps.cpp \
	tools/profiler/listeners/critical_path/inbox.cpp \
	tools/profiler/listeners/critical_path/openmp/callbacks.cpp \
	tools/profiler/listeners/critical_path/openmp/tool.cpp \
	tools/profiler/listeners/critical_path/point_to_point.cpp \
	tools/profiler/listeners/critical_path/processor_watch.cpp \
	tools/profiler/listeners/critical_path/receive_order.cpp \
	tools/profiler/listeners/critical_path/requests.cpp \
	tools/profiler/listeners/critical_path/stretches.cpp \
	tools/profiler/listeners/critical_path/waits.cpp \
	tools/profiler/listeners/heat_maps/heat_maps.cpp \
	tools/profiler/listeners/heat_maps/mat_files.cpp \
	tools/profiler/listeners/lifecycle/checkpoint_files.cpp \
	tools/profiler/listeners/lifecycle/libc_files.cpp \
	tools/profiler/listeners/lifecycle/mpi_files.cpp \
	tools/profiler/listeners/lifecycle/suspension.cpp \
	tools/profiler/listeners/lifecycle/timing.cpp \
	tools/profiler/listeners/listeners.cpp \
	tools/profiler/listeners/marks.cpp \
	tools/profiler/listeners/phase_every/phase_every.cpp \
	tools/profiler/listeners/phases.cpp \
	tools/profiler/listeners/profile/profile.cpp \
	tools/profiler/listeners/trace/calls.cpp \
	tools/profiler/listeners/trace/clock_rounds.cpp \
	tools/profiler/listeners/trace/definitions.cpp \
	tools/profiler/listeners/trace/stream.cpp \
	tools/profiler/listeners/trace/thread_trace.cpp \
	tools/profiler/listeners/trace/trace.cpp \
	tools/profiler/listeners/trace/trace_file.cpp \
	tools/profiler/mpi/agreement.cpp \
	tools/profiler/mpi/clock_sync.cpp \
	tools/profiler/mpi/communicators.cpp \
	tools/profiler/mpi/components.cpp \
	tools/profiler/mpi/members.cpp \
	tools/profiler/mpi/own_traffic.cpp \
	tools/profiler/mpi/requests.cpp \
	tools/profiler/mpi/volume.cpp \
	tools/profiler/process/clock.cpp \
	tools/profiler/process/code_address.cpp \
	tools/profiler/process/messages.cpp \
	tools/profiler/process/record.cpp \
	tools/profiler/process/settings.cpp \
	tools/profiler/process/shared.cpp \
	tools/profiler/process/threads.cpp
libpeerscope_profiler_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(profiler_cppflags)
libpeerscope_profiler_la_CXXFLAGS = $(loadable_cxxflags)
libpeerscope_profiler_la_LIBADD = libcommon.la -ldl -lpthread
libpeerscope_profiler_la_LDFLAGS = -avoid-version -Wl,-z,defs -Wl,-z,nodelete \
	-Wl,--wrap=__cxa_atexit
libpeerscope_profiler_la_LINK = $(link_as_c) -rpath $(pkglibdir) $(libpeerscope_profiler_la_LDFLAGS)

include_HEADERS += tools/profiler/api/peerscope.h
lib_LTLIBRARIES += libpeerscope.la
libpeerscope_la_SOURCES = tools/profiler/api/peerscope.c

# Beside other libraries, where the linker and users of Open MPI's own shim look for it.
profiler_links = libpeerscope_profiler.so ompi_monitoring_prof.so

install-data-hook:
	$(MKDIR_P) "$(DESTDIR)$(libdir)"
	cd "$(DESTDIR)$(libdir)" && rm -f $(profiler_links) && for link in $(profiler_links); do \
		$(LN_S) $(PACKAGE)/libpeerscope_profiler.so $$link || exit 1; done

uninstall-hook:
	for link in $(profiler_links); do rm -f "$(DESTDIR)$(libdir)/$$link"; done
