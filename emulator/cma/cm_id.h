#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "emulator/cma/cm_address.h"
#include "emulator/cma/cm_attributes.h"
#include "emulator/process/cm_agent.h"
#include "emulator/process/process.h"
#include "kabi/ucma.h"

namespace urxe::cma {

class CmChannel;

// The parameters of an event.
using CmParameters = std::variant<rdma_ucm_conn_param, rdma_ucm_ud_param>;

// An rdma_cm_id. The caller holds the process's lock.
class CmId final : private process::CmAgent::Listener,
                   private process::CmAgent::EventHandler,
                   private process::CmAgent::TimerHandler {
 public:
  // The id's source and destination.
  struct Path {
    // As on Linux, binding gives the destination its family.
    std::optional<CmAddress> DestinationOrWildcard() const;

    std::optional<CmAddress> source;
    std::optional<CmAddress> destination;
    bool has_device = false;
    bool resolved = false;
  };

  CmId(process::Process& process, uint16_t port_space, kabi::QpType qp_type, uint64_t user_handle)
      : process_(process),
        user_handle_(user_handle),
        binding_{.port_space = port_space},
        attributes_{.qp_type = qp_type, .port = &device_->Port(1)} {}
  CmId(const CmId&) = delete;
  ~CmId();

  // For its channel.
  void Join(CmChannel& channel, uint32_t handle);
  void OnEventTaken(kabi::CmEvent event);
  // The id may still raise events during this call.
  void BeforeDestroy();
  // If its device has had a fatal error, all that is left is to destroy it.
  void CheckDevice();
  bool IsRemoved() const { return removed_; }
  uint32_t Handle() const { return handle_; }
  uint64_t UserHandle() const { return user_handle_; }
  uint32_t EventsReported() const { return events_reported_; }

  uint16_t PortSpace() const { return binding_.port_space; }
  // Until the path has a device, the one that stands in.
  process::Device& GetDevice() const { return *device_; }
  run::PortState& Port() const { return *attributes_.port; }
  const Path& Where() const { return path_; }
  const CmAttributes& Attributes() const { return attributes_; }

  // Before there is a connection. These are in cm_id.cc.
  Result<> SetReuseAddress(bool reuse);
  Result<> SetFamilyOnly(bool only);
  // As on Linux, it counts only until the route is resolved.
  void SetTypeOfService(uint8_t type) { type_of_service_ = type; }
  Result<> SetAckTimeout(uint8_t timeout);
  Result<> Bind(const CmAddress& address) { return Bind(address, address.ip); }
  // librdmacm makes this call to choose its commands. The id is of no further use.
  Result<> BindToAnyInfiniBandAddress();
  Result<> Listen(uint32_t backlog);
  Result<> ResolveAddress(const std::optional<CmAddress>& source, CmAddress destination,
                          std::chrono::milliseconds timeout);
  Result<> ResolveRoute();

  // The connection, or for UD the lookup. These are in cm_id_connection.cc.
  Result<> Connect(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece);
  Result<> Accept(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece,
                  uint64_t user_handle);
  Result<> Confirm();
  Result<> Reject(wire::Bytes private_data, uint8_t reason);
  Result<> NotifyEstablished();
  Result<> Disconnect();
  Result<ib_uverbs_qp_attr> QpAttributes(uint32_t state) const;

  // What a MULTICAST_JOIN says. It is the QP that joins, when librdmacm attaches it.
  Result<rdma_ucm_ud_param> RouteToGroup(const wire::Address& group) const;

 private:
  enum class State {
    kIdle,
    kBound,
    kListening,
    kResolving,
    kAddressResolved,
    kRouteResolved,
    kConnecting,
    kInfiniBand,
  };

  // An rdma_resolve_addr that is under way.
  struct Query {
    CmAddress destination;
    CmRoute route;
    Time began;
    Time deadline;
  };

  // Null is the port that stands in.
  void MoveTo(run::PortState* port);
  bool IsDatagram() const { return attributes_.qp_type == kabi::QpType::kUd; }
  // Comes last in a change, since it also tells `rdma resource`.
  void Enter(State state);
  Result<> Require(State state) const;
  Result<> RequireDevice() const;
  Result<> CheckDeviceServes() const;
  Result<> Bind(const CmAddress& address, const wire::Address& claimed_on);
  Result<> Claim(fabric::Binding binding);
  void FinishQuery();
  void FailQuery(const Refusal& refusal);
  void Raise(kabi::CmEvent event, int status = 0, const CmParameters& parameters = {},
             const rdma_ucm_ece& ece = {});
  // Makes a call on the connection, which returns whether its state allows that.
  template <typename Call>
  Result<> OnConnection(Call call);
  Result<> Reply(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece);
  void ExplainFailure(std::string_view event, std::optional<wire::RejectReason> reason) const;

  // The lookup's two ends. These are in cm_id_datagram.cc.
  Result<> Answer(wire::LookupStatus status, uint32_t qpn, wire::Bytes private_data);
  void OnAnswer(const wire::CmMessage& reply);

  void OnRequest(const wire::Route& route, const wire::CmMessage& request) override;
  void OnEvent(cm::Event event, const wire::CmMessage* message) override;
  // Continues rdma_resolve_addr.
  void OnTimer(Time now) override;

  process::Process& process_;
  process::Device* device_ = &process_.CmDevice();
  std::weak_ptr<process::CmAgent> agent_;  // Gone in a forked child.
  CmChannel* channel_ = nullptr;
  uint32_t handle_ = 0;
  uint64_t user_handle_;  // 0 until a request has been accepted.
  uint32_t events_reported_ = 0;
  uint32_t failures_before_ = GetDevice().Failures();
  bool removed_ = false;
  State state_ = State::kIdle;
  fabric::Binding binding_;
  bool family_chosen_ = false;
  uint32_t backlog_room_ = 0;
  uint8_t type_of_service_ = 0;
  Query query_;
  Path path_;
  CmAttributes attributes_;
  wire::CommId exchange_{};
  uint32_t qpn_ = 0;  // As the program named it.
  registry::RecordTable::Entry listing_;
};

}  // namespace urxe::cma
