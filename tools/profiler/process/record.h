// One snapshot of the profiler's, on its way into the run folder. docs/profiler-format.md is the
// specification.
#pragma once

#include "common/base/hash_map.h"
#include "common/format/frame.h"

namespace peerscope::shim {

enum class Section : std::uint32_t {
    facts = 1,
    names = 2,
    routines = 16,
    spans = 17,
    call_sites = 18,
    call_log = 19,
    lifecycle = 20,
    comments = 21,
    path_threads = 22,
    path_phases = 23,
    path_waits = 24,
    path_shares = 25,
    path_rank = 26,
    clock_rounds = 27,
};

class Record {
public:
    Record();

    // The position of a string in this record's names.
    std::uint32_t name(const char* text);

    void add_fact(const char* key, const char* value) { peerscope::add_fact(facts_, key, value); }

    template <typename Row>
    void add_section(Section section, const Vector<Row>& rows) {
        frame_.add_section(static_cast<std::uint32_t>(section), rows);
    }

    // Appends the record to this node's file. A failure is reported once, and the job goes on.
    void store();

private:
    Frame frame_;
    Text facts_;
    Text names_;
    HashMap<std::uint64_t, std::uint32_t> positions_;
};

}  // namespace peerscope::shim
