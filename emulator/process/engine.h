#ifndef URXE_EMULATOR_PROCESS_ENGINE_H_
#define URXE_EMULATOR_PROCESS_ENGINE_H_

#include <poll.h>

#include <atomic>
#include <memory>
#include <set>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator/net/port.h"
#include "emulator/process/busy_wait.h"
#include "emulator/process/device.h"
#include "emulator/process/persister.h"
#include "emulator/process/poll_backoff.h"
#include "emulator/process/process_lock.h"

namespace urxe::process {

inline Time Now() { return std::chrono::steady_clock::now(); }

// The progress loop: brings the QPs of a process their packets and their timers.
//
// Threads that poll a CQ run it themselves, which is fastest. Its own thread stands back while
// they do, takes over when they stop, and sleeps when nothing happens.
//
// Every method needs the process's lock, and the destructor needs it free.
class Engine : private link::Listener {
 public:
  class Client {
   public:
    virtual void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) = 0;
    // As in transport::Transport.
    virtual void OnEcho(const wire::Echo& /*answer*/, Time /*now*/) {}
    virtual wire::Echo::State EchoState() const { return wire::Echo::State::kAbsent; }
    virtual void OnTimer(Time now) = 0;
    // The process has forked, and the engine stays with the parent.
    virtual void Orphan() = 0;

   protected:
    ~Client() = default;

   private:
    friend Engine;
    Time wake_at_ = kNever;
  };

  // QP 1. The engine's thread has it read its mailbox when that is readable, until that fails.
  class Management : public Client {
   public:
    virtual bool ReadMail() = 0;
    virtual void OnLetter(const wire::Route& route, wire::Bytes packet, uint32_t listener) = 0;

   protected:
    ~Management() = default;
  };

  // Packets that are for no QP are counted on `device`.
  static Result<std::unique_ptr<Engine>> Start(ProcessLock& lock, Device& device,
                                               const run::RunDirectory& directory);
  Engine(ProcessLock& lock, Device& device) : lock_(lock), device_(device) {}
  virtual ~Engine();

  net::Port& Fabric() { return *port_; }

  Result<wire::Qpn> Add(Client& client);
  void AddManagement(Management& client, const Fd& mailbox);
  void Remove(wire::Qpn qpn);
  // The fabric has a new descriptor for the thread to watch.
  void Rewatch();
  // Whether the thread has yet to hear of that.
  bool WatchesOldDescriptors() const { return alarm_at_ == kAtOnce; }
  void WakeAt(Client& client, wire::Qpn qpn, Time deadline);

  // `done` runs under the lock.
  void Persist(memory::DmaRange range, Persister::Done done);

  // What is sent from here on is counted on this device.
  void SendFor(Device& device) {
    if (&device != sender_) ChangeSender(device);
  }
  // Counts a packet, by the end of the pass or verb. An atomic addition for each would wait until
  // its bytes have reached a ring.
  void CountSent() { ++sent_; }

  // It goes past the cable, with its faults and its capture.
  void SendEcho(const wire::Route& route, const wire::Echo& echo);
  uint32_t Overflows(wire::Qpn peer) {
    return port_->Network().Overflows(link::RangeOf(peer)) + passes_cut_short_;
  }

  // Takes a frame from the link or the mailbox.
  void OnFrame(const link::Frame& frame) override;

  // Takes in what has arrived already.
  void CatchUp();
  // One pass, on the thread of a poll. False if that thread should yield.
  bool Poll();
  // Ends a verb: sends what it queued, and sets the alarm.
  void Flush();
  // The program is about to wait for something without polling: the thread must not stand back.
  void StayAlert(Time now);

  // Lets go of the parent's descriptors. The engine can be neither used nor destroyed afterwards.
  void AbandonInChild();

 private:
  // Any time in the past rings the alarm at once, except zero, which turns it off.
  static constexpr Time kAtOnce{std::chrono::nanoseconds(1)};

  void Dispatch(const link::Frame& frame);
  void OnEcho(const wire::Route& route, const wire::Echo& echo);

  void Run();
  enum class Next { kGoOn, kSleep, kStandBack, kStop };
  // `watched` comes from the last sleep, and is filled for the next.
  Next RunPass(std::vector<pollfd>& watched);
  bool Progress(bool hasty = false);
  void ChangeSender(Device& device);
  void PublishSent();
  Time Deadline() const;
  void SetAlarm(Time deadline);

  ProcessLock& lock_;
  Device& device_;
  std::unique_ptr<net::Port> port_;
  std::unordered_map<wire::Qpn, Client*> clients_;
  std::set<std::pair<Time, wire::Qpn>> timers_;
  const Fd* mailbox_ = nullptr;
  Management* management_ = nullptr;
  Fd alarm_;
  Time alarm_at_ = kNever;
  Time now_;
  Time alert_until_;
  PollBackoff poll_backoff_;
  BusyWait busy_wait_;
  Device* sender_ = &device_;
  uint64_t sent_ = 0;
  std::atomic<uint32_t> passes_cut_short_ = 0;
  bool standing_back_ = false;
  bool stopping_ = false;
  std::thread thread_;
  std::vector<Persister::Job> unpersisted_;
  Persister persister_;
};

}  // namespace urxe::process

#endif  // URXE_EMULATOR_PROCESS_ENGINE_H_
