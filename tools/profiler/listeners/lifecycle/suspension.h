// Notices when the process has been stopped and continued.
#pragma once

namespace peerscope::shim {

// Starts a thread that announces each suspend and resume, once the process runs again.
void watch_for_suspension();

}  // namespace peerscope::shim
