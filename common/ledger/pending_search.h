// Which of a wait's requests are pending, found in steps of a bounded length. A wait may have
// millions, and the search runs inside it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace peerscope {

// All zeros is a search that has not begun. It may lie in memory that the application overwrites.
class PendingSearch {
public:
    static constexpr std::uint32_t most_listed = 8;
    static constexpr std::uint32_t longest_step = 2048;

    // Goes on among `count` requests. is_pending(place) is asked of those that are listed, and of
    // `longest_step` more.
    template <typename IsPending>
    void step(std::uint32_t count, IsPending is_pending) {
        if (count <= longest_step || count != count_) *this = {};
        count_ = count;
        drop_completed(is_pending);
        const std::uint32_t end = std::min(count, next_ + longest_step);
        for (; next_ < end; ++next_) {
            if (!is_pending(next_)) continue;
            ++found_;
            if (listed_ < most_listed && std::find(begin(), this->end(), next_) == this->end()) {
                places_[listed_++] = next_;
            }
        }
        if (next_ < count) return;
        // Requests only ever complete, so two rounds that agree have seen the same ones.
        total_ = count <= longest_step || found_ == found_before_ ? found_ : 0;
        found_before_ = found_;
        next_ = found_ = 0;
    }

    // The places of some that were pending at the last step.
    [[nodiscard]] const std::uint32_t* begin() const { return places_.data(); }
    [[nodiscard]] const std::uint32_t* end() const {
        return begin() + std::min(listed_, most_listed);
    }

    // How many are pending; 0 until that has been the same for a whole round.
    [[nodiscard]] std::uint32_t total() const { return total_; }

private:
    template <typename IsPending>
    void drop_completed(IsPending is_pending) {
        std::uint32_t kept = 0;
        for (const std::uint32_t place : *this) {
            if (place < count_ && is_pending(place)) places_[kept++] = place;
        }
        if (kept != listed_) total_ = 0;
        listed_ = kept;
    }

    std::uint32_t count_;
    std::uint32_t next_;
    std::uint32_t found_;  // in this round
    std::uint32_t found_before_;
    std::uint32_t total_;
    std::uint32_t listed_;
    std::array<std::uint32_t, most_listed> places_;
};

}  // namespace peerscope
