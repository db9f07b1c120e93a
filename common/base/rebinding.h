// Puts a function of ours in the place of a shared library's while the process runs, so that a job
// which does not ask for it has nothing interposed.
#pragma once

#include <cstdint>

namespace peerscope {

// Redirects the references of all loaded objects, and all later lookups: lazy binding, dlopen and
// dlsym. `original`, null at first, is filled in before the stand-in can be called. A name that
// nothing defines is left alone. Call it while the shim loads; it is never undone.
//
// False if some callers may still go round the stand-in. The process works as before either way.
bool rebind(const char* name, void* stand_in, void*& original);

// Redirects only the references of the object in which `address` lies, and reads no other. Those
// for which `stand_in_for` gives null stay. Returns how many were redirected.
int rebind_in(const void* address, void* (*stand_in_for)(const char* name));

// A function that takes integers and pointers alone, and no more than these, ignores those that are
// left over. So one stand-in fits all such, whatever version of their library is there.
using Word = std::uintptr_t;
using WordFunction = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                             Word);

}  // namespace peerscope
