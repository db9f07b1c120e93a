component_sources += \
	ompi/caller.cpp \
	ompi/caller.h \
	ompi/compatibility.cpp \
	ompi/compatibility.h \
	ompi/components.h \
	ompi/count_pvars.cpp \
	ompi/first_probe.h \
	ompi/flush_pvar.cpp \
	ompi/hook_component.cpp \
	ompi/monitor.cpp \
	ompi/monitor.h \
	ompi/openmpi.h \
	ompi/parameters.cpp \
	ompi/parameters.h \
	ompi/persistent.h \
	ompi/pvars.cpp \
	ompi/pvars.h \
	ompi/results.cpp \
	ompi/results.h \
	ompi/service_pvar.cpp \
	ompi/thread.cpp \
	ompi/thread.h \
	ompi/watch.cpp \
	ompi/watch.h
