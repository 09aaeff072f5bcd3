#include "emulator/kernel/library_calls.h"

#include <array>

#include "emulator/check/checker.h"
#include "emulator/kernel/entry.h"

namespace urxe::kernel {
namespace {

using check::Lifetimes;
using check::TheChecker;

constexpr std::array kNames = {"rdma_cm id", "event channel", "completion channel"};

template <typename Call>
auto WithLifetimes(const void* object, Call call) {
  return Enter([&] {
    const std::lock_guard lock(TheChecker().library_mutex);
    return call(TheChecker().library_objects, reinterpret_cast<uintptr_t>(object));
  });
}

constexpr LibraryCalls kLibraryCalls{
    .created =
        [](const void* object, LibraryCalls::Object kind) {
          WithLifetimes(object, [&](Lifetimes& objects, uintptr_t handle) {
            objects.OnCreated(handle, kNames[static_cast<size_t>(kind)]);
          });
        },
    .check_alive =
        [](const void* object, bool destroying) {
          return !WithLifetimes(object, [&](Lifetimes& objects, uintptr_t handle) {
            return !objects.CheckAlive(
                handle, destroying ? Lifetimes::Use::kDestroying : Lifetimes::Use::kOther);
          });
        },
    .destroyed =
        [](const void* object) {
          WithLifetimes(object,
                        [](Lifetimes& objects, uintptr_t handle) { objects.OnDestroyed(handle); });
        },
    .busy =
        [](const void* object) {
          WithLifetimes(object,
                        [](Lifetimes& objects, uintptr_t handle) { objects.OnBusy(handle); });
        },
    .event_taken =
        [](void* event, size_t size, const void* id) {
          return Enter([&](int) { return event; },
                       [&] { return TheChecker().cm_events.OnTaken(event, size, id); });
        },
    .acknowledging =
        [](void* event) {
          return Enter([&] { return TheChecker().cm_events.OnAcknowledging(event); });
        },
    .take_unacknowledged =
        [](const void* id, const void* own_event) {
          return Enter([&] { return TheChecker().cm_events.TakeUnacknowledged(id, own_event); });
        },
};

}  // namespace

const LibraryCalls* LibraryCallsIfChecked() {
  return check::Checker::OfProcess() != nullptr ? &kLibraryCalls : nullptr;
}

}  // namespace urxe::kernel
