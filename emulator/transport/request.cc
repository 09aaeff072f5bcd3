#include "emulator/transport/request.h"

#include <endian.h>

#include <algorithm>
#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport {
namespace {

using kabi::WcStatus;
using wire::Operation;

template <typename... Args>
[[gnu::cold]] Failure Fail(WcStatus status, fmt::format_string<Args...> cause, Args&&... args) {
  return {status, fmt::format(cause, std::forward<Args>(args)...)};
}

std::optional<Failure> CheckLength(const Endpoint& qp, const SendWqe& wqe) {
  if (wqe.length > qp.profile.max_msg_sz) {
    return Fail(WcStatus::kLocalLengthError, "{} bytes exceed max_msg_sz {}", wqe.length,
                qp.profile.max_msg_sz);
  }
  if (qp.type == kabi::QpType::kUd && wqe.length > qp.attributes.Mtu()) {
    return Fail(WcStatus::kLocalLengthError, "{} bytes exceed the port's active MTU of {}",
                wqe.length, qp.attributes.Mtu());
  }
  if (wqe.operation->Has(OperationInfo::kOneWord) && wqe.length != kAtomicSize) {
    return Fail(WcStatus::kLocalLengthError, "its buffer has {} bytes instead of 8", wqe.length);
  }
  return std::nullopt;
}

// Whether the device has the quirk. If not, the audit learns that the program counts on that.
bool HasQuirk(const Endpoint& qp, bool Quirks::*quirk) {
  if (!(qp.profile.quirks.*quirk)) qp.usage.Defy(quirk);
  return qp.profile.quirks.*quirk;
}

}  // namespace

Result<> CheckQuirks(const Endpoint& qp, const OperationInfo& operation, uint32_t flags,
                     uint64_t inline_bytes) {
  if ((!qp.Signals(flags) || (flags & (kabi::kSendSolicited | kabi::kSendFence)) != 0) &&
      HasQuirk(qp, &Quirks::plain_sends_only)) {
    return Refuse(EINVAL, "the device sends only what is signalled, unsolicited and unfenced");
  }
  if (operation.opcode == kabi::WrOpcode::kLocalInvalidate &&
      HasQuirk(qp, &Quirks::no_local_invalidate))
    return Refuse(EINVAL, "the device lacks LOCAL_INV");
  if (inline_bytes > qp.attributes.Mtu() && qp.attributes.path_mtu != 0 &&
      HasQuirk(qp, &Quirks::inline_within_mtu)) {
    return Refuse(EINVAL, "{} inline bytes exceed the path MTU of {}", inline_bytes,
                  qp.attributes.Mtu());
  }
  if (operation.Is(Operation::kRead) && (flags & kabi::kSendInline) != 0 &&
      qp.profile.quirks.inline_read_invalid) {
    return Refuse(EINVAL, "{} takes no inline data", operation.name);
  }
  return {};
}

std::optional<Failure> CheckRequest(Endpoint& qp, const SendWqe& wqe) {
  if (std::exchange(qp.last_checked, wqe.serial) != wqe.serial) {
    if (const auto status = qp.faults.InjectedStatus()) return Failure{*status, "--fault says so"};
  }
  const OperationInfo* operation = wqe.operation;
  if (operation == nullptr || !operation->RunsOn(qp.type)) {
    return Fail(WcStatus::kLocalQpOperationError, "{} QPs have no opcode {}", Name(qp.type),
                static_cast<uint32_t>(wqe.opcode));
  }
  const Capabilities needs = operation->NeedsWith(wqe.placement);
  if (auto able = qp.profile.Require(needs); !able)
    return Failure{WcStatus::kLocalQpOperationError, std::move(able.error().cause)};
  if (auto usual = CheckQuirks(qp, *operation, wqe.flags, wqe.inline_data.size()); !usual)
    return Failure{WcStatus::kLocalQpOperationError, std::move(usual.error().cause)};
  qp.usage.Note(needs);
  if (operation->IsLocal()) return std::nullopt;
  if (!wqe.fits)
    return Fail(WcStatus::kLocalQpOperationError,
                "it has more SGEs or inline bytes than the QP allows");
  if (!operation->CarriesData() && qp.attributes.max_rd_atomic == 0) {
    return Fail(WcStatus::kLocalQpOperationError, "the QP's max_rd_atomic is 0");
  }
  if ((wqe.flags & kabi::kSendInline) != 0 &&
      (operation->Is(Operation::kRead) || operation->IsAtomic())) {
    return Fail(WcStatus::kLocalQpOperationError, "only SENDs and WRITEs take IBV_SEND_INLINE");
  }
  if (operation->Is(Operation::kRead)) {
    if ((wqe.flags & kabi::kSendFence) != 0 && HasQuirk(qp, &Quirks::no_fenced_read))
      return Fail(WcStatus::kLocalQpOperationError, "the device cannot fence a READ");
    if (wqe.sges.size() > qp.profile.max_sge_rd) {
      return Fail(WcStatus::kLocalQpOperationError, "{} SGEs exceed max_sge_rd {}", wqe.sges.size(),
                  qp.profile.max_sge_rd);
    }
    qp.usage.Reach(&Profile::max_sge_rd, wqe.sges.size());
  }
  if (operation->Is(Operation::kFlush)) return std::nullopt;
  if (auto failure = CheckLength(qp, wqe)) return failure;
  qp.usage.Reach(&Profile::max_msg_sz, wqe.length);
  // The buffer for a response is checked when the response arrives, as on hardware.
  if (!operation->CarriesData()) return std::nullopt;
  auto readable = qp.BufferOf(wqe).CheckReadable();
  if (!readable) return Failure{WcStatus::kLocalProtectionError, std::move(readable.error())};
  return std::nullopt;
}

void RunLocal(Endpoint& qp, const SendWqe& wqe) {
  memory::Granted done = wqe.opcode == kabi::WrOpcode::kBindWindow
                             ? qp.keys.Bind(wqe.binding, qp.domain, Value(qp.qpn))
                             : qp.keys.Invalidate(memory::Key{wqe.immediate}, {qp.domain});
  if (!done) return qp.FailSend(wqe, {WcStatus::kWindowBindError, std::move(done.error())});
  qp.CompleteSend(wqe);
}

wire::Packet RequestHeaders(const Endpoint& qp, const SendWqe& wqe, uint64_t offset, uint64_t end) {
  const OperationInfo& operation = *wqe.operation;
  const wire::Position position =
      operation.CarriesData()
          ? wire::PositionOf(offset == 0, wqe.length - offset <= qp.attributes.Mtu())
          : wire::Position::kOnly;
  const wire::Opcode* opcode =
      wire::OpcodeFor(qp.Service(), operation.on_wire, position, operation.extra_header);
  const bool takes_receive = operation.Is(Operation::kSend) || operation.extra_header != 0;
  const bool swaps = operation.Is(Operation::kCompareSwap);
  return {
      .opcode = opcode,
      .solicited = takes_receive && opcode->IsLast() && (wqe.flags & kabi::kSendSolicited) != 0,
      .destination = qp.attributes.peer_qpn,
      .xrc_srq = wqe.xrc_srq,
      .placement = wqe.placement,
      .selectivity = wqe.selectivity,
      .address = wqe.remote_addr + offset,
      .rkey = wqe.rkey,
      .length = static_cast<uint32_t>(end - offset),
      .swap_add = swaps ? wqe.swap : wqe.compare_add,
      .compare = swaps ? wqe.compare_add : 0,
      .immediate = be32toh(wqe.immediate),
      .invalidate = wqe.immediate,
  };
}

std::optional<Failure> SendRequest(Endpoint& qp, const SendWqe& wqe, uint64_t offset,
                                   const wire::Route& route, wire::Packet& packet,
                                   wire::FlushIcrc flush_icrc) {
  const uint64_t end = std::min(wqe.length, offset + uint64_t{packet.count} * qp.attributes.Mtu());
  if (qp.observer != nullptr) qp.observer->OnSending(wqe, end);
  const size_t size = packet.opcode->Has(wire::kPayload) ? end - offset : 0;
  const wire::MutableBytes room = qp.network.PayloadRoom(packet, size);
  if (size != 0 && wqe.sges.empty()) {
    packet.payload = wqe.inline_data.subspan(offset, size);
  } else if (size != 0) {
    if (auto gathered = qp.BufferOf(wqe).Gather(offset, room); !gathered)
      return Failure{WcStatus::kLocalProtectionError, std::move(gathered.error())};
    packet.payload = room;
  }
  qp.network.Send(route, packet, flush_icrc);
  return std::nullopt;
}

}  // namespace urxe::transport
