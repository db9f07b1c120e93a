// Which message a call is about. For a wait or test, that takes a memory of the open requests.
#pragma once

#include <optional>

#include "common/base/hash_map.h"
#include "tools/profiler/core/call.h"

namespace peerscope::shim {

// -1 where there is none, there are several, or it is not known.
struct Envelope {
    std::int32_t peer = -1;  // a world rank
    std::int32_t tag = -1;
    std::int64_t bytes = -1;
};

// From the arguments and status of a call that has succeeded.
Envelope envelope_of(const Call& call);

class OpenRequests {
public:
    // Whether follow() must see the routine's calls.
    static bool concerns(Routine routine);

    // The messages that a call has started or completed; nothing if it does neither.
    std::optional<Envelope> follow(const Call& call);

private:
    struct Request {
        Envelope envelope;
        MPI_Group senders;  // for a receive from any source
        bool receives;
        bool persistent;
        bool active;
    };

    // Open MPI returns one and the same handle for all operations that it completes at once. They
    // differ only in the variable that holds the handle. Each request is therefore kept twice:
    // with its variable, and with none.
    struct Key {
        MPI_Request handle;
        const void* variable;
    };

    struct Entry {
        Request request;
        std::uint64_t era;  // changes when the handle has been out of use
        std::uint32_t users;
        bool ambiguous;
    };

    void open(const Call& call);
    Request* find(const Call& call, int index);
    void close(const Call& call, int index);
    Envelope start(const Call& call);
    Envelope complete(const Call& call);

    HashMap<Key, Entry> entries_;
    std::uint64_t eras_ = 0;
};

}  // namespace peerscope::shim
