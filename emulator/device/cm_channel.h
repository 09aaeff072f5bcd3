#ifndef URXE_EMULATOR_DEVICE_CM_CHANNEL_H_
#define URXE_EMULATOR_DEVICE_CM_CHANNEL_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "emulator/device/cm_id.h"
#include "emulator/device/readiness.h"

namespace urxe::device {

// An rdma_event_channel: its ids and their events. The caller holds the process's lock, except
// around construction and destruction.
class CmChannel {
 public:
  struct Event {
    CmId* id;
    // Only of a CONNECT_REQUEST. The new id joins the channel when the event is taken.
    std::unique_ptr<CmId> request;
    kabi::CmEvent type;
    int status = 0;
    rdma_ucm_conn_param parameters{};
  };

  CmChannel(Process& process, Readiness readiness);
  CmChannel(const CmChannel&) = delete;
  ~CmChannel();

  Readiness& Ready() { return readiness_; }

  uint32_t Add(std::unique_ptr<CmId> id);
  Result<CmId*> Find(uint32_t handle) const;
  // These return how many of the id's events the program has taken.
  Result<uint32_t> Destroy(uint32_t handle);
  Result<uint32_t> MoveTo(CmChannel& other, uint32_t handle);

  void Push(Event event);
  std::optional<rdma_ucm_event_resp> Pop();

 private:
  std::list<Event> TakeEventsOf(const CmId* id);

  Process& process_;
  Readiness readiness_;
  std::map<uint32_t, std::unique_ptr<CmId>> ids_;
  std::list<Event> events_;
  std::multimap<const CmId*, std::list<Event>::iterator> events_by_id_;  // In order, for each id.
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_CM_CHANNEL_H_
