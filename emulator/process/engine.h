#pragma once

#include <poll.h>

#include <atomic>
#include <memory>
#include <set>
#include <span>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator/check/holds.h"
#include "emulator/fabric/qp_directory.h"
#include "emulator/net/multicast_groups.h"
#include "emulator/net/port.h"
#include "emulator/net/qpn_allocator.h"
#include "emulator/process/answer_wait.h"
#include "emulator/process/busy_wait.h"
#include "emulator/process/device.h"
#include "emulator/process/persister.h"
#include "emulator/process/process_lock.h"

namespace urxe::process {

// The progress loop: brings the QPs of a shard their packets and their timers.
//
// Threads that poll a CQ run it themselves, which is fastest. The engine's own thread is on standby
// while they do, takes over when they stop, and sleeps when nothing happens.
//
// Every method needs the shard's lock, and the destructor needs it free.
class Engine : private net::Port::Client {
 public:
  class Client {
   public:
    virtual void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) = 0;
    // As in transport::Transport.
    virtual void OnEcho(const wire::Echo& /*answer*/, Time /*now*/) {}
    virtual wire::Echo::State EchoState() const { return wire::Echo::State::kAbsent; }
    virtual void OnTimer(Time now) = 0;
    virtual bool HasUnfinishedSends() const { return false; }
    // Called in a forked child: the engine stays with the parent.
    virtual void Orphan() = 0;
    // A shared SRQ names the QP that a request for it belongs to, or null.
    virtual Client* Receiver(wire::Qpn /*qpn*/) { return nullptr; }

    run::QpId Id() const { return id_; }

   protected:
    ~Client() = default;

   private:
    friend Engine;
    run::QpId id_{};
    net::QpnAllocator::Serial serial_ = 0;
    Time wake_at_ = kNever;
  };

  // QP 1, which also gets the broker's events.
  class Management : public Client {
   public:
    virtual void OnRoutedPacket(const link::Frame& frame) = 0;
    virtual void OnStale(wire::CommId connection) = 0;

   protected:
    ~Management() = default;
  };

  // Those that a provider rings by a store, and not by a call.
  class Doorbells {
   public:
    // Returns whether any had been rung.
    virtual bool Answer() = 0;
    // The calling thread is in a verb that rings for the QP or the CQ with that user handle.
    enum class Ring { kToCome, kDone };
    virtual void OnRing(uintptr_t user_handle, Ring ring) = 0;
    // Adds a descriptor that the next ring makes readable. False if one has come meanwhile.
    virtual bool Sleep(std::vector<pollfd>& watched) = 0;
    // When to call Answer although none has been rung.
    virtual Time Deadline() const = 0;

   protected:
    ~Doorbells() = default;
  };

  // Waits for the broker, and needs the lock free. `earlier` are the process's other engines, and
  // `device` is any of the host's.
  static Result<std::unique_ptr<Engine>> Start(ProcessLock& lock,
                                               std::span<const std::unique_ptr<Engine>> earlier,
                                               net::Fabric& fabric, Device& device,
                                               const run::RunDirectory& directory);
  Engine(ProcessLock& lock, uint8_t shard, net::Clock clock, Device& device,
         net::Fabric::Membership membership);
  virtual ~Engine();

  const ProcessLock::Shard& Shard() const { return shard_; }
  Time Now() const { return clock_(); }
  net::Port& Port() { return *port_; }
  net::Links& Links() { return *membership_.links; }
  net::MulticastGroups& Groups() { return groups_; }
  fabric::BrokerCalls& Broker() { return *membership_.broker; }
  // Only in a checked run.
  fabric::QpDirectory& QpDirectory() const { return qp_directory_.As<fabric::QpDirectory>(); }
  bool IsOnStandby() const { return on_standby_; }
  uint32_t FirstRange() const { return membership_.first_range; }

  using IsTaken = std::function<bool(run::QpId)>;
  // These two give the client its number. They may wait for the broker, so the lock must be held
  // for kSetUp.
  Result<> Add(Client& client, run::QpnSpace space, const IsTaken& is_taken = nullptr);
  Result<> AddSrq(Client& client, run::QpnSpace space);
  // False if the number is taken.
  bool AddAs(Client& client, run::QpId id);
  void AddManagement(Management& client);
  void Remove(Client& client);
  void Watch(Doorbells& doorbells) {
    if (std::exchange(doorbells_, &doorbells) == nullptr) Rewatch();
  }
  void OnRing(uintptr_t user_handle, Doorbells::Ring ring) {
    if (doorbells_ != nullptr) doorbells_->OnRing(user_handle, ring);
  }
  // Has the thread look afresh, as when the links have a new descriptor.
  void Rewatch();
  // Whether the thread has yet to act on Rewatch.
  bool WatchesOldDescriptors() const { return alarm_at_ == kAtOnce; }
  void WakeAt(Client& client, Time deadline);

  // `done` runs under the lock.
  void Persist(memory::DmaRange range, Persister::Done done);

  // As in wire::Echo.
  uint32_t Overflows(wire::Qpn peer) {
    return Links().Overflows(link::RangeOf(peer)) + failed_passes_;
  }

  // Processes the packets that have arrived already.
  void CatchUp();
  // kBusy is for a poll that has not got the lock: memcheck would report gcc's test of an empty
  // std::optional. After kAnswerDue, poll again at once.
  enum class Polled { kNothing, kBusy, kFound, kAnswerDue };
  // One pass, on the thread of a poll.
  Polled Poll();
  // Sends what the verb has queued, and sets the alarm.
  void EndVerb();
  // The program is about to wait for something without polling: the thread must watch the sockets.
  void SuspendStandby(Time now);

  // Closes the child's copies of the descriptors. The engine can be neither used nor destroyed
  // afterwards.
  void AbandonInChild();

 private:
  // Any time in the past rings the alarm at once, except zero, which turns it off.
  static constexpr Time kAtOnce{std::chrono::nanoseconds(1)};

  void OnFrame(const link::Frame& frame) override;
  void OnEcho(const wire::Route& route, const wire::Echo& echo) override;
  void OnStale(wire::CommId connection) override;
  void OnBrokerKilled() override;

  Result<> BorrowRange();
  Result<> Number(Client& client, run::QpnSpace space, bool shared_srq, const IsTaken& is_taken);
  // Null if the host has none with the address.
  run::PortState* PortAt(const wire::Address& address);
  // `reader` is the number that the packet was steered by.
  Client* ClientFor(const run::PortState* port, wire::Qpn qpn, wire::Qpn reader);

  void Run();
  enum class Next { kSpin, kSleep, kStandby, kStop };
  // `watched` comes from the last sleep, and is filled for the next.
  Next RunPass(std::vector<pollfd>& watched, bool spinning);
  void JudgePackets(bool polling);
  bool Progress(bool polling = false);
  Time Deadline() const;
  void SetAlarm(Time deadline);

  ProcessLock& lock_;
  const ProcessLock::Shard shard_;
  net::Clock clock_;
  Device& device_;
  net::Fabric::Membership membership_;
  std::unique_ptr<net::Port> port_;
  net::MulticastGroups groups_{Links()};
  net::QpnAllocator qpns_;
  std::unordered_map<run::QpId, Client*> clients_;
  std::set<std::pair<Time, run::QpId>> timers_;
  run::PortState* latest_port_ = &device_.Port(1);
  size_t shared_srqs_ = 0;
  Management* management_ = nullptr;
  Doorbells* doorbells_ = nullptr;
  check::Holds* holds_ = nullptr;
  Mapping qp_directory_;
  Fd alarm_;
  Time alarm_at_ = kNever;
  Time now_;
  // What the packets at hand include.
  struct {
    bool request;
    bool one_sided;
    bool last_answer;  // One that has left its QP with no send under way.
  } seen_{};
  int pollers_credit_ = 0;
  Time missed_at_;  // The latest one-sided request that nobody was polling for.
  Time no_standby_until_;
  AnswerWait answer_wait_;
  BusyWait busy_wait_;
  std::atomic<uint32_t> failed_passes_ = 0;
  // In this period of standby. Verbs of other threads can keep every poll from the lock.
  std::atomic<bool> served_poll_ = false;
  bool on_standby_ = false;
  bool stopping_ = false;
  std::thread thread_;
  std::vector<Persister::Job> unpersisted_;
  Persister persister_;
};

}  // namespace urxe::process
