// The functions that came after rdma-core 28. They are looked up when they are called, so that the
// suite starts with any release, and skips the cases that need what it lacks.
#include <dlfcn.h>

#include <string>

#include <rdma/rdma_cma.h>

#include "tools/conform/isolated.h"

namespace {

template <typename Function>
Function* Later(const std::string& name) {
  void* function = dlsym(RTLD_NEXT, name.c_str());
  if (function == nullptr) urxe::conform::Skip("this release of rdma-core has no " + name);
  return reinterpret_cast<Function*>(function);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define URXE_LATER(result, name, parameters, ...) \
  result name parameters { return Later<decltype(name)>(#name)(__VA_ARGS__); }

// clang-format off
URXE_LATER(ibv_context*, ibv_import_device, (int fd), fd)
URXE_LATER(ibv_pd*, ibv_import_pd, (ibv_context* context, uint32_t handle), context, handle)
URXE_LATER(ibv_mr*, ibv_import_mr, (ibv_pd* pd, uint32_t handle), pd, handle)
URXE_LATER(ibv_dm*, ibv_import_dm, (ibv_context* context, uint32_t handle), context, handle)
URXE_LATER(void, ibv_unimport_pd, (ibv_pd* pd), pd)
URXE_LATER(void, ibv_unimport_mr, (ibv_mr* mr), mr)
URXE_LATER(void, ibv_unimport_dm, (ibv_dm* dm), dm)
URXE_LATER(int, rdma_set_local_ece, (rdma_cm_id* id, ibv_ece* ece), id, ece)
URXE_LATER(int, rdma_get_remote_ece, (rdma_cm_id* id, ibv_ece* ece), id, ece)
URXE_LATER(int, _ibv_query_gid_ex,
           (ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry* entry, uint32_t flags, size_t size),
           context, port, index, entry, flags, size)
URXE_LATER(ssize_t, _ibv_query_gid_table,
           (ibv_context* context, ibv_gid_entry* entries, size_t most, uint32_t flags, size_t size),
           context, entries, most, flags, size)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
