common_sources += \
	common/base/ending.cpp \
	common/base/output.cpp \
	common/base/text.cpp \
	common/collector/collector.cpp \
	common/collector/collector_link.cpp \
	common/collector/last_calls.cpp \
	common/collector/time_profile.cpp \
	common/collector/watched_rank.cpp \
	common/format/frame.cpp \
	common/format/history.cpp \
	common/format/mca_files.cpp \
	common/format/prof_writer.cpp \
	common/format/run_folder.cpp \
	common/format/snapshot_writer.cpp \
	common/ledger/arena.cpp \
	common/ledger/changes.cpp \
	common/ledger/group.cpp \
	common/ledger/labels.cpp \
	common/ledger/ledger.cpp \
	common/ledger/ledger_freed.cpp \
	common/ledger/ledger_snapshots.cpp \
	common/ledger/routes.cpp \
	common/ledger/shared_memory.cpp \
	common/ledger/snapshot.cpp \
	common/ledger/tag_log.cpp
