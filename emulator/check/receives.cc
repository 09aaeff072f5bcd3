#include "emulator/check/receives.h"

#include <algorithm>

#include <fmt/format.h>

#include "emulator/check/checker.h"

namespace urxe::check {
namespace {

constexpr std::string_view kReceive = "a receive";

}  // namespace

Receive::Receive(const Request& request, std::vector<Segment> segments)
    : request_(request), segments_(std::move(segments)) {
  for (const Segment& segment : segments_) {
    ++segment.registration->receives;
    segment.registration->last_receive = request;
  }
}

Receive::~Receive() {
  LiftPoison();
  for (const Segment& segment : segments_) {
    if (--segment.registration->receives == 0) segment.registration->needed.Withdraw();
  }
}

void Receive::Poison() {
  poisoned_ = true;
  for (const Segment& segment : segments_) TheChecker().poison.Add(segment.bytes.origin, request_);
}

void Receive::LiftPoison() {
  if (!std::exchange(poisoned_, false)) return;
  for (const Segment& segment : segments_) {
    if (!segment.registration->deregistered) TheChecker().poison.Lift(segment.bytes.origin);
  }
}

void Receive::OnTaken() {
  for (Segment& segment : segments_) TheChecker().registrations.CheckMemory(segment, request_);
}

void Receive::OnCompleted(kabi::WcStatus status, CqChecks& cq) {
  poisoned_ = false;
  for (const Segment& segment : segments_) {
    Registration& mr = *segment.registration;
    if (!mr.deregistered) {
      cq.LiftWhenPolled(segment.bytes.origin);
    } else if (status == kabi::WcStatus::kLocalProtectionError) {
      mr.needed.Withdraw();
      return Report(
          Kind::kDeregisteredInFlight,
          {{Role::kDeregistered, *mr.deregistered},
           request_.Posted(),
           {Role::kRegistered, mr.registered}},
          fmt::format("an MR was deregistered while a receive needed it ({})", request_.Label()));
    }
  }
}

Receives::Receives(Registrations::User user, wire::Qpn qpn, QueueLimits::Asked asked)
    : user_(user),
      qpn_(qpn),
      limits_(qpn == wire::Qpn{} ? QueueLimits::Queue::kShared : QueueLimits::Queue::kReceive,
              asked) {}

QueueLimits::Post Receives::PostOf(const kabi::ReceiveRequest& request) const {
  return {{kReceive, qpn_, request.wr_id, Here()},
          request.num_sge != 0 ? request.sges->addr : 0,
          request.num_sge};
}

void Receives::OnPosted(const kabi::ReceiveRequest& request, uint64_t slots) {
  const QueueLimits::Post post = PostOf(request);
  limits_.OnPosted(post, slots);
  posted_.emplace_back(post.request, TheChecker().registrations.Check(
                                         user_, {request.sges, request.num_sge}, post.request));
  if (poisons_) posted_.back().Poison();
}

void Receives::OnWriteWithImmediate() {
  if (std::exchange(poisons_, false)) std::ranges::for_each(posted_, &Receive::LiftPoison);
}

Receive Receives::Take(const transport::ReceiveWqe& wqe) {
  if (posted_.empty()) {
    const Request request{kReceive, qpn_, wqe.wr_id, StackId::kUnknown};
    TheChecker().registrations.Check(user_, wqe.sges, request);
    return {request, {}};
  }
  Receive receive = std::move(posted_.front());
  posted_.pop_front();
  receive.OnTaken();
  return receive;
}

void Receives::OnFlushed(CqChecks& cq) {
  if (posted_.empty()) return;
  posted_.front().OnCompleted(kabi::WcStatus::kFlushed, cq);
  posted_.pop_front();
}

}  // namespace urxe::check
