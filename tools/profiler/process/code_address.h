// Where in which file a piece of code lies.
#pragma once

#include <cstdint>

namespace peerscope::shim {

// The texts are never freed. They are empty for code outside any file, such as a JIT compiler's.
struct CodeAddress {
    const char* file;      // an absolute path
    const char* build_id;  // in hexadecimal; empty if the file has none
    std::uint64_t offset;  // as the file's symbols and debugging information count
};

CodeAddress locate(const void* code);

// The same, remembered. The callers take turns.
CodeAddress locate_once(const void* code);

}  // namespace peerscope::shim
