component_sources += \
	coll_monitoring/component.cpp \
	coll_monitoring/hooks.h \
	coll_monitoring/neighbours.cpp \
	coll_monitoring/neighbours.h \
	coll_monitoring/routines.cpp \
	coll_monitoring/rules.h \
	coll_monitoring/sinks.h \
	coll_monitoring/wrapper.cpp \
	coll_monitoring/wrapper.h
