unit_sources += \
	test/unit/collector_test.cpp \
	test/unit/containers_test.cpp \
	test/unit/fake_mpi.cpp \
	test/unit/fake_mpi.h \
	test/unit/growth_test.cpp \
	test/unit/inbox_test.cpp \
	test/unit/ledger_test.cpp \
	test/unit/mpi_model_test.cpp \
	test/unit/path_test.cpp \
	test/unit/pending_search_test.cpp \
	test/unit/ring_test.cpp \
	test/unit/sampler_test.cpp \
	test/unit/stacks_test.cpp \
	test/unit/support.h \
	test/unit/tag_log_test.cpp \
	test/unit/writers_test.cpp

# The parts of the profiler that run on fake_mpi.cpp.
unit_sources += \
	tools/profiler/listeners/critical_path/channel.cpp \
	tools/profiler/listeners/critical_path/inbox.cpp \
	tools/profiler/listeners/critical_path/receive_order.cpp \
	tools/profiler/mpi/communicators.cpp \
	tools/profiler/mpi/members.cpp \
	tools/profiler/mpi/volume.cpp

# Those of the stack sampler that need no libdw.
unit_sources += \
	tools/stacks/function_name.cpp \
	tools/stacks/python_lines.cpp \
	tools/stacks/tally.cpp
