// The MPI library, found at run time. The shim does not link to it: preloaded into a shell it must
// not load libmpi, and Python loads libmpi late and privately.
//
// Include this in place of mpi.h, and write PMPI_Send(..., MPI_COMM_WORLD) as usual: both are
// macros for what attach_library() found. Never call an MPI_* name, which is our own wrapper.
#pragma once

#include <array>

#include "tools/profiler/generated/names.h"

#define PEERSCOPE_EXPORT __attribute__((visibility("default")))
#define PEERSCOPE_HIDDEN __attribute__((visibility("hidden")))
#define PEERSCOPE_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PEERSCOPE_INLINE [[gnu::always_inline]] inline
#define PEERSCOPE_INLINE_LAMBDA __attribute__((always_inline))
#define PEERSCOPE_LIKELY(condition) __builtin_expect(static_cast<long>(condition), 1)
#define PEERSCOPE_UNLIKELY(condition) __builtin_expect(static_cast<long>(condition), 0)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define PEERSCOPE_PMPI(name, key)                                                                \
    (reinterpret_cast<decltype(&name)>(::peerscope::shim::library.pmpi[static_cast<std::size_t>( \
        ::peerscope::shim::Routine::key)]))

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) (static_cast<type>(::peerscope::shim::library.global))

namespace peerscope::shim {

// `fortran` is mpif.h and `use mpi`, which share their entry points.
enum class Language : std::uint8_t { c, fortran, fortran08 };
constexpr std::size_t language_count = 3;

struct Library {
#define PEERSCOPE_FIELD(name) void* name;
    PEERSCOPE_PREDEFINED_OBJECTS(PEERSCOPE_FIELD)
#undef PEERSCOPE_FIELD
    // NOLINTEND(bugprone-macro-parentheses)
    std::array<void*, routine_count> pmpi;
    void* fortran_in_place;
    void* fortran_status_ignore;
    void* fortran_statuses_ignore;
};

extern Library library PEERSCOPE_HIDDEN;

// Fills in `library`, once. False if the process has no Open MPI, or one with the standard ABI.
bool attach_library();

// Whether mpi_f08 passes buffers as descriptors. Ask it only within a call of that binding.
bool has_f08ts();

// What the application would have called without the shim: MPI, or another PMPI tool.
struct Next {
    void* function;  // null if there is none
    bool is_open_mpi;
};
Next next_function(Routine routine, Language language);

// In the languages that the process has, so that a first call need not ask the loader.
void find_next_ahead(Routine routine);

// Whether a wrapper of the application's or another tool's comes before the shim's.
bool has_earlier_wrapper(Routine routine);

// A symbol of any loaded object but the shim, even one that was opened privately. Null if there is
// none, and while the process ends.
void* find_symbol(const char* name);

// Whether the code at this address belongs to libmpi or one of its components.
bool is_library_code(const void* address);

// The path of the shim's own file.
const char* shim_path();

}  // namespace peerscope::shim
