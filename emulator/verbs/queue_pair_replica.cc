// An XRC receive QP that several processes have. See XrcDomain.

#include <cstring>

#include "emulator/verbs/queue_pair.h"

namespace urxe::verbs {
namespace {

// How long a QP may outlive the process that held it, as other processes see it.
constexpr auto kLivenessPeriod = std::chrono::milliseconds(1);

}  // namespace

struct QueuePair::Setup {
  transport::Attributes attributes;
  ib_uverbs_qp_dest vector;
  uint16_t peer_lid;
  uint16_t pkey_index;
  uint8_t port;
  uint32_t connections;
};

std::shared_ptr<QueuePair> QueuePair::ReplicaOf(DeviceRef owner, std::shared_ptr<XrcDomain> domain,
                                                process::Ledger::XrcReceiver& entry) {
  RingBacking backing;
  auto send_memory = RingMemory::Create(transport::SendQueue::ShapeFor(0, 0, 0), backing);
  auto receive_memory = RingMemory::Create(transport::ReceiveQueue::ShapeFor(0, 0), backing);
  if (!send_memory || !receive_memory) return nullptr;
  auto qp = std::make_shared<QueuePair>(owner, Parts{.type = kabi::QpType::kXrcReceive,
                                                     .relations = {.xrc = std::move(domain)},
                                                     .send_memory = std::move(*send_memory),
                                                     .receive_memory = std::move(*receive_memory)});
  process::Engine& engine = *owner.process.GetShards().First();
  if (!engine.AddAs(*qp, entry.id)) return nullptr;
  qp->Join(engine);
  qp->endpoint_.qpn = run::QpnOf(entry.id);
  qp->Replicate(entry);
  if (check::Checker::OfProcess() != nullptr) qp->StartChecks({});
  qp->Pull();
  return qp;
}

void QueuePair::Replicate(process::Ledger::XrcReceiver& entry) {
  replica_ = std::make_unique<Replica>(
      Replica{.entry = entry, .serial = entry.serial, .events = entry.event_count});
  endpoint_.progress = &entry.progress;
}

bool QueuePair::IsGone() {
  if (!replica_ || !subscribers_.empty()) return false;
  if (replica_->entry.serial != replica_->serial) return true;
  const Time now = owner_.process.Now();
  if (now < replica_->held_until) return false;
  if (!owner_.process.GetLedger().IsHeld(replica_->entry)) return true;
  replica_->held_until = now + kLivenessPeriod;
  return false;
}

void QueuePair::Subscribe(process::AsyncSource& events) {
  subscribers_.push_back(&events);
  if (!replica_ || subscribers_.size() > 1) return;
  const auto lock = owner_.process.GetLedger().Lock();
  if (replica_->entry.serial == replica_->serial) owner_.process.GetLedger().Hold(replica_->entry);
}

void QueuePair::Unsubscribe(process::AsyncSource& events) {
  std::erase(subscribers_, &events);
  if (!replica_ || !subscribers_.empty() || engine_ == nullptr) return;
  const auto lock = owner_.process.GetLedger().Lock();
  if (replica_->entry.serial == replica_->serial)
    owner_.process.GetLedger().Release(replica_->entry);
}

void QueuePair::Pull() {
  if (!replica_ || engine_ == nullptr || replica_->entry.version == replica_->version) return;
  Setup setup;
  std::vector<kabi::AsyncEvent> events;
  {
    const auto lock = owner_.process.GetLedger().Lock();
    if (replica_->entry.serial != replica_->serial) return;
    replica_->version = replica_->entry.version;
    std::memcpy(&setup, replica_->entry.setup.data(), sizeof(setup));
    const auto& latest = replica_->entry.events;
    const uint32_t count = replica_->entry.event_count;
    for (uint32_t left = std::min<uint32_t>(count - replica_->events, latest.size()); left > 0;
         --left) {
      const auto [account, event] = latest[(count - left) % latest.size()];
      if (account != owner_.process.GetLedger().Account())
        events.push_back(kabi::AsyncEvent{event});
    }
    replica_->events = count;
  }
  const bool anew = std::exchange(replica_->connections, setup.connections) != setup.connections;
  if (anew || setup.attributes.state < kabi::QpState::kRtr) Disconnect();
  endpoint_.attributes = setup.attributes;
  vector_ = setup.vector;
  network_.peer_lid = setup.peer_lid;
  network_.pkey_index = setup.pkey_index;
  network_.port = &owner_.device.Port(setup.port);
  if (anew && setup.attributes.state >= kabi::QpState::kRtr) Connect(wire::Psn());
  for (const kabi::AsyncEvent event : events) Tell(event);
  Run();
}

void QueuePair::Push(std::optional<kabi::AsyncEvent> event) {
  if (!replica_) return;
  const Setup setup{endpoint_.attributes,  vector_,
                    network_.peer_lid,     network_.pkey_index,
                    network_.port->number, replica_->connections};
  process::Ledger::XrcReceiver& entry = replica_->entry;
  static_assert(sizeof(setup) <= sizeof(entry.setup));
  {
    const auto lock = owner_.process.GetLedger().Lock();
    if (entry.serial != replica_->serial) return;
    std::memcpy(entry.setup.data(), &setup, sizeof(setup));
    if (event) {
      entry.events[entry.event_count++ % entry.events.size()] = {
          owner_.process.GetLedger().Account(), static_cast<uint16_t>(*event)};
    }
    // If another process has pushed meanwhile, its events are still to be pulled.
    if (entry.version++ == replica_->version) ++replica_->version;
  }
  if (event) owner_.device.Host().port_events.WakeAll();
}

}  // namespace urxe::verbs
