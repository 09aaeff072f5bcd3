#pragma once

#include <deque>
#include <functional>
#include <span>

#include "emulator/check/connection_checks.h"
#include "emulator/check/holds.h"
#include "emulator/check/receives.h"
#include "emulator/check/sends.h"

namespace urxe::check {

// Brings what happens to one QP before the rules. Every call needs the process's lock.
class QpChecks final : private transport::WorkObserver, private Holds::Queue {
 public:
  struct Parts {
    transport::Endpoint& qp;
    run::QpId id;  // As ConnectionChecks takes it.
    fabric::QpDirectory& directory;
    ib_uverbs_qp_cap asked;
    CqChecks* send_cq;  // Null if it has none.
    CqChecks* receive_cq;
    // The receives of its SRQ, as transport::Queues::SharedQueueFor.
    std::function<Receives*(uint32_t xrc_srq)> shared_receives;
    // Has the transport look at the send queue.
    std::function<void()> run;
  };
  // The newest entries of the send queue.
  struct Posted {
    uint32_t count;
    std::span<const kabi::SendRequest> requests;  // Empty under the stock provider.
    uint64_t slots;                               // That are in use, with theirs.
    uint32_t completions;                         // That wait in the send CQ.
    Time now;
    bool prompt;  // As in Holds::Add.
  };

  explicit QpChecks(Parts parts);
  QpChecks(const QpChecks&) = delete;
  ~QpChecks();

  const ib_uverbs_qp_cap& Asked() const { return parts_.asked; }
  Receives& OwnReceives() { return receives_; }

  void OnSendsPosted(const Posted& posted);
  // The send queue is full.
  void OnSendRefused(const OperationInfo* operation, uint64_t wr_id, std::span<const rxe_sge> sges);
  void OnMalformed(std::string_view message);
  void OnSendCompleted(const ib_uverbs_wc& completion);
  // `cq` is null if it has gone with its SRQ.
  void OnReceiveCompleted(const ib_uverbs_wc& completion, CqChecks* cq);
  // A new request from the peer.
  void OnRequest(const wire::Packet& packet);
  void OnModified(const ib_uverbs_modify_qp& request, run::QpId peer);

  // Lets the transport have all that has been posted.
  void ReleaseAll();
  // In a forked child.
  void Orphan() { connection_.Orphan(); }

 private:
  void OnSending(const transport::SendWqe& wqe, uint64_t end) override {
    sends_.OnSending(wqe, end);
  }
  void OnSendGone() override { sends_.OnGone(); }
  void OnReceiveTaken(const transport::ReceiveWqe& wqe, uint32_t xrc_srq) override;
  void Release(uint64_t serial) override;
  bool FollowsSignalled(uint64_t serial) const override {
    return sends_.HasSignalledBefore(serial);
  }
  Receives& ReceivesFor(uint32_t xrc_srq);
  void Clear();

  Parts parts_;
  transport::Endpoint& qp_ = parts_.qp;
  QueueLimits send_limits_;
  Sends sends_{qp_, parts_.send_cq};
  Receives receives_;
  std::deque<Receive> taken_;
  ConnectionChecks connection_{parts_.directory, qp_, parts_.id};
};

}  // namespace urxe::check
