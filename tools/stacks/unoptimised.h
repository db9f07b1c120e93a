// Tells from its machine code whether a function was compiled without optimisation.
#pragma once

#include <string_view>

namespace peerscope {

// Such code keeps every variable in its frame, and has none of an optimiser's habits. A frame
// pointer alone, or a volatile variable, is not enough. False for any other processor than x86-64.
bool is_unoptimised(std::string_view code);

}  // namespace peerscope
