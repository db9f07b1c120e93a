component_sources += \
	coll_monitoring/algorithms.cpp \
	coll_monitoring/component.cpp \
	coll_monitoring/neighbours.cpp \
	coll_monitoring/routines.cpp \
	coll_monitoring/wrapper.cpp
