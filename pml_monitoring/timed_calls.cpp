// Timing the PML's receives and probes. Sends are timed where they are counted.
#include <tuple>

#include "ompi/pending.h"
#include "ompi/timer.h"
#include "pml_monitoring/pml.h"

namespace peerscope {
namespace {

using Pml = mca_pml_base_module_t;
using Flag = RoutineMeaning::Flag;

template <TimeKind Kind, auto Member, CallWord::State State = CallWord::plain>
struct Call : TimingRule<Kind, State> {
    static inline std::remove_reference_t<decltype(mca_pml.*Member)> next = nullptr;
};

struct Receive : Call<TimeKind::receive, &Pml::pml_recv, CallWord::envelope> {
    static void note(Timer& timer, void* /*buffer*/, std::size_t /*count*/, Type /*type*/, int peer,
                     int tag, Comm comm, ompi_status_public_t* /*status*/) {
        note_envelope(timer, comm, peer, tag);
    }
};

template <TimeKind Kind, auto Member>
struct Probe : Call<Kind, Member, CallWord::envelope> {
    template <typename... Rest>
    static void note(Timer& timer, int peer, int tag, Comm comm, Rest... /*rest*/) {
        note_envelope(timer, comm, peer, tag);
    }
    template <typename... Rest>
    static bool found(int /*peer*/, int /*tag*/, Comm /*comm*/, const int* matched,
                      Rest... /*rest*/) {
        return *matched != 0;
    }
};

// For a PML whose requests do not show their peer and tag. `Rest` ends with the request.
template <auto Member, Flag Direction>
struct Noted {
    static inline std::remove_reference_t<decltype(mca_pml.*Member)> own = nullptr;

    template <typename Buffer, typename... Rest>
    static int post(Buffer buffer, std::size_t count, Type type, int peer, int tag, Rest... rest) {
        const int status = own(buffer, count, type, peer, tag, rest...);
        if (status == OMPI_SUCCESS)
            note_request(*std::get<Request*>(std::tuple{rest...}), {peer, tag, Direction});
        return status;
    }

    static void install() {
        own = mca_pml.*Member;
        mca_pml.*Member = post;
    }
};

// Its request may still carry the note of an earlier use.
mca_pml_base_module_imrecv_fn_t own_imrecv = nullptr;
int imrecv_without_note(void* buffer, std::size_t count, Type type, ompi_message_t** message,
                        Request* request) {
    const int status = own_imrecv(buffer, count, type, message, request);
    if (status == OMPI_SUCCESS) note_request(*request, {});
    return status;
}

void note_requests() {
    Noted<&Pml::pml_isend, Flag::sends>::install();
    Noted<&Pml::pml_isend_init, Flag::sends>::install();
    Noted<&Pml::pml_irecv, Flag::receives>::install();
    Noted<&Pml::pml_irecv_init, Flag::receives>::install();
    own_imrecv = std::exchange(mca_pml.pml_imrecv, imrecv_without_note);
}

}  // namespace

void wrap_timed_calls() {
    if (request_layout == RequestLayout::noted) note_requests();
    time_calls<Receive>(mca_pml.pml_recv);
    time_calls<Call<TimeKind::receive, &Pml::pml_mrecv>>(mca_pml.pml_mrecv);
    time_calls<Call<TimeKind::post, &Pml::pml_irecv>>(mca_pml.pml_irecv);
    time_calls<Call<TimeKind::post, &Pml::pml_imrecv>>(mca_pml.pml_imrecv);
    time_calls<Probe<TimeKind::probe, &Pml::pml_probe>>(mca_pml.pml_probe);
    time_calls<Probe<TimeKind::probe, &Pml::pml_mprobe>>(mca_pml.pml_mprobe);
    time_calls<Probe<TimeKind::poll, &Pml::pml_iprobe>>(mca_pml.pml_iprobe);
    time_calls<Probe<TimeKind::poll, &Pml::pml_improbe>>(mca_pml.pml_improbe);
}

}  // namespace peerscope
