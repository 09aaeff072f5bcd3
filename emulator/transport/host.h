#ifndef URXE_EMULATOR_TRANSPORT_HOST_H_
#define URXE_EMULATOR_TRANSPORT_HOST_H_

#include <chrono>
#include <cstddef>
#include <string_view>

#include "emulator/memory/user_memory.h"
#include "emulator/transport/counter.h"
#include "emulator/wire/icrc.h"
#include "emulator/wire/packet.h"
#include "kabi/uverbs.h"
#include "kabi/verbs.h"

namespace urxe::transport {

// The transport is told the time, and never reads a clock.
using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::nanoseconds;
inline constexpr Time kNever = Time::max();

// All that one QP's transport does to the world. No call may re-enter the transport.
class Host {
 public:
  virtual ~Host() = default;

  // Room for one packet to the peer; Send sends what was written there.
  virtual wire::MutableBytes PacketBuffer() = 0;
  virtual void Send(size_t size, wire::FlushIcrc flush_icrc) = 0;

  // Replies carry no payload, and must reach the peer even if the process dies right after the
  // call. A deferred one may wait for company, and yields to the QP's next.
  enum class Urgency { kNow, kDeferred };
  virtual void Reply(const wire::Packet& reply, Urgency urgency) = 0;

  virtual void CompleteSend(ib_uverbs_wc completion) = 0;
  virtual void CompleteReceive(ib_uverbs_wc completion, bool solicited) = 0;
  virtual void Raise(kabi::AsyncEvent event) = 0;

  // Asks for OnTimer at this time or earlier.
  virtual void WakeAt(Time deadline) = 0;
  // Asks for OnPersisted, once the range is on disk.
  virtual void StartPersisting(memory::UserRange range) = 0;

  virtual void Count(Counter counter) = 0;
  virtual void Explain(std::string_view line) = 0;
};

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_HOST_H_
