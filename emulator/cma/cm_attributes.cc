#include "emulator/cma/cm_attributes.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "emulator/run/gid_table.h"

namespace urxe::cma {
namespace {

using kabi::QpType;
using wire::CmKind;
using wire::CmMessage;
using wire::CmTransport;

// What Linux announces: 4.3 s, and 15 retries. Its peers set their own timers by these.
constexpr uint8_t kResponseTimeout = 20;
constexpr uint8_t kMaxCmRetries = 15;
constexpr uint8_t kMostRetries = 7;

// The fields that a REQ and a REP share.
Result<CmMessage> Offer(CmKind kind, const rdma_ucm_conn_param& parameters, uint32_t psn,
                        const process::Device& device) {
  CmMessage message{.kind = kind,
                    .guid = device.Guid(),
                    .qpn = wire::Qpn{parameters.qp_num & wire::kMask24},
                    .first_psn = psn,
                    .responder_resources = parameters.responder_resources,
                    .initiator_depth = parameters.initiator_depth,
                    .flow_control = (parameters.flow_control & 1) != 0,
                    .rnr_retry_count = std::min(parameters.rnr_retry_count, kMostRetries),
                    .srq = parameters.srq != 0};
  if (auto put = PutPrivateData(PrivateDataIn(parameters), message); !put) return Pass(put);
  return message;
}

// The peer's depth as an initiator is what this end needs as a responder, and the other way round.
rdma_ucm_conn_param TakeOffer(CmAttributes& terms, const CmMessage& offer) {
  terms.peer_qpn = offer.SenderQpn();
  terms.send_psn = offer.first_psn;
  terms.responder_resources = offer.initiator_depth;
  terms.initiator_depth = offer.responder_resources;
  terms.rnr_retry_count = offer.rnr_retry_count;

  auto parameters = PrivateDataOf<rdma_ucm_conn_param>(offer);
  parameters.qp_num = Value(terms.peer_qpn);
  parameters.srq = offer.srq ? 1 : 0;
  parameters.responder_resources = terms.responder_resources;
  parameters.initiator_depth = terms.initiator_depth;
  parameters.flow_control = offer.flow_control ? 1 : 0;
  parameters.retry_count = offer.retry_count;
  parameters.rnr_retry_count = offer.rnr_retry_count;
  return parameters;
}

}  // namespace

bool CmAttributes::Serves(const CmMessage& request) const {
  if (request.kind == CmKind::kSidrReq) return qp_type == QpType::kUd;
  if (request.transport == CmTransport::kRc) return qp_type == QpType::kRc;
  if (request.transport == CmTransport::kUc) return qp_type == QpType::kUc;
  return request.transport == CmTransport::kExtended &&
         request.transport_extension == wire::kXrcExtension && qp_type == QpType::kXrcReceive;
}

Result<CmMessage> CmAttributes::MakeRequest(const rdma_ucm_conn_param& parameters,
                                            const process::Device& device) {
  if (qp_type == QpType::kXrcReceive) return Refuse(EINVAL, "it is XRC's sender that connects");
  if (qp_type == QpType::kUd) {
    CmMessage lookup{.kind = CmKind::kSidrReq};
    return PutPrivateData(PrivateDataIn(parameters), lookup).map([&] { return lookup; });
  }
  auto request = Offer(CmKind::kReq, parameters, receive_psn, device);
  if (!request) return request;
  responder_resources = parameters.responder_resources;
  initiator_depth = parameters.initiator_depth;
  retry_count = std::min(parameters.retry_count, kMostRetries);
  request->remote_response_timeout = request->local_response_timeout = kResponseTimeout;
  request->max_cm_retries = kMaxCmRetries;
  request->retry_count = retry_count;
  request->path_mtu = path_mtu;
  request->local_gid = route.source;
  request->remote_gid = route.destination;
  if (port->infiniband) {
    request->local_lid = port->lid;
    request->remote_lid = run::infiniband::LidAt(device.Run(), route.destination);
    request->local_gid = run::infiniband::GidAt(route.source, device.GetProfile());
    request->remote_gid = run::infiniband::GidAt(route.destination, device.GetProfile());
  }
  request->flow_label = flow_label;
  request->traffic_class = route.traffic_class;
  request->hop_limit = kCmHopLimit;
  request->ack_timeout = chosen_ack_timeout.value_or(ack_timeout) & 31;
  if (qp_type == QpType::kUc) request->transport = CmTransport::kUc;
  if (qp_type == QpType::kXrcSend) {
    request->transport = CmTransport::kExtended;
    request->transport_extension = wire::kXrcExtension;
    // It receives nothing, so the peer sends nothing.
    request->responder_resources = request->retry_count = request->rnr_retry_count = 0;
    request->srq = false;
  }
  return request;
}

Result<CmMessage> CmAttributes::MakeReply(const rdma_ucm_conn_param& parameters,
                                          const process::Device& device) {
  auto reply = Offer(CmKind::kRep, parameters, receive_psn, device);
  if (!reply) return reply;
  responder_resources = parameters.responder_resources;
  initiator_depth = parameters.initiator_depth;
  reply->target_ack_delay = device.Query().base.local_ca_ack_delay;
  if (qp_type == QpType::kXrcReceive) {
    reply->xrc_qpn = std::exchange(reply->qpn, {});
    reply->initiator_depth = 0;
    reply->flow_control = false;
    reply->srq = true;
  }
  return reply;
}

rdma_ucm_conn_param CmAttributes::TakeRequest(const CmMessage& request) {
  route.traffic_class = request.traffic_class;
  flow_label = request.flow_label;
  path_mtu = request.path_mtu;
  retry_count = request.retry_count;
  ack_timeout = request.ack_timeout;
  return TakeOffer(*this, request);
}

rdma_ucm_conn_param CmAttributes::TakeReply(const CmMessage& reply) {
  return TakeOffer(*this, reply);
}

ib_uverbs_qp_attr CmAttributes::ForInit(uint32_t access) const {
  const bool datagram = qp_type == QpType::kUd;
  return {.qp_attr_mask = kabi::kQpState | kabi::kQpPkeyIndex | kabi::kQpPort |
                          (datagram ? kabi::kQpQkey : kabi::kQpAccessFlags),
          .qp_state = static_cast<uint32_t>(kabi::QpState::kInit),
          .qkey = datagram ? kabi::kCmQkey : 0,
          .qp_access_flags = access,
          .port_num = port->number};
}

// librdmacm adds no flag of its own, so without these no FLUSH would get through.
uint32_t CmAttributes::Access(const Profile& profile) const {
  if (responder_resources == 0) return kabi::kAccessRemoteWrite;
  return kabi::kAccessRemoteWrite | kabi::kAccessRemoteRead | kabi::kAccessRemoteAtomic |
         (profile.Has(Capability::kFlushGlobal) ? kabi::kAccessFlushGlobal : 0) |
         (profile.Has(Capability::kFlushPersistent) ? kabi::kAccessFlushPersistent : 0);
}

ib_uverbs_qp_attr CmAttributes::ForRtr(const process::Device& device) const {
  ib_uverbs_qp_attr attributes{.qp_attr_mask = kabi::kQpState | kabi::kQpAv | kabi::kQpPathMtu |
                                               kabi::kQpDestQpn | kabi::kQpRqPsn,
                               .qp_state = static_cast<uint32_t>(kabi::QpState::kRtr),
                               .path_mtu = path_mtu,
                               .rq_psn = receive_psn,
                               .dest_qp_num = Value(peer_qpn),
                               .ah_attr = AddressVector(route, flow_label, *port, device)};
  if (qp_type == QpType::kRc || qp_type == QpType::kXrcReceive) {
    attributes.qp_attr_mask |= kabi::kQpMaxDestRdAtomic | kabi::kQpMinRnrTimer;
    attributes.max_dest_rd_atomic = responder_resources;
    attributes.min_rnr_timer = 0;  // 655 ms, as on Linux.
  }
  return attributes;
}

ib_uverbs_qp_attr CmAttributes::ForRts() const {
  ib_uverbs_qp_attr attributes{.qp_attr_mask = kabi::kQpState | kabi::kQpSqPsn,
                               .qp_state = static_cast<uint32_t>(kabi::QpState::kRts),
                               .sq_psn = send_psn};
  if (qp_type != QpType::kUc) {
    attributes.qp_attr_mask |= kabi::kQpTimeout;
    attributes.timeout = chosen_ack_timeout.value_or(ack_timeout);
  }
  if (Retries()) {
    attributes.qp_attr_mask |= kabi::kQpRetryCount | kabi::kQpRnrRetry | kabi::kQpMaxRdAtomic;
    attributes.max_rd_atomic = initiator_depth;
    attributes.retry_cnt = retry_count;
    attributes.rnr_retry = rnr_retry_count;
  }
  return attributes;
}

ib_uverbs_ah_attr AddressVector(const wire::Route& route, uint32_t flow_label,
                                const run::PortState& port, const process::Device& device) {
  if (port.infiniband && !route.destination.IsMulticast())
    return {.dlid = run::infiniband::LidAt(device.Run(), route.destination),
            .port_num = port.number};
  if (port.infiniband) {
    const wire::Address mgid = run::infiniband::MgidOf(route.destination);
    ib_uverbs_ah_attr vector{
        .dlid = run::infiniband::MlidOf(mgid), .is_global = 1, .port_num = port.number};
    vector.grh.hop_limit = 1;
    std::ranges::copy(mgid.bytes, vector.grh.dgid);
    return vector;
  }
  ib_uverbs_ah_attr vector{
      .grh = {.flow_label = flow_label,
              .sgid_index = run::GidIndexOf(port, device.GetProfile(), route.source).value_or(0),
              .hop_limit = kCmHopLimit,
              .traffic_class = route.traffic_class},
      .is_global = 1,
      .port_num = port.number};
  std::ranges::copy(route.destination.bytes, vector.grh.dgid);
  return vector;
}

void PutEce(const rdma_ucm_ece& ece, CmMessage& message) {
  const auto byte = [&](int shift) { return static_cast<uint8_t>(ece.vendor_id >> shift); };
  message.ece_vendor = {byte(16), byte(8), byte(0)};
  message.ece_options = ece.attr_mod;
}

rdma_ucm_ece EceOf(const CmMessage& message) {
  const auto [high, middle, low] = message.ece_vendor;
  return {static_cast<uint32_t>(high << 16 | middle << 8 | low), message.ece_options};
}

Result<> PutPrivateData(wire::Bytes data, CmMessage& message) {
  const size_t offset = PrivateOffset(message);
  const size_t room = message.PrivateSize() - offset;
  if (data.size() > room)
    return Refuse(EINVAL, "{} bytes of private data exceed the limit of {}", data.size(), room);
  std::ranges::copy(data, message.private_data.begin() + offset);
  return {};
}

}  // namespace urxe::cma
