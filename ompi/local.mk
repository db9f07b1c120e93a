component_sources += \
	ompi/caller.cpp \
	ompi/code.cpp \
	ompi/compatibility.cpp \
	ompi/comm_name.cpp \
	ompi/count_pvars.cpp \
	ompi/file_calls.cpp \
	ompi/flush_pvar.cpp \
	ompi/frame_rule.cpp \
	ompi/gather.cpp \
	ompi/hook_component.cpp \
	ompi/known_walks.cpp \
	ompi/modex.cpp \
	ompi/monitor.cpp \
	ompi/monitored_comm.cpp \
	ompi/parameters.cpp \
	ompi/pending.cpp \
	ompi/pvars.cpp \
	ompi/rank_time.cpp \
	ompi/results.cpp \
	ompi/service_pvar.cpp \
	ompi/set_up.cpp \
	ompi/survival.cpp \
	ompi/thread.cpp \
	ompi/time_pvars.cpp \
	ompi/timer.cpp \
	ompi/waits.cpp
