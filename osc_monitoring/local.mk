component_sources += \
	osc_monitoring/component.cpp \
	osc_monitoring/operations.cpp \
	osc_monitoring/synchronisation.cpp
