// The private interface of libibverbs to its providers, which no package installs. One binary
// serves every release, so it is declared here and looked up at run time.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

#include "provider/release.h"

namespace urxe::provider {

struct VerbsDevice {
  ibv_device device;
  std::array<uint64_t, 5> private_to_libibverbs;
  uint64_t core_support;
};

// Unless core_support has this, ibv_reg_mr strips the optional access flags.
inline constexpr uint64_t kCoreSupportsOptionalAccess = 1;

struct SysfsDevice;

struct DeviceOps {
  const char* name;
  uint32_t lowest_kernel_abi;
  uint32_t highest_kernel_abi;
  const void* match_table;
  const void* static_providers;
  bool (*match_device)(SysfsDevice* sysfs);
  void* (*alloc_context)(ibv_device* device, int fd, void* private_data);
  void* (*import_context)(ibv_device* device, int fd);  // Since rdma-core 31.
  VerbsDevice* (*alloc_device)(SysfsDevice* sysfs);
  void (*uninit_device)(VerbsDevice* device);
};

inline constexpr int kImportedMr = 2;  // VerbsMr::type

struct VerbsMr {
  ibv_mr mr;
  int type;
  int access;
};

// An ibv_qp_ex of any release, and what libibverbs keeps behind it.
struct VerbsQp {
  using Flush = void (*)(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, size_t length,
                         uint8_t type, uint8_t level);

  // Makes ibv_qp_to_qp_ex succeed, once `ex` is filled. `flush` may be null.
  void MarkExtended(Flush flush);

  ibv_qp_ex ex;
  std::array<uint64_t, 4> tail;
};

// A member of verbs_context_ops, and the releases of rdma-core that have it.
struct Operation {
  // NOLINTBEGIN(google-explicit-constructor): they are the rows of a table.
  template <typename Function>
  Operation(Function* implementation, int since = kOldestRelease, int until = kNewestRelease)
      : function(reinterpret_cast<void*>(implementation)), first(since), last(until) {}
  // One that is left to libibverbs, which mostly gives EOPNOTSUPP.
  Operation(const char* /*name*/, int since = kOldestRelease) : first(since) {}
  // NOLINTEND(google-explicit-constructor)

  void* function = nullptr;
  int first;
  int last = kNewestRelease;
};

// Registers the provider with the libibverbs that is loading it, or says why it cannot.
void RegisterProvider(DeviceOps& ops);

// Before rdma-core 44, libibverbs keeps something else where a program would look for the
// operation.
bool HasWrAtomicWrite();

// Returns libibverbs' verbs_context, whose size differs between releases; null on failure.
void* AllocateContext(ibv_device* device, int fd, std::initializer_list<Operation> operations);
ibv_context* ContextIn(void* verbs_context, const ibv_device* device);
void FreeContext(ibv_context* context);

}  // namespace urxe::provider
