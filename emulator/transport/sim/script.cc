#include "emulator/transport/sim/script.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace urxe::transport::sim {
namespace {

using kabi::WcStatus;
using wire::Operation;
using enum kabi::WrOpcode;

constexpr uint32_t kWord = 8;
constexpr uint32_t kNoKey = 0;

// Applies each action to a plain copy of the target as it writes it down.
class Author {
 public:
  Author(Random& random, Qp& requester, Qp& responder, const Script& script)
      : random_(random),
        requester_(requester),
        responder_(responder),
        target_(*script.target),
        model_(script.initial) {}

  Action Next(Mistake mistake) {
    const kabi::WrOpcode opcode = PickOpcode(mistake);
    Action action{.request = {.opcode = opcode,
                              .flags = PickFlags(),
                              .immediate = static_cast<uint32_t>(random_.Any()),
                              .rkey = target_.Key()},
                  .verb = VerbFor(opcode)};
    PickRange(action, /*least=*/mistake == Mistake::kNone ? 0 : 1);
    GiveBuffers(action, mistake);
    Apply(action);
    FenceIfNeeded(action);
    Spoil(action, mistake);
    return action;
  }

 private:
  kabi::WrOpcode PickOpcode(Mistake mistake) {
    switch (mistake) {
      case Mistake::kRemoteKey:
        return random_.OneOf({kWrite, kRead, kCompareSwap, kFetchAdd, kFlush, kAtomicWrite});
      case Mistake::kLocalKey:
        return random_.OneOf({kWrite, kSend});
      case Mistake::kMisaligned:
        return random_.OneOf({kCompareSwap, kFetchAdd, kAtomicWrite});
      case Mistake::kShortReceive:
      case Mistake::kNoReceive:
        return random_.OneOf({kSend, kSendWithImm});
      default:
        return random_.OneOf({kWrite, kWriteWithImm, kSend, kSendWithImm, kRead, kRead,
                              kCompareSwap, kFetchAdd, kFlush, kAtomicWrite});
    }
  }

  uint32_t PickFlags() {
    uint32_t flags = random_.Percent(70) ? kabi::kSendSignaled : 0;
    if (random_.Percent(10)) flags |= kabi::kSendFence;
    if (random_.Percent(30)) flags |= kabi::kSendSolicited;
    return flags;
  }

  void PickRange(Action& action, uint64_t least) {
    if (action.verb->IsAtomic() || action.request.opcode == kAtomicWrite) {
      action.length = kWord;
      action.offset = kWord * random_.Between(0, 3);
    } else {
      const uint64_t mtu = requester_.Attributes().Mtu();
      const uint64_t near_boundary = mtu * random_.Between(1, 3) - 1;
      const uint64_t length =
          random_.OneOf({random_.Between(0, 3), random_.Between(0, Qp::kMaxInline),
                         near_boundary + random_.Between(0, 2), random_.Between(0, model_.size())});
      action.length = std::clamp(length, least, model_.size());
      const uint64_t room = model_.size() - action.length;
      action.offset = random_.OneOf({uint64_t{0}, random_.Between(0, room), room});
    }
    action.request.remote_addr = target_.Iova(action.offset);
    if (action.request.opcode != kFlush) return;
    action.request.length = action.length;
    action.request.placement = random_.Between(0, wire::kPlaceGlobal | wire::kPlacePersistent);
    if (random_.Percent(25)) {
      action.request.selectivity = wire::kSelectRegion;
      action.offset = 0;
      action.length = model_.size();
    }
  }

  void GiveBuffers(Action& action, Mistake mistake) {
    const Verb& verb = *action.verb;
    action.local = MakeList(requester_, verb.operation == Operation::kFlush ? 0 : action.length);
    if (verb.CarriesData() && action.length <= Qp::kMaxInline && mistake != Mistake::kLocalKey &&
        random_.Percent(50)) {
      action.request.flags |= kabi::kSendInline;
    }
    if (mistake == Mistake::kShortReceive) {
      action.receive = MakeList(responder_, action.length - 1);
    } else if (verb.operation == Operation::kSend) {
      action.receive = MakeList(responder_, action.length + random_.Between(0, 2));
    } else if (verb.opcode == kWriteWithImm) {
      action.receive = MakeList(responder_, 0);
    }
  }

  // Cuts a buffer of noise into pieces, some of them empty, and lists them from the back.
  List MakeList(Qp& qp, uint32_t length) {
    List list{std::make_unique<Buffer>(qp.Owner().keys, length, kabi::kAccessLocalWrite)};
    random_.Fill(list.buffer->Bytes());
    uint32_t end = length;
    for (uint64_t left = random_.Between(length == 0 ? 0 : 1, Qp::kMaxSge); left > 0; --left) {
      const uint32_t start = left == 1 ? 0 : random_.Between(0, end);
      list.sges.push_back(list.buffer->Sge(start, end - start));
      end = start;
    }
    return list;
  }

  void Apply(Action& action) {
    std::byte* at = model_.data() + action.offset;
    switch (action.verb->operation) {
      case Operation::kSend:
        action.found = action.local.Contents();
        return;
      case Operation::kWrite:
      case Operation::kAtomicWrite:
        action.stored = action.local.Contents();
        break;
      default:
        action.found.assign(at, at + action.length);
        if (action.verb->IsAtomic()) action.stored = PickOperands(action.request, at);
    }
    std::ranges::copy(action.stored, at);
  }

  // Returns what the atomic makes of the word.
  Data PickOperands(kabi::SendRequest& request, const std::byte* at) {
    uint64_t word = 0;
    std::memcpy(&word, at, kWord);
    request.compare_add = random_.OneOf({word, random_.Any()});
    request.swap = random_.Any();
    if (request.opcode == kFetchAdd) {
      word += request.compare_add;
    } else if (word == request.compare_add) {
      word = request.swap;
    }
    const wire::Bytes bytes = std::as_bytes(std::span(&word, 1));
    return {bytes.begin(), bytes.end()};
  }

  // A repeated READ may see later stores, unless they are fenced.
  void FenceIfNeeded(Action& action) {
    const uint64_t end = action.offset + action.length;
    const auto overlaps = [&](const auto& read) {
      return action.offset < read.second && read.first < end;
    };
    if (!action.stored.empty() && std::ranges::any_of(unfenced_reads_, overlaps)) {
      action.request.flags |= kabi::kSendFence;
    }
    if ((action.request.flags & kabi::kSendFence) != 0) unfenced_reads_.clear();
    if (action.request.opcode == kRead) unfenced_reads_.emplace_back(action.offset, end);
  }

  static void Spoil(Action& action, Mistake mistake) {
    switch (mistake) {
      case Mistake::kNone:
        return;
      case Mistake::kRemoteKey:
        action.request.rkey = kNoKey;
        action.status = WcStatus::kRemoteAccessError;
        return;
      case Mistake::kLocalKey:
        std::ranges::max_element(action.local.sges, {}, &rxe_sge::length)->lkey = kNoKey;
        action.status = WcStatus::kLocalProtectionError;
        return;
      case Mistake::kMisaligned:
        action.request.remote_addr += kWord / 2;
        action.status = WcStatus::kRemoteInvalidRequest;
        return;
      case Mistake::kShortReceive:
        action.status = WcStatus::kRemoteInvalidRequest;
        action.receive_status = WcStatus::kLocalLengthError;
        return;
      case Mistake::kNoReceive:
        action.status = WcStatus::kRnrRetryExceeded;
        return;
    }
  }

  Random& random_;
  Qp& requester_;
  Qp& responder_;
  const Buffer& target_;
  Data model_;
  std::vector<std::pair<uint64_t, uint64_t>> unfenced_reads_;
};

}  // namespace

Script Script::Write(Random& random, Qp& requester, Qp& responder, Mistake mistake) {
  // A few targets are long enough for a READ in several pieces.
  const size_t size = requester.Attributes().Mtu() * (random.Percent(5) ? 70 : 4);
  Script script{.target = std::make_unique<Buffer>(responder.Owner().keys, size),
                .mistake = mistake};
  random.Fill(script.target->Bytes());
  script.initial.assign(script.target->Bytes().begin(), script.target->Bytes().end());

  const size_t count = random.Between(1, 24);
  script.correct = mistake == Mistake::kNone ? count : random.Between(0, count - 1);
  Author author(random, requester, responder, script);
  for (size_t i = 0; i < count; ++i) {
    script.actions.push_back(author.Next(i == script.correct ? mistake : Mistake::kNone));
    script.actions.back().request.wr_id = i;
  }
  // Its completion shows that the unsignalled ones are done.
  script.actions.back().request.flags |= kabi::kSendSignaled;
  return script;
}

}  // namespace urxe::transport::sim
