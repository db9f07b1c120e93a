#include "common/collector/handover.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace peerscope {
namespace {

struct Carrier {
    iovec text;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{nullptr, 0, &text, 1, control.data(), control.size(), 0};
};

}  // namespace

bool send_with_file(int socket, const void* bytes, std::size_t size, int file) {
    Carrier carrier{{const_cast<void*>(bytes), size}};
    auto* control = reinterpret_cast<cmsghdr*>(carrier.control.data());
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof file);
    std::memcpy(CMSG_DATA(control), &file, sizeof file);
    if (file < 0) carrier.message.msg_controllen = 0;
    return sendmsg(socket, &carrier.message, MSG_NOSIGNAL) == static_cast<ssize_t>(size);
}

ssize_t receive_with_file(int socket, void* bytes, std::size_t size, int& file) {
    Carrier carrier{{bytes, size}};
    const ssize_t received = recvmsg(socket, &carrier.message, MSG_CMSG_CLOEXEC);
    const cmsghdr* control = received > 0 ? CMSG_FIRSTHDR(&carrier.message) : nullptr;
    file = -1;
    if (control != nullptr) std::memcpy(&file, CMSG_DATA(control), sizeof file);
    return received;
}

pid_t peer_of_same_user(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    const bool is_known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known && peer.uid == geteuid() ? peer.pid : -1;
}

}  // namespace peerscope
