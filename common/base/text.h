// A growing string or byte buffer.
#pragma once

#include <cstdarg>

#include "common/base/vector.h"

namespace peerscope {

class Text {
public:
    Text() = default;
    explicit Text(const char* text) { append(text); }

    Text& append(const void* bytes, std::size_t size);
    Text& append(const char* text) { return append(text, std::strlen(text)); }
    [[gnu::format(printf, 2, 3)]] Text& format(const char* pattern, ...);
    [[gnu::format(printf, 2, 0)]] Text& vformat(const char* pattern, std::va_list arguments);

    // Appends text with backslash, tab, newline and carriage return escaped as in C.
    Text& append_escaped(const char* text);

    // False once an append has failed for lack of memory. Such a text must not be stored.
    [[nodiscard]] bool whole() const { return whole_; }

    [[nodiscard]] const char* c_str() const { return bytes_.empty() ? "" : bytes_.data(); }
    [[nodiscard]] std::size_t size() const { return bytes_.empty() ? 0 : bytes_.size() - 1; }
    [[nodiscard]] bool empty() const { return size() == 0; }
    char* data() { return bytes_.data(); }

private:
    // Room for `size` more bytes, or null.
    char* extend(std::size_t size);

    Vector<char> bytes_;  // ends with a NUL unless empty
    bool whole_ = true;
};

// As strtod, but with a decimal point whatever locale the application has chosen.
double read_number(const char* text, char** rest);

inline bool starts_with(const char* text, const char* prefix) {
    return std::strncmp(text, prefix, std::strlen(prefix)) == 0;
}

inline bool same_text(const char* one, const char* other) { return std::strcmp(one, other) == 0; }

}  // namespace peerscope
