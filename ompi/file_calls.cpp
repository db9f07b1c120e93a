#include "ompi/file_calls.h"

#include <tuple>

#include "ompi/monitor.h"
#include "ompi/openmpi.h"
#include "ompi/timer.h"

namespace peerscope {
namespace {

using Component = IoComponent;
using Module = IoModule;

// One of Open MPI's io components, of which it has up to two. Each file gets a copy of `wrapped`.
struct Backend {
    Component own;
    decltype(Component::io_file_query) query;  // ours, which marks the component's files
    Module module;
    Module wrapped;
    bool has_module;
};
std::array<Backend, 4> backends;
Mutex modules_mutex;

const Module& module_of(const ompi_file_t* file) {
    const Backend* backend = backends.data();
    while (backend->query != io_of(file).io_file_query) ++backend;
    return backend->module;
}

// A routine gets its cause at its first call, so that the results name only those in use.
struct Routine {
    const char* name;
    bool blocks_on_all;  // it is collective, and no start of a request
    std::atomic<Cause> known;

    Cause cause() {
        if (unlikely(known == no_cause)) known = ledger().cause_named(name);
        return known;
    }
};

template <auto Member>
struct FileCall {
    static inline Routine routine{};

    template <typename... Arguments>
    static int call(Arguments... arguments) {
        const Inside inside(routine.cause());
        const ompi_file_t* file = std::get<ompi_file_t*>(std::tuple{arguments...});
        const auto state = routine.blocks_on_all ? CallWord::communicator : CallWord::plain;
        const TimedScope timed(word_of(TimeKind::file, state, routine.cause()), file->f_comm);
        if constexpr (std::is_same_v<FileCall, FileCall<&Module::io_module_file_open>>) {
            note_io_component(io_of(file).io_version.mca_component_name);
        }
        return (module_of(file).*Member)(arguments...);
    }

    static void install(Module& module, const char* name) {
        routine.name = name;
        const auto has = [&](const char* part) { return std::strstr(name, part) != nullptr; };
        routine.blocks_on_all =
            !has("File_i") && (has("_all") || has("_ordered") || has("_set_") || has("_sync"));
        if (module.*Member != nullptr) module.*Member = call;
    }
};

// Those that are collective, or that may open the file or its shared pointer on demand: all but a
// few queries.
void wrap_module(Module& module) {
#define WRAP(name) (FileCall<&Module::io_module_file_##name>::install(module, "MPI_File_" #name))
    // clang-format off
    WRAP(open); WRAP(close); WRAP(set_size); WRAP(preallocate); WRAP(get_size); WRAP(set_view);
    WRAP(read_at); WRAP(read_at_all); WRAP(write_at); WRAP(write_at_all); WRAP(iread_at);
    WRAP(iwrite_at); WRAP(iread_at_all); WRAP(iwrite_at_all); WRAP(read); WRAP(read_all);
    WRAP(write); WRAP(write_all); WRAP(iread); WRAP(iwrite); WRAP(iread_all); WRAP(iwrite_all);
    WRAP(seek); WRAP(read_shared); WRAP(write_shared); WRAP(iread_shared); WRAP(iwrite_shared);
    WRAP(read_ordered); WRAP(write_ordered); WRAP(seek_shared); WRAP(get_position_shared);
    WRAP(read_at_all_begin); WRAP(read_at_all_end); WRAP(write_at_all_begin);
    WRAP(write_at_all_end); WRAP(read_all_begin); WRAP(read_all_end); WRAP(write_all_begin);
    WRAP(write_all_end); WRAP(read_ordered_begin); WRAP(read_ordered_end);
    WRAP(write_ordered_begin); WRAP(write_ordered_end); WRAP(set_atomicity); WRAP(sync);
    // clang-format on
#if PEERSCOPE_HAS_FILE_SET_INFO
    WRAP(set_info);
#endif
#undef WRAP
}

const Module* wrapped_module(Backend& backend, const Module* module) {
    if (module == nullptr || !is_monitoring()) return module;
    const Lock lock(modules_mutex);
    if (!std::exchange(backend.has_module, true)) {
        backend.wrapped = backend.module = *module;
        wrap_module(backend.wrapped);
    }
    return &backend.wrapped;
}

template <std::size_t Index>
struct ComponentCalls {
    static const Module* query(ompi_file_t* file, mca_io_base_file_t** data, int* priority) {
        Backend& backend = backends[Index];
        return wrapped_module(backend, backend.own.io_file_query(file, data, priority));
    }

    static int remove(const char* path, opal_info_t* info, mca_io_base_delete_t* data) {
        const Inside inside(is_monitoring() ? ledger().cause_named("MPI_File_delete") : no_cause);
        return backends[Index].own.io_delete_select(path, info, data);
    }

    static void install(Component& component) {
        // A component that is linked in keeps its wrappers from one session to the next.
        if (component.io_file_query == query) return;
        backends[Index] = {component, query, {}, {}, false};
        component.io_file_query = query;
        component.io_delete_select = remove;
    }
};

// The component's place, or a free one.
std::size_t index_of(const Component& component) {
    const auto fits = [&](const Backend& backend) {
        return backend.query == nullptr || same_text(backend.own.io_version.mca_component_name,
                                                     component.io_version.mca_component_name);
    };
    return std::find_if(backends.begin(), backends.end(), fits) - backends.begin();
}

mca_base_framework_open_fn_t own_open = nullptr;

int open_framework(mca_base_open_flag_t flags) {
    constexpr std::array<void (*)(Component&), backends.size()> installers{
        ComponentCalls<0>::install, ComponentCalls<1>::install, ComponentCalls<2>::install,
        ComponentCalls<3>::install};
    const int status = own_open(flags);
    if (status != OMPI_SUCCESS) return status;
    for_each_item<mca_base_component_list_item_t>(
        ompi_io_base_framework.framework_components, [&](const auto& item) {
            auto& component = *reinterpret_cast<Component*>(
                const_cast<mca_base_component_t*>(item.cli_component));
            const std::size_t index = index_of(component);
            if (index < installers.size()) installers[index](component);
        });
    return status;
}

}  // namespace

void wrap_file_calls() {
    auto& open = ompi_io_base_framework.framework_open;
    if (open != open_framework) own_open = std::exchange(open, open_framework);
}

}  // namespace peerscope
