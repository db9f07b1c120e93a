// Stand-ins for the functions through which C, C++, Fortran and Python open and close files. They
// are put in place only if checkpoint files are to be timed.
#include <fcntl.h>

#include <cstdarg>
#include <cstdio>

#include "common/base/rebinding.h"
#include "tools/profiler/listeners/lifecycle/checkpoint_files.h"
#include "tools/profiler/process/clock.h"

namespace peerscope::shim {
namespace {

int descriptor_of(int descriptor) { return descriptor; }
int descriptor_of(std::FILE* stream) { return stream == nullptr ? -1 : fileno(stream); }

// Each stand-in is a type of its own, told from its likes by a number, and so has its own original.
template <typename StandIn>
void* original = nullptr;

template <typename StandIn, typename... Arguments>
auto timed_open(const char* path, Arguments... arguments) {
    const Nanoseconds began = monotonic_clock();
    const auto file = reinterpret_cast<decltype(&StandIn::call)>(original<StandIn>)(arguments...);
    const int descriptor = descriptor_of(file);
    if (descriptor >= 0) note_open(descriptor, path, fcntl(descriptor, F_GETFL), began);
    return file;
}

// `Folder` is the first parameter of openat, or nothing.
template <int number, typename File, typename Mode, typename... Folder>
struct Open {
    static File call(Folder... folder, const char* path, Mode mode) {
        return timed_open<Open>(path, folder..., path, mode);
    }
};

template <int number, typename... Folder>
struct VariadicOpen {
    static int call(Folder... folder, const char* path, int flags, ...) {
        const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
        std::va_list rest;
        va_start(rest, flags);
        const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
        va_end(rest);
        return timed_open<VariadicOpen>(path, folder..., path, flags, mode);
    }
};

template <typename File>
struct Close {
    static int call(File file) {
        OpenFile* timed = note_closing(descriptor_of(file));
        const int result = reinterpret_cast<decltype(&call)>(original<Close>)(file);
        note_closed(timed);
        return result;
    }
};

const char* first_missed = nullptr;

template <typename StandIn>
void replace(const char* name) {
    const bool whole = rebind(name, reinterpret_cast<void*>(&StandIn::call), original<StandIn>);
    if (!whole && first_missed == nullptr) first_missed = name;
}

}  // namespace

const char* time_libc_files() {
    replace<Close<int>>("close");
    replace<Close<std::FILE*>>("fclose");
    replace<VariadicOpen<0>>("open");
    replace<VariadicOpen<1>>("open64");
    replace<VariadicOpen<0, int>>("openat");
    replace<VariadicOpen<1, int>>("openat64");
    replace<Open<0, int, int>>("__open_2");
    replace<Open<1, int, int>>("__open64_2");
    replace<Open<0, int, int, int>>("__openat_2");
    replace<Open<1, int, int, int>>("__openat64_2");
    replace<Open<0, int, mode_t>>("creat");
    replace<Open<1, int, mode_t>>("creat64");
    replace<Open<0, std::FILE*, const char*>>("fopen");
    replace<Open<1, std::FILE*, const char*>>("fopen64");
    return first_missed;
}

}  // namespace peerscope::shim
