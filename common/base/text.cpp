#include "common/base/text.h"

#include <clocale>
#include <cstdio>

namespace peerscope {

char* Text::extend(std::size_t size) {
    const std::size_t old_size = this->size();
    whole_ = whole_ && bytes_.resize(old_size + size + 1);
    return whole_ ? bytes_.data() + old_size : nullptr;
}

Text& Text::append(const void* bytes, std::size_t size) {
    if (size == 0) return *this;
    if (char* room = extend(size)) std::memcpy(room, bytes, size);
    return *this;
}

Text& Text::format(const char* pattern, ...) {
    std::va_list arguments;
    va_start(arguments, pattern);
    vformat(pattern, arguments);
    va_end(arguments);
    return *this;
}

Text& Text::vformat(const char* pattern, std::va_list arguments) {
    std::va_list again;
    va_copy(again, arguments);
    const int size = std::vsnprintf(nullptr, 0, pattern, again);
    va_end(again);
    whole_ = whole_ && size >= 0;
    if (char* room = extend(std::max(size, 0))) std::vsnprintf(room, size + 1, pattern, arguments);
    return *this;
}

Text& Text::append_escaped(const char* text) {
    constexpr const char* special = "\\\t\n\r";
    constexpr const char* letters = "\\tnr";
    for (; *text != '\0'; ++text) {
        if (const char* found = std::strchr(special, *text)) {
            append("\\").append(letters + (found - special), 1);
        } else {
            append(text, 1);
        }
    }
    return *this;
}

double read_number(const char* text, char** rest) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    if (plain == nullptr) return std::strtod(text, rest);
    const double number = strtod_l(text, rest, plain);
    freelocale(plain);
    return number;
}

}  // namespace peerscope
