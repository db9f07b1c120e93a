// The line of an instruction, from a CPython code object's table.
#pragma once

#include <string_view>

namespace peerscope {

// `offset` is in bytes. `minor` is 10 for Python 3.10. 0 if the instruction has no line.
int python_line(std::string_view table, int first_line, long offset, int minor);

}  // namespace peerscope
