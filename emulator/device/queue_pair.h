#ifndef URXE_EMULATOR_DEVICE_QUEUE_PAIR_H_
#define URXE_EMULATOR_DEVICE_QUEUE_PAIR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "emulator/device/completion_queue.h"
#include "emulator/device/engine.h"
#include "emulator/device/protection.h"
#include "emulator/device/qp_rules.h"
#include "emulator/transport/connection.h"

namespace urxe::device {

// A QP as an object of a context: its verbs, and its transport's way to the world.
class QueuePair final : public Object,
                        public kabi::QpCookie,
                        private Engine::Client,
                        private transport::Host {
 public:
  static constexpr std::string_view kKind = "QP";

  struct Parts {
    Quota::Share share;
    std::shared_ptr<ProtectionDomain> domain;
    std::shared_ptr<CompletionQueue> send_cq;
    std::shared_ptr<CompletionQueue> receive_cq;
    RingMemory send_memory;
    RingMemory receive_memory;
    QpCapacities capacities;
    bool signal_all;
    uint64_t user_handle;
  };

  QueuePair(Owner owner, Parts parts);
  ~QueuePair() override;

  // Gives it its number. Nothing else may be called before.
  Result<> Attach(Engine& engine);

  wire::Qpn Number() const { return qpn_; }
  const QpCapacities& Capacities() const { return parts_.capacities; }
  rxe_create_qp_resp Locations() const {
    return {parts_.receive_memory.Location(), parts_.send_memory.Location()};
  }
  uint32_t EventsReported() const { return events_.reported; }

  Result<> Modify(const ib_uverbs_modify_qp& request);
  ib_uverbs_query_qp_resp Query() const;

  // The stock provider has filled the send ring.
  Result<> RingDoorbell();

  // For our provider. These take the process's lock themselves.
  kabi::Posted PostSend(std::span<const kabi::SendRequest> requests, kabi::PostApi api);
  kabi::Posted PostReceive(std::span<const kabi::ReceiveRequest> requests);

 private:
  kabi::QpState State() const { return endpoint_.attributes.state; }
  Result<> CheckOwned() const;
  Result<> CheckCanSend() const;
  Result<> CheckSendRoom(size_t requests) const;
  Result<> PushSends(std::span<const kabi::SendRequest> requests, kabi::PostApi api,
                     uint32_t& pushed);
  Result<> PushReceive(const kabi::ReceiveRequest& request);
  void Apply(const ib_uverbs_modify_qp& request);
  void Disconnect();
  void Run();
  void Complete(CompletionQueue& cq, ib_uverbs_wc completion, bool solicited);

  void OnPacket(const wire::Route& route, const wire::Packet& packet, Time now) override;
  void OnTimer(Time now) override;
  void Orphan() override { engine_ = nullptr; }

  wire::MutableBytes PacketBuffer() override;
  void Send(size_t size, wire::FlushIcrc flush_icrc) override;
  void Reply(const wire::Packet& reply, Urgency urgency) override;
  void CompleteSend(ib_uverbs_wc completion) override;
  void CompleteReceive(ib_uverbs_wc completion, bool solicited) override;
  void Raise(kabi::AsyncEvent event) override;
  void WakeAt(Time deadline) override;
  void StartPersisting(memory::UserRange range) override;
  void Count(transport::Counter counter) override;
  void Explain(std::string_view line) override;

  Owner owner_;
  Parts parts_;
  EventQueue::Source events_;
  Engine* engine_ = nullptr;  // Null in a forked child.
  wire::Qpn qpn_{};
  transport::Endpoint endpoint_;
  ib_uverbs_qp_dest path_{};
  std::shared_ptr<transport::Peer> peer_;
  std::shared_ptr<transport::Connection> connection_;  // Shared only weakly, with the persister.
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_QUEUE_PAIR_H_
