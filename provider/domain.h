// Protection, parent, thread and XRC domains.
#pragma once

#include <infiniband/verbs.h>

namespace urxe::provider {

struct Pd {
  static Pd& Of(ibv_pd* pd) { return *reinterpret_cast<Pd*>(pd); }

  ibv_pd pd;
  // Null unless this is a parent domain that has them.
  decltype(ibv_parent_domain_init_attr::alloc) allocate;
  decltype(ibv_parent_domain_init_attr::free) release;
  void* allocator_context;
};

// The structs of verbs for these have no handle.
struct Td {
  ibv_td td;
  uint32_t handle;
};
struct Xrcd {
  static Xrcd* Of(ibv_xrcd* xrcd) { return reinterpret_cast<Xrcd*>(xrcd); }

  ibv_xrcd xrcd;
  uint32_t handle;
};

ibv_pd* AllocPd(ibv_context* context);
ibv_pd* AllocParentDomain(ibv_context* context, ibv_parent_domain_init_attr* attributes);
int DeallocPd(ibv_pd* pd);
ibv_pd* ImportPd(ibv_context* context, uint32_t handle);
void UnimportPd(ibv_pd* pd);

ibv_td* AllocTd(ibv_context* context, ibv_td_init_attr* attributes);
int DeallocTd(ibv_td* td);

ibv_xrcd* OpenXrcd(ibv_context* context, ibv_xrcd_init_attr* attributes);
int CloseXrcd(ibv_xrcd* xrcd);

}  // namespace urxe::provider
