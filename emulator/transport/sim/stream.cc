#include "emulator/transport/sim/stream.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport::sim {
namespace {

using kabi::WcOpcode;
using kabi::WcStatus;
using wire::Operation;

// A request can wait for its QP's turn, or for a receiver, before its first try begins.
constexpr Duration kLongestWaitToStart = std::chrono::milliseconds(250);
// A try lasts at least until an echo has come back.
constexpr Duration kSlowestEcho = std::chrono::milliseconds(120);

}  // namespace

Stream::Stream(Random& random, Journal& journal, Path path, const Options& options)
    : random_(random),
      journal_(journal),
      path_(std::move(path)),
      options_(options),
      script_(Script::Write(random, path_, options.mistake)),
      effects_(path_, script_),
      pauses_(random, path_.requester.Owner(), random.OneOf({0, 10, 10})) {
  if (script_.ordering_flags != 0) journal.Note("ordering");
  Qp& requester = path_.requester;
  requester.on_send_completion = [this, &requester] {
    CheckSend(requester.send_completions.back());
  };
  if (options.mistake == Mistake::kNoReceive)
    requester.Attributes().rnr_retry = random.Between(0, 6);
  if (options.mistake != Mistake::kInjected) return;
  requester.inject = [this, asked = size_t{0}]() mutable -> std::optional<WcStatus> {
    if (asked++ != script_.correct) return std::nullopt;
    journal_.Note("injected status");
    return script_.actions[script_.correct].status;
  };
}

bool Stream::Step() {
  if (posted_at_.size() == script_.actions.size() || !pauses_.Over() ||
      path_.requester.SendRing().Room() == 0) {
    return false;
  }
  posted_at_.push_back(path_.requester.Owner().clock.Now());
  Post(script_.actions[posted_at_.size() - 1]);
  pauses_.MaybeTake();
  return true;
}

void Stream::Post(const Action& action) {
  if (journal_.Tracing()) journal_.Trace("{} posts {}", path_.name, action.Text());
  if (!IsInline(*action.operation, action.request.flags)) {
    return path_.requester.Post(action.request, action.local.sges);
  }
  // Inline data has no key, and its buffer is free for other uses at once.
  Buffer& buffer = *action.local.buffer;
  std::vector<rxe_sge> sges = action.local.sges;
  for (rxe_sge& sge : sges) sge = {buffer.Address(sge.addr - buffer.Iova()), sge.length};
  path_.requester.Post(action.request, sges);
  random_.Fill(buffer.Bytes());
}

void Stream::CheckSend(const ib_uverbs_wc& completion) {
  const WcStatus status{completion.status};
  journal_.Trace("{} completes request {}: {}", path_.name, completion.wr_id, Name(status));
  script_.Require(completion.wr_id >= completed_ && completion.wr_id < posted_at_.size(),
                  "sends complete once and in order");
  const Action& action = script_.actions[completion.wr_id];
  if (succeeded_ < completed_) {
    return script_.Require(status == WcStatus::kFlushed && completion.wr_id == completed_++,
                           "every send after a failure is flushed", &action);
  }

  for (; succeeded_ < completion.wr_id; ++succeeded_) {
    const Action& silent = script_.actions[succeeded_];
    script_.Require(!silent.Has(kabi::kSendSignaled), "a signalled send completes", &silent);
    CheckSuccess(silent);
  }
  completed_ = completion.wr_id + 1;
  if (status != WcStatus::kSuccess) {
    CheckWindow(succeeded_ == 0 ? View{} : script_.actions[succeeded_ - 1].view, action);
    return CheckFailure(action, status);
  }

  ++succeeded_;
  script_.Require(action.Has(kabi::kSendSignaled), "an unsignalled send succeeds in silence",
                  &action);
  script_.Require(WcOpcode{completion.opcode} == action.operation->completion &&
                      completion.byte_len ==
                          (action.Is(Operation::kFlush) ? action.request.length : action.length),
                  "a send's completion describes it", &action);
  CheckSuccess(action);
  // Under the ordering fault a completion can be late, and later binds done by then.
  if (!path_.requester.ordering_seed) CheckWindow(action.view, action);
}

void Stream::CheckSuccess(const Action& action) {
  script_.Require(action.status == WcStatus::kSuccess, "a mistake fails", &action);
  if (action.Is(Operation::kRead) || action.operation->IsAtomic()) {
    script_.Require(Same(action.local.Contents(), action.found),
                    "a READ or an atomic returns what was there", &action);
  }
  effects_.CheckDone(action);
  journal_.Note(fmt::format("{} {}", Name(path_.requester.Type()), action.operation->name));
}

void Stream::CheckFailure(const Action& action, WcStatus status) const {
  Qp& requester = path_.requester;
  script_.Require(requester.Attributes().state >=
                      (requester.IsReliable() ? kabi::QpState::kError : kabi::QpState::kSqe),
                  "errors fail the QP", &action);
  // A responder that has failed at a later request cannot repeat a response that was lost.
  const bool orphaned =
      options_.lossy && !action.operation->CarriesData() && action.status == WcStatus::kSuccess;
  const bool unanswered = options_.partitioned_for_good ||
                          (path_.responder.Failed() && (options_.may_be_cut_off || orphaned));
  script_.Require(status == action.status || (status == WcStatus::kRetryExceeded && unanswered) ||
                      (status == WcStatus::kFlushed && options_.may_be_cut_off),
                  fmt::format("it ends with {} and not {}", Name(action.status), Name(status)),
                  &action);
  if (status == WcStatus::kRetryExceeded) CheckRetries(action);
  script_.Require(
      status != WcStatus::kRnrRetryExceeded ||
          requester.Counted(Counter::kRnrNaksReceived) == requester.Attributes().rnr_retry + 1U,
      "rnr_retry counts the retries", &action);
  journal_.Note(Name(status));
}

void Stream::CheckRetries(const Action& action) const {
  Qp& qp = path_.requester;
  const Duration timeout(int64_t{4096} << qp.Attributes().timeout);
  const int tries = qp.Attributes().retry_count + 1;
  const Time now = qp.Owner().clock.Now();
  const Time posted_at = posted_at_[action.request.wr_id];
  // A NAK ends one try early.
  script_.Require(
      now - (qp.last_response_at > posted_at ? tries - 1 : tries) * timeout >= posted_at,
      "a request gets all its tries", &action);
  const Time awake_at = std::max(qp.Owner().stall.until, path_.responder.Owner().stall.until);
  script_.Require(now - tries * std::max(timeout, kSlowestEcho) <=
                      std::max({posted_at, qp.last_response_at, awake_at}) + kLongestWaitToStart,
                  "a request fails when its tries are over", &action);
}

void Stream::CheckWindow(const View& view, const Action& action) const {
  const memory::KeyTable& keys = path_.requester.Owner().keys;
  const Buffer& viewed = *script_.viewed;
  const bool bound = keys.WindowsOn(memory::Key{viewed.Key()}) != 0;
  const auto shows = [&] {
    return keys
        .Resolve(memory::Key{view.key}, {kDomain, action.request.remote_qpn},
                 kabi::kAccessRemoteRead, viewed.Iova(view.offset), view.length)
        .has_value();
  };
  script_.Require(view.length == 0 ? !bound : shows(),
                  "binds and invalidations take effect in their turn", &action);
}

void Stream::CheckEnd() {
  script_.Require(completed_ == script_.actions.size(), "every send completes");
  script_.Require(options_.mistake != Mistake::kNone || options_.may_be_cut_off ||
                      !(path_.requester.Failed() || path_.responder.Failed()),
                  "no QP fails without a cause");
  effects_.CheckEnd();
  for (const Action& action : script_.actions) {
    script_.Require(action.local.buffer->CanariesLive(), "nothing lands outside a list", &action);
  }
}

uint64_t Stream::PacketsNeeded() const {
  uint64_t packets = 0;
  for (const Action& action : script_.actions) {
    if (action.operation->IsLocal()) continue;
    const uint64_t full =
        action.Is(Operation::kFlush) ? 0 : action.length / path_.requester.Attributes().Mtu();
    // A long message is acknowledged, or asked for, more than once.
    packets += path_.requester.IsReliable() ? 3 + full + full / 16 : 1 + full;
  }
  return packets;
}

}  // namespace urxe::transport::sim
