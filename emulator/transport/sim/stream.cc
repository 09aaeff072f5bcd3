#include "emulator/transport/sim/stream.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "emulator/profile/names.h"

namespace urxe::transport::sim {
namespace {

using kabi::WcOpcode;
using kabi::WcStatus;
using wire::Operation;

bool Has(const Action& action, uint32_t flag) { return (action.request.flags & flag) != 0; }

bool Same(wire::Bytes a, wire::Bytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

// Whether the action is among the first `count` of the list.
bool Among(const Action& action, const std::vector<const Action*>& list, size_t count) {
  return std::ranges::count(std::span(list).first(count), &action) != 0;
}

}  // namespace

Stream::Stream(Random& random, Qp& requester, Qp& responder, const Options& options)
    : random_(random),
      requester_(requester),
      responder_(responder),
      options_(options),
      script_(Script::Write(random, requester, responder, options.mistake)) {
  const bool starved = options.mistake == Mistake::kNoReceive;
  for (const Action& action : script_.actions) {
    const bool correct = action.request.wr_id < script_.correct;
    if (action.TakesReceive() && (correct || !starved)) receives_.push_back(&action);
    if (action.Persists() && correct) persists_.push_back(&action);
  }
  if (starved) {
    requester.Attributes().rnr_retry = random.Between(0, 6);
    options_.late_receives = false;
  }
  if (options_.late_receives) receive_at_ = NextTurn(50);
  responder.persist = [this](memory::UserRange range) {
    CheckPersisted(range);
    return memory::Persisted::kYes;
  };
}

void Stream::Step() {
  const Time now = requester_.Owner().clock.Now();
  while (receives_posted_ < receives_.size() && receive_at_ <= now &&
         responder_.ReceiveRing().Room() > 0) {
    const Action& action = *receives_[receives_posted_++];
    responder_.PostReceive(action.request.wr_id, action.receive.sges);
    if (options_.late_receives) receive_at_ = NextTurn(30);
  }
  while (sends_posted_ < script_.actions.size() && send_at_ <= now &&
         requester_.SendRing().Room() > 0) {
    PostSend(script_.actions[sends_posted_++]);
    send_at_ = NextTurn(10);
  }
  for (auto& queue = responder_.receive_completions; !queue.empty(); queue.pop_front()) {
    CheckReceive(queue.front());
  }
  for (auto& queue = requester_.send_completions; !queue.empty(); queue.pop_front()) {
    CheckSend(queue.front());
  }
}

void Stream::PostSend(Action& action) {
  if (!IsInline(*action.verb, action.request.flags)) {
    return requester_.Post(action.request, action.local.sges);
  }
  // Inline data has no key, and its buffer is free for other uses at once.
  Buffer& buffer = *action.local.buffer;
  std::vector<rxe_sge> sges = action.local.sges;
  for (rxe_sge& sge : sges) sge = {buffer.Address(sge.addr - buffer.Iova()), sge.length};
  requester_.Post(action.request, sges);
  random_.Fill(buffer.Bytes());
}

Time Stream::NextTurn(unsigned chance_of_pause) {
  Clock& clock = requester_.Owner().clock;
  if (!random_.Percent(chance_of_pause)) return clock.Now();
  const Time turn =
      clock.Now() + random_.UpTo(std::chrono::microseconds(random_.OneOf({20, 500, 10'000})));
  clock.At(turn, [] {});
  return turn;
}

void Stream::CheckReceive(const Qp::Received& received) {
  const ib_uverbs_wc& completion = received.completion;
  Require(receives_completed_ < receives_posted_, "only posted receives complete");
  const bool none_failed = receives_succeeded_ == receives_completed_;
  const Action& action = *receives_[receives_completed_++];
  Require(completion.wr_id == action.request.wr_id, "receives complete in order", &action);

  const WcStatus status{completion.status};
  Require(status == WcStatus::kSuccess || responder_.Failed(), "errors fail the QP", &action);
  if (status == WcStatus::kFlushed) return;
  Require(none_failed && completion.wr_id <= script_.correct,
          "receives after a failure are flushed", &action);
  Require(status == action.receive_status, "a receive has the right status", &action);
  if (status != WcStatus::kSuccess) return;

  ++receives_succeeded_;
  const bool send = action.verb->operation == Operation::kSend;
  const bool immediate = action.verb->extra_header == wire::kImmediate;
  Require(
      WcOpcode{completion.opcode} == (send ? WcOpcode::kReceive : WcOpcode::kReceiveWriteWithImm) &&
          completion.byte_len == action.length &&
          completion.wc_flags == (immediate ? kabi::kWcWithImm : 0) &&
          (!immediate || completion.ex.imm_data == action.request.immediate) &&
          received.solicited == Has(action, kabi::kSendSolicited),
      "a receive's completion describes its message", &action);
  const Data contents = action.receive.Contents();
  Require(Same(std::span(contents).first(action.found.size()), action.found),
          "a receive holds its message", &action);
}

void Stream::CheckSend(const ib_uverbs_wc& completion) {
  Require(completion.wr_id >= sends_completed_ && completion.wr_id < sends_posted_,
          "sends complete once and in order");
  const Action& action = script_.actions[completion.wr_id];
  const WcStatus status{completion.status};
  if (sends_succeeded_ < sends_completed_) {
    Require(status == WcStatus::kFlushed && completion.wr_id == sends_completed_++,
            "every send after a failure is flushed", &action);
    return;
  }

  for (; sends_succeeded_ < completion.wr_id; ++sends_succeeded_) {
    const Action& silent = script_.actions[sends_succeeded_];
    Require(!Has(silent, kabi::kSendSignaled), "a signalled send completes", &silent);
    CheckEffect(silent);
  }
  sends_completed_ = completion.wr_id + 1;
  if (status != WcStatus::kSuccess) return CheckFailure(action, status);

  ++sends_succeeded_;
  Require(Has(action, kabi::kSendSignaled), "an unsignalled send succeeds in silence", &action);
  const bool flush = action.verb->operation == Operation::kFlush;
  Require(WcOpcode{completion.opcode} == action.verb->completion &&
              completion.byte_len == (flush ? action.request.length : action.length),
          "a send's completion describes it", &action);
  CheckEffect(action);
}

void Stream::CheckEffect(const Action& action) const {
  Require(action.status == WcStatus::kSuccess, "a mistake fails", &action);
  if (action.verb->operation == Operation::kRead || action.verb->IsAtomic()) {
    Require(Same(action.local.Contents(), action.found), "it returns what was there", &action);
  }
  Require(!action.TakesReceive() || Among(action, receives_, receives_succeeded_),
          "a send succeeds only once it is received", &action);
  Require(!action.Persists() || Among(action, persists_, persisted_),
          "a FLUSH succeeds only once it is on disk", &action);
}

void Stream::CheckFailure(const Action& action, WcStatus status) const {
  Require(requester_.Failed(), "errors fail the QP", &action);
  // A responder that has failed at a later request cannot repeat a response that was lost.
  const bool orphaned =
      options_.lossy && !action.verb->CarriesData() && action.status == WcStatus::kSuccess;
  const bool unanswered = responder_.Failed() && (options_.may_be_cut_off || orphaned);
  Require(status == action.status || (status == WcStatus::kRetryExceeded && unanswered) ||
              (status == WcStatus::kFlushed && options_.may_be_cut_off),
          fmt::format("it ends with {}, not {}", Name(action.status), Name(status)), &action);
}

void Stream::CheckPersisted(memory::UserRange range) {
  Require(persisted_ < persists_.size(), "each FLUSH persists once");
  const Action& action = *persists_[persisted_++];
  Require(range.start == script_.target->Address(action.offset) && range.size == action.length &&
              Same(script_.target->Bytes().subspan(action.offset, action.length), action.found),
          "a FLUSH persists its range, after all earlier stores and before any later", &action);
}

void Stream::CheckEnd() {
  Require(sends_completed_ == script_.actions.size(), "every send completes");
  Require(receives_completed_ == receives_.size() || (requester_.Failed() && !responder_.Failed()),
          "every receive completes");
  Require(TargetMatchesModel(), "each store lands once and in order");
  Require(script_.target->CanariesLive(), "nothing lands outside the target");
  for (const Action& action : script_.actions) {
    Require(action.local.buffer->CanariesLive() &&
                (!action.TakesReceive() || action.receive.buffer->CanariesLive()),
            "nothing lands outside a list", &action);
  }
}

// After a failure, the responder may have got further than the requester knows, by whole packets.
bool Stream::TargetMatchesModel() {
  const size_t mtu = requester_.Attributes().Mtu();
  Data model = script_.initial;
  for (size_t i = 0; i < script_.correct; ++i) {
    const Action& action = script_.actions[i];
    for (size_t done = 0; done < action.stored.size(); done += mtu) {
      if (i >= sends_succeeded_ && Same(model, script_.target->Bytes())) return true;
      std::copy_n(&action.stored[done], std::min(mtu, action.stored.size() - done),
                  &model[action.offset + done]);
    }
  }
  return Same(model, script_.target->Bytes());
}

uint64_t Stream::PacketsNeeded() const {
  uint64_t packets = 0;
  for (const Action& action : script_.actions) {
    const bool flush = action.verb->operation == Operation::kFlush;
    const uint64_t full = flush ? 0 : action.length / requester_.Attributes().Mtu();
    // A long message is acknowledged, or asked for, more than once.
    packets += 3 + full + full / 16;
  }
  return packets;
}

void Stream::Require(bool holds, std::string_view rule, const Action* action) const {
  if (holds) return;
  const std::string subject =
      action == nullptr ? ""
                        : fmt::format(" at request {} ({} of {} bytes)", action->request.wr_id,
                                      action->verb->Name(), action->length);
  throw std::runtime_error(fmt::format("qp {} broke a rule{}: {}\n{}{}",
                                       Value(requester_.Attributes().peer_qpn), subject, rule,
                                       requester_.explanations, responder_.explanations));
}

}  // namespace urxe::transport::sim
