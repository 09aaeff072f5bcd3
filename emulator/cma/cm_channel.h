#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>

#include "emulator/cma/cm_id.h"
#include "emulator/process/event_socket.h"

namespace urxe::cma {

// An rdma_event_channel: its ids, their groups and their events. The caller holds the process's
// lock, except around construction and destruction.
class CmChannel final : private process::Process::User {
 public:
  struct Event {
    CmId* id;
    // Only of a CONNECT_REQUEST. The new id joins the channel when the event is taken.
    std::unique_ptr<CmId> request;
    kabi::CmEvent type;
    int status = 0;
    CmParameters parameters;
    rdma_ucm_ece ece{};
    // Only of a MULTICAST_JOIN.
    std::optional<uint32_t> membership;
  };

  CmChannel(process::Process& process, process::EventSocket event_socket);
  CmChannel(const CmChannel&) = delete;
  ~CmChannel();

  process::EventSocket& Ready() { return event_socket_; }

  uint32_t Add(std::unique_ptr<CmId> id);
  Result<CmId*> Find(uint32_t handle) const;
  // These return how many of the id's events the program has taken.
  Result<uint32_t> Destroy(uint32_t handle);
  Result<uint32_t> MoveTo(CmChannel& other, uint32_t handle);

  // Returns the handle of the membership.
  Result<uint32_t> JoinGroup(uint32_t id_handle, const wire::Address& group, uint64_t user_handle);
  // Returns how many of its events the program has taken.
  Result<uint32_t> LeaveGroup(uint32_t handle);

  void Push(Event event);
  std::optional<rdma_ucm_event_resp> Pop();

 private:
  struct Membership {
    const CmId* id;
    uint64_t user_handle;
    uint32_t events_reported = 0;
  };
  using Memberships = std::map<uint32_t, Membership>;

  void CheckDevice() override;
  // As Find, but also finds an id whose device has been removed.
  Result<CmId*> FindAny(uint32_t handle) const;
  tl::unexpected<Refusal> Unknown(std::string_view kind, uint32_t handle) const;
  // All of the id's, or only those of one membership.
  std::list<Event> TakeEventsOf(const CmId* id, std::optional<uint32_t> membership = {});
  void Keep(uint32_t handle, const Membership& membership);
  Memberships TakeMembershipsOf(const CmId* id);

  process::Process& process_;
  process::EventSocket event_socket_;
  std::map<uint32_t, std::unique_ptr<CmId>> ids_;
  Memberships memberships_;
  std::map<const CmId*, std::set<uint32_t>> memberships_by_id_;
  std::list<Event> events_;
  std::multimap<const CmId*, std::list<Event>::iterator> events_by_id_;  // In order, for each id.
};

}  // namespace urxe::cma
