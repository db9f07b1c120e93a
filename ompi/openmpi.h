// Open MPI's internal headers, made fit for C++, and the differences between 4.1, 5.0 and 6.0.
// Only modex.* has more of any, so that nothing else needs PMIx's headers.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>

#define OMPI_SKIP_MPICXX 1
#include <ompi_config.h>

#include <mpi.h>

// A few of the headers forget to say that they are C.
extern "C" {

#if OMPI_MAJOR_VERSION == 4 && OMPI_MINOR_VERSION == 1
#define PEERSCOPE_SINCE_5 0
// Its atomics in assembly, the default on aarch64, are hidden from C++. The compiler's do the same.
#undef OPAL_ASSEMBLY_BUILTIN
#define OPAL_ASSEMBLY_BUILTIN OPAL_BUILTIN_GCC
#include <opal/threads/thread_usage.h>
#elif (OMPI_MAJOR_VERSION == 5 || OMPI_MAJOR_VERSION == 6) && OMPI_MINOR_VERSION == 0
#define PEERSCOPE_SINCE_5 1
#include <opal/mca/threads/thread_usage.h>
#else
#error "peerscope supports Open MPI 4.1, 5.0 and 6.0"
#endif

// Its arguments rely on C's conversions from void*. Only inline functions that we never call use
// it.
#undef OPAL_THREAD_COMPARE_EXCHANGE_STRONG_PTR
#define OPAL_THREAD_COMPARE_EXCHANGE_STRONG_PTR(address, expected, desired) \
    (__builtin_trap(), false)

#if PEERSCOPE_SINCE_5
// This header opens extern "C" twice and closes it once.
#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>
#pragma push_macro("BEGIN_C_DECLS")
#pragma push_macro("END_C_DECLS")
#undef BEGIN_C_DECLS
#undef END_C_DECLS
#define BEGIN_C_DECLS
#define END_C_DECLS
#include <opal/util/event.h>
#pragma pop_macro("BEGIN_C_DECLS")
#pragma pop_macro("END_C_DECLS")

// communicator.h passes a void* as this function's last argument.
#include <opal/class/opal_hash_table.h>
#define opal_hash_table_get_value_ptr(table, key, size, value) \
    opal_hash_table_get_value_ptr(table, key, size, static_cast<void**>(value))
#endif

#if OMPI_MAJOR_VERSION >= 6
// The headers are in C11. This one passes a void* to these, in functions that we never call.
extern "C++" {
std::intptr_t opal_count_array_create(const void*);
std::intptr_t opal_count_array_create_c(const void*);
std::intptr_t opal_disp_array_create(const void*);
std::intptr_t opal_disp_array_create_c(const void*);
}
#define _Static_assert static_assert
#define _Alignof alignof
#include <opal/util/count_disp_array.h>
#endif

#include <ompi/communicator/communicator.h>
#undef opal_hash_table_get_value_ptr

#include <ompi/attribute/attribute.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/file/file.h>
#include <ompi/mca/bml/bml.h>
#include <ompi/mca/coll/base/coll_tags.h>
#include <ompi/mca/coll/coll.h>
#include <ompi/mca/hook/hook.h>
#include <ompi/mca/osc/osc.h>
#include <ompi/mca/pml/base/base.h>
#include <ompi/mca/pml/base/pml_base_request.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/mca/topo/topo.h>
#include <ompi/runtime/mpiruntime.h>
#include <ompi/win/win.h>
#include <opal/mca/base/base.h>
#include <opal/mca/base/mca_base_pvar.h>
#include <opal/mca/installdirs/installdirs.h>
#undef _Static_assert
#undef _Alignof

// Their own headers lead to files that Open MPI does not install.
OMPI_DECLSPEC extern mca_base_framework_t ompi_coll_base_framework;
OMPI_DECLSPEC extern mca_base_framework_t ompi_io_base_framework;
OMPI_DECLSPEC extern mca_base_framework_t ompi_osc_base_framework;
}

// What only one version has is weak, so that the other can load us far enough to be told why not.
#if PEERSCOPE_SINCE_5
#include <ompi/mca/part/part.h>
#pragma weak mca_part
#define PEERSCOPE_CALLS_PMIX 1
#define PEERSCOPE_HAS_PARTITIONED 1
#define PEERSCOPE_HAS_FILE_SET_INFO 1
#else
#pragma weak ompi_group_get_proc_ptr_raw
#define PEERSCOPE_CALLS_PMIX 0
#define PEERSCOPE_HAS_PARTITIONED 0
#define PEERSCOPE_HAS_FILE_SET_INFO 0
#endif

static_assert(!MCA_ompi_pml_DIRECT_CALL, "--enable-mca-direct leaves no PML calls to wrap");

namespace peerscope {

using Comm = ompi_communicator_t*;
using Type = ompi_datatype_t*;
using Request = ompi_request_t*;

struct InterfaceVersion {
    const char* framework;
    int major;
    int minor;
};
constexpr InterfaceVersion hook_interface{"hook", 1, 0};
constexpr InterfaceVersion pml_interface{"pml", 2, PEERSCOPE_SINCE_5 ? 1 : 0};

// What follows, up to the #endif, changed with the large counts and the split of libmpi.
// Count is of elements, Counts of those for each peer, and a window's Unit of bytes.
// A framework's list of static components holds a StaticEntry for each.
#if OMPI_MAJOR_VERSION >= 6
constexpr InterfaceVersion coll_interface{"coll", 3, 0};
constexpr InterfaceVersion osc_interface{"osc", 4, 0};

using Count = std::size_t;
using Counts = ompi_count_array_t;
using Displacements = ompi_disp_array_t;
using ByteDisplacements = ompi_disp_array_t;
using Unit = std::ptrdiff_t;
inline std::size_t count_at(Counts counts, int peer) { return ompi_count_array_get(counts, peer); }

using IoComponent = mca_io_base_component_3_0_0_t;
using IoModule = mca_io_base_module_3_0_0_t;
inline const IoComponent& io_of(const ompi_file_t* file) {
    return file->f_io_selected_component.v3_0_0;
}

using StaticEntry = const mca_base_component_t**;
inline const mca_base_component_t* component_in(StaticEntry entry) { return *entry; }
inline StaticEntry entry_for(const mca_base_component_t*& component) { return &component; }

// The bindings may be those of the standard ABI, whose handles are not these.
inline void when_freed(Comm comm, MPI_Comm_delete_attr_function* function) {
    ompi_attribute_fn_ptr_union_t copy{};
    ompi_attribute_fn_ptr_union_t remove{};
    copy.attr_communicator_copy_fn = [](Comm, int, void*, void*, void*, int* is_copied) {
        *is_copied = 0;
        return MPI_SUCCESS;
    };
    remove.attr_communicator_delete_fn = function;
    int key = MPI_KEYVAL_INVALID;
    if (ompi_attr_create_keyval(COMM_ATTR, copy, remove, &key, nullptr, 0, nullptr) != 0) return;
    ompi_attr_set_c(COMM_ATTR, comm, &comm->c_keyhash, key, nullptr, false);
    ompi_attr_free_keyval(COMM_ATTR, &key, false);
}
#else
constexpr InterfaceVersion coll_interface{"coll", 2, PEERSCOPE_SINCE_5 ? 4 : 0};
constexpr InterfaceVersion osc_interface{"osc", 3, 0};

using Count = int;
using Counts = const int*;
using Displacements = const int*;
using ByteDisplacements = const MPI_Aint*;
using Unit = int;
inline int count_at(Counts counts, int peer) { return counts[peer]; }

using IoComponent = mca_io_base_component_2_0_0_t;
using IoModule = mca_io_base_module_2_0_0_t;
inline const IoComponent& io_of(const ompi_file_t* file) {
    return file->f_io_selected_component.v2_0_0;
}

using StaticEntry = const mca_base_component_t*;
inline const mca_base_component_t* component_in(StaticEntry entry) { return entry; }
inline StaticEntry entry_for(const mca_base_component_t*& component) { return component; }

inline void when_freed(Comm comm, MPI_Comm_delete_attr_function* function) {
    int key = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, nullptr);
    PMPI_Comm_set_attr(comm, key, nullptr);
    PMPI_Comm_free_keyval(&key);
}
#endif

// How an entry of a communicator's list of collective modules begins.
struct EnabledCollective {
    opal_list_item_t item;
    int priority;
    mca_coll_base_module_t* module;
    const char* component_name;
};

// Calls visit(item) for each item of a list whose items begin with an opal_list_item_t.
template <typename Item, typename Visit>
void for_each_item(opal_list_t& list, Visit visit) {
    for (opal_list_item_t* item = opal_list_get_first(&list); item != opal_list_get_end(&list);
         item = opal_list_get_next(item)) {
        visit(*reinterpret_cast<Item*>(item));
    }
}

inline std::uint64_t bytes_of(std::size_t count, const ompi_datatype_t* type) {
    return count * type->super.size;
}

constexpr int first_nonblocking_tag = MCA_COLL_BASE_TAG_NONBLOCKING_BASE;

// Each nonblocking collective draws its own tags from this range, counting down.
constexpr bool is_nonblocking_tag(int tag) {
    return tag <= first_nonblocking_tag && tag >= MCA_COLL_BASE_TAG_NONBLOCKING_END;
}

// 4.1 sets up communicators with fixed tags from the middle of that range.
constexpr bool may_be_set_up_tag([[maybe_unused]] int tag) {
#if PEERSCOPE_SINCE_5
    return false;
#else
    return tag <= OMPI_COMM_ALLGATHER_TAG && tag >= OMPI_COMM_ALLREDUCE_TAG;
#endif
}

inline const char* name_of(const ompi_communicator_t* comm) {
    const char* name = comm->c_name;  // an array in 4.1, a pointer in 5.0
    return name == nullptr ? "" : name;
}

}  // namespace peerscope
