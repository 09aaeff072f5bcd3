#include "emulator/transport/endpoint.h"

#include <algorithm>
#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport {
namespace {

using kabi::WcStatus;

ib_uverbs_wc SendCompletion(const SendWqe& wqe, WcStatus status) {
  ib_uverbs_wc completion{.wr_id = wqe.wr_id, .status = static_cast<uint32_t>(status)};
  if (wqe.operation != nullptr)
    completion.opcode = static_cast<uint32_t>(wqe.operation->completion);
  return completion;
}

// How many requests the next completion stands for.
uint32_t Report(Attributes& attributes) {
  return std::exchange(attributes.unreported_sends, 0) + 1;
}

}  // namespace

wire::Service Endpoint::Service() const {
  if (type == kabi::QpType::kRc) return wire::Service::kRc;
  if (type == kabi::QpType::kUc) return wire::Service::kUc;
  return type == kabi::QpType::kUd ? wire::Service::kUd : wire::Service::kXrc;
}

uint32_t Endpoint::PacketsFor(uint64_t length) const {
  return std::max<uint64_t>(1, attributes.MtusIn(length + attributes.Mtu() - 1));
}

bool Endpoint::Store(memory::Key key, const memory::DmaRange& to, const Payload& payload) {
  if (MemoryObserver* journal = diagnostics.CurrentObserver()) {
    journal->OnStore({payload.operation, qpn, to, keys.IsOnDemand(key),
                      /*continues=*/payload.offset != 0},
                     payload.bytes);
  }
  return reorderer.Store(key, to, payload.bytes, payload.ends_message);
}

memory::Granted Endpoint::Scatter(const memory::LocalBuffer& buffer, Payload payload) {
  return buffer.Scatter(payload.offset, payload.bytes,
                        [&](memory::Key key, const memory::DmaRange& to, wire::Bytes part) {
                          payload.bytes = part;
                          const bool stored = Store(key, to, payload);
                          payload.offset += part.size();
                          return stored;
                        });
}

void Endpoint::CompleteSend(const SendWqe& wqe) {
  // The slot first: whoever sees the completion may post at once.
  PopSend();
  if (wqe.operation->Is(wire::Operation::kSend)) diagnostics.Count(Counter::kSendsCompleted);
  if (!Signals(wqe.flags)) {
    ++attributes.unreported_sends;
    return;
  }
  ib_uverbs_wc completion = SendCompletion(wqe, WcStatus::kSuccess);
  completion.byte_len = wqe.length;
  if (wqe.operation->extra_header == wire::kImmediate) completion.wc_flags = kabi::kWcWithImm;
  reorderer.Afterwards([this, completion, requests = Report(attributes)] {
    queues.CompleteSend(completion, requests);
  });
}

void Endpoint::FailSend(const SendWqe& wqe, const Failure& failure) {
  reorderer.Land();
  // An unreliable QP goes on receiving.
  if (!Failed()) attributes.state = IsReliable() ? kabi::QpState::kError : kabi::QpState::kSqe;
  const std::string line = fmt::format(
      "{} failed ({}): {}", wqe.operation != nullptr ? wqe.operation->name : "a work request",
      Name(failure.status), failure.cause);
  diagnostics.Explain(
      line, failure.peer_has_cause ? Diagnostics::Line::kConsequence : Diagnostics::Line::kCause);
  PopSend();
  queues.CompleteSend(SendCompletion(wqe, failure.status), Report(attributes));
}

void Endpoint::FailReceive(const ReceiveWqe& wqe, WcStatus status, uint32_t xrc_srq) {
  queues.CompleteReceive({.wr_id = wqe.wr_id,
                          .status = static_cast<uint32_t>(status),
                          .opcode = static_cast<uint32_t>(kabi::WcOpcode::kReceive)},
                         /*solicited=*/true, xrc_srq);
}

void Endpoint::OnSendQueueIdle() {
  if (std::exchange(attributes.draining, false) && attributes.state == kabi::QpState::kSqd &&
      attributes.notify_drained) {
    reorderer.Land();
    queues.Raise(kabi::AsyncEvent::kSendQueueDrained);
  }
}

void Endpoint::FlushWithError() {
  reorderer.Land();
  const uint32_t sends = send_queue.Size();
  const uint32_t receives = Failed() ? receive_queue.Size() : 0;
  if (sends + receives != 0) {
    diagnostics.Explain(
        fmt::format("{} sends and {} receives flushed (WR_FLUSH_ERR): the QP is in {}", sends,
                    receives, Name(attributes.state)),
        Diagnostics::Line::kConsequence);
  }
  for (uint32_t i = 0; i < sends; ++i) {
    const SendWqe wqe = send_queue.Peek();
    PopSend();
    queues.CompleteSend(SendCompletion(wqe, WcStatus::kFlushed), Report(attributes));
  }
  ReceiveWqe wqe;
  for (uint32_t i = 0; i < receives && receive_queue.Take(wqe); ++i) {
    FailReceive(wqe, WcStatus::kFlushed);
  }
  if (Failed() && shares_receives && !std::exchange(attributes.last_wqe_reported, true)) {
    queues.Raise(kabi::AsyncEvent::kLastWqeReached);
  }
  queues.OnStopped();
}

}  // namespace urxe::transport
