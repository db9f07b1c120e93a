// A symbol as its programmer would write it.
#pragma once

#include <string>

namespace peerscope {

// C++'s loses its parameters and its result, and Fortran's __m_MOD_f becomes m::f. The copies that
// a compiler makes of a function get its name, but for those of OpenMP's regions.
std::string function_name(const char* symbol);

// Of two symbols for one address: `write` before `__write`, and MPI_Send before PMPI_Send.
bool is_better_symbol(const char* one, const char* other);

}  // namespace peerscope
