#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "emulator/cm/manager.h"
#include "emulator/fabric/pending_disconnects.h"
#include "emulator/fabric/remote_qps.h"
#include "emulator/os/entropy.h"
#include "emulator/process/engine.h"

namespace urxe::process {

// A process's QP 1: joins the connection manager's state machines to the engine, the broker and
// the program's ids. Every method needs the process's lock.
class CmAgent final : private Engine::Management, private cm::Host {
 public:
  class Listener {
   public:
    // Calls Admit, Refuse or Defer.
    virtual void OnRequest(const wire::Route& route, const wire::CmMessage& request) = 0;

   protected:
    ~Listener() = default;
  };

  class EventHandler {
   public:
    virtual void OnEvent(cm::Event event, const wire::CmMessage* message) = 0;

   protected:
    ~EventHandler() = default;
  };

  // For an id that needs a timer before it has a connection.
  class TimerHandler {
   public:
    virtual void OnTimer(Time now) = 0;

   protected:
    ~TimerHandler() = default;
  };

  // This, Bind and SyncBindings wait for the broker, so the lock must be held for kSetUp.
  static Result<std::shared_ptr<CmAgent>> Start(ProcessLock& lock, Engine& engine, Device& device);
  CmAgent(ProcessLock& lock, Engine& engine, Device& device, Mapping disconnects,
          Mapping remote_qps);
  ~CmAgent() override;

  // Makes or changes the binding, and fills in its id and its port. `listener` is for requests.
  Result<> Bind(fabric::Binding& binding, Listener& listener);
  // Narrow restricts a wildcard binding to one address. Neither call can fail or wait: the broker
  // is told at the next SyncBindings.
  void Narrow(const fabric::Binding& binding) {
    unsent_.push_back({fabric::Request::Kind::kBind, binding});
  }
  void Unbind(const fabric::Binding& binding);
  // Call it at the end of each command, so that other processes see the changed bindings.
  void SyncBindings();

  // Routes lead to the peer.
  Result<wire::CommId> Connect(EventHandler& handler, const wire::Route& route,
                               wire::CmMessage request);
  // Empty if it has refused or deferred the request instead.
  std::optional<wire::CommId> Admit(EventHandler& handler, const wire::Route& route,
                                    const wire::CmMessage& request);
  void Refuse(const wire::Route& route, const wire::CmMessage& request, wire::RejectReason reason);
  // For a request that finds no room. A REQ gets an MRA and comes again; a SIDR_REQ is rejected.
  void Defer(const wire::Route& route, const wire::CmMessage& request);
  void Release(wire::CommId id);
  // As Release, but sends the peer nothing.
  void Forget(wire::CommId id);

  // Takes the messages that have arrived, as Linux's kernel would have by now.
  void CatchUp() { engine_->CatchUp(); }

  void WakeAt(TimerHandler& waiter, Time deadline);
  void Cancel(TimerHandler& waiter) { waiters_.erase(&waiter); }

  cm::Connection::State StateOf(wire::CommId id) const { return manager_.StateOf(id); }

  // Makes a call on a connection or a lookup, and sends what comes of it.
  template <typename Kind, typename Call>
  bool With(wire::CommId id, Call call) {
    const bool done =
        manager_.With<Kind>(id, [&](Kind& kind) { return call(kind, engine_->Now()); });
    EndCall();
    return done;
  }

  uint32_t RandomPsn() { return random_() & wire::kMask24; }

 private:
  Result<wire::CommId> NewId();
  void Deliver(const wire::Route& arrived_by, const wire::CmMessage& message, uint32_t listener,
               Time now);
  // Has what follows counted on the port with that address.
  run::PortState& Use(const wire::Address& address);
  void EndCall();
  void SetTimer();

  void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) override;
  void OnStale(wire::CommId connection) override;
  void OnRoutedPacket(const link::Frame& frame) override;
  void OnTimer(Time now) override;
  void Orphan() override { engine_ = nullptr; }

  void Send(const wire::Route& route, const wire::CmMessage& message) override;
  void Report(wire::CommId id, cm::Event event, const wire::CmMessage* message) override;
  void SetLastMessage(wire::CommId id, const wire::Route& route,
                      const wire::CmMessage* last_message) override;
  bool ClaimRemoteQp(wire::CommId id, const wire::CmMessage& offer) override;
  void ReleaseRemoteQp(wire::CommId id) override;
  void Count(cm::Repeat repeat, wire::CmKind kind) override;
  void Count(transport::CmTraffic traffic, wire::CmKind kind);

  ProcessLock& lock_;
  Engine* engine_;
  Device& device_;
  run::PortState* port_ = &device_.Port(1);
  std::vector<fabric::Request> unsent_;
  Mapping disconnects_;
  Mapping remote_qps_;
  cm::Manager manager_{*this};
  struct Bound {
    Listener* listener;
    check::StackId listened;
  };
  std::unordered_map<uint32_t, Bound> listeners_;
  std::unordered_map<wire::CommId, EventHandler*> handlers_;
  std::unordered_map<wire::CommId, uint32_t> disconnect_slots_;
  std::vector<uint32_t> free_disconnect_slots_;
  std::unordered_map<wire::CommId, fabric::RemoteQps::Slot*> remote_qp_slots_;
  std::unordered_map<TimerHandler*, Time> waiters_;
  uint32_t last_binding_ = 0;
  wire::Psn psn_;
  Entropy random_;
};

}  // namespace urxe::process
