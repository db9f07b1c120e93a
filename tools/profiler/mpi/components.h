// The shim's link to the components that count traffic, through MPI_T.
#pragma once

#include "tools/profiler/process/job.h"

namespace peerscope::shim {

// Before Open MPI reads its parameters: switches the components on and names a run folder, unless
// the user has done so.
void prepare_environment();

// Just before MPI_Init. Afterwards it would load every unused component a second time, which takes
// 0.2 s, and replace the application's thread level with its own.
void start_tool_interface();

// After MPI_Init: fills in the job's service and folder.
void connect_to_components(Job& job);

// Before MPI_Finalize, which MPI_T must not outlive in Open MPI 4.1.
void disconnect_from_components();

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
