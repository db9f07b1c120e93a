component_sources += \
	pml_monitoring/component.cpp \
	pml_monitoring/origin.cpp \
	pml_monitoring/partitioned_sends.cpp \
	pml_monitoring/persistent_calls.cpp \
	pml_monitoring/sends.cpp \
	pml_monitoring/timed_calls.cpp
