#include "tools/stacks/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

namespace peerscope {
namespace {

// libdw keeps each table that it has read, at some 100 bytes a row, until the file is closed.
constexpr std::size_t most_rows = 150'000;
constexpr int deepest_scope = 64;

bool is_system_header(const char* file) {
    return std::strncmp(file, "/usr/include/", 13) == 0 ||
           std::strstr(file, "/include/c++/") != nullptr ||
           std::strstr(file, "/lib/gcc/") != nullptr || std::strstr(file, "/lib/clang/") != nullptr;
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute{};
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) == 0 ? number : 0;
}

// One compiled source file.
class Unit {
public:
    struct Place {
        const char* file;
        int line;
        bool is_in_system_header;
    };

    Unit(Dwarf_Die& entry, const std::vector<std::uint64_t>& addresses)
        : entry_(entry), addresses_(addresses) {
        for_each_within(entry, [&](std::size_t index) {
            Dwarf_Line* row = dwarf_getsrc_die(&entry_, addresses_[index]);
            Place place{dwarf_linesrc(row, nullptr, nullptr), 0, false};
            if (place.file == nullptr || dwarf_lineno(row, &place.line) != 0 || place.line <= 0)
                return;
            place.is_in_system_header = is_system_header(place.file);
            places_[index] = place;
        });
        const auto needs_caller = [](const auto& one) { return one.second.is_in_system_header; };
        if (std::any_of(places_.begin(), places_.end(), needs_caller) &&
            dwarf_getsrcfiles(&entry_, &files_, nullptr) == 0) {
            find_callers(entry_, 0);
        }
    }

    [[nodiscard]] const std::map<std::size_t, Place>& places() const { return places_; }

    std::size_t rows_read() {
        Dwarf_Lines* rows = nullptr;
        std::size_t count = 0;
        return !places_.empty() && dwarf_getsrclines(&entry_, &rows, &count) == 0 ? count : 0;
    }

    std::string whole_path(const char* file) {
        Dwarf_Attribute attribute{};
        const char* folder = dwarf_formstring(dwarf_attr(&entry_, DW_AT_comp_dir, &attribute));
        return file[0] == '/' || folder == nullptr || folder[0] != '/'
                   ? file
                   : folder + ("/" + std::string(file));
    }

private:
    // False if the entry has code, and none of it is wanted.
    template <typename Visit>
    bool for_each_within(Dwarf_Die& entry, Visit visit) {
        bool has_code = false;
        bool has_any = false;
        Dwarf_Addr base = 0;
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        for (std::ptrdiff_t next = 0;
             (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
            has_code = true;
            // A linker leaves the code that it has dropped at 0.
            if (start == 0) continue;
            auto at = std::lower_bound(addresses_.begin(), addresses_.end(), start);
            for (; at != addresses_.end() && *at < end; ++at, has_any = true) {
                visit(static_cast<std::size_t>(at - addresses_.begin()));
            }
        }
        return has_any || !has_code;
    }

    // From the outside in, so that the innermost call outside the system's headers stays.
    void find_callers(Dwarf_Die& parent, int depth) {
        Dwarf_Die entry{};
        if (depth > deepest_scope || dwarf_child(&parent, &entry) != 0) return;
        do {
            const int tag = dwarf_tag(&entry);
            if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine &&
                tag != DW_TAG_lexical_block && tag != DW_TAG_namespace) {
                continue;
            }
            const char* file =
                tag == DW_TAG_inlined_subroutine
                    ? dwarf_filesrc(files_, number_of(entry, DW_AT_call_file), nullptr, nullptr)
                    : nullptr;
            const bool is_wanted = for_each_within(entry, [&](std::size_t index) {
                const auto place = places_.find(index);
                if (file != nullptr && !is_system_header(file) && place != places_.end() &&
                    place->second.is_in_system_header) {
                    place->second = {file, static_cast<int>(number_of(entry, DW_AT_call_line)),
                                     true};
                }
            });
            if (is_wanted) find_callers(entry, depth + 1);
        } while (dwarf_siblingof(&entry, &entry) == 0);
    }

    Dwarf_Die& entry_;
    const std::vector<std::uint64_t>& addresses_;
    Dwarf_Files* files_ = nullptr;
    std::map<std::size_t, Place> places_;
};

}  // namespace

// Through all units, since clang writes no index of their addresses.
bool find_lines(int file, const std::vector<std::uint64_t>& addresses, Nanoseconds deadline,
                const std::function<void(std::size_t, const std::string&, int)>& found) {
    for (Dwarf_Off offset = 0;;) {
        const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin(file, DWARF_C_READ),
                                                                 dwarf_end);
        for (std::size_t rows = 0; rows < most_rows;) {
            Dwarf_Off next = 0;
            std::size_t header = 0;
            Dwarf_Die entry{};
            if (dwarf == nullptr ||
                dwarf_nextcu(dwarf.get(), offset, &next, &header, nullptr, nullptr, nullptr) != 0 ||
                dwarf_offdie(dwarf.get(), std::exchange(offset, next) + header, &entry) ==
                    nullptr) {
                return true;
            }
            if (read_clock(CLOCK_PROCESS_CPUTIME_ID) > deadline) return false;
            Unit unit(entry, addresses);
            for (const auto& [index, place] : unit.places()) {
                found(index, unit.whole_path(place.file), place.line);
            }
            rows += unit.rows_read();
        }
    }
}

}  // namespace peerscope
