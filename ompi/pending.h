// What a long call waits for, so that a deadlock can be named after the job's death.
#pragma once

#include <cstring>

#include "common/ledger/shared_time.h"
#include "ompi/openmpi.h"

namespace peerscope {

// How the chosen PML's requests can be read.
enum class RequestLayout {
    unknown,
    base,   // ob1's hold their peer and tag
    noted,  // those of ucx and cm get them from note_request()
};
inline RequestLayout request_layout = RequestLayout::unknown;
void find_request_layout();

inline bool pml_shows_requests() { return request_layout == RequestLayout::base; }

// The note lies in two members that only a free list with payloads uses. A request that is complete
// at once may be shared between threads, but then nobody reads its note.
struct RequestNote {
    std::int32_t peer;
    std::int32_t tag;
    std::uint32_t flags;
};
static_assert(offsetof(opal_free_list_item_t, ptr) ==
              offsetof(opal_free_list_item_t, registration) + sizeof(void*));

inline void note_request(Request request, const RequestNote& note) {
    std::memcpy(static_cast<void*>(&request->super.registration), &note, sizeof note);
}

// Must be called by the waiting thread, from within the call that its timer has notes on.
void describe_wait(ThreadTime& time);

}  // namespace peerscope
