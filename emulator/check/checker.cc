#include "emulator/check/checker.h"

#include <fcntl.h>

#include <fmt/format.h>

#include "emulator/check/sends.h"
#include "emulator/os/fd.h"

namespace urxe::check {

// Nothing here is ever destroyed: the program may use RDMA until its very end.
void Checker::Start(const std::string& log_path) {
  const Fd file(open(log_path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return;
  auto pages = Mapping::Shared(*file, 0, sizeof(FindingLog));
  if (!pages) throw std::system_error(pages.error().error, std::generic_category());
  static const Mapping* const log = new Mapping(std::move(*pages));
  StartReporting(log->As<FindingLog>());
  of_process = new Checker;
}

template <typename... Needed>
const Request* Checker::FirstNeeding(const Needed&... needed) {
  std::erase_if(sending, [](const Sends* sends) { return sends->IsEmpty(); });
  for (const Sends* sends : sending) {
    if (const Request* request = sends->Needing(needed...)) return request;
  }
  return nullptr;
}

void Checker::OnDeregistering(const memory::KeyTable& device, memory::Key rkey) {
  const auto gone = registrations.OnDeregistered(device, rkey);
  const Request* request = gone->sends != 0 ? FirstNeeding(*gone) : nullptr;
  if (request == nullptr) return;
  Report(Kind::kDeregisteredInFlight,
         {{Role::kDeregistered, Here()}, request->Posted(), {Role::kRegistered, gone->registered}},
         fmt::format("an MR was deregistered while {} needed it ({})", request->name,
                     request->Label()));
  holds.ReleaseAll();
}

void Checker::OnDestroyingAh(const memory::KeyTable& device, uint32_t number, StackId created) {
  const StackId here = Here();
  if (dead_ahs_.size() == kMostDead) dead_ahs_.pop_back();
  dead_ahs_.push_front({&device, number, created, here});
  const Request* request = FirstNeeding(device, number);
  if (request == nullptr) return;
  Report(
      Kind::kAhDestroyedInFlight,
      {{Role::kDestroyed, here}, request->Posted(), {Role::kCreated, created}},
      fmt::format("an AH was destroyed while {} needed it ({})", request->name, request->Label()));
  holds.ReleaseAll();
}

void Checker::OnUnknownAh(const memory::KeyTable& device, uint32_t number,
                          const Request& request) const {
  for (const DeadAh& ah : dead_ahs_) {
    if (ah.device != &device || ah.number != number) continue;
    return Report(
        Kind::kUsedAfterDestroy,
        {request.Posted(), {Role::kDestroyed, ah.destroyed}, {Role::kCreated, ah.created}},
        fmt::format("{} names an AH that has been destroyed ({})", request.name, request.Label()));
  }
}

void Checker::AfterForkInChild() {
  ForgetStacksInChild();
  poison.AfterForkInChild();
  released.AfterForkInChild();
  cm_events.AfterForkInChild();
  std::construct_at(&library_mutex);
  holds = {};
}

}  // namespace urxe::check
