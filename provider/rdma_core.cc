#include "provider/rdma_core.h"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace urxe::provider {
namespace {

constexpr size_t kContextRoom = 2048;
constexpr size_t kMostOperations = 128;
constexpr uint32_t kUnknownDriver = 0;

// verbs_qp::comp_mask follows ibv_qp_ex, which gained wr_atomic_write in rdma-core 44, and then
// wr_flush in 45. These are the words from there on.
enum Word : uint8_t { kAtomicWrite, kFlush, kAfterFlush, kSpareForFlush };
constexpr uint64_t kQpIsExtended = 1 << 1;

// A library's name may not tell its release. These symbols came with each change to its structs.
constexpr std::array<std::pair<int, const char*>, 10> kSymbolsOfReleases{{
    {65, "verbs_register_driver_65"},
    {64, "verbs_register_driver_64"},
    {62, "ibv_query_port_speed"},
    {59, "verbs_register_driver_59"},
    {36, "ibv_query_qp_data_in_order"},
    {35, "ibv_import_dm"},
    {34, "ibv_reg_dmabuf_mr"},
    {33, "verbs_register_driver_33"},
    {31, "ibv_import_pd"},
    {28, "ibv_reg_mr_iova2"},
}};

struct Library {
  int layout;  // The first release with the same structs.
  Word comp_mask;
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

void Put(VerbsQp& qp, Word word, uint64_t value) {
  std::memcpy(reinterpret_cast<std::byte*>(&qp) + offsetof(ibv_qp_ex, wr_atomic_write) +
                  word * sizeof(void*),
              &value, sizeof(value));
}

// It may have any name, and be one of several: Python wheels bring their own.
void* LoadingLibrary() {
  void* found = nullptr;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        Dl_info caller{};
        if (dladdr(reinterpret_cast<void*>(_Unwind_GetIP(frame)), &caller) == 0)
          return _URC_NO_REASON;
        // After dlmopen, opening the dynamic linker would make it abort at exit.
        if (reinterpret_cast<uintptr_t>(caller.dli_fbase) == _r_debug.r_ldbase)
          return _URC_NO_REASON;
        void* handle = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        if (handle == nullptr || dlsym(handle, "verbs_set_ops") == nullptr) return _URC_NO_REASON;
        *static_cast<void**>(result) = handle;
        return _URC_END_OF_STACK;
      },
      &found);
  return found != nullptr ? found : dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

using RegisterDriver = void(const void* ops);

// Null if this libibverbs is not one that we know.
RegisterDriver* Learn(void* handle) {
  const auto* layout = std::ranges::find_if(
      kSymbolsOfReleases, [&](const auto& each) { return dlsym(handle, each.second) != nullptr; });
  if (!IsKnown(ReleaseOf(handle)) || layout == kSymbolsOfReleases.end()) return nullptr;
  library.layout = layout->first;
  RegisterDriver* register_driver = nullptr;
  for (int abi = kOldestProviderAbi; abi <= kNewestRelease && register_driver == nullptr; ++abi) {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "verbs_register_driver_%d", abi);
    Find(handle, name.data(), register_driver);
  }

  decltype(ibv_qp_to_qp_ex)* to_extended = nullptr;
  if (!Find(handle, "_verbs_init_and_alloc_context", library.init_and_alloc_context) ||
      !Find(handle, "verbs_set_ops", library.set_ops) ||
      !Find(handle, "verbs_uninit_context", library.uninit_context) ||
      !Find(handle, "ibv_qp_to_qp_ex", to_extended)) {
    return nullptr;
  }
  for (const Word word : {kAtomicWrite, kFlush, kAfterFlush}) {
    VerbsQp probe{};
    Put(probe, library.comp_mask = word, kQpIsExtended);
    if (to_extended(&probe.ex.qp_base) != nullptr) return register_driver;
  }
  return nullptr;
}

}  // namespace

bool HasWrAtomicWrite() { return library.comp_mask != kAtomicWrite; }

void VerbsQp::MarkExtended(Flush flush) {
  // urxedv_wr_flush finds the operation in its usual word, or else the flag that sends it on.
  Put(*this, kFlush, kQpIsExtended);
  Put(*this, library.comp_mask > kFlush ? kFlush : kSpareForFlush,
      reinterpret_cast<uintptr_t>(flush));
  Put(*this, library.comp_mask, kQpIsExtended);
}

void RegisterProvider(DeviceOps& ops) {
  void* handle = LoadingLibrary();
  if (RegisterDriver* register_driver = handle != nullptr ? Learn(handle) : nullptr) {
    if (library.layout < 31)
      std::memmove(&ops.import_context, &ops.alloc_device,
                   sizeof(ops) - offsetof(DeviceOps, alloc_device));
    return register_driver(&ops);
  }
  std::fprintf(
      stderr,
      "urxe: our provider knows libibverbs %d to %d, not this one; using the stock rxe provider\n",
      kOldestRelease, kNewestRelease);
}

void* AllocateContext(ibv_device* device, int fd, std::initializer_list<Operation> operations) {
  void* context = library.init_and_alloc_context(device, fd, kContextRoom, nullptr, kUnknownDriver);
  if (context == nullptr) return nullptr;
  std::array<void*, kMostOperations> table{};
  for (size_t slot = 0; const Operation& operation : operations) {
    if (operation.first <= library.layout && library.layout <= operation.last)
      table[slot++] = operation.function;
  }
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
