#pragma once

#include <memory>
#include <span>
#include <vector>

#include "emulator/check/qp_checks.h"
#include "emulator/transport/endpoint.h"
#include "emulator/transport/transport.h"
#include "emulator/verbs/qp_creation.h"
#include "emulator/verbs/qp_network.h"
#include "emulator/verbs/shared_receive_queue.h"

namespace urxe::verbs {

// A QP: its verbs, and the services that its transport calls. Unless a method says otherwise, its
// caller holds the process's lock. For what the transport and the engine call, the shard's will do.
class QueuePair final : public kabi::QpCookie,
                        private process::Engine::Client,
                        private transport::Queues,
                        private transport::Scheduler,
                        private transport::FaultSource,
                        private transport::Diagnostics {
 public:
  // What a QP of its type does not have is null.
  struct Relations {
    std::shared_ptr<ProtectionDomain> domain;
    std::shared_ptr<CompletionQueue> send_cq;
    std::shared_ptr<CompletionQueue> receive_cq;
    std::shared_ptr<SharedReceiveQueue> srq;
    std::shared_ptr<XrcDomain> xrc;
  };
  struct Parts {
    process::Quota::Share share;
    kabi::QpType type;
    Relations relations;
    RingMemory send_memory;
    RingMemory receive_memory;
    QpCapacities capacities;
    bool signal_all;
    bool is_fed = false;  // See Follow.
    bool blocks_own_multicast = false;
  };

  QueuePair(DeviceRef owner, Parts parts);
  QueuePair(const QueuePair&) = delete;
  ~QueuePair();

  // Gives the QP its number, and must be the first call. The lock must be held for kSetUp.
  Result<> Attach(process::Engine& engine, const QpCapacities& asked);

  wire::Qpn Number() const { return endpoint_.qpn; }
  const QpCapacities& Capacities() const { return parts_.capacities; }
  // What the program is told. In a checked run, that is what the tightest device would grant.
  const QpCapacities& Announced() const { return checks_ ? checks_->Asked() : Capacities(); }
  rxe_create_qp_resp Locations() const {
    return {parts_.receive_memory.Location(), parts_.send_memory.Location()};
  }

  // These are in queue_pair_replica.cc. Each handle subscribes, and so holds the QP.
  void Subscribe(process::AsyncSource& events);
  void Unsubscribe(process::AsyncSource& events);
  // Null if there is no room for it.
  static std::shared_ptr<QueuePair> ReplicaOf(DeviceRef owner, std::shared_ptr<XrcDomain> domain,
                                              process::Ledger::XrcReceiver& entry);
  void Replicate(process::Ledger::XrcReceiver& entry);
  // No process holds it any more.
  bool IsGone();
  // Takes over what other processes have changed.
  void Pull();
  process::Engine::Client& AsClient() { return *this; }

  Result<> Modify(ib_uverbs_modify_qp request);
  ib_uverbs_query_qp_resp Query() const;

  Result<> AttachGroup(const wire::Address& group, uint16_t lid);
  Result<> DetachGroup(const wire::Address& group);
  // EBUSY unless it is in no group.
  Result<> CheckDetached() const;

  // These are in queue_pair_posting.cc. The stock provider has filled the send ring.
  Result<> RingDoorbell();
  // For our provider. These take the shard's lock themselves.
  kabi::Posted PostSend(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                        kabi::ListPart part);
  kabi::Posted PostReceive(std::span<const kabi::ReceiveRequest> requests, kabi::ListPart part);

  // Also there. The QP takes its work from those queues, which call the others as an adapter would
  // fetch. Its own queues only hold what has been fetched.
  void Follow(std::unique_ptr<ProgramQueues> program) { program_ = std::move(program); }
  const Relations& GetRelations() const { return parts_.relations; }
  kabi::QpType Type() const { return parts_.type; }
  kabi::QpState State() const { return endpoint_.attributes.state; }
  run::PortState& Port() const { return *network_.port; }
  uint32_t UnfinishedSends() const { return endpoint_.send_queue.Size(); }
  // One that is refused ends with LOC_QP_OP_ERR, in its turn.
  void FeedSend(uint64_t wr_id, Result<kabi::SendRequest> request);
  // Starts the last `count` that were fed.
  void StartFed(uint32_t count);
  Result<> FeedReceive(const kabi::ReceiveRequest& request);
  // For a request that needs no work.
  void CompleteAtOnce(uint64_t wr_id);

 private:
  // Its entry in the ledger, and what it has last seen there.
  struct Replica {
    process::Ledger::XrcReceiver& entry;
    uint64_t serial;
    uint32_t version = 0;
    uint32_t connections = 0;
    uint32_t events = 0;
    Time held_until;
  };
  struct Setup;

  void Push(std::optional<kabi::AsyncEvent> event = std::nullopt);
  void Join(process::Engine& engine);
  void Leave(const link::Group& group);
  Result<> CheckOwned() const;
  Result<> CheckGroup(const wire::Address& group) const;
  Result<> CheckCanPost() const;
  Result<> CheckCanSend(kabi::PostApi api) const;
  Result<> CheckCanReceive() const;
  Result<> CheckSendRoom(size_t requests);
  void MakeSendRoom(size_t requests);
  Result<> PushSends(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                     uint32_t& pushed);
  void StartChecks(const QpCapacities& asked);
  void CheckPosted(uint32_t count, std::span<const kabi::SendRequest> requests);
  Result<> TakeResponderResources(uint8_t count);
  run::QpId PeerId() const;
  void Apply(const ib_uverbs_modify_qp& request);
  void Connect(wire::Psn receive_psn);
  void Disconnect();
  void LeaveCqs();
  void Run();
  registry::QpRecord Record() const;

  // These are in queue_pair_host.cc.
  void Tell(kabi::AsyncEvent event);
  SharedReceiveQueue* SrqFor(uint32_t xrc_srq) const;
  void Complete(CompletionQueue& cq, ib_uverbs_wc completion, const CompletionQueue::Origin& origin,
                bool solicited);

  void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) override;
  void OnEcho(const wire::Echo& answer, Time now) override;
  wire::Echo::State EchoState() const override {
    return transport_ ? transport_->EchoState() : wire::Echo::State::kAbsent;
  }
  void OnTimer(Time now) override;
  bool HasUnfinishedSends() const override { return UnfinishedSends() != 0; }
  void Orphan() override;

  transport::SharedQueue* SharedQueueFor(uint32_t xrc_srq) override { return SrqFor(xrc_srq); }
  void CompleteSend(ib_uverbs_wc completion, uint32_t requests) override;
  void CompleteReceive(ib_uverbs_wc completion, bool solicited, uint32_t xrc_srq) override;
  bool TakesMessage(uint64_t wr_id, wire::Bytes message) override {
    return program_ && program_->Scatters(wr_id, message);
  }
  void Raise(kabi::AsyncEvent event) override;
  std::optional<kabi::WcStatus> InjectedStatus() override;
  std::optional<uint64_t> OrderingSeed() override;
  transport::MemoryObserver* CurrentObserver() override;
  void OnStopped() override;
  void WakeAt(Time deadline) override;
  void StartPersisting(memory::DmaRange range) override;
  using Diagnostics::Count;
  void Count(transport::Counter counter, uint32_t amount) override;
  using Diagnostics::Explain;
  void Explain(std::string_view line, Line kind) override;

  DeviceRef owner_;
  Parts parts_;
  std::vector<process::AsyncSource*> subscribers_;
  std::vector<link::Group> groups_;  // By the order of the network's multicast_gids.
  process::Quota::Share responder_resources_;
  process::Engine* engine_ = nullptr;  // Null in a forked child.
  uint8_t shard_ = 0;
  QueueSlots send_slots_{"send queue"};
  QueueSlots receive_slots_{"receive queue"};
  CompletionQueue::Chain send_chain_;
  CompletionQueue::Chain receive_chain_;
  bool moved_to_error_ = false;  // By ibv_modify_qp, so that a provider would know.
  QpNetwork network_{owner_.device, endpoint_};
  transport::Endpoint endpoint_;
  ib_uverbs_qp_dest vector_{};
  registry::RecordTable::Entry listing_;
  std::shared_ptr<transport::Peer> peer_;
  std::shared_ptr<transport::Transport> transport_;  // Shared only weakly, with the persister.
  std::unique_ptr<Replica> replica_;                 // Null unless its XRC domain is shared.
  std::unique_ptr<check::QpChecks> checks_;          // Null unless the run is checked.
  std::unique_ptr<ProgramQueues> program_;
};

}  // namespace urxe::verbs
