#pragma once

#include <memory>

#include "emulator/verbs/queue_pair.h"

namespace urxe::verbs {

// A context's reference to a QP. Only an XRC receive QP can have several, and lasts as long as any.
class QpHandle : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kQp;

  // `xrc` is the XRC domain through which an XRC receive QP was reached, and otherwise null.
  QpHandle(std::shared_ptr<QueuePair> qp, std::shared_ptr<XrcdHandle> xrc,
           std::shared_ptr<process::EventQueue> events, uint64_t user_handle)
      : qp_(std::move(qp)), xrc_(std::move(xrc)), events_(std::move(events), user_handle) {
    qp_->Subscribe(events_);
  }
  ~QpHandle() override { qp_->Unsubscribe(events_); }

  QueuePair& Qp() const { return *qp_; }
  const process::EventQueue::Source& Events() { return events_.FinalCounts(); }
  Result<> CheckIdle() const override { return qp_->CheckDetached(); }

 private:
  std::shared_ptr<QueuePair> qp_;
  std::shared_ptr<XrcdHandle> xrc_;
  process::AsyncSource events_;
};

}  // namespace urxe::verbs
