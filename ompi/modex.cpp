#include "ompi/modex.h"

#include "common/base/rebinding.h"

// What only one version has is weak, as in openmpi.h.
#if PEERSCOPE_CALLS_PMIX
extern "C" {
#include <opal/mca/pmix/pmix-internal.h>
}
#pragma weak PMIx_Abort
#pragma weak PMIx_Get
#pragma weak PMIx_Put
#pragma weak opal_pmix_convert_jobid
#else
extern "C" {
#include <opal/mca/pmix/pmix.h>
}
#pragma weak opal_pmix
#pragma weak opal_value_t_class
#endif

namespace peerscope {
namespace {

void (*on_abort)(bool) = nullptr;

// Open MPI also aborts when it has lost its launcher, and the request then fails.
template <typename Request>
int watch_abort(Request request) {
    on_abort(true);
    const int status = request();
    if (status != 0) on_abort(false);
    return status;
}

}  // namespace

bool exchange_reaches_all() { return opal_pmix_collect_all_data; }

bool is_exchanged_before(Comm comm) {
    return !opal_pmix_base_async_modex ||
           (comm != &ompi_mpi_comm_world.comm && comm != &ompi_mpi_comm_self.comm);
}

#if PEERSCOPE_CALLS_PMIX

// 5.0 calls PMIx directly, through no table.
void watch_for_abort(void (*function)(bool)) {
    using Abort = decltype(&PMIx_Abort);
    // Volatile, or the call would go through the very slot that is changed, if we are in libmpi.
    static volatile Abort own = nullptr;
    if (PMIx_Abort == nullptr || std::exchange(on_abort, function) != nullptr) return;
    own = PMIx_Abort;
    rebind_in(reinterpret_cast<const void*>(ompi_mpi_abort), [](const char* symbol) {
        const Abort wrapper = [](int status, const char* text, pmix_proc_t* whom,
                                 std::size_t count) {
            return watch_abort([&] { return own(status, text, whom, count); });
        };
        return same_text(symbol, "PMIx_Abort") ? reinterpret_cast<void*>(wrapper) : nullptr;
    });
}

bool publish(const char* key, const char* text) {
    pmix_value_t value{};
    value.type = PMIX_STRING;
    value.data.string = const_cast<char*>(text);
    return PMIx_Put(PMIX_GLOBAL, key, &value) == PMIX_SUCCESS;
}

Text published_by_rank_0(const char* key) {
    pmix_proc_t first{};
    opal_pmix_convert_jobid(first.nspace, ompi_proc_local()->super.proc_name.jobid);
    pmix_info_t optional{};
    std::strncpy(optional.key, PMIX_OPTIONAL, PMIX_MAX_KEYLEN);
    optional.value.type = PMIX_BOOL;
    optional.value.data.flag = true;
    pmix_value_t* value = nullptr;
    Text text;
    if (PMIx_Get(&first, key, &optional, 1, &value) != PMIX_SUCCESS) return text;
    if (value->type == PMIX_STRING) {
        text.append(value->data.string);
        std::free(value->data.string);
    }
    std::free(value);
    return text;
}

#else

namespace {

opal_value_t* new_value(const char* key, opal_data_type_t type) {
    auto* value = OBJ_NEW(opal_value_t);
    if (value == nullptr) return nullptr;
    value->key = strdup(key);
    value->type = type;
    return value;
}

void release(opal_value_t* value) {
    if (value != nullptr) OBJ_RELEASE(value);
}

}  // namespace

void watch_for_abort(void (*function)(bool)) {
    static opal_pmix_base_module_abort_fn_t own = nullptr;
    if (opal_pmix.abort == nullptr || std::exchange(on_abort, function) != nullptr) return;
    own = std::exchange(opal_pmix.abort, [](int status, const char* text, opal_list_t* whom) {
        return watch_abort([&] { return own(status, text, whom); });
    });
}

bool publish(const char* key, const char* text) {
    opal_value_t* value = new_value(key, OPAL_STRING);
    if (value == nullptr) return false;
    value->data.string = strdup(text);
    const bool done = opal_pmix.put(OPAL_PMIX_GLOBAL, value) == OPAL_SUCCESS;
    release(value);
    return done;
}

Text published_by_rank_0(const char* key) {
    Text text;
    opal_value_t* optional = new_value(OPAL_PMIX_OPTIONAL, OPAL_BOOL);
    if (optional == nullptr) return text;
    optional->data.flag = true;
    opal_list_t options;
    OBJ_CONSTRUCT(&options, opal_list_t);
    opal_list_append(&options, &optional->super);
    const opal_process_name_t first{ompi_proc_local()->super.proc_name.jobid, 0};
    opal_value_t* value = nullptr;
    if (opal_pmix.get(&first, key, &options, &value) == OPAL_SUCCESS && value != nullptr) {
        if (value->type == OPAL_STRING) text.append(value->data.string);
        release(value);
    }
    opal_list_remove_first(&options);
    OBJ_DESTRUCT(&options);
    release(optional);
    return text;
}

#endif

}  // namespace peerscope
