// peerscope-agent [-uNAME | NAME=VALUE]... -- FILE NAME [ARGUMENT]...
// As env(1), but the program keeps the name that mpirun would have given it.
#include <unistd.h>

#include <cerrno>

#include "common/base/output.h"

int main(int count, char** words) {
    constexpr int cannot_run = 127;
    int next = 1;
    for (; next < count && !peerscope::same_text(words[next], "--"); ++next) {
        peerscope::starts_with(words[next], "-u") ? unsetenv(words[next] + 2) : putenv(words[next]);
    }
    if (next + 2 >= count) {
        peerscope::say("mpirun starts this program itself. See: peerscope env --help");
        return 2;
    }
    execvp(words[next + 1], words + next + 2);
    peerscope::say("cannot start %s: %s", words[next + 1], std::strerror(errno));
    return cannot_run;
}
