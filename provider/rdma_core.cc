#include "provider/rdma_core.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "provider/release.h"

namespace urxe::provider {
namespace {

constexpr size_t kContextRoom = 2048;
constexpr size_t kMostOperations = 128;
constexpr uint32_t kUnknownDriver = 0;

// verbs_qp::comp_mask follows ibv_qp_ex, which gained wr_flush in rdma-core 45.
constexpr size_t kAfterAtomicWrite = offsetof(ibv_qp_ex, wr_atomic_write) + sizeof(void*);
constexpr uint64_t kQpIsExtended = 1 << 1;

struct Library {
  size_t layout;  // The index into Slots.
  bool has_wr_flush;
  void* (*init_and_alloc_context)(ibv_device* device, int fd, size_t size, void* offset,
                                  uint32_t driver);
  void (*set_ops)(void* verbs_context, const void* ops);
  void (*uninit_context)(void* verbs_context);
} library;

template <typename Function>
bool Find(void* handle, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(handle, name));
  return function != nullptr;
}

void Put(VerbsQp& qp, size_t slot, uint64_t value) {
  std::memcpy(reinterpret_cast<std::byte*>(&qp) + kAfterAtomicWrite + slot * sizeof(void*), &value,
              sizeof(value));
}

using RegisterDriver = void(const DeviceOps* ops);

// Null if this libibverbs is not one that we know.
RegisterDriver* Learn(void* handle) {
  if (!IsKnown(ReleaseOf(handle))) return nullptr;
  RegisterDriver* register_driver = nullptr;
  if (Find(handle, "verbs_register_driver_34", register_driver) ||
      Find(handle, "verbs_register_driver_57", register_driver)) {
    library.layout = 0;
  } else if (Find(handle, "verbs_register_driver_59", register_driver)) {
    library.layout = dlsym(handle, "ibv_query_port_speed") == nullptr ? 1 : 2;
  } else if (Find(handle, "verbs_register_driver_64", register_driver)) {
    library.layout = 3;
  } else if (Find(handle, "verbs_register_driver_65", register_driver)) {
    library.layout = 4;
  }

  decltype(ibv_qp_to_qp_ex)* to_extended = nullptr;
  if (!Find(handle, "_verbs_init_and_alloc_context", library.init_and_alloc_context) ||
      !Find(handle, "verbs_set_ops", library.set_ops) ||
      !Find(handle, "verbs_uninit_context", library.uninit_context) ||
      !Find(handle, "ibv_qp_to_qp_ex", to_extended)) {
    return nullptr;
  }
  VerbsQp probe{};
  Put(probe, 1, kQpIsExtended);
  library.has_wr_flush = to_extended(&probe.ex.qp_base) != nullptr;
  return register_driver;
}

}  // namespace

void VerbsQp::MarkExtended(Flush flush) {
  // urxedv_wr_flush knows both places.
  Put(*this, library.has_wr_flush ? 1 : 0, kQpIsExtended);
  Put(*this, library.has_wr_flush ? 0 : 2, reinterpret_cast<uintptr_t>(flush));
}

void RegisterProvider(const DeviceOps& ops) {
  void* handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (RegisterDriver* register_driver = handle != nullptr ? Learn(handle) : nullptr)
    return register_driver(&ops);
  std::fprintf(
      stderr,
      "urxe: our provider knows libibverbs %d to %d, not this one; using the stock rxe provider\n",
      kOldestRelease, kNewestRelease);
}

void* AllocateContext(ibv_device* device, int fd, std::initializer_list<Operation> operations) {
  void* context = library.init_and_alloc_context(device, fd, kContextRoom, nullptr, kUnknownDriver);
  if (context == nullptr) return nullptr;
  // An operation that is left out fails with EOPNOTSUPP.
  std::array<void*, kMostOperations> table{};
  for (const Operation& operation : operations)
    table[operation.slots[library.layout]] = operation.function;
  library.set_ops(context, table.data());
  return context;
}

// verbs_context grows at its front. The ibv_context at its end starts with the device.
ibv_context* ContextIn(void* verbs_context, const ibv_device* device) {
  auto* word = static_cast<const void**>(verbs_context);
  while (*word != device) ++word;
  return reinterpret_cast<ibv_context*>(word);
}

void FreeContext(ibv_context* context) {
  void* start = reinterpret_cast<std::byte*>(context + 1) - verbs_get_ctx(context)->sz;
  library.uninit_context(start);
  std::free(start);
}

}  // namespace urxe::provider
