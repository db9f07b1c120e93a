#include "ompi/gather.h"

#include <fcntl.h>

#include <cerrno>

#include "common/base/output.h"
#include "common/format/run_folder.h"
#include "ompi/modex.h"
#include "ompi/monitored_comm.h"
#include "ompi/survival.h"
#include "ompi/thread.h"

namespace peerscope {
namespace {

constexpr const char* key = "peerscope.gather";
constexpr int tag = -4;  // between MPI_ANY_TAG and the tags of the collectives
constexpr std::size_t piece_size = std::size_t{4} << 20U;

const char* folder = nullptr;
Text (*frames_to_come)() = nullptr;
bool offered = false;
bool gathering = false;

Comm world() { return &ompi_mpi_comm_world.comm; }

// A message is the host name, the file's suffix and the bytes to append.
void send(const char* suffix, const Text& bytes) {
    Text message = host_name();
    message.append("", 1).append(suffix, std::strlen(suffix) + 1);
    message.append(bytes.c_str(), bytes.size());
    if (bytes.empty() || !message.whole() || message.size() > INT32_MAX) return;
    // Synchronous, so that rank 0 has it before the barrier can end.
    const Inside inside(muted);
    mca_pml.pml_send(message.c_str(), message.size(), &ompi_mpi_byte.dt, 0, tag,
                     MCA_PML_BASE_SEND_SYNCHRONOUS, world());
}

int open_own(const char* suffix) {
    return open(node_path(folder, host_name().c_str(), suffix).c_str(), O_RDONLY | O_CLOEXEC);
}

std::size_t length_of(const stored::SnapshotHeader& header) { return header.length; }
std::size_t length_of(const stored::ChunkHeader& header) { return sizeof header + header.length; }

// Picks this rank's records out of a file to which all ranks of the node append.
template <typename Header>
void send_records(const char* suffix) {
    const int file = open_own(suffix);
    if (file < 0) return;
    Text piece;
    Header header{};
    for (off_t offset = 0;; offset += static_cast<off_t>(length_of(header))) {
        const Text start = read_part(file, offset, sizeof header);
        if (start.empty()) break;
        std::memcpy(&header, start.c_str(), sizeof header);
        if (header.magic != Header::magic_number || length_of(header) < sizeof header) break;
        if (header.rank == ompi_comm_rank(world())) {
            const Text bytes = read_part(file, offset, length_of(header));
            piece.append(bytes.c_str(), bytes.size());
        }
        if (piece.size() >= piece_size) send(suffix, std::exchange(piece, {}));
    }
    close(file);
    send(suffix, piece);
}

void send_history() {
    const Text suffix = collectors_suffix("history");
    const int file = open_own(suffix.c_str());
    if (file < 0) return;
    const auto size = static_cast<std::size_t>(std::max<off_t>(lseek(file, 0, SEEK_END), 0));
    for (std::size_t done = 0; done < size; done += piece_size) {
        send(suffix.c_str(),
             read_part(file, static_cast<off_t>(done), std::min(piece_size, size - done)));
    }
    close(file);
}

int append_message(const Vector<char>& message) {
    // The message ends with two NULs of ours.
    const char* host = message.data();
    const char* suffix = host + std::strlen(host) + 1;
    const char* bytes = suffix + std::strlen(suffix) + 1;
    const char* end = message.end() - 2;
    if (bytes > end || std::strchr(suffix, '/') != nullptr) return EBADMSG;
    Text piece;
    piece.append(bytes, static_cast<std::size_t>(end - bytes));
    return append_file(node_path(folder, host, suffix).c_str(), piece);
}

bool receive_one() {
    int found = 0;
    ompi_status_public_t status{};
    mca_pml.pml_iprobe(MPI_ANY_SOURCE, tag, world(), &found, &status);
    if (found == 0) return false;
    Vector<char> message;
    // Without memory the message is still taken, cut to nothing, so that its sender goes on.
    const std::size_t size = message.resize(status._ucount + 2) ? status._ucount : 0;
    mca_pml.pml_recv(message.data(), size, &ompi_mpi_byte.dt, status.MPI_SOURCE, tag, world(),
                     MPI_STATUS_IGNORE);
    const int error = size == 0 ? ENOMEM : append_message(message);
    static bool said = false;
    if (error != 0 && !std::exchange(said, true)) {
        say("cannot write other nodes' snapshots to %s: %s. They remain on those nodes.", folder,
            std::strerror(error));
    }
    return true;
}

int receive_all() {
    // Probing and receiving make progress too, and so come back here.
    static std::atomic<bool> busy{false};
    if (busy.exchange(true)) return 0;
    const bool world_exists = find_monitored(world()) != nullptr;
    while (world_exists && receive_one()) {
    }
    busy = false;
    return 0;
}

// MPI_COMM_SELF's attributes go in reverse order, so the application has had its last word.
int on_finalize(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
    if (offered) {
        gathering = opal_progress_register(receive_all) == OPAL_SUCCESS;
        return MPI_SUCCESS;
    }
    send_records<stored::SnapshotHeader>("snap");
    send_records<stored::ChunkHeader>("trace");
    send("snap", frames_to_come());
    if (has_started_collector()) send_history();
    return MPI_SUCCESS;
}

bool on_one_node() {
    return static_cast<int>(opal_process_info.num_local_peers) + 1 >= ompi_proc_world_size();
}

bool is_apart() {
    const Text first_host = published_by_rank_0(key);
    if (first_host.empty()) return false;
    const Text path = node_path(folder, first_host.c_str(), "snap");
    return access(path.c_str(), F_OK) != 0;
}

}  // namespace

void offer_to_gather(const Results& results) {
    if (results.origin().rank != 0 || on_one_node() || ompi_async_mpi_finalize) return;
    offered = publish(key, host_name().c_str());
}

void prepare_to_gather(const Results& results, Text (*last_frames)()) {
    folder = results.job_folder();
    frames_to_come = last_frames;
    if (folder == nullptr || on_one_node()) return;
    if (results.origin().rank == 0 ? !offered : !is_apart()) return;
    when_freed(&ompi_mpi_comm_self.comm, on_finalize);
}

void stop_gathering() {
    if (std::exchange(gathering, false)) opal_progress_unregister(receive_all);
}

}  // namespace peerscope
