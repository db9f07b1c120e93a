// Stand-ins for the functions through which C, C++, Fortran and Python open and close files. Unless
// checkpoint files are being timed, they only pass the call on.
//
// Each has a name of its own and an assembler label, because libc's headers rename and wrap these.
#include <dlfcn.h>
#include <fcntl.h>

#include <cstdarg>
#include <cstdio>

#include "tools/profiler/core/clock.h"
#include "tools/profiler/core/library.h"
#include "tools/profiler/listeners/lifecycle/checkpoint_files.h"

namespace peerscope::shim {
namespace {

template <typename Function>
Function* next(std::atomic<void*>& known, const char* name) {
    if (known.load(std::memory_order_relaxed) == nullptr) known = dlsym(RTLD_NEXT, name);
    return reinterpret_cast<Function*>(known.load(std::memory_order_relaxed));
}

int descriptor_of(int descriptor) { return descriptor; }
int descriptor_of(std::FILE* stream) { return stream == nullptr ? -1 : fileno(stream); }

template <typename Open>
auto timed_open(const char* path, Open open) {
    if (!times_checkpoint_files()) return open();
    const Nanoseconds began = monotonic_clock();
    const auto file = open();
    const int descriptor = descriptor_of(file);
    if (descriptor >= 0) note_open(descriptor, path, fcntl(descriptor, F_GETFL), began);
    return file;
}

template <typename File>
int timed_close(int (*close)(File), File file) {
    if (!times_checkpoint_files()) return close(file);
    OpenFile* timed = note_closing(descriptor_of(file));
    const int result = close(file);
    note_closed(timed);
    return result;
}

mode_t mode_in(std::va_list rest, int flags) {
    const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    return creates ? va_arg(rest, mode_t) : 0;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own
#define PEERSCOPE_STAND_IN(Result, name, parameters)                              \
    extern "C" PEERSCOPE_EXPORT Result stand_in_##name parameters __asm__(#name); \
    static std::atomic<void*> next_##name;                                        \
    Result stand_in_##name parameters

#define PEERSCOPE_NEXT(name) next<decltype(stand_in_##name)>(next_##name, #name)

#define PEERSCOPE_OPEN(Result, name, parameters, arguments)                      \
    PEERSCOPE_STAND_IN(Result, name, parameters) {                               \
        return timed_open(path, [&] { return PEERSCOPE_NEXT(name) arguments; }); \
    }

#define PEERSCOPE_OPEN_WITH_MODE(name, parameters, arguments)                    \
    PEERSCOPE_STAND_IN(int, name, parameters) {                                  \
        std::va_list rest;                                                       \
        va_start(rest, flags);                                                   \
        const mode_t mode = mode_in(rest, flags);                                \
        va_end(rest);                                                            \
        return timed_open(path, [&] { return PEERSCOPE_NEXT(name) arguments; }); \
    }
// NOLINTEND(bugprone-macro-parentheses)

PEERSCOPE_OPEN_WITH_MODE(open, (const char* path, int flags, ...), (path, flags, mode))
PEERSCOPE_OPEN_WITH_MODE(open64, (const char* path, int flags, ...), (path, flags, mode))
PEERSCOPE_OPEN_WITH_MODE(openat, (int at, const char* path, int flags, ...),
                         (at, path, flags, mode))
PEERSCOPE_OPEN_WITH_MODE(openat64, (int at, const char* path, int flags, ...),
                         (at, path, flags, mode))
PEERSCOPE_OPEN(int, __open_2, (const char* path, int flags), (path, flags))
PEERSCOPE_OPEN(int, __open64_2, (const char* path, int flags), (path, flags))
PEERSCOPE_OPEN(int, __openat_2, (int at, const char* path, int flags), (at, path, flags))
PEERSCOPE_OPEN(int, __openat64_2, (int at, const char* path, int flags), (at, path, flags))
PEERSCOPE_OPEN(int, creat, (const char* path, mode_t mode), (path, mode))
PEERSCOPE_OPEN(int, creat64, (const char* path, mode_t mode), (path, mode))
PEERSCOPE_OPEN(std::FILE*, fopen, (const char* path, const char* mode), (path, mode))
PEERSCOPE_OPEN(std::FILE*, fopen64, (const char* path, const char* mode), (path, mode))

PEERSCOPE_STAND_IN(int, close, (int file)) { return timed_close(PEERSCOPE_NEXT(close), file); }

PEERSCOPE_STAND_IN(int, fclose, (std::FILE * file)) {
    return timed_close(PEERSCOPE_NEXT(fclose), file);
}

}  // namespace peerscope::shim
