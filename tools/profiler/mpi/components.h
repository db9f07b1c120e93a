// The shim's link to the components that count traffic.
#pragma once

#include "tools/profiler/process/job.h"

namespace peerscope::shim {

// Before Open MPI reads its parameters: switches the components on and names a run folder, unless
// the user has done so.
void prepare_environment();

// After MPI_Init: fills in the job's service and folder.
void connect_to_components(Job& job);

// One of the components' performance variables, bound to MPI_COMM_WORLD or to nothing.
class Pvar {
public:
    // False if there is none.
    bool open(const char* name, int variable_class);
    void set_counting(bool counting) const;
    [[nodiscard]] int count() const { return count_; }

    // Reads count() values.
    bool read(unsigned long long* values) const;
    void close();

private:
    MPI_T_pvar_handle handle_ = nullptr;
    int count_ = 0;
};

}  // namespace peerscope::shim
