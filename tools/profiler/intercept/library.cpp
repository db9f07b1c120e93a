#include "tools/profiler/intercept/library.h"

#include <dlfcn.h>

#include <cctype>

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "common/base/loaded_objects.h"
#include "common/base/mutex.h"
#include "common/base/text.h"
#include "tools/profiler/intercept/routine.h"

// Fortran passes MPI_IN_PLACE and its like as the addresses of common blocks, which the application
// must share with libmpi. If it links the shim with --as-needed, the linker may drop libmpi, and
// then exports the blocks only because these lines ask for them.
// clang-format off
#define PEERSCOPE_SENTINELS(X) X(bottom) X(in_place) X(argv_null) X(argvs_null) X(errcodes_ignore) \
    X(status_ignore) X(statuses_ignore) X(unweighted) X(weights_empty)
// clang-format on
#define PEERSCOPE_DECLARE(name) \
    extern "C" [[gnu::weak]] PEERSCOPE_EXPORT char mpi_fortran_##name##_;
#define PEERSCOPE_MENTION(name) &mpi_fortran_##name##_,
PEERSCOPE_SENTINELS(PEERSCOPE_DECLARE)
[[gnu::used]] static const std::array sentinels{PEERSCOPE_SENTINELS(PEERSCOPE_MENTION)};

// The linker marks where the shim begins and ends.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern "C" PEERSCOPE_HIDDEN const char __ehdr_start, _end;

// GCC's AddressSanitizer refuses to follow a preloaded library, lest that replace malloc, which we
// do not. The program's own function of this name, and ASAN_OPTIONS, outrank this.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" PEERSCOPE_EXPORT const char* __asan_default_options() {
    return "verify_asan_link_order=0";
}

namespace peerscope::shim {

Library library;

namespace {

// One of several threads may find these at once; they all find the same.
std::atomic<void*> mpi_handle;
struct KnownNext {
    std::atomic<void*> function;
    std::atomic<bool> is_open_mpi;
};
std::array<std::array<KnownNext, routine_count>, language_count> known_next;

Dl_info object_at(const void* address) {
    Dl_info object{};
    dladdr(address, &object);
    return object;
}

bool is_ours(const void* address) { return address >= &__ehdr_start && address < &_end; }

Text symbol_of(const RoutineInfo& info, const char* prefix = "") {
    Text symbol(prefix);
    symbol.append(info.name).append(info.has_large_counts ? "_c" : "");
    return symbol;
}

// The application's own definition comes first: the linker copies libmpi's variables into it.
void* find_variable(const char* name) {
    void* address = dlsym(RTLD_DEFAULT, name);
    return address != nullptr ? address : dlsym(mpi_handle, name);
}

// Calls find() with the name as each Fortran compiler would spell it.
void* find_mangled(const char* stem, void* (*find)(const char*)) {
    Text name(stem);
    const std::size_t length = name.size();
    std::transform(name.data(), name.data() + length, name.data(), tolower);
    for (const char* suffix : {"_", "", "__"}) {
        if (void* address = find(Text(name.c_str()).append(suffix).c_str())) return address;
    }
    std::transform(name.data(), name.data() + length, name.data(), toupper);
    return find(name.c_str());
}

void* find_fortran_variable(const char* stem) { return find_mangled(stem, find_variable); }

void* find_next(const char* name, Language language, void* (*find)(const char*) = find_symbol) {
    if (language == Language::c) return find(name);
    if (language == Language::fortran) return find_mangled(name, find);
    void* found =
        may_have_f08ts ? find_mangled(Text(name).append("_f08ts").c_str(), find) : nullptr;
    return found != nullptr ? found : find_mangled(Text(name).append("_f08").c_str(), find);
}

// Linked with --as-needed, an application loses the MPI libraries whose every call the shim takes.
// They are found by the names that they had when the shim was built.
void load_dropped_library(Language language) {
    constexpr std::array stems{"libmpi", "libmpi_mpifh", "libmpi_usempif08"};
    Text path;
    path.format("%s/%s.so", PEERSCOPE_OMPI_LIBDIR, stems[static_cast<std::size_t>(language)]);
    dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
}

void fill_library() {
#define PEERSCOPE_FIND(name) library.name = find_variable(#name);
    PEERSCOPE_PREDEFINED_OBJECTS(PEERSCOPE_FIND)
#undef PEERSCOPE_FIND
    for (std::size_t index = 0; index < routine_count; ++index) {
        library.pmpi[index] = dlsym(mpi_handle, symbol_of(routine_table[index], "P").c_str());
    }
    library.fortran_in_place = find_fortran_variable("mpi_fortran_in_place");
    library.fortran_status_ignore = find_fortran_variable("mpi_fortran_status_ignore");
    library.fortran_statuses_ignore = find_fortran_variable("mpi_fortran_statuses_ignore");
    dlerror();  // our misses are not the application's errors
}

}  // namespace

void* find_symbol(const char* name) {
    if (is_ending()) return nullptr;
    if (void* address = dlsym(RTLD_NEXT, name)) return address;
    void* found = nullptr;
    for_each_loaded_object([&](const char* path) {
        if (found != nullptr || path[0] == '\0') return;
        void* object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        if (object == nullptr) return;
        found = dlsym(object, name);
        if (found != nullptr && is_ours(found)) found = nullptr;
        // The object that we take a symbol from stays open, so that the address stays valid.
        if (found == nullptr) dlclose(object);
    });
    dlerror();
    return found;
}

bool attach_library() {
    if (mpi_handle == nullptr) {
        // One that nothing else has reason to define.
        const void* landmark = find_symbol("PMPI_Type_get_true_extent");
        if (landmark == nullptr) return false;
        void* handle = dlopen(object_at(landmark).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        const bool is_readable = handle != nullptr && dlsym(handle, "ompi_mpi_init") != nullptr &&
                                 !has_standard_abi(handle);
        dlerror();
        if (!is_readable) return false;
        mpi_handle = handle;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_library);
    return true;
}

bool has_f08ts() {
    static std::atomic<int> known{-1};
    if (known < 0) known = find_mangled("pmpi_send_f08ts", find_symbol) != nullptr ? 1 : 0;
    return known == 1;
}

Next next_function(Routine routine, Language language) {
    auto& known = known_next[static_cast<std::size_t>(language)][index_of(routine)];
    if (void* function = known.function) return {function, known.is_open_mpi};

    const Text symbol = symbol_of(info_of(routine));
    const char* name = symbol.c_str();
    void* function = find_next(name, language);
    const bool asks_only = routine == Routine::Initialized || routine == Routine::Finalized;
    if (function == nullptr && !asks_only) {
        load_dropped_library(language);
        function = find_next(name, language);
    }
    // Without a PMPI twin it is a namesake: a serial stub, or mpi_init for multi-precision
    // integers.
    const bool is_open_mpi = function != nullptr && attach_library() &&
                             find_next(Text("P").append(name).c_str(), language) != nullptr;
    known.is_open_mpi = is_open_mpi;
    known.function = function;
    return {function, is_open_mpi};
}

void find_next_ahead(Routine routine) {
    next_function(routine, Language::c);
    for (const Language language : {Language::fortran, Language::fortran08}) {
        const auto quickly = [](const char* name) { return dlsym(RTLD_NEXT, name); };
        if (find_next(symbol_of(info_of(routine)).c_str(), language, quickly) != nullptr)
            next_function(routine, language);
    }
    dlerror();
}

bool has_earlier_wrapper(Routine routine) {
    const auto foreign = [](const char* name) -> void* {
        void* first = dlsym(RTLD_DEFAULT, name);
        return first == nullptr || is_ours(first) ? nullptr : first;
    };
    const Text name = symbol_of(info_of(routine));
    const bool found =
        foreign(name.c_str()) != nullptr || find_mangled(name.c_str(), foreign) != nullptr;
    dlerror();
    return found;
}

bool is_library_code(const void* address) {
    static Mutex mutex;
    static Immortal<HashMap<const void*, bool>> answers;
    {
        const Lock lock(mutex);
        if (const bool* answer = answers->find(address)) return *answer;
    }
    const char* path = object_at(address).dli_fname;
    const char* file = path == nullptr ? "" : basename(path);
    const bool answer = starts_with(file, "libmpi.") || starts_with(file, "libopen_mpi.") ||
                        starts_with(file, "libmpi_mpifh") || starts_with(file, "mca_") ||
                        starts_with(file, "libmca_");
    const Lock lock(mutex);
    answers->set(address, answer);
    return answer;
}

const char* shim_path() { return object_at(&library).dli_fname; }

}  // namespace peerscope::shim
