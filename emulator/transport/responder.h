#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "emulator/transport/endpoint.h"
#include "emulator/transport/executor.h"

namespace urxe::transport {

// Puts a peer's requests in order, has each executed once, and answers them.
class Responder {
 public:
  Responder(Endpoint& qp, wire::Psn first) : qp_(qp), executor_(qp), expected_(first) {}

  // Whether a train is next in order, and would not have to wait.
  bool Expects(const wire::Packet& train) const { return train.psn == Expected() && !Busy(); }
  // A train must be expected.
  void OnRequest(const wire::Packet& request, Time now);
  void OnTimer(Time now);
  void OnPersisted(memory::Persisted result, Time now);
  // The QP has failed: drops the work in progress.
  void Stop();

  Time Deadline() const {
    return read_ ? std::min(read_->resume_at, stalled_until_) : stalled_until_;
  }
  bool Busy() const { return read_ || persisting_key_ || stalled_until_ != kNever; }
  wire::Psn Expected() const {
    return qp_.progress != nullptr ? wire::Psn(*qp_.progress) : expected_;
  }

 private:
  // What is left of a READ's response.
  struct Read {
    wire::Psn psn;
    uint32_t xrc_srq;
    uint32_t rkey;
    uint64_t address;
    uint32_t remaining;
    bool repeated;
    bool started = false;
    Time resume_at = kNever;
  };

  struct AtomicResult {
    wire::Psn psn;
    uint64_t original;
  };

  // A request that arrived while an earlier one was still being answered.
  struct Waiting {
    wire::Packet headers;
    std::vector<std::byte> payload;
  };

  void Dispatch(const wire::Packet& request, Time now);
  void Resume(Time now);

  Verdict<> Execute(const wire::Packet& request, Time now);
  Verdict<> SendOrWrite(const wire::Packet& request);
  Verdict<> StartRead(const wire::Packet& request, Time now);
  Verdict<> Atomic(const wire::Packet& request);
  Verdict<> Flush(const wire::Packet& request);
  Verdict<> ReadUnordered(const wire::Packet& request);
  void ContinueRead(Time now);
  void Repeat(const wire::Packet& duplicate, Time now);

  void Consume(uint32_t packets, bool ends_message);
  wire::Packet Response(wire::Operation operation, wire::Psn psn,
                        wire::Position position = wire::Position::kOnly) const;
  void Reply(wire::Packet reply, Network::Urgency urgency);
  void Acknowledge(Network::Urgency urgency = Network::Urgency::kDeferred);
  void AcknowledgeIfOwed(const wire::Packet& request);
  // Ends the expected request, which has no data to return.
  void FinishEmpty();
  void AnswerEmpty(wire::Psn psn);
  void AnswerAtomic(const AtomicResult& result);
  wire::Packet SendNak(wire::Psn psn, wire::AckKind kind, uint8_t detail);
  void Refuse(const OperationInfo& operation, wire::Psn psn, const Fault& fault);

  Endpoint& qp_;
  Executor executor_;
  wire::Psn expected_;
  uint32_t msn_ = 0;
  bool established_ = false;
  // One NAK is enough for all the packets that follow a gap.
  bool nak_sent_ = false;
  std::optional<wire::Packet> fatal_nak_;
  std::optional<Read> read_;
  std::optional<memory::Key> persisting_key_;
  // Set while the first waiting request waits for the reorderer.
  Time stalled_until_ = kNever;
  // Not deques, which take memory while they are empty.
  std::list<Waiting> waiting_;
  std::vector<AtomicResult> atomic_results_;
};

}  // namespace urxe::transport
