common_sources += \
	common/service.h
