// What only an id for UD does: it finds a peer's QP, and joins groups.
#include <cerrno>

#include "emulator/cma/cm_channel.h"
#include "emulator/cma/cm_id.h"

namespace urxe::cma {

using kabi::CmEvent;
using wire::CmMessage;
using wire::LookupStatus;

Result<> CmId::Answer(LookupStatus status, uint32_t qpn, wire::Bytes private_data) {
  CmMessage reply{.kind = wire::CmKind::kSidrRep, .status = status};
  if (status == LookupStatus::kFound) {
    reply.qpn = wire::Qpn{qpn & wire::kMask24};
    reply.qkey = kabi::kCmQkey;
  }
  if (auto put = PutPrivateData(private_data, reply); !put) return put;
  if (auto ready = Require(State::kConnecting); !ready) return ready;
  const bool answered = agent_.lock()->With<cm::Lookup>(
      exchange_, [&](cm::Lookup& lookup, Time now) { return lookup.Answer(reply, now); });
  return answered ? Result<>() : Refuse(EINVAL, "no request waits for an answer");
}

void CmId::OnAnswer(const CmMessage& reply) {
  auto parameters = PrivateDataOf<rdma_ucm_ud_param>(reply);
  if (reply.status != LookupStatus::kFound) {
    const int status = static_cast<int>(reply.status);
    ExplainFailure(fmt::format("UNREACHABLE, status {}", status),
                   reply.status == LookupStatus::kUnsupported
                       ? wire::RejectReason::kInvalidServiceId
                       : wire::RejectReason::kConsumer);
    return Raise(CmEvent::kUnreachable, status, parameters);
  }
  parameters.qp_num = Value(reply.qpn);
  parameters.qkey = reply.qkey;
  parameters.ah_attr =
      AddressVector(attributes_.route, attributes_.flow_label, Port(), GetDevice());
  Raise(CmEvent::kEstablished, 0, parameters);
}

Result<rdma_ucm_ud_param> CmId::RouteToGroup(const wire::Address& group) const {
  if (state_ != State::kAddressResolved) {
    if (auto ready = Require(State::kBound); !ready) return Pass(ready);
  }
  if (auto found = RequireDevice(); !found) return Pass(found);
  if (!IsDatagram()) return Refuse(EINVAL, "only an id for UD can join a group");
  if (group.IsUnspecified()) return Refuse(EINVAL, "the wildcard is no group");
  if (Port().loopback && !Port().infiniband && !group.IsV4())
    return Refuse(EOPNOTSUPP, "loopback carries no IPv6 groups; name an interface with --netdev");
  return rdma_ucm_ud_param{
      .qp_num = wire::kMask24,
      .qkey = kabi::kCmQkey,
      .ah_attr = AddressVector({attributes_.route.source, group}, 0, Port(), GetDevice())};
}

}  // namespace urxe::cma
