#include "emulator/check/queue_limits.h"

#include <fmt/format.h>

namespace urxe::check {

Kind QueueLimits::OverrunKind() const {
  if (queue_ != Queue::kSend) return Kind::kReceiveQueueOverrun;
  return unsignalled_ >= std::max(asked_.requests, 1U) ? Kind::kNeverSignalled
                                                       : Kind::kSendQueueOverrun;
}

std::string QueueLimits::Overrun(const Request& request) const {
  return fmt::format(
      "{} was posted while all {} slots were taken{} ({})", request.name, asked_.requests,
      OverrunKind() == Kind::kNeverSignalled ? " by unsignalled requests, which nothing will free"
                                             : "",
      request.Label());
}

void QueueLimits::OnPosted(const Post& post, uint64_t slots) {
  const Request& request = post.request;
  if (lost_ && (request.wr_id == refused_.request.wr_id || post.address == refused_.address))
    lost_.Withdraw();
  if (slots > asked_.requests)
    Report(OverrunKind(), {request.Posted(), Created()}, Overrun(request));
  unsignalled_ = post.signalled ? 0 : unsignalled_ + 1;

  const auto check = [&](size_t used, uint32_t asked, std::string_view what) {
    if (used <= asked) return;
    Report(Kind::kBeyondCapacity, {request.Posted(), Created()},
           fmt::format("{} has {} {}, but its queue was asked for {} ({})", request.name, used,
                       what, asked, request.Label()));
  };
  check(post.sges, asked_.sges, "SGEs");
  check(post.inline_bytes, asked_.inline_bytes, "inline bytes");
}

void QueueLimits::OnRefused(const Post& post) {
  const Request& request = post.request;
  if (OverrunKind() == Kind::kNeverSignalled)
    return Report(Kind::kNeverSignalled, {request.Posted(), Created()}, Overrun(request));
  if (lost_) return lost_.Repeat();
  refused_ = post;
  lost_ = {OverrunKind(),
           {request.Posted(), Created()},
           Overrun(request) + "; it was refused, and never posted again"};
}

void CqChecks::OnSignalledSend(const Request& request, uint32_t waiting) {
  if (++expected_ + waiting <= asked_ || !sees_polls_ || std::exchange(overrun_, true)) return;
  Report(Kind::kCqOverrun, {request.Posted(), {Role::kCqCreated, created_}},
         fmt::format("with {}, {} completions can be waiting in a CQ of {} ({})", request.name,
                     expected_ + waiting, asked_, request.Label()));
}

void CqChecks::OnCompletion(wire::Qpn qpn, uint64_t wr_id, uint32_t waiting) {
  ++completions_;
  if (waiting < asked_ || std::exchange(overrun_, true)) return;
  Report(Kind::kCqOverrun, {{Role::kCqCreated, created_}},
         fmt::format("a completion found all {} entries of its CQ taken (qp {:#x}, {})", asked_,
                     Value(qpn), RequestName(wr_id)));
}

void CqChecks::OnPolled(uint32_t waiting) { Lift(completions_ - waiting); }

void CqChecks::LiftWhenPolled(memory::UserRange buffer) {
  if (!sees_polls_ || !poison_.IsAvailable()) return poison_.Lift(buffer);
  poisoned_.emplace_back(completions_ + 1, buffer);
}

void CqChecks::Lift(uint64_t polled) {
  for (; !poisoned_.empty() && poisoned_.front().first <= polled; poisoned_.pop_front())
    poison_.Lift(poisoned_.front().second);
}

}  // namespace urxe::check
