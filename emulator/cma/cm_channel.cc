#include "emulator/cma/cm_channel.h"

#include <cerrno>
#include <cstring>
#include <utility>

namespace urxe::cma {

CmChannel::CmChannel(process::Process& process, process::EventSocket event_socket)
    : process_(process), event_socket_(std::move(event_socket)) {
  const process::ProcessLock::Held held(process_.Lock());
  process_.Opened(*this);
}

CmChannel::~CmChannel() {
  process::Shards::Engines engines;
  const process::ProcessLock::Held held(process_.Lock(), process::ProcessLock::Purpose::kSetUp);
  process_.GetShards().Transmit();
  while (!ids_.empty()) Destroy(ids_.begin()->first);
  process_.SyncBindings();
  engines = process_.Closed(*this);
}

uint32_t CmChannel::Add(std::unique_ptr<CmId> id) {
  const uint32_t handle = process_.CmHandles().Take();
  id->Join(*this, handle);
  ids_[handle] = std::move(id);
  return handle;
}

void CmChannel::CheckDevice() {
  for (const auto& [handle, id] : ids_) id->CheckDevice();
}

Result<CmId*> CmChannel::Find(uint32_t handle) const {
  auto id = FindAny(handle);
  if (id && (*id)->IsRemoved()) return Refuse(ENXIO, "the id's device has been removed");
  return id;
}

Result<CmId*> CmChannel::FindAny(uint32_t handle) const {
  const auto entry = ids_.find(handle);
  if (entry != ids_.end()) return entry->second.get();
  return Unknown("id", handle);
}

tl::unexpected<Refusal> CmChannel::Unknown(std::string_view kind, uint32_t handle) const {
  return Refuse(process_.CmHandles().InUse(handle) ? EINVAL : ENOENT,
                "{} {} is none of this channel's", kind, handle);
}

Result<uint32_t> CmChannel::Destroy(uint32_t handle) {
  auto id = FindAny(handle);
  if (!id) return Pass(id);
  (*id)->BeforeDestroy();
  const uint32_t reported = (*id)->EventsReported();
  // With them go the requests that the program has not seen, which rejects those.
  TakeEventsOf(*id);
  for (const auto& entry : TakeMembershipsOf(*id)) process_.CmHandles().Return(entry.first);
  ids_.erase(handle);
  process_.CmHandles().Return(handle);
  return reported;
}

Result<uint32_t> CmChannel::MoveTo(CmChannel& other, uint32_t handle) {
  auto id = Find(handle);
  if (!id) return Pass(id);
  other.ids_.insert(ids_.extract(handle));
  (*id)->Join(other, handle);
  for (const auto& [number, membership] : TakeMembershipsOf(*id)) other.Keep(number, membership);
  for (Event& event : TakeEventsOf(*id)) other.Push(std::move(event));
  return (*id)->EventsReported();
}

Result<uint32_t> CmChannel::JoinGroup(uint32_t id_handle, const wire::Address& group,
                                      uint64_t user_handle) {
  auto id = Find(id_handle);
  if (!id) return Pass(id);
  auto route = (*id)->RouteToGroup(group);
  if (!route) return Pass(route);
  const uint32_t handle = process_.CmHandles().Take();
  Keep(handle, {*id, user_handle});
  Push({*id, nullptr, kabi::CmEvent::kMulticastJoin, 0, *route, {}, handle});
  return handle;
}

Result<uint32_t> CmChannel::LeaveGroup(uint32_t handle) {
  const auto membership = memberships_.extract(handle);
  if (!membership) return Unknown("membership", handle);
  memberships_by_id_[membership.mapped().id].erase(handle);
  TakeEventsOf(membership.mapped().id, handle);
  process_.CmHandles().Return(handle);
  return membership.mapped().events_reported;
}

void CmChannel::Keep(uint32_t handle, const Membership& membership) {
  memberships_[handle] = membership;
  memberships_by_id_[membership.id].insert(handle);
}

CmChannel::Memberships CmChannel::TakeMembershipsOf(const CmId* id) {
  Memberships taken;
  if (const auto handles = memberships_by_id_.extract(id)) {
    for (const uint32_t handle : handles.mapped()) taken.insert(memberships_.extract(handle));
  }
  return taken;
}

std::list<CmChannel::Event> CmChannel::TakeEventsOf(const CmId* id,
                                                    std::optional<uint32_t> membership) {
  std::list<Event> taken;
  for (auto [next, last] = events_by_id_.equal_range(id); next != last;) {
    const auto entry = next++;
    if (membership && entry->second->membership != membership) continue;
    taken.splice(taken.end(), events_, entry->second);
    events_by_id_.erase(entry);
  }
  if (!taken.empty()) event_socket_.Show(events_.size());
  return taken;
}

void CmChannel::Push(Event event) {
  const auto place = events_.insert(events_.end(), std::move(event));
  events_by_id_.emplace(place->id, place);
  event_socket_.Show(events_.size());
}

std::optional<rdma_ucm_event_resp> CmChannel::Pop() {
  std::optional<rdma_ucm_event_resp> response;
  if (!events_.empty()) {
    // What the peer sent before it may still wait in another shard's socket.
    if (events_.front().type == kabi::CmEvent::kDisconnected) process_.GetShards().CatchUp();
    Event event = std::move(events_.front());
    events_.pop_front();
    events_by_id_.erase(events_by_id_.lower_bound(event.id));
    event.id->OnEventTaken(event.type);
    response = {.uid = event.id->UserHandle(),
                .id = event.request ? Add(std::move(event.request)) : event.id->Handle(),
                .event = static_cast<uint32_t>(event.type),
                .status = static_cast<uint32_t>(event.status),
                .param = {.ud = {}},  // The larger of the two.
                .ece = event.ece};
    std::visit([&](const auto& held) { std::memcpy(&response->param, &held, sizeof(held)); },
               event.parameters);
    if (event.membership) {
      Membership& membership = memberships_.at(*event.membership);
      ++membership.events_reported;
      response->uid = membership.user_handle;
      response->id = *event.membership;
    }
  }
  event_socket_.Show(events_.size());
  return response;
}

}  // namespace urxe::cma
