#include "common/ledger/labels.h"

namespace peerscope {

std::uint32_t Labels::number_of(const char* text) {
    const std::uint64_t hash = hash_text(text);
    if (by_hash_.find(hash) == nullptr) define(next_id_++, text);
    Label** label = by_hash_.find(hash);
    return label == nullptr ? 0 : (*label)->id;
}

void Labels::define(std::uint32_t id, const char* text) {
    const std::uint64_t hash = hash_text(text);
    if (by_hash_.find(hash) != nullptr) return;
    Label* label = arena_.add(Label{type_, id}, text, std::strlen(text) + 1);
    if (label != nullptr && !by_hash_.set(hash, label)) arena_.remove(label);
}

void Labels::clear() {
    by_hash_.for_each([this](std::uint64_t /*hash*/, Label* label) { arena_.remove(label); });
    by_hash_ = {};
    next_id_ = first_id_;
}

}  // namespace peerscope
