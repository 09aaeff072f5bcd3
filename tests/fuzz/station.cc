#include "tests/fuzz/station.h"

#include "emulator/wire/numbers.h"
#include "tests/fuzz/host.h"

namespace urxe::fuzz {

using kabi::QpState;
using kabi::QpType;
using wire::Service;

Station::Station(Verbs& verbs, Input& input) : verbs_(verbs) {
  service = input.Pick({Service::kRc, Service::kXrc, Service::kUc, Service::kUd, Service::kRc});
  if (service == Service::kXrc && verbs.IsStock()) service = Service::kRc;
  address = input.Rarely() ? wire::Address::LoopbackV6() : wire::Address::LoopbackV4();
  path_mtu_ = input.Rarely() ? kabi::kMtu4096 : kabi::kMtu256;
  uses_srq = input.Either() || service == Service::kXrc;
  pd = verbs.AllocatePd();
  CreateQueues();
  CreateAh();
  if (service == Service::kXrc) {
    sender = CreateQp(QpType::kXrcSend);
    receiver = CreateQp(QpType::kXrcReceive);
  } else {
    sender = receiver = CreateQp(service == Service::kRc   ? QpType::kRc
                                 : service == Service::kUc ? QpType::kUc
                                                           : QpType::kUd);
  }
}

void Station::CreateQueues() {
  using CqResponse = ib_uverbs_create_cq_resp;
  cq = verbs_.Do<CqResponse>(IB_USER_VERBS_CMD_CREATE_CQ,
                             ib_uverbs_create_cq{.cqe = 31, .comp_channel = -1},
                             BytesOf(verbs_.Lend()));
  cq_cookie = verbs_.Locate<CqResponse, kabi::CqCookie>({&cq_ring});

  const bool xrc = service == Service::kXrc;
  if (xrc) {
    xrc_domain =
        verbs_.Do<uint32_t>(IB_USER_VERBS_CMD_OPEN_XRCD, ib_uverbs_open_xrcd{.fd = UINT32_MAX});
  }
  using SrqResponse = ib_uverbs_create_srq_resp;
  srq = verbs_.Do<SrqResponse>(
      IB_USER_VERBS_CMD_CREATE_XSRQ,
      ib_uverbs_create_xsrq{.srq_type = xrc ? IB_UVERBS_SRQT_XRC : IB_UVERBS_SRQT_BASIC,
                            .pd_handle = pd,
                            .max_wr = kDepth,
                            .max_sge = kMostSges,
                            .xrcd_handle = xrc_domain,
                            .cq_handle = cq.cq_handle},
      BytesOf(verbs_.Lend()));
  srq_cookie = verbs_.Locate<SrqResponse, kabi::SrqCookie>({&srq_ring});
}

void Station::CreateAh() {
  const ib_uverbs_qp_dest path = Path();
  ib_uverbs_create_ah request{
      .pd_handle = pd,
      .attr = {.grh = {.sgid_index = path.sgid_index}, .is_global = 1, .port_num = 1}};
  std::ranges::copy(path.dgid, request.attr.grh.dgid);
  using Response = ib_uverbs_create_ah_resp;
  verbs_.Do<Response>(IB_USER_VERBS_CMD_CREATE_AH, request);
  ah_number = verbs_.DriverResponse<Response, rxe_create_ah_resp>().ah_num;
}

Station::Qp Station::CreateQp(QpType type) {
  using Response = ib_uverbs_create_qp_resp;
  const auto made = verbs_.Do<Response>(
      IB_USER_VERBS_CMD_CREATE_QP,
      ib_uverbs_create_qp{.pd_handle = type == QpType::kXrcReceive ? xrc_domain : pd,
                          .send_cq_handle = cq.cq_handle,
                          .recv_cq_handle = cq.cq_handle,
                          .srq_handle = srq.srq_handle,
                          .max_send_wr = kDepth,
                          .max_recv_wr = kDepth,
                          .max_send_sge = kMostSges,
                          .max_recv_sge = kMostSges,
                          .max_inline_data = kMostInline,
                          .qp_type = static_cast<uint8_t>(type),
                          .is_srq = uses_srq && service != Service::kXrc},
      BytesOf(verbs_.Lend()));
  Qp qp{made.qp_handle, made.qpn};
  qp.cookie = verbs_.Locate<Response, kabi::QpCookie>({&qp.send_ring, &qp.receive_ring});
  return qp;
}

ib_uverbs_qp_dest Station::Path() const {
  ib_uverbs_qp_dest path{
      .sgid_index = Device().ports[0].GidIndex(address).value_or(0), .is_global = 1, .port_num = 1};
  std::ranges::copy(address.bytes, path.dgid);
  return path;
}

ib_uverbs_modify_qp Station::StepTo(QpState state, const Qp& qp, uint32_t peer,
                                    Input& input) const {
  const bool connected = service != Service::kUd;
  const bool reliable = connected && service != Service::kUc;
  ib_uverbs_modify_qp step{.qp_handle = qp.handle,
                           .attr_mask = kabi::kQpState,
                           .qp_state = static_cast<uint8_t>(state),
                           .port_num = 1};
  // The PSNs soon wrap.
  constexpr uint32_t kFirstPsn = wire::kMask24 - 3;
  if (state == QpState::kInit) {
    step.attr_mask |=
        kabi::kQpPkeyIndex | kabi::kQpPort | (connected ? kabi::kQpAccessFlags : kabi::kQpQkey);
    step.qkey = kQkey;
    step.qp_access_flags = input.Near<uint32_t>(kabi::kAccessKnown) & 0x3ff;
  } else if (state == QpState::kRtr) {
    if (connected)
      step.attr_mask |= kabi::kQpAv | kabi::kQpPathMtu | kabi::kQpDestQpn | kabi::kQpRqPsn;
    if (reliable) step.attr_mask |= kabi::kQpMaxDestRdAtomic | kabi::kQpMinRnrTimer;
    step.dest = Path();
    step.path_mtu = path_mtu_;
    step.dest_qp_num = peer;
    step.rq_psn = kFirstPsn;
    step.max_dest_rd_atomic = input.Near(4U) % 17;
    step.min_rnr_timer = input.Near(12U);
  } else if (state == QpState::kRts) {
    step.attr_mask |= kabi::kQpSqPsn;
    if (reliable) {
      step.attr_mask |=
          kabi::kQpTimeout | kabi::kQpRetryCount | kabi::kQpRnrRetry | kabi::kQpMaxRdAtomic;
    }
    step.sq_psn = kFirstPsn;
    step.timeout = input.Near(14U) % 32;
    step.retry_cnt = input.Near(2U);
    step.rnr_retry = input.Near(2U);
    step.max_rd_atomic = input.Near(4U) % 17;
  }
  return step;
}

void Station::Connect(Input& input, uint32_t peer_of_sender, uint32_t peer_of_receiver) {
  const auto connect = [&](const Qp& qp, uint32_t peer) {
    for (const QpState state : {QpState::kReset, QpState::kInit, QpState::kRtr})
      verbs_.Do<char>(IB_USER_VERBS_CMD_MODIFY_QP, StepTo(state, qp, peer, input));
    // A late packet of the last connection may have failed it by now.
    if (!verbs_.Try(IB_USER_VERBS_CMD_MODIFY_QP, StepTo(QpState::kRts, qp, peer, input)))
      Require(QpState{Query(qp).qp_state} == QpState::kError, "a QP in RTR does not go to RTS");
  };
  connect(sender, peer_of_sender);
  if (service == Service::kXrc) connect(receiver, peer_of_receiver);
}

void Station::ChangeState(Input& input) {
  const QpState state = input.Pick({QpState::kSqd, QpState::kRts, QpState::kError});
  verbs_.Try(IB_USER_VERBS_CMD_MODIFY_QP,
             ib_uverbs_modify_qp{
                 .qp_handle = (input.Either() ? receiver : sender).handle,
                 .attr_mask = kabi::kQpState | (state == QpState::kSqd ? kabi::kQpSqdNotify : 0),
                 .qp_state = static_cast<uint8_t>(state),
                 .en_sqd_async_notify = 1});
}

ib_uverbs_query_qp_resp Station::Query(const Qp& qp) {
  return verbs_.Do<ib_uverbs_query_qp_resp>(IB_USER_VERBS_CMD_QUERY_QP,
                                            ib_uverbs_query_qp{.qp_handle = qp.handle});
}

bool Station::HasFailed() {
  const auto failed = [&](const Qp& qp) { return QpState{Query(qp).qp_state} > QpState::kSqd; };
  return failed(sender) || (service == Service::kXrc && failed(receiver));
}

void Station::RingDoorbell() {
  verbs_.Try(IB_USER_VERBS_CMD_POST_SEND, ib_uverbs_post_send{.qp_handle = sender.handle});
}

}  // namespace urxe::fuzz
