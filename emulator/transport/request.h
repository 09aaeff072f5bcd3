// What every transport does with a send WQE.
#pragma once

#include <optional>

#include "emulator/transport/endpoint.h"

namespace urxe::transport {

// EINVAL for what only some devices refuse. With our provider this is checked when the request is
// posted. With the stock provider it is too late for that, and the request fails.
Result<> CheckQuirks(const Endpoint& qp, const OperationInfo& operation, uint32_t flags,
                     uint64_t inline_bytes);

std::optional<Failure> CheckRequest(Endpoint& qp, const SendWqe& wqe);

// Carries out the oldest WQE, which sends nothing, and completes it.
void RunLocal(Endpoint& qp, const SendWqe& wqe);

// The headers of the packet that begins at `offset`, without its PSN. A READ asks for the bytes up
// to `end`.
wire::Packet RequestHeaders(const Endpoint& qp, const SendWqe& wqe, uint64_t offset, uint64_t end);

// Gives the packet or train its payload, and sends it.
std::optional<Failure> SendRequest(Endpoint& qp, const SendWqe& wqe, uint64_t offset,
                                   const wire::Route& route, wire::Packet& packet,
                                   wire::FlushIcrc flush_icrc = wire::FlushIcrc::kStandard);

// The number of the request's SRQ, if that decides which process gets it.
inline std::optional<wire::Qpn> SharedSrqOf(const Endpoint& qp, const SendWqe& wqe) {
  if (qp.type != kabi::QpType::kXrcSend || !wire::IsSharedSrq(wqe.xrc_srq)) return std::nullopt;
  return wire::Qpn{wqe.xrc_srq & wire::kMask24};
}

}  // namespace urxe::transport
