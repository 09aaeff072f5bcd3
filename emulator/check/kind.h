// The mistakes that `urxe check` finds.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace urxe::check {

// clang-format off
enum class Kind : uint8_t {
  kBufferReused, kUnfencedRead, kBufferTouched, kDeregisteredInFlight, kStaleRegistration,
  kForeignKey, kDeadKey, kLkeyAsRkey, kRkeyAsLkey, kSendQueueOverrun, kReceiveQueueOverrun,
  kCqOverrun, kNeverSignalled, kBeyondCapacity, kMalformedWqe, kEndsDisagree, kTooManyReads,
  kNoReceive, kPeerNotReady, kLateListener, kChannelClosedInUse, kUnacknowledgedEvent,
  kEventUsedAfterAck, kUnarmedWait, kUsedAfterDestroy, kDestroyedTwice, kAhDestroyedInFlight,
  kBusyDestroy, kLeak, kCount
};
// clang-format on

struct KindInfo {
  Kind kind;
  std::string_view name;
  std::string_view advice;
};

inline constexpr auto kKinds = [] {
  using enum Kind;
  return std::to_array<KindInfo>({
      {kBufferReused, "buffer-reused", "Wait for its completion, or post it with IBV_SEND_INLINE."},
      {kUnfencedRead, "unfenced-read",
       "Wait for the earlier request's completion. On the same QP, and unless the data is inline, "
       "IBV_SEND_FENCE will do."},
      {kBufferTouched, "buffer-touched", "Poll its completion first."},
      {kDeregisteredInFlight, "deregistered-in-flight",
       "Wait for its completion, or destroy the QP first."},
      {kStaleRegistration, "stale-registration",
       "Deregister memory before you free it, and register new memory even at the same address."},
      {kForeignKey, "foreign-key", "Register the memory in the PD of the QP that uses it."},
      {kDeadKey, "dead-key", "Keep the MR until nobody uses its keys, or hand out the new ones."},
      {kLkeyAsRkey, "lkey-as-rkey", "Give the peer the MR's rkey. On many devices the two differ."},
      {kRkeyAsLkey, "rkey-as-lkey", "Put the MR's lkey in an SGE. On many devices the two differ."},
      {kSendQueueOverrun, "send-queue-overrun",
       "Count a request until its completion, or a later one, has been polled."},
      {kReceiveQueueOverrun, "receive-queue-overrun",
       "Count a receive until its completion has been polled."},
      {kCqOverrun, "cq-overrun", "Give the CQ an entry for each request that can be outstanding."},
      {kNeverSignalled, "never-signalled",
       "Post with IBV_SEND_SIGNALED at least once in max_send_wr requests, and poll for that."},
      {kBeyondCapacity, "beyond-capacity",
       "Ask for as much as you use. Not every device rounds up."},
      {kMalformedWqe, "malformed-wqe", "Compare the WQE with the layout in <infiniband/mlx5dv.h>."},
      {kEndsDisagree, "ends-disagree",
       "Exchange the QPN, the first PSN and the MTU, and use them."},
      {kTooManyReads, "too-many-reads",
       "Keep max_rd_atomic at or below the peer's max_dest_rd_atomic."},
      {kNoReceive, "no-receive",
       "Post the receive before the peer may send, or set rnr_retry to 7."},
      {kPeerNotReady, "peer-not-ready", "Have the peer say that it is in RTR before you send."},
      {kLateListener, "late-listener",
       "Listen before the client may connect. Linux would have rejected this request."},
      {kChannelClosedInUse, "channel-closed-in-use", "End the event thread, and join it, first."},
      {kUnacknowledgedEvent, "unacknowledged-event",
       "Acknowledge each event once, before you destroy its object."},
      {kEventUsedAfterAck, "event-used-after-ack",
       "Copy what you need, private data too, before rdma_ack_cm_event."},
      {kUnarmedWait, "unarmed-wait",
       "Call ibv_req_notify_cq before each wait, and then poll again."},
      {kUsedAfterDestroy, "used-after-destroy", "Destroy an object after its last use."},
      {kDestroyedTwice, "destroyed-twice", "Clear the pointer when you destroy an object."},
      {kAhDestroyedInFlight, "ah-destroyed-in-flight", "Wait for the send's completion."},
      {kBusyDestroy, "busy-destroy",
       "Destroy the objects that use it first, and check the result."},
      {kLeak, "leak", "This does not fail the run."},
  });
}();
static_assert(
    [] {
      size_t index = 0;
      while (index < kKinds.size() && kKinds[index].kind == static_cast<Kind>(index)) ++index;
      return index == static_cast<size_t>(Kind::kCount);
    }(),
    "each kind has a row, in the order of the enum");

constexpr const KindInfo& InfoOf(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

// What the program did at one of a finding's places.
// clang-format off
enum class Role : uint8_t {
  kPosted, kCalled, kTouched, kEarlierPosted, kCreated, kQpCreated, kCqCreated, kRegistered,
  kDeregistered, kUnmapped, kFreed, kDestroyed, kConnected, kPeerConnected, kPeerCreated, kTaken,
  kAcknowledged, kListened
};
// clang-format on

inline constexpr auto kRoleNames = std::to_array<std::string_view>(
    {"posted", "called", "touched", "earlier posted", "created", "QP created", "CQ created",
     "registered", "deregistered", "unmapped", "freed", "destroyed", "connected", "peer connected",
     "peer created", "event taken", "acknowledged", "listened"});

}  // namespace urxe::check
