#include "tools/profiler/core/general_call.h"

#include "tools/profiler/core/components.h"
#include "tools/profiler/core/fast_path.h"
#include "tools/profiler/core/job.h"
#include "tools/profiler/core/listeners.h"
#include "tools/profiler/core/phases.h"
#include "tools/profiler/core/volume.h"

namespace peerscope::shim {

__thread Diverted diverted;

namespace {

bool starts_mpi(Routine routine) {
    return routine == Routine::Init || routine == Routine::Init_thread;
}

void copy_first_of(const Call& call, std::initializer_list<Role> roles, std::int32_t& value) {
    for (const Role role : roles) {
        if (!call.has(role)) continue;
        value = call.integer(role);
        return;
    }
}

}  // namespace

GeneralCall::GeneralCall(const Diverted& what, void** arguments)
    : call_(what.routine, what.language, what.site, arguments) {}

GeneralCall::~GeneralCall() = default;

void* GeneralCall::enter() {
    const Next next = next_function(call_.routine_, call_.language_);
    next_ = next.function;
    is_open_mpi_ = next.is_open_mpi;
    if (!is_open_mpi_) return next_;

    const int error_position = call_.info_.fortran_error;
    if (call_.language_ != Language::c && error_position != absent &&
        call_.arguments_[error_position] == nullptr) {
        call_.arguments_[error_position] = &spare_error_;
    }
    if (call_.info_.family == Family::control) steer_before();
    if (!is_running()) return next_;

    call_.thread_ = own_thread();
    if (call_.thread_ == nullptr) return next_;
    call_.outer_ = call_.thread_->current;
    forget_handles(call_);
    counted_ = is_the_applications() && call_.capture();
    if (!counted_) return next_;

    describe_current_call();
    call_.start_ = call_.thread_->current.since = now();
    tell_before(call_);
    return next_;
}

void GeneralCall::leave(int result) {
    if (!is_open_mpi_) return;
    if (counted_) call_.end_ = now();
    if (call_.language_ == Language::c) {
        call_.error_ = result;
    } else if (call_.info_.fortran_error != absent) {
        call_.error_ = *static_cast<int*>(call_.arguments_[call_.info_.fortran_error]);
    }

    if (counted_) {
        Thread& thread = *call_.thread_;
        call_.own_duration_ = call_.end_ - thread.current.since;
        if (call_.succeeded()) call_.bytes_ = volume_of(call_);
        Tally& tally = (*thread.tallies.load(std::memory_order_acquire))[index_of(call_.routine_)];
        tally.add(call_.own_duration_);
        tally.bytes += call_.bytes_;

        // The conversions from C to Fortran return a handle, not an error.
        const bool usual = call_.succeeded() || call_.info_.volume == Volume::none;
        if (!tell_after(call_) && usual) prepare_fast_path(call_, next_);

        if (call_.nested()) {
            thread.current = call_.outer_;
            thread.current.since += call_.end_ - call_.start_;
        } else {
            thread.current.inside = false;
        }
    }
    if (call_.info_.family == Family::control) steer_after();
}

int GeneralCall::answer_without_mpi() {
    const bool asks_only =
        call_.routine_ == Routine::Initialized || call_.routine_ == Routine::Finalized;
    if (asks_only) *static_cast<int*>(call_.arguments_[0]) = 0;
    const int error = asks_only ? MPI_SUCCESS : MPI_ERR_OTHER;
    if (call_.language_ != Language::c && call_.info_.fortran_error != absent) {
        void* address = call_.arguments_[call_.info_.fortran_error];
        if (address != nullptr) *static_cast<int*>(address) = error;
    }
    return error;
}

bool GeneralCall::is_the_applications() const {
    if (!call_.nested()) return true;
    // Another tool may pass a Fortran call on to its C twin.
    if (call_.outer_.routine == call_.routine_ && call_.outer_.language != call_.language_) {
        return false;
    }
    return !is_library_code(call_.site_);
}

void GeneralCall::describe_current_call() {
    CurrentCall& current = call_.thread_->current;
    copy_first_of(call_, {Role::source, Role::destination, Role::target, Role::root}, current.peer);
    copy_first_of(call_, {Role::receive_tag, Role::send_tag}, current.tag);
    if (call_.has(Role::window)) current.handle = raw_handle(call_, Role::window);
    if (call_.has(Role::comm)) current.handle = raw_handle(call_, Role::comm);
    current.routine = call_.routine_;
    current.language = call_.language_;
    current.inside = true;
}

void GeneralCall::steer_before() {
    const Routine routine = call_.routine_;
    // MPI_T reads the MCA parameters too, and may do so first.
    if (starts_mpi(routine) || routine == Routine::T_init_thread) prepare_environment();
    if (starts_mpi(routine)) before_init();
    if (routine == Routine::Session_init) before_session();
    if (routine == Routine::Finalize) before_finalize();
    if (routine == Routine::Abort) before_abort();
    if (routine == Routine::Pcontrol && call_.integer(Role::level) == 1) set_recording(true);
}

void GeneralCall::steer_after() {
    const Routine routine = call_.routine_;
    if (starts_mpi(routine) && call_.succeeded()) after_init();
    if (routine == Routine::Finalize) after_finalize();
    // Open MPI answers only the first caller, with the level asked for. That was the shim.
    if (routine == Routine::T_init_thread && call_.succeeded() && is_running()) {
        int* provided = static_cast<int*>(call_.arguments_[1]);
        if (provided != nullptr) *provided = call_.integer(Role::level);
    }
    if (routine == Routine::Pcontrol && call_.integer(Role::level) == 0) set_recording(false);
}

}  // namespace peerscope::shim
