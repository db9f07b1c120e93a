#include "ompi/comm_name.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace peerscope {
namespace {

constexpr const char* digits = "0123456789";
std::atomic<unsigned long> taken{0};  // 0 is MPI_COMM_WORLD's

}  // namespace

void note_profilers_communicator(Comm comm) {
    const char* number = std::strpbrk(name_of(comm), digits);
    if (number != nullptr) taken = std::strtoul(number, nullptr, 10);
}

CommName name_in_every_mode(const ompi_communicator_t* comm) {
    CommName name{};
    const char* rest = name_of(comm);
    char* end = name.data();
    const auto room = [&] { return static_cast<std::size_t>(&name.back() - end); };
    const bool has_moved = taken != 0 && (comm->c_flags & OMPI_COMM_NAMEISSET) == 0 &&
                           std::strlen(rest) < room() && std::strstr(rest, "0x") == nullptr;
    // No number gets longer, so all fits.
    while (const char* number = has_moved ? std::strpbrk(rest, digits) : nullptr) {
        end = std::copy(rest, number, end);
        const unsigned long value = std::strtoul(number, nullptr, 10);
        end += std::snprintf(end, room(), "%lu", value > taken ? value - 1 : value);
        rest = number + std::strspn(number, digits);
    }
    std::copy_n(rest, std::min(std::strlen(rest), room()), end);
    return name;
}

}  // namespace peerscope
