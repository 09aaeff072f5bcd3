#ifndef URXE_EMULATOR_DEVICE_CM_ID_H_
#define URXE_EMULATOR_DEVICE_CM_ID_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "emulator/device/cm_address.h"
#include "emulator/device/cm_agent.h"
#include "emulator/device/cm_terms.h"
#include "emulator/device/process.h"
#include "kabi/ucma.h"

namespace urxe::device {

class CmChannel;

// An rdma_cm_id. The caller holds the process's lock.
class CmId final : private CmAgent::Listener, private CmAgent::Party {
 public:
  // Where it is, and where it leads.
  struct Path {
    std::optional<CmAddress> source;
    std::optional<CmAddress> destination;
    bool has_device = false;
    bool resolved = false;
  };

  CmId(Process& process, uint16_t port_space, uint64_t user_handle)
      : process_(process), user_handle_(user_handle), binding_{.port_space = port_space} {}
  CmId(const CmId&) = delete;
  ~CmId();

  // For its channel.
  void Join(CmChannel& channel, uint32_t handle);
  void OnEventTaken(kabi::CmEvent event);
  uint32_t Handle() const { return handle_; }
  uint64_t UserHandle() const { return user_handle_; }
  uint32_t EventsReported() const { return events_reported_; }

  const Path& Where() const { return path_; }
  const CmTerms& Terms() const { return terms_; }

  // Before there is a connection. These are in cm_id.cc.
  Result<> SetReuseAddress(bool reuse);
  Result<> SetFamilyOnly(bool only);
  void SetTypeOfService(uint8_t type) { terms_.route.traffic_class = type; }
  void SetAckTimeout(uint8_t timeout) { terms_.chosen_ack_timeout = timeout; }
  Result<> Bind(const CmAddress& address);
  Result<> Listen(uint32_t backlog);
  Result<> ResolveAddress(const std::optional<CmAddress>& source, CmAddress destination);
  Result<> ResolveRoute();

  // The connection. These are in cm_id_connection.cc.
  Result<> Connect(const rdma_ucm_conn_param& parameters);
  Result<> Accept(const rdma_ucm_conn_param& parameters, uint64_t user_handle);
  Result<> Confirm();
  Result<> Reject(wire::Bytes private_data, uint8_t reason);
  Result<> NotifyEstablished();
  Result<> Disconnect();
  Result<ib_uverbs_qp_attr> QpAttributes(uint32_t state) const;

 private:
  enum class State { kIdle, kBound, kListening, kAddressResolved, kRouteResolved, kConnecting };

  Device& Own() const { return process_.CmDevice(); }
  Result<> Require(State state) const;
  Result<> Claim(fabric::Binding binding);
  void Raise(kabi::CmEvent event, int status = 0, const rdma_ucm_conn_param& parameters = {});
  // Makes a call on the connection, which returns whether its state allows that.
  template <typename Call>
  Result<> OnConnection(Call call);

  void OnRequest(const wire::Route& route, const wire::CmMessage& request) override;
  void OnEvent(cm::Event event, const wire::CmMessage* message) override;

  Process& process_;
  std::weak_ptr<CmAgent> agent_;  // Gone in a forked child.
  CmChannel* channel_ = nullptr;
  uint32_t handle_ = 0;
  uint64_t user_handle_;  // 0 until a request has been accepted.
  uint32_t events_reported_ = 0;
  State state_ = State::kIdle;
  fabric::Binding binding_;
  bool family_chosen_ = false;
  uint32_t backlog_room_ = 0;
  Path path_;
  CmTerms terms_;
  wire::CommId connection_{};
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_CM_ID_H_
