// The libraries of this process, those that were opened privately included.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "common/base/text.h"

namespace peerscope {

// Calls visit(path), which may open it: the loader's lock is held only while they are listed.
template <typename Visit>
void for_each_loaded_object(Visit visit) {
    Text paths;
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* list) {
            static_cast<Text*>(list)->append(object->dlpi_name, std::strlen(object->dlpi_name) + 1);
            return 0;
        },
        &paths);
    const char* end = paths.c_str() + paths.size();
    for (const char* path = paths.c_str(); path < end; path += std::strlen(path) + 1) visit(path);
}

// Of an MPI library, by its handle from dlopen. Its handles and constants are then not Open MPI's.
inline bool has_standard_abi(void* library) {
    auto* ask = reinterpret_cast<int (*)(int*, int*)>(dlsym(library, "PMPI_Abi_get_version"));
    int major = -1;
    int minor = -1;
    return ask != nullptr && ask(&major, &minor) == 0 && major > 0;
}

}  // namespace peerscope
