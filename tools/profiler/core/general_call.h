// The general path of a wrapper: the profile for any arguments, and the listeners' events.
#pragma once

#include "tools/profiler/core/call.h"

namespace peerscope::shim {

struct Diverted {
    const void* site;
    Routine routine;
    Language language;
};

extern __thread Diverted diverted __attribute__((tls_model("initial-exec"), visibility("hidden")));

class GeneralCall {
public:
    GeneralCall(const Diverted& what, void** arguments);
    GeneralCall(const GeneralCall&) = delete;
    GeneralCall& operator=(const GeneralCall&) = delete;
    ~GeneralCall();

    // Returns the function to call with the arguments, which it may have changed; null if the
    // process has none.
    void* enter();

    // `result` is what a C routine returned. Fortran's is read from IERROR.
    void leave(int result);

    // In place of the call, for a program that only probes for MPI.
    int answer_without_mpi();

private:
    [[nodiscard]] bool is_the_applications() const;
    void describe_current_call();
    void steer_before();
    void steer_after();

    Call call_;
    void* next_ = nullptr;
    bool is_open_mpi_ = false;
    bool counted_ = false;
    int spare_error_ = MPI_SUCCESS;
};

}  // namespace peerscope::shim
