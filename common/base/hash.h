// A 64-bit hash of bytes. Group ids and job folder names come from it, so every rank must get the
// same value from the same bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace peerscope {

constexpr std::uint64_t hash_word(std::uint64_t word, std::uint64_t seed = 0) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    std::uint64_t state = (seed + 1) * golden_ratio ^ word;
    state = (state ^ state >> 32U) * golden_ratio;
    state = (state ^ state >> 29U) * golden_ratio;
    return state ^ state >> 32U;
}

inline std::uint64_t hash_bytes(const void* bytes, std::size_t size, std::uint64_t seed = 0) {
    const auto* next = static_cast<const char*>(bytes);
    for (std::size_t done = 0; done < size; done += sizeof seed) {
        std::uint64_t word = 0;
        std::memcpy(&word, next + done, size - done < sizeof word ? size - done : sizeof word);
        seed = hash_word(word, seed);
    }
    return seed;
}

inline std::uint64_t hash_text(const char* text, std::uint64_t seed = 0) {
    return hash_bytes(text, std::strlen(text) + 1, seed);
}

}  // namespace peerscope
