#include "common/collector/unrecorded.h"

#include <unistd.h>

#include <csignal>

#include "common/base/output.h"
#include "common/collector/detached.h"
#include "common/format/spool.h"

namespace peerscope {

void tell_site(const char* collector, const char* spool, const char* reason) {
    Text variable;
    variable.format("%s=%s", unrecorded_variable, note_path(spool, reason).c_str());
    start_detached({{collector, "note", nullptr, nullptr}, variable.c_str(), -1});
}

void leave_note_and_exit(const char* path) {
    constexpr unsigned patience_seconds = 60;
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    static_cast<void>(std::signal(SIGALRM, SIG_DFL));
    sigprocmask(SIG_UNBLOCK, &alarms, nullptr);
    alarm(patience_seconds);
    _exit(make_empty_file(path) ? 0 : 1);
}

}  // namespace peerscope
