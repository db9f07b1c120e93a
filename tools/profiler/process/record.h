// One snapshot of the profiler's, on its way into the run folder. docs/run-folder.md is the
// specification.
#pragma once

#include "common/base/hash_map.h"
#include "common/format/frame.h"

namespace peerscope::shim {

class Record {
public:
    Record();

    // The position of a string in this record's names.
    std::uint32_t name(const char* text);

    void add_fact(const char* key, const char* value) { peerscope::add_fact(facts_, key, value); }

    // Rows of spec/stored.txt, such as stored::RoutineRow, which know their section.
    template <typename Row>
    void add(const Vector<Row>& rows) {
        frame_.add(rows);
    }

    template <typename Row, typename = decltype(Row::section)>
    void add(const Row& row) {
        frame_.add(row);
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
