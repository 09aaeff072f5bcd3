#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "emulator/broker/cm_router.h"
#include "emulator/net/fabric.h"
#include "emulator/run/run_state.h"

namespace urxe::net {

// A fabric for unit tests, with no socket and no broker process. Several process::Process objects
// can share it, each with threads of its own. Its clock is the real one, and can skip ahead.
class MemoryFabric final : public Fabric {
 public:
  // The state of a run with one `full` device on loopback.
  static std::unique_ptr<run::RunState> MakeRun();
  // Moves the clock ahead. The engines' timerfds do not follow, so poll to run the expired timers.
  static void Skip(Duration time);

  MemoryFabric();

  Clock GetClock() const override;
  Result<Membership> Join(fabric::BrokerCalls* first) override;
  Result<Fd> Publish(int /*records*/) override { return Fd(); }

  // While the broker is paused, each request waits.
  void PauseBroker(bool paused);
  // Returns once a request is waiting.
  void AwaitQuestion();

 private:
  class MemoryBroker;
  class MemoryLinks;

  struct Packet {
    link::Frame frame;
    std::vector<std::byte> bytes;
  };
  struct Inbox {
    Fd readable;
    std::deque<Packet> packets;
    std::vector<wire::CommId> stale;
  };

  // These need the mutex.
  void Route(const link::Frame& frame);
  void SendEvent(int member, const fabric::Event& event);
  static void Deliver(Inbox& inbox, const link::Frame& frame);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool paused_ = false;
  int waiting_ = 0;
  broker::CmRouter router_;
  uint32_t last_range_ = 0;
  std::map<uint32_t, Inbox> inboxes_;  // A member has one range, and is known by it.
};

}  // namespace urxe::net
