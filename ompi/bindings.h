// Where the MPI routines themselves are. Up to 5.0 that is the library which has the frameworks.
// Since 6.0 each ABI has a library of its own on top of that one.
#pragma once

#include <array>

namespace peerscope {

struct Bindings {
    const void* base;  // of the library, as dladdr gives it; null if this entry is unused
    int (*library_version)(char* text, int* length);
    bool has_standard_abi;
};

// Those that are loaded now, by what they export and not by their names. False if there are none.
bool find_bindings();

const std::array<Bindings, 2>& bindings();

// Redirects the references of the bindings, and of the library that has the frameworks.
int rebind_in_openmpi(void* (*stand_in_for)(const char* name));

}  // namespace peerscope
