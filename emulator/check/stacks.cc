#include "emulator/check/stacks.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "emulator/memory/mappings.h"
#include "emulator/os/annotations.h"

namespace urxe::check {
namespace {

constexpr size_t kDeepest = 40;
constexpr size_t kMostKnown = 4096;

struct Caller {
  uintptr_t instruction;
  const uintptr_t* slot;  // Where its return address is, on x86-64.
  uintptr_t load_address = 0;
  const char* module = nullptr;
};

struct Callers {
  std::span<Caller> All() { return std::span(items).first(size); }

  std::array<Caller, kDeepest> items;
  size_t size = 0;
};

_Unwind_Reason_Code AddCaller(_Unwind_Context* context, void* argument) {
  auto& callers = *static_cast<Callers*>(argument);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0) return _URC_END_OF_STACK;
  callers.items[callers.size++] = {interrupted != 0 ? address : address - 1,
                                   reinterpret_cast<uintptr_t*>(_Unwind_GetCFA(context)) - 1};
  return callers.size < kDeepest ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// dladdr would take a lock that is held while a library's constructor calls verbs.
int FindModules(dl_phdr_info* module, size_t /*size*/, void* argument) {
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    for (Caller& caller : static_cast<Callers*>(argument)->All()) {
      if (caller.instruction - module->dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
      caller.load_address = module->dlpi_addr;
      caller.module = module->dlpi_name;
    }
  }
  return 0;
}

// The loader has no name for the program itself, and may have a relative one for a library.
std::string PathOf(const Caller& caller) {
  if (caller.module[0] == '/') return caller.module;
  const std::vector vmas = memory::VmasIn({caller.instruction, 1});
  return vmas.empty() ? caller.module : vmas.front().path;
}

uint64_t HashOf(const void* bytes, size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), size});
}

StackId Intern(FindingLog& log, std::span<const Caller> callers) {
  Stack stack{};
  size_t depth = 0;
  const char* last_module = nullptr;
  uint64_t last_number = 0;
  for (const Caller& caller : callers) {
    if (depth == stack.size()) break;
    if (caller.module != nullptr &&
        std::string_view(caller.module).find("/liburxe-") != std::string_view::npos)
      continue;
    if (caller.module != nullptr && std::exchange(last_module, caller.module) != caller.module) {
      const std::string path = PathOf(caller);
      const auto index = log.modules.Add(HashOf(path.data(), path.size()), [&](ModulePath& to) {
        path.copy(to.data(), to.size() - 1);
      });
      last_number = index ? *index + 1 : 0;
    }
    stack[depth++] = {caller.module != nullptr ? last_number : 0,
                      caller.instruction - caller.load_address};
  }
  const auto index = log.stacks.Add(HashOf(&stack, sizeof(stack)), [&](Stack& to) { to = stack; });
  if (!index) log.lacks_stacks = 1;
  return index && depth != 0 ? static_cast<StackId>(*index + 1) : StackId::kUnknown;
}

}  // namespace

[[gnu::noinline]] StackId Stacks::Here() {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  {
    const std::lock_guard lock(mutex_);
    // A frame of variable size may have left anything in the old slots.
    const UnreportedByValgrind unreported;
    // While the addresses match, so do the sizes of their frames, and the next slot can be read.
    const auto is_there = [](const auto& address) { return *address.first == address.second; };
    for (auto [known, end] = known_.equal_range(frame); known != end; ++known) {
      if (std::ranges::all_of(known->second.return_addresses, is_there)) return known->second.id;
    }
  }
  const StackId id = Unwind(frame);
  // Else the call could become a jump, and take this frame's place.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return id;
}

[[gnu::noinline]] StackId Stacks::Unwind(uintptr_t frame) {
  Callers callers;
  _Unwind_Backtrace(AddCaller, &callers);
  dl_iterate_phdr(FindModules, &callers);
  Known known{.id = Intern(log_, callers.All())};

  for (const Caller& caller : callers.All()) {
    if (reinterpret_cast<uintptr_t>(caller.slot) < frame) continue;
    if (*caller.slot != caller.instruction + 1) return known.id;
    known.return_addresses.emplace_back(caller.slot, *caller.slot);
  }
  const std::lock_guard lock(mutex_);
  if (known_.size() == kMostKnown) known_.clear();
  return known_.emplace(frame, std::move(known))->second.id;
}

void Stacks::AfterForkInChild() {
  // Another thread may have been in the middle of a change.
  std::construct_at(&mutex_);
  std::construct_at(&known_);
}

}  // namespace urxe::check
