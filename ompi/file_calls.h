// Makes all that the library sends during an MPI-IO call the work of that call.
//
// The stack would not do: ROMIO calls MPI routines as the application does, on the application's
// communicator too, and some of them through the wrappers of any PMPI tool.
#pragma once

namespace peerscope {

// Before the io framework is opened.
void wrap_file_calls();

}  // namespace peerscope
