// An id's connection, and what a lookup has in common with it.
#include <cerrno>
#include <memory>
#include <utility>

#include "emulator/cma/cm_channel.h"
#include "emulator/cma/cm_id.h"
#include "emulator/run/infiniband.h"
#include "kabi/verbs.h"

namespace urxe::cma {
namespace {

using kabi::CmEvent;
using wire::CmKind;
using wire::CmMessage;
using wire::RejectReason;
using Stage = cm::Connection::State;

// Without a reason, there was no answer.
std::string Meaning(std::optional<RejectReason> reason, const run::HostState& host) {
  if (!reason) {
    return fmt::format(
        "no answer; the peer must be running, on UDP port {}, with a --netdev that has its address",
        host.udp_port);
  }
  switch (*reason) {
    case RejectReason::kInvalidServiceId:
      return fmt::format("nobody listens there in the fabric on UDP port {}", host.udp_port);
    case RejectReason::kConsumer:
      return "the peer rejected it, destroyed its id, ended, or listens on another address or IP "
             "version";
    case RejectReason::kInvalidGid:
      return "the address is not that of the listener's device, or its link layer is another";
    case RejectReason::kStaleConnection:
      return "the peer's host still has a connection to this QP";
    case RejectReason::kTimeout:
      return "the peer gave up";
    default:
      return "the peer's connection manager cannot take it";
  }
}

// Why a request cannot be served, if there is a reason.
std::optional<RejectReason> Objection(const wire::Route& route, const CmMessage& request,
                                      const wire::IpHeader& header, const run::PortState& port,
                                      const process::Device& device) {
  if (request.kind == CmKind::kReq &&
      (request.path_mtu < kabi::kMtu256 || request.path_mtu > device.GetProfile().max_mtu))
    return RejectReason::kInvalidMtu;
  const bool has_lids =
      request.local_lid != run::infiniband::kPermissiveLid && request.local_lid != 0;
  if (!port.GidIndex(route.source) || (request.kind == CmKind::kReq && has_lids != port.infiniband))
    return RejectReason::kInvalidGid;
  // The requester can put anything into the header, and another host must not reach a loopback
  // listener.
  if (header.destination.IsLoopback() && !device.Host().Has(route.destination))
    return RejectReason::kInvalidServiceId;
  return std::nullopt;
}

}  // namespace

template <typename Call>
Result<> CmId::OnConnection(Call call) {
  if (auto ready = Require(State::kConnecting); !ready) return ready;
  if (agent_.lock()->With<cm::Connection>(exchange_, call)) return {};
  return Refuse(EINVAL, "the connection is past that stage, or has been rejected or given up");
}

Result<> CmId::Connect(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece) {
  if (auto ready = Require(State::kRouteResolved); !ready) return ready;
  const auto agent = agent_.lock();
  attributes_.receive_psn = agent->RandomPsn();
  auto request = attributes_.MakeRequest(parameters, GetDevice());
  if (!request) return Pass(request);
  PutEce(ece, *request);
  const CmAddress source = path_.source.value_or(CmAddress{});
  const CmAddress destination = path_.destination.value_or(CmAddress{});
  request->service_id = wire::ServiceId(binding_.port_space, destination.port);
  wire::IpHeader{source.port, source.ip, destination.ip}.WriteTo(*request);

  auto connection = agent->Connect(*this, attributes_.route, *request);
  if (!connection) return Pass(connection);
  exchange_ = *connection;
  qpn_ = parameters.qp_num;
  Enter(State::kConnecting);
  return {};
}

void CmId::OnRequest(const wire::Route& route, const CmMessage& request) {
  const auto agent = agent_.lock();
  const std::optional<wire::IpHeader> header = wire::IpHeader::In(request);
  // A listener with no device of its own serves them all.
  run::PortState* port = path_.has_device ? nullptr : PortWith(route.source, GetDevice().Host());
  if (port == nullptr) port = &Port();
  const process::Device& device = *process_.DeviceBehind(port->node);
  if (state_ != State::kListening || !header || !device.State().ServesCm())
    return agent->Refuse(route, request, RejectReason::kInvalidServiceId);
  if (!attributes_.Serves(request)) return agent->Refuse(route, request, RejectReason::kConsumer);
  if (const auto objection = Objection(route, request, *header, *port, device))
    return agent->Refuse(route, request, *objection);
  if (backlog_room_ == 0) return agent->Defer(route, request);

  auto id = std::make_unique<CmId>(process_, binding_.port_space, attributes_.qp_type, 0);
  const auto connection = agent->Admit(*id, route, request);
  if (!connection) return;
  const auto scope =
      static_cast<uint32_t>(header->destination.IsLinkLocal() ? port->netdev_index : 0);
  id->agent_ = agent_;
  id->MoveTo(port);
  id->exchange_ = *connection;
  // A SIDR_REQ describes no path.
  id->path_ = {CmAddress{header->destination, binding_.port, scope},
               CmAddress{header->source, header->source_port, scope}, true, !IsDatagram()};
  id->attributes_ = {.qp_type = attributes_.qp_type,
                     .port = port,
                     .route = route,
                     .receive_psn = agent->RandomPsn(),
                     .chosen_ack_timeout = attributes_.chosen_ack_timeout};
  const CmParameters parameters = IsDatagram()
                                      ? CmParameters(PrivateDataOf<rdma_ucm_ud_param>(request))
                                      : id->attributes_.TakeRequest(request);
  id->Enter(State::kConnecting);
  --backlog_room_;
  channel_->Push({this, std::move(id), CmEvent::kConnectRequest, 0, parameters, EceOf(request)});
}

Result<> CmId::Accept(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece,
                      uint64_t user_handle) {
  if (auto ready = Require(State::kConnecting); !ready) return ready;
  Result<> accepted = IsDatagram() ? Answer(wire::LookupStatus::kFound, parameters.qp_num,
                                            PrivateDataIn(parameters))
                                   : Reply(parameters, ece);
  if (!accepted) {
    // As on Linux. librdmacm is about to move the QP to ERR, so there is no second try.
    Reject({}, 0);
    return accepted;
  }
  user_handle_ = user_handle;
  qpn_ = parameters.qp_num;
  Enter(State::kConnecting);
  return {};
}

Result<> CmId::Reply(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece) {
  CmAttributes terms = attributes_;
  auto reply = terms.MakeReply(parameters, GetDevice());
  if (!reply) return Pass(reply);
  PutEce(ece, *reply);
  return OnConnection(
             [&](cm::Connection& connection, Time now) { return connection.Accept(*reply, now); })
      .map([&] { attributes_ = terms; });
}

Result<> CmId::Confirm() {
  return OnConnection([](cm::Connection& connection, Time now) { return connection.Confirm(now); });
}

Result<> CmId::Reject(wire::Bytes private_data, uint8_t reason) {
  CmMessage rejection{.kind = CmKind::kRej,
                      .reason = reason == 0 ? RejectReason::kConsumer : RejectReason{reason}};
  if (rejection.reason != RejectReason::kConsumer &&
      rejection.reason != RejectReason::kVendorOptionUnsupported) {
    return Refuse(EINVAL, "a program cannot give the reason {}", reason);
  }
  if (IsDatagram()) return Answer(wire::LookupStatus::kRejected, 0, private_data);
  if (auto put = PutPrivateData(private_data, rejection); !put) return put;
  return OnConnection(
      [&](cm::Connection& connection, Time now) { return connection.Reject(rejection, now); });
}

Result<> CmId::NotifyEstablished() {
  if (state_ == State::kConnecting && agent_.lock()->StateOf(exchange_) == Stage::kEstablished) {
    return Refuse(EISCONN, "the connection is established already");
  }
  return OnConnection([](cm::Connection& connection, Time) { return connection.Establish(); });
}

// A REP or an RTU that has arrived changes which message ends the connection.
void CmId::BeforeDestroy() {
  const auto agent = agent_.lock();
  if (agent && agent->StateOf(exchange_) < Stage::kEstablished) agent->CatchUp();
}

Result<> CmId::Disconnect() {
  if (auto ready = Require(State::kConnecting); !ready) return ready;
  const auto agent = agent_.lock();
  // The peer's RTU or DREQ may be there already.
  if (agent->StateOf(exchange_) <= Stage::kEstablished) agent->CatchUp();
  // It is no error to disconnect what has ended already.
  agent->With<cm::Connection>(exchange_, [](cm::Connection& connection, Time now) {
    connection.Disconnect(now);
    return true;
  });
  return {};
}

Result<ib_uverbs_qp_attr> CmId::QpAttributes(uint32_t state) const {
  if (auto found = RequireDevice(); !found) return Pass(found);
  if (IsDatagram()) {
    // Linux gives the same, whatever the state.
    ib_uverbs_qp_attr attributes = attributes_.ForInit(0);
    attributes.qp_state = state;
    return attributes;
  }
  const auto is = [&](kabi::QpState wanted) { return state == static_cast<uint32_t>(wanted); };
  if (state_ != State::kConnecting && is(kabi::QpState::kInit)) return attributes_.ForInit(0);
  if (auto ready = Require(State::kConnecting); !ready) return Pass(ready);

  const Stage stage = agent_.lock()->StateOf(exchange_);
  if (stage > Stage::kEstablished)
    return Refuse(EINVAL, "the connection has been rejected, given up or closed");
  if (is(kabi::QpState::kInit))
    return attributes_.ForInit(attributes_.Access(GetDevice().GetProfile()));
  if (stage == Stage::kRequestSent) return Refuse(EINVAL, "the peer has not replied yet");
  if (is(kabi::QpState::kRtr)) return attributes_.ForRtr(GetDevice());
  if (is(kabi::QpState::kRts)) return attributes_.ForRts();
  return Refuse(EINVAL, "there are attributes only for INIT, RTR and RTS");
}

void CmId::ExplainFailure(std::string_view event, std::optional<RejectReason> reason) const {
  const CmAddress peer = path_.destination.value_or(CmAddress{});
  GetDevice().Explain(
      {}, fmt::format("the connection with {} port {} failed ({}): {}", peer.ip.Text(), peer.port,
                      event, Meaning(reason, GetDevice().Host())));
}

void CmId::OnEvent(cm::Event event, const CmMessage* message) {
  switch (event) {
    case cm::Event::kReplied:
      return Raise(CmEvent::kConnectResponse, 0, attributes_.TakeReply(*message), EceOf(*message));
    case cm::Event::kEstablished:
      return Raise(CmEvent::kEstablished);
    case cm::Event::kRejected:
      ExplainFailure(fmt::format("REJECTED, status {}", static_cast<int>(message->reason)),
                     message->reason);
      return Raise(CmEvent::kRejected, static_cast<int>(message->reason),
                   PrivateDataOf<rdma_ucm_conn_param>(*message));
    case cm::Event::kAnswered:
      return OnAnswer(*message);
    case cm::Event::kUnreachable:
      ExplainFailure("UNREACHABLE", std::nullopt);
      return Raise(CmEvent::kUnreachable, -ETIMEDOUT);
    case cm::Event::kDisconnected:
      return Raise(CmEvent::kDisconnected);
    case cm::Event::kDisconnectTimedOut:
      return Raise(CmEvent::kDisconnected, -ETIMEDOUT);
    case cm::Event::kTimeWaitOver:
      return Raise(CmEvent::kTimeWaitExit);
  }
}

}  // namespace urxe::cma
