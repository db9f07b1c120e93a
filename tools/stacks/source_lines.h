// Files and lines, from a module's debugging information.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/clock.h"

namespace peerscope {

// Calls found(index, file, line) for those of the ascending addresses that have a line. Code that
// was inlined from a system header has the line that called it. Nothing is kept in memory. False if
// the process's own clock reached `deadline` first.
bool find_lines(int file, const std::vector<std::uint64_t>& addresses, Nanoseconds deadline,
                const std::function<void(std::size_t, const std::string&, int)>& found);

}  // namespace peerscope
