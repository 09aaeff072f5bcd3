#include "emulator/check/lifetimes.h"

#include <fmt/format.h>

namespace urxe::check {

StackId Lifetimes::OnCreated(uint64_t handle, std::string_view name) {
  const StackId here = Here();
  lives_[handle] = {
      .name = name,
      .created = here,
      .leak{
          Kind::kLeak, {{Role::kCreated, here}}, fmt::format("the {} was never destroyed", name)}};
  return here;
}

StackId Lifetimes::OnDestroyed(uint64_t handle) {
  const StackId here = Here();
  const auto found = lives_.find(handle);
  if (found == lives_.end()) return here;
  Life& life = found->second;
  life.leak.Withdraw();
  life.busy.Withdraw();
  life.destroyed = here;
  life.death = ++deaths_;
  dead_.push_back(handle);
  if (dead_.size() > kMostDead) {
    // The handle may be another object's by now.
    const auto oldest = lives_.find(dead_.front());
    if (oldest != lives_.end() && oldest->second.death == deaths_ - kMostDead) lives_.erase(oldest);
    dead_.pop_front();
  }
  return here;
}

void Lifetimes::OnBusy(uint64_t handle) {
  const auto found = lives_.find(handle);
  if (found == lives_.end() || found->second.busy) return;
  Life& life = found->second;
  life.leak.Withdraw();
  life.busy = {Kind::kBusyDestroy,
               {{Role::kCalled, Here()}, {Role::kCreated, life.created}},
               fmt::format("destroying the {} failed with EBUSY, and never succeeded", life.name)};
}

bool Lifetimes::CheckAlive(uint64_t handle, Use use) const {
  const auto found = lives_.find(handle);
  if (found == lives_.end() || found->second.death == 0) return true;
  const Life& life = found->second;
  const bool again = use == Use::kDestroying;
  Report(
      again ? Kind::kDestroyedTwice : Kind::kUsedAfterDestroy,
      {{Role::kCalled, Here()}, {Role::kDestroyed, life.destroyed}, {Role::kCreated, life.created}},
      fmt::format("the {} was {} after it had been destroyed", life.name,
                  again ? "destroyed again" : "used"));
  return false;
}

void OnUsedAfterClose(StackId closed) {
  Report(Kind::kUsedAfterDestroy, {{Role::kCalled, Here()}, {Role::kDestroyed, closed}},
         "a context, or one of its objects, was used after ibv_close_device");
}

}  // namespace urxe::check
