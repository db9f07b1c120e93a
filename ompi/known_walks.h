// Walks of the stack that need not be made again: the return addresses that each met, and where.
//
// A return address fixes the size of its frame. So each one that is found again proves that the
// next place to be read holds a return address too, and still belongs to the library.
#pragma once

#include "ompi/caller.h"

namespace peerscope {

// Any thread may recall, without a lock.
class KnownWalks {
public:
    // Those of one walk, innermost first.
    struct Frames {
        static constexpr std::size_t most = 23;
        std::array<StackFrame, most> list;
        std::size_t count = 0;
    };

    // `site` only says where to look.
    [[nodiscard]] const Caller* recall(Site site, StackFrame first) const {
        const Step* step = starts_[site % starts_.size()].load();
        for (; step != nullptr; step = step->otherwise.load()) {
            while (StackFrame{first.sp + step->offset, 0}.address() == step->address) ++step;
            if (step->address == 0) return &step->answer;
        }
        return nullptr;
    }

    // The frames must still be on the stack, and each of a fixed size.
    void remember(Site site, const Frames& frames, const Caller& answer);

    // No other thread may be recalling.
    void forget();

private:
    struct Step {
        std::uintptr_t offset;  // from the first frame
        Site address;           // 0 after the last frame, which matches nothing
        Caller answer;          // after the last frame
        // The same step of a walk that parts from this one here.
        mutable std::atomic<const Step*> otherwise;
    };

    struct Record {
        std::array<Step, Frames::most + 1> steps;
        Record* older;
    };

    std::array<std::atomic<const Step*>, 256> starts_{};
    Mutex mutex_;
    Record* newest_ = nullptr;
};

}  // namespace peerscope
