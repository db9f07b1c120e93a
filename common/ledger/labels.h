// Texts of one type, each stored once in an arena and known by a number. Not thread-safe.
#pragma once

#include "common/ledger/arena.h"

namespace peerscope {

class Labels {
public:
    Labels(Arena& arena, LabelType type, std::uint32_t first_id)
        : arena_(arena), type_(type), first_id_(first_id), next_id_(first_id) {}

    // The text's number, new if the text is; 0 if memory ran out.
    std::uint32_t number_of(const char* text);

    // Gives a new text a chosen number below `first_id`.
    void define(std::uint32_t id, const char* text);

    void clear();

private:
    Arena& arena_;
    LabelType type_;
    std::uint32_t first_id_;
    std::uint32_t next_id_;
    HashMap<std::uint64_t, Label*> by_hash_;
};

}  // namespace peerscope
