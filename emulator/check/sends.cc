#include "emulator/check/sends.h"

#include <fmt/format.h>

#include "emulator/check/checker.h"

namespace urxe::check {

std::string_view NameOf(const OperationInfo& operation) {
  static const auto* const names = [] {
    auto* made = new std::vector<std::string>;
    for (const OperationInfo& each : kOperations) {
      const std::string_view name = each.name.substr(each.name.starts_with("RDMA_") ? 5 : 0);
      made->push_back(fmt::format("{} {}", name.starts_with('A') ? "an" : "a", name));
    }
    return made;
  }();
  return (*names)[&operation - kOperations.data()];
}

Sends::~Sends() {
  Clear();
  TheChecker().sending.erase(this);
}

void Sends::OnPosted(const transport::SendWqe& wqe, const Request& request,
                     std::span<const rxe_sge> inlined) {
  Checker& checker = TheChecker();
  checker.sending.insert(this);
  if ((wqe.flags & kabi::kSendFence) != 0) {
    fence_ = wqe.serial;
    reads_ = 0;
  }
  const bool known = wqe.operation != nullptr;
  Send& send = sends_.emplace_back(
      Send{.request = request,
           .serial = wqe.serial,
           .signalled = qp_.Signals(wqe.flags),
           .takes_resource = known && wqe.operation->TakesResponderResource(),
           .address_handle = wqe.datagram.address_handle,
           .segments = checker.registrations.Check({qp_.keys, qp_.domain}, wqe.sges, request)});
  if (send.takes_resource) ++reads_;
  for (const Segment& segment : send.segments) ++segment.registration->sends;
  if (!known || qp_.Failed()) return;

  if (!wqe.operation->CarriesData()) {
    for (const Segment& segment : send.segments) {
      send.results.push_back(
          checker.pending_reads.Add({segment.bytes.origin, request, wqe.serial}));
      checker.poison.Add(segment.bytes.origin, request);
    }
    return;
  }
  // Inline data is copied before any fence can act.
  for (const rxe_sge& sge : inlined)
    checker.pending_reads.Check({sge.addr, sge.length}, request, 0);
  bool will_change = false;
  for (const Segment& segment : send.segments)
    will_change = checker.pending_reads.Check(segment.bytes.origin, request, fence_) || will_change;
  if (!will_change && !send.segments.empty() && wqe.length <= qp_.profile.max_msg_sz)
    send.snapshot = {qp_.BufferOf(wqe), wqe.length};
}

void Sends::OnSending(const transport::SendWqe& wqe, uint64_t end) {
  Send& send = sends_.at(wqe.serial - sends_.front().serial);
  if (!std::exchange(send.started, true)) {
    for (Segment& segment : send.segments)
      TheChecker().registrations.CheckMemory(segment, send.request);
  }
  send.sent = send.sent || (wqe.operation->CarriesData() && end == wqe.length);
  const auto change = send.snapshot.Compare(qp_.BufferOf(wqe), end);
  if (!change) return;
  Report(
      Kind::kBufferReused,
      {send.request.Posted(), {Role::kRegistered, send.segments.front().registration->registered}},
      fmt::format("{}'s buffer changed before the device had read it ({}, {})", send.request.name,
                  send.request.Label(),
                  change->first == change->last
                      ? fmt::format("byte {}", change->first)
                      : fmt::format("among bytes {} to {}", change->first, change->last)));
}

void Sends::OnGone() {
  const Send& send = sends_.front();
  last_sent_ = send.started ? std::optional(send.request) : std::nullopt;
  for (const Segment& segment : send.segments) --segment.registration->sends;
  if (send.signalled) cq_->OnSignalledSendGone();
  if (send.takes_resource && send.serial >= fence_) --reads_;
  for (const auto result : send.results) {
    const memory::UserRange buffer = result->second.buffer;
    send.signalled ? cq_->LiftWhenPolled(buffer) : TheChecker().poison.Lift(buffer);
    TheChecker().pending_reads.Remove(result);
  }
  sends_.pop_front();
}

bool Sends::HasSignalledBefore(uint64_t serial) const {
  for (const Send& send : sends_) {
    if (send.serial >= serial) break;
    if (send.signalled) return true;
  }
  return false;
}

void Sends::Clear() {
  while (!sends_.empty()) OnGone();
}

const Request* Sends::Needing(const Registration& registration) const {
  for (const Send& send : sends_) {
    for (const Segment& segment : send.segments) {
      if (!send.sent && segment.registration.get() == &registration) return &send.request;
    }
  }
  return nullptr;
}

const Request* Sends::Needing(const memory::KeyTable& device, uint32_t address_handle) const {
  if (qp_.type != kabi::QpType::kUd || &qp_.keys != &device) return nullptr;
  for (const Send& send : sends_) {
    if (!send.sent && send.address_handle == address_handle) return &send.request;
  }
  return nullptr;
}

}  // namespace urxe::check
