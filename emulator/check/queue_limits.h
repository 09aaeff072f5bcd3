// The rules about the sizes of queues. They are those of the tightest device, which grants what was
// asked for and no more.
#pragma once

#include <deque>
#include <string_view>

#include "emulator/check/poison.h"
#include "emulator/check/reporting.h"

namespace urxe::check {

// Of a send queue, a receive queue or an SRQ.
class QueueLimits {
 public:
  enum class Queue { kSend, kReceive, kShared };
  struct Asked {
    uint32_t requests;
    uint32_t sges;
    uint32_t inline_bytes = 0;
  };
  struct Post {
    Request request;
    uint64_t address;  // Of its first SGE.
    size_t sges;
    size_t inline_bytes = 0;
    bool signalled = true;
  };

  QueueLimits(Queue queue, Asked asked) : queue_(queue), asked_(asked) {}

  const Asked& Sizes() const { return asked_; }
  void Resize(uint32_t requests) { asked_.requests = requests; }

  // `slots` are in use, with the request's own.
  void OnPosted(const Post& post, uint64_t slots);
  // The queue is full. That is no mistake if the program posts the request again.
  void OnRefused(const Post& post);
  void OnReset() { unsignalled_ = 0; }
  Place Created() const {
    return {queue_ == Queue::kShared ? Role::kCreated : Role::kQpCreated, created_};
  }

 private:
  Kind OverrunKind() const;
  std::string Overrun(const Request& request) const;

  Queue queue_;
  Asked asked_;
  StackId created_ = Here();
  uint64_t unsignalled_ = 0;  // Since the last that was signalled.
  Post refused_{};
  Suspicion lost_;
};

// Of a CQ. It also lifts the poison from buffers as their completions are polled.
class CqChecks {
 public:
  // `sees_polls` is false under the stock provider.
  CqChecks(Poison& poison, uint32_t asked, bool sees_polls)
      : poison_(poison), asked_(asked), sees_polls_(sees_polls) {}
  CqChecks(const CqChecks&) = delete;
  ~CqChecks() { LiftAll(); }

  uint32_t Asked() const { return asked_; }
  void Resize(uint32_t asked) { asked_ = asked; }
  void IgnoreOverruns() { overrun_ = true; }

  // Nothing keeps the device from completing all signalled sends before the next poll. Each of
  // these takes how many completions are waiting.
  void OnSignalledSend(const Request& request, uint32_t waiting);
  void OnSignalledSendGone() { --expected_; }
  void OnCompletion(wire::Qpn qpn, uint64_t wr_id, uint32_t waiting);
  void OnPolled(uint32_t waiting);

  // The buffer is that of the next completion.
  void LiftWhenPolled(memory::UserRange buffer);
  void LiftAll() { Lift(UINT64_MAX); }

 private:
  void Lift(uint64_t polled);

  Poison& poison_;
  uint32_t asked_;
  bool sees_polls_;
  bool overrun_ = false;
  StackId created_ = Here();
  uint32_t expected_ = 0;
  uint64_t completions_ = 0;
  std::deque<std::pair<uint64_t, memory::UserRange>> poisoned_;
};

}  // namespace urxe::check
