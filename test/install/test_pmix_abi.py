"""The shim's own description of PMIx agrees with PMIx's headers."""

CLAIMS = """
#include <pmix.h>
#include <cstddef>
#include <string_view>
#include "tools/profiler/mpi/pmix_abi.h"
using namespace peerscope::shim::pmix;

static_assert(success == PMIX_SUCCESS && not_supported == PMIX_ERR_NOT_SUPPORTED);
static_assert(int(Scope::global) == PMIX_GLOBAL && sizeof(Scope) == sizeof(pmix_scope_t));
static_assert(int(Type::boolean) == PMIX_BOOL && int(Type::string) == PMIX_STRING);
static_assert(int(Type::integer) == PMIX_INT && sizeof(Type) == sizeof(pmix_data_type_t));
static_assert(std::string_view(immediate_key) == PMIX_IMMEDIATE);
static_assert(std::string_view(timeout_key) == PMIX_TIMEOUT);
static_assert(sizeof(Process) == sizeof(pmix_proc_t));
static_assert(offsetof(Process, rank) == offsetof(pmix_proc_t, rank));
static_assert(sizeof(Value) == sizeof(pmix_value_t));
static_assert(offsetof(Value, data) == offsetof(pmix_value_t, data));
static_assert(sizeof(Info) == sizeof(pmix_info_t));
static_assert(offsetof(Info, flags) == offsetof(pmix_info_t, flags));
static_assert(offsetof(Info, value) == offsetof(pmix_info_t, value));
"""


def test_constants_and_layouts_are_those_of_pmix(source, succeed, tmp_path):
    (tmp_path / "claims.cpp").write_text(CLAIMS)
    flags = succeed(["pkg-config", "--cflags", "pmix"], tmp_path).split()
    succeed(["g++", "-std=c++17", "-fsyntax-only", f"-I{source}", *flags, "claims.cpp"], tmp_path)
