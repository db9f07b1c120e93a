// Timing the PML's calls. These wrappers lie beneath those that count, and know nothing of sites.
#include <tuple>

#include "ompi/first_probe.h"
#include "ompi/pending.h"
#include "ompi/timer.h"
#include "pml_monitoring/pml.h"

namespace peerscope {
namespace {

using Pml = mca_pml_base_module_t;
using Mode = mca_pml_base_send_mode_t;
using Flag = RoutineMeaning::Flag;

template <TimeKind Kind, CallWord Bits, auto Member>
struct Call : TimingRule<Kind, Bits> {
    static inline std::remove_reference_t<decltype(mca_pml.*Member)> next = nullptr;
};

template <TimeKind Kind, CallWord Bits, auto Member>
struct WithData : Call<Kind, Bits, Member> {
    template <typename... Rest>
    static bool is_large(const void* /*buffer*/, std::size_t count, Type type, Rest... /*rest*/) {
        return bytes_of(count, type) >= large_message;
    }
};

void note_envelope(Timer& timer, Comm comm, int peer, int tag) {
    timer.object = comm;
    timer.peer = peer;
    timer.tag = tag;
}

// A large send polls until its receiver has the data, so it shows its length by itself.
struct Send : Call<TimeKind::send, call_bit::envelope, &Pml::pml_send> {
    static void note(Timer& timer, const void* /*buffer*/, std::size_t /*count*/, Type /*type*/,
                     int peer, int tag, Mode /*mode*/, Comm comm) {
        note_envelope(timer, comm, peer, tag);
    }
};

struct Receive : WithData<TimeKind::receive, call_bit::envelope, &Pml::pml_recv> {
    static void note(Timer& timer, void* /*buffer*/, std::size_t /*count*/, Type /*type*/, int peer,
                     int tag, Comm comm, ompi_status_public_t* /*status*/) {
        note_envelope(timer, comm, peer, tag);
    }
};

template <TimeKind Kind, auto Member>
struct Probe : Call<Kind, call_bit::envelope, Member> {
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

// MPI_Isend and MPI_Irecv. As with sends, a compiler would spend a third of it on arguments.
template <auto Member>
struct Post : WithData<TimeKind::post, 0, Member> {
    using Function = std::remove_reference_t<decltype(mca_pml.*Member)>;

#if PEERSCOPE_SHORT_CUTS
    static inline const Function on_slow = Timed<Post, Function>::hot;

    // rsi is the count and rdx the type.
    template <typename... Arguments>
    PEERSCOPE_NAKED static int short_cut(Arguments... /*arguments*/) {
        // clang-format off
        asm("movq %c[type_size](%%rdx), %%rax\n"
            "imulq %%rsi, %%rax\n"
            "cmpq %[large], %%rax\n"
            "jae 2f\n"
            PEERSCOPE_FIND_THREAD
            "cmpl $0, %%fs:%c[call](%%r11)\n"
            "jne 1f\n"
            "subl $1, %%fs:%c[countdown](%%r11)\n"
            "js 2f\n"
            "1: jmp *%[next]\n"
            "2: jmp *%[slow]\n"
            :
            : [type_size] "i"(offsetof(ompi_datatype_t, super.size)), [large] "i"(large_message),
              [call] "i"(offsetof(ThreadState, timer.call)),
              [countdown] "i"(offsetof(ThreadState, timer.countdown)), [next] "m"(Post::next),
              [slow] "m"(on_slow));
        // clang-format on
    }
#endif

    static void install() {
        time_calls<Post>(mca_pml.*Member);
#if PEERSCOPE_SHORT_CUTS
        mca_pml.*Member = short_cut;
#endif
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
    time_calls<Send>(mca_pml.pml_send);
    time_calls<Receive>(mca_pml.pml_recv);
    time_calls<WithData<TimeKind::receive, 0, &Pml::pml_mrecv>>(mca_pml.pml_mrecv);
    Post<&Pml::pml_isend>::install();
    Post<&Pml::pml_irecv>::install();
    time_calls<WithData<TimeKind::post, 0, &Pml::pml_imrecv>>(mca_pml.pml_imrecv);
    time_calls<Probe<TimeKind::probe, &Pml::pml_probe>>(mca_pml.pml_probe);
    time_calls<Probe<TimeKind::probe, &Pml::pml_mprobe>>(mca_pml.pml_mprobe);
    time_calls<Probe<TimeKind::poll, &Pml::pml_iprobe>>(mca_pml.pml_iprobe);
    time_calls<Probe<TimeKind::poll, &Pml::pml_improbe>>(mca_pml.pml_improbe);
}

}  // namespace peerscope
