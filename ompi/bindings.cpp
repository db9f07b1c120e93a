#include "ompi/bindings.h"

#include <dlfcn.h>

#include <algorithm>

#include "common/base/loaded_objects.h"
#include "common/base/rebinding.h"
#include "ompi/openmpi.h"

namespace peerscope {
namespace {

std::array<Bindings, 2> found{};

Dl_info object_at(const void* address) {
    Dl_info object{};
    dladdr(address, &object);
    return object;
}

// A library that merely uses MPI finds these too, but not within itself.
Bindings bindings_in(const char* path) {
    void* library = path[0] == '\0' ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return {};
    const void* send = dlsym(library, "PMPI_Send");
    void* version = dlsym(library, "PMPI_Get_library_version");
    const Dl_info object = object_at(send);
    const bool is_it = send != nullptr && version != nullptr && same_text(object.dli_fname, path) &&
                       dlsym(library, "ompi_mpi_init") != nullptr;
    const bool is_standard = is_it && has_standard_abi(library);
    dlclose(library);
    if (!is_it) return {};
    return {object.dli_fbase, reinterpret_cast<int (*)(char*, int*)>(version), is_standard};
}

// Data, not a function: an executable can stand in for the address of a library's function.
Dl_info frameworks() { return object_at(&ompi_io_base_framework); }

}  // namespace

bool find_bindings() {
    found = {bindings_in(frameworks().dli_fname)};
    auto* next = found.begin();
    if (next->base == nullptr) {
        for_each_loaded_object([&](const char* path) {
            if (next != found.end() && (*next = bindings_in(path)).base != nullptr) ++next;
        });
    }
    dlerror();  // the application must not find ours
    return found[0].base != nullptr;
}

const std::array<Bindings, 2>& bindings() { return found; }

int rebind_in_openmpi(void* (*stand_in_for)(const char*)) {
    int count = rebind_in(&ompi_io_base_framework, stand_in_for);
    for (const Bindings& one : found) {
        if (one.base == nullptr || one.base == frameworks().dli_fbase) continue;
        count += rebind_in(reinterpret_cast<const void*>(one.library_version), stand_in_for);
    }
    return count;
}

}  // namespace peerscope
