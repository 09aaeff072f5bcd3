#include "emulator/check/connection_checks.h"

#include <fmt/format.h>

namespace urxe::check {
namespace {

using Stage = fabric::QpDirectory::Stage;

StackId StackOf(const fabric::QpDirectory::Entry& entry, uint16_t stack) {
  return entry.log == LogId() ? StackId{stack} : StackId::kUnknown;
}

}  // namespace

ConnectionChecks::ConnectionChecks(fabric::QpDirectory& directory, const transport::Endpoint& qp,
                                   run::QpId id)
    : directory_(directory), qp_(qp), own_(id != run::QpId{} ? directory.Insert(id) : nullptr) {
  if (own_ == nullptr) return;
  own_->log = LogId();
  own_->created = static_cast<uint16_t>(Here());
  own_->named_by = {};
  own_->stage = Stage::kUnconnected;
}

ConnectionChecks::~ConnectionChecks() {
  if (own_ != nullptr) own_->id = {};
}

ConnectionChecks::Entry* ConnectionChecks::Peer() { return directory_.Find(peer_); }

void ConnectionChecks::OnModified(const ib_uverbs_modify_qp& request, run::QpId peer_id) {
  if (own_ == nullptr) return;
  const transport::Attributes& attributes = qp_.attributes;
  if ((request.attr_mask & kabi::kQpSqPsn) != 0) first_psn_ = request.sq_psn & wire::kMask24;
  own_->max_dest_rd_atomic = attributes.max_dest_rd_atomic;
  switch (attributes.state) {
    case kabi::QpState::kInit:
      own_->stage = Stage::kUnconnected;
      break;
    case kabi::QpState::kRtr:
      peer_ = peer_id;
      has_posted_ = false;
      connected_ = Here();
      own_->path_mtu = attributes.path_mtu;
      own_->peer = attributes.peer_qpn;
      own_->first_receive_psn = request.rq_psn & wire::kMask24;
      own_->connected = static_cast<uint16_t>(connected_);
      own_->has_received = false;
      own_->stage = Stage::kConnected;
      if (Entry* peer = Peer()) peer->named_by = own_->id.load();
      break;
    case kabi::QpState::kReset:
    case kabi::QpState::kError:
      own_->named_by = {};
      own_->stage = Stage::kDisconnected;
      break;
    default:
      break;
  }
}

void ConnectionChecks::Disagree(const Request& request, const Entry& peer,
                                std::string_view how) const {
  Report(Kind::kEndsDisagree,
         {Connected(), {Role::kPeerConnected, StackOf(peer, peer.connected)}, request.Posted()},
         fmt::format("qp {:#x} {}", Value(qp_.qpn), how));
}

void ConnectionChecks::CheckFirstRequest(const Request& request) {
  const wire::Qpn named = qp_.attributes.peer_qpn;
  Entry* peer = Peer();
  const Entry* caller = qp_.IsReliable() ? directory_.Find(own_->named_by) : nullptr;
  if (caller != nullptr && caller != peer && caller->stage == Stage::kConnected &&
      caller->peer == qp_.qpn && (peer == nullptr || peer->stage != Stage::kConnected)) {
    return Disagree(request, *caller,
                    fmt::format("has dest_qp_num {:#x}, but it is qp {:#x} that is connected to it",
                                Value(named), Value(run::QpnOf(caller->id))));
  }
  if (peer == nullptr || peer->stage == Stage::kDisconnected) return;
  if (peer->stage == Stage::kUnconnected) {
    // It has been connected, and is being used again.
    if (own_->has_received) return;
    return Report(Kind::kPeerNotReady,
                  {request.Posted(), {Role::kPeerCreated, StackOf(*peer, peer->created)}},
                  fmt::format("{} was posted before its peer, qp {:#x}, was in RTR ({})",
                              request.name, Value(named), request.Label()));
  }
  const auto disagree = [&](const std::string& here, const std::string& there) {
    Disagree(request, *peer,
             fmt::format("has {}, but its peer, qp {:#x}, has {}", here, Value(named), there));
  };
  if (qp_.IsReliable() && peer->peer != qp_.qpn)
    return disagree(fmt::format("dest_qp_num {:#x}", Value(named)),
                    fmt::format("dest_qp_num {:#x}", Value(peer->peer)));
  if (peer->path_mtu != qp_.attributes.path_mtu)
    return disagree(fmt::format("a path MTU of {}", qp_.attributes.Mtu()),
                    std::to_string(128U << (peer->path_mtu % 8)));
  // A QP may take over a connection in mid-course, and UC takes any first packet.
  if (!peer->has_received.exchange(true) && qp_.IsReliable() &&
      peer->first_receive_psn != first_psn_)
    disagree(fmt::format("sq_psn {:#x}", first_psn_),
             fmt::format("rq_psn {:#x}", peer->first_receive_psn));
}

void ConnectionChecks::OnPosted(const transport::SendWqe& wqe, const Request& request,
                                uint32_t reads) {
  if (own_ == nullptr || wqe.operation->IsLocal() || qp_.Failed()) return;
  if (!std::exchange(has_posted_, true)) CheckFirstRequest(request);
  if (!wqe.operation->Is(wire::Operation::kSend))
    own_->rkeys[(wqe.rkey >> 8) % own_->rkeys.size()].store(
        uint64_t{wqe.rkey} << 32 | static_cast<uint16_t>(request.posted),
        std::memory_order_relaxed);

  const uint32_t at_once = std::min<uint32_t>(reads, qp_.attributes.max_rd_atomic);
  const Entry* peer = wqe.operation->TakesResponderResource() ? Peer() : nullptr;
  if (peer == nullptr || peer->stage != Stage::kConnected || at_once <= peer->max_dest_rd_atomic)
    return;
  Report(Kind::kTooManyReads,
         {request.Posted(), Connected(), {Role::kPeerConnected, StackOf(*peer, peer->connected)}},
         fmt::format("with {}, {} READs and atomics can be under way, but the peer's "
                     "max_dest_rd_atomic is {} ({})",
                     request.name, at_once, peer->max_dest_rd_atomic, request.Label()));
}

StackId ConnectionChecks::PeerPosted(uint32_t rkey) {
  const Entry* peer = Peer();
  if (peer == nullptr) return StackId::kUnknown;
  const uint64_t latest = peer->rkeys[(rkey >> 8) % peer->rkeys.size()];
  return latest >> 32 == rkey ? StackOf(*peer, latest) : StackId::kUnknown;
}

}  // namespace urxe::check
