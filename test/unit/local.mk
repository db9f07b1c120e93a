unit_sources += \
	test/unit/collector_test.cpp \
	test/unit/containers_test.cpp \
	test/unit/ledger_test.cpp \
	test/unit/path_test.cpp \
	test/unit/ring_test.cpp \
	test/unit/support.h \
	test/unit/tag_log_test.cpp \
	test/unit/writers_test.cpp
