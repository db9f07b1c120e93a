// Puts a function of ours in the place of a shared library's while the process runs, so that a job
// which does not ask for it has nothing interposed.
#pragma once

namespace peerscope {

// Redirects the references of all loaded objects, and all later lookups: lazy binding, dlopen and
// dlsym. `original`, null at first, is filled in before the stand-in can be called. A name that
// nothing defines is left alone. Call it while the shim loads; it is never undone.
//
// False if some callers may still go round the stand-in. The process works as before either way.
bool rebind(const char* name, void* stand_in, void*& original);

// Redirects only the references of the object in which `address` lies, and reads no other.
void rebind_in(const void* address, const char* name, void* stand_in);

}  // namespace peerscope
