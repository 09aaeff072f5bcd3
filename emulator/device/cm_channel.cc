#include "emulator/device/cm_channel.h"

#include <cerrno>
#include <utility>

namespace urxe::device {

CmChannel::CmChannel(Process& process, Readiness readiness)
    : process_(process), readiness_(std::move(readiness)) {
  const ProcessLock::Held held(process_.Lock());
  process_.ContextOpened();
}

CmChannel::~CmChannel() {
  std::unique_ptr<Engine> engine;
  const ProcessLock::Held held(process_.Lock());

  while (!ids_.empty()) Destroy(ids_.begin()->first);
  engine = process_.ContextClosed();
}

uint32_t CmChannel::Add(std::unique_ptr<CmId> id) {
  const uint32_t handle = process_.CmHandles().Take();
  id->Join(*this, handle);
  ids_[handle] = std::move(id);
  return handle;
}

Result<CmId*> CmChannel::Find(uint32_t handle) const {
  const auto entry = ids_.find(handle);
  if (entry != ids_.end()) return entry->second.get();
  return Refuse(process_.CmHandles().InUse(handle) ? EINVAL : ENOENT,
                "id {} is none of this channel's", handle);
}

Result<uint32_t> CmChannel::Destroy(uint32_t handle) {
  auto id = Find(handle);
  if (!id) return Pass(id);
  const uint32_t reported = (*id)->EventsReported();
  // With them go the requests that the program has not seen, which rejects those.
  TakeEventsOf(*id);
  ids_.erase(handle);
  process_.CmHandles().Return(handle);
  return reported;
}

Result<uint32_t> CmChannel::MoveTo(CmChannel& other, uint32_t handle) {
  auto id = Find(handle);
  if (!id) return Pass(id);
  other.ids_.insert(ids_.extract(handle));
  (*id)->Join(other, handle);
  for (Event& event : TakeEventsOf(*id)) other.Push(std::move(event));
  return (*id)->EventsReported();
}

std::list<CmChannel::Event> CmChannel::TakeEventsOf(const CmId* id) {
  std::list<Event> taken;
  const auto [first, last] = events_by_id_.equal_range(id);
  for (auto entry = first; entry != last; ++entry)
    taken.splice(taken.end(), events_, entry->second);
  events_by_id_.erase(first, last);
  if (!taken.empty()) readiness_.Show(events_.size());
  return taken;
}

void CmChannel::Push(Event event) {
  const auto place = events_.insert(events_.end(), std::move(event));
  events_by_id_.emplace(place->id, place);
  readiness_.Show(events_.size());
}

std::optional<rdma_ucm_event_resp> CmChannel::Pop() {
  std::optional<rdma_ucm_event_resp> response;
  if (!events_.empty()) {
    Event event = std::move(events_.front());
    events_.pop_front();
    events_by_id_.erase(events_by_id_.lower_bound(event.id));
    event.id->OnEventTaken(event.type);
    response = {.uid = event.id->UserHandle(),
                .id = event.request ? Add(std::move(event.request)) : event.id->Handle(),
                .event = static_cast<uint32_t>(event.type),
                .status = static_cast<uint32_t>(event.status),
                .param = {.conn = event.parameters}};
  }
  readiness_.Show(events_.size());
  return response;
}

}  // namespace urxe::device
