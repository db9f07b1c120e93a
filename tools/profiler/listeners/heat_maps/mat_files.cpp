#include "tools/profiler/listeners/heat_maps/mat_files.h"

#include <unistd.h>

#include <cinttypes>

#include "common/base/output.h"

namespace peerscope::shim {
namespace {

constexpr std::array kinds{"pml", "coll", "osc", "all"};
constexpr std::array values{"msg", "size", "avg"};
constexpr std::size_t flush_size = 1U << 18U;

}  // namespace

void MatFiles::add_row(const Cell* cells, std::size_t count) {
    const Cell* end = cells + count;
    for (std::uint64_t column = 0; column < static_cast<std::uint64_t>(ranks_); ++column) {
        add_cell(cells != end && cells->column == column ? (cells++)->amounts : PeerTraffic{});
    }
    for (std::size_t index = 0; index < files_.size(); ++index) {
        if (files_[index].pending.append("\n").size() >= flush_size) flush(index);
    }
}

bool MatFiles::finish() {
    for (std::size_t index = 0; index < files_.size(); ++index) flush(index);
    return all_written_;
}

void MatFiles::add_cell(const PeerTraffic& amounts) {
    File* file = files_.data();
    // Where the rounding would leave nothing of a pair's traffic, it leaves 1.
    const auto add = [&file](const Amount& half, const Amount& whole) {
        const std::uint64_t messages =
            std::max<std::uint64_t>(half.messages, whole.messages > 0 ? 1 : 0);
        const Bytes least = whole.bytes > 0 ? 1 : 0;
        const Bytes bytes = std::max(half.bytes, least);
        const Bytes average = messages == 0 ? 0 : std::max(bytes / messages, least);
        for (const std::uint64_t value : {messages, bytes, average}) {
            Text& text = (file++)->pending;
            value == 0 ? text.append("0 ") : text.format("%" PRIu64 " ", value);
        }
    };
    Amount halves{};
    Amount all{};
    for (const Amount& amount : amounts) {
        const Amount half{amount.messages / 2, amount.bytes / 2};
        add(half, amount);
        halves.add(half);
        all.add(amount);
    }
    add(halves, all);
}

void MatFiles::flush(std::size_t index) {
    File& file = files_[index];
    const Text bytes = std::exchange(file.pending, Text());
    if (file.failed) return;
    Text path;
    path.format("%s/monitoring_%s_%s.mat", folder_, kinds[index / values.size()],
                values[index % values.size()]);
    const int error = (file.begun ? append_file : write_file)(path.c_str(), bytes);
    if (error != 0 && file.begun) unlink(path.c_str());
    if (error != 0 && std::exchange(all_written_, false)) {
        say("cannot write %s: %s. The job continues.", path.c_str(), std::strerror(error));
    }
    file.begun = true;
    file.failed = error != 0;
}

}  // namespace peerscope::shim
