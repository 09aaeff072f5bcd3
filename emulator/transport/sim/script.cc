#include "emulator/transport/sim/script.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "emulator/wire/grh.h"

namespace urxe::transport::sim {
namespace {

using kabi::WcStatus;
using memory::Key;
using wire::Operation;
using enum kabi::WrOpcode;

constexpr uint32_t kWord = 8;
constexpr uint32_t kNoKey = 0;
constexpr uint32_t kViewedSize = 64;

// Applies each action to a plain copy of the target as it writes it down.
class Author {
 public:
  Author(Random& random, const Path& path, const Script& script)
      : random_(random),
        path_(path),
        script_(script),
        target_(*script.target),
        model_(script.target->Bytes().begin(), script.target->Bytes().end()),
        opcodes_(PickOpcodes()),
        remote_window_(OpenRemoteWindow()),
        view_{Value(path.requester.Owner().keys.AddWindow(kDomain, kabi::WindowType::kTwo))} {}

  Action Next(Mistake mistake) {
    const kabi::WrOpcode opcode = PickOpcode(mistake);
    Action action{.request = {.opcode = opcode,
                              .flags = PickFlags(),
                              .immediate = static_cast<uint32_t>(random_.Any()),
                              .rkey = random_.OneOf({target_.Key(), remote_window_}),
                              .address_handle = Qp::kAddressHandle,
                              .remote_qpn = Value(path_.requester.Attributes().peer_qpn)},
                  .operation = FindOperation(opcode)};
    if (action.operation->IsLocal()) {
      ChangeView(action);
    } else {
      PickRange(action, /*least=*/mistake == Mistake::kNone ? 0 : 1);
    }
    action.view = view_;
    GiveBuffers(action, mistake);
    Apply(action);
    FenceIfNeeded(action);
    Spoil(action, mistake);
    if (opcode == kSendWithInvalidate) {
      action.request.immediate = stale_key_ = std::exchange(remote_window_, OpenRemoteWindow());
    }
    starved_ |= mistake == Mistake::kNoReceive;
    return action;
  }

 private:
  // A script that lacks most opcodes has long runs of the others.
  std::vector<kabi::WrOpcode> PickOpcodes() {
    const unsigned chance = random_.OneOf({25, 50, 100});
    std::vector<kabi::WrOpcode> opcodes;
    while (opcodes.empty()) {
      for (const kabi::WrOpcode opcode :
           {kWrite, kWriteWithImm, kSend, kSendWithImm, kSendWithInvalidate, kRead, kCompareSwap,
            kFetchAdd, kFlush, kAtomicWrite, kBindWindow}) {
        const bool allowed = FindOperation(opcode)->RunsOn(path_.requester.Type());
        if (allowed && random_.Percent(chance)) opcodes.push_back(opcode);
      }
    }
    return opcodes;
  }

  kabi::WrOpcode PickOpcode(Mistake mistake) {
    switch (mistake) {
      case Mistake::kRemoteKey:
        return random_.OneOf({kWrite, kRead, kCompareSwap, kFetchAdd, kFlush, kAtomicWrite});
      case Mistake::kMisaligned:
        return random_.OneOf({kCompareSwap, kFetchAdd, kAtomicWrite});
      case Mistake::kBrokenDisk:
        return kFlush;
      case Mistake::kWindowKey:
        return kLocalInvalidate;
      case Mistake::kLocalKey:
        return random_.OneOf({kSend, IsDatagram() ? kSendWithImm : kWrite});
      case Mistake::kShortReceive:
      case Mistake::kNoReceive:
        return random_.OneOf({kSend, kSendWithImm});
      default:
        const kabi::WrOpcode opcode = random_.Among(opcodes_);
        return opcode == kBindWindow && view_.length != 0 ? kLocalInvalidate : opcode;
    }
  }

  bool IsDatagram() const { return path_.requester.Type() == kabi::QpType::kUd; }

  uint32_t PickFlags() {
    uint32_t flags = random_.Percent(70) ? kabi::kSendSignaled : 0;
    if (random_.Percent(10)) flags |= kabi::kSendFence;
    if (random_.Percent(30)) flags |= kabi::kSendSolicited;
    return flags;
  }

  // A window on all of the target, which a SEND_WITH_INV will close.
  uint32_t OpenRemoteWindow() {
    memory::KeyTable& keys = path_.responder.Owner().keys;
    const Key window = keys.AddWindow(kDomain, kabi::WindowType::kTwo);
    const memory::Granted bound =
        keys.Bind({window, window, Key{target_.Key()}, target_.Iova(), model_.size(), kAllAccess},
                  kDomain, Value(path_.requester.Attributes().peer_qpn));
    script_.Require(bound.has_value(), "a new window can be bound");
    return Value(window);
  }

  void ChangeView(Action& action) {
    kabi::SendRequest& request = action.request;
    request.window = request.immediate = view_.key;
    view_.length = 0;
    if (request.opcode == kLocalInvalidate) return;
    view_.key ^= random_.Between(1, 0xff);
    view_.offset = random_.Between(0, kViewedSize - 1);
    view_.length = random_.Between(1, kViewedSize - view_.offset);
    request.rkey = view_.key;
    request.remote_addr = script_.viewed->Iova(view_.offset);
    request.length = view_.length;
    request.window_region = script_.viewed->Key();
    request.window_access = kabi::kAccessRemoteRead;
  }

  void PickRange(Action& action, uint64_t least) {
    if (action.operation->Has(OperationInfo::kOneWord)) {
      action.length = kWord;
      action.offset = kWord * random_.Between(0, 3);
    } else {
      const uint64_t mtu = path_.requester.Attributes().Mtu();
      const uint64_t near_boundary = mtu * random_.Between(1, 3) - 1;
      const uint64_t length =
          random_.OneOf({random_.Between(0, 3), random_.Between(0, Qp::kMaxInline),
                         near_boundary + random_.Between(0, 2), random_.Between(0, model_.size())});
      action.length = std::clamp(length, least, IsDatagram() ? mtu : model_.size());
      const uint64_t room = model_.size() - action.length;
      action.offset = random_.OneOf({uint64_t{0}, random_.Between(0, room), room});
    }
    action.request.remote_addr = target_.Iova(action.offset);
    if (action.request.opcode != kFlush) return;
    action.request.length = action.length;
    action.request.placement = random_.Between(0, wire::kPlaceGlobal | wire::kPlacePersistent);
    if (random_.Percent(25)) {
      action.request.selectivity = wire::kSelectRegion;
      action.request.rkey = target_.Key();
      action.offset = 0;
      action.length = model_.size();
    }
  }

  void GiveBuffers(Action& action, Mistake mistake) {
    action.local = List::Make(random_, path_.requester.Owner(),
                              action.Is(Operation::kFlush) ? 0 : action.length);
    if (action.operation->CarriesData() && action.length <= Qp::kMaxInline &&
        mistake != Mistake::kLocalKey && random_.Percent(50)) {
      action.request.flags |= kabi::kSendInline;
    }
    Inbox* inbox = random_.Among(path_.inboxes);
    if (inbox->Shared() != nullptr) action.request.xrc_srq = inbox->Shared()->Number();
    if (!action.Is(Operation::kSend) && action.request.opcode != kWriteWithImm) return;

    action.inbox = inbox;
    if (mistake == Mistake::kShortReceive) return inbox->Expect(action.length - 1);
    if (mistake == Mistake::kNoReceive || starved_) return;
    const uint32_t length = action.length + (IsDatagram() ? sizeof(wire::Grh) : 0);
    inbox->Expect(action.Is(Operation::kSend) ? length + random_.Between(0, 2) : 0);
  }

  void Apply(Action& action) {
    std::byte* at = model_.data() + action.offset;
    switch (action.operation->on_wire) {
      case Operation::kSend:
        action.found = action.local.Contents();
        return;
      case Operation::kWrite:
      case Operation::kAtomicWrite:
        action.stored = action.local.Contents();
        break;
      default:
        action.found.assign(at, at + action.length);
        if (action.operation->IsAtomic()) action.stored = PickOperands(action.request, at);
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

  void FenceIfNeeded(Action& action) {
    const View range{action.request.rkey, action.offset, action.length};
    const auto overlaps = [&](const View& other) {
      return range.offset < other.offset + other.length &&
             other.offset < range.offset + range.length;
    };
    // A repeated READ may see later stores, or find its window closed.
    const auto disturbed = [&](const View& read) {
      if (action.request.opcode == kSendWithInvalidate) return read.key == remote_window_;
      return !action.stored.empty() && overlaps(read);
    };
    const bool passes_writes = action.Is(Operation::kRead)
                                   ? script_.ordering_flags == kUnordered
                                   : action.Is(Operation::kWrite) && script_.ordering_flags != 0;
    if (std::ranges::any_of(unfenced_reads_, disturbed) ||
        (passes_writes && std::ranges::any_of(unfenced_writes_, overlaps))) {
      action.request.flags |= kabi::kSendFence;
    }

    if (action.Has(kabi::kSendFence)) unfenced_reads_.clear();
    if (action.Has(kabi::kSendFence) || action.Is(Operation::kFlush)) unfenced_writes_.clear();
    if (action.Is(Operation::kRead)) unfenced_reads_.push_back(range);
    if (action.Is(Operation::kWrite)) unfenced_writes_.push_back(range);
  }

  void Spoil(Action& action, Mistake mistake) {
    switch (mistake) {
      case Mistake::kNone:
        return;
      case Mistake::kInjected:
        action.status = random_.OneOf({WcStatus::kLocalQpOperationError, WcStatus::kBadResponse});
        return;
      case Mistake::kLocalKey:
        std::ranges::max_element(action.local.sges, {}, &rxe_sge::length)->lkey = kNoKey;
        action.status = WcStatus::kLocalProtectionError;
        return;
      case Mistake::kWindowKey:
        action.request.immediate = kNoKey;
        action.status = WcStatus::kWindowBindError;
        return;
      case Mistake::kRemoteKey:
        action.request.rkey = stale_key_;
        action.status = WcStatus::kRemoteAccessError;
        return;
      case Mistake::kMisaligned:
        action.request.remote_addr += kWord / 2;
        action.status = WcStatus::kRemoteInvalidRequest;
        return;
      case Mistake::kBrokenDisk:
        action.request.placement |= wire::kPlacePersistent;
        action.status = WcStatus::kRemoteOperationError;
        return;
      case Mistake::kShortReceive:
        action.status = WcStatus::kRemoteInvalidRequest;
        return;
      case Mistake::kNoReceive:
        action.status = WcStatus::kRnrRetryExceeded;
        return;
    }
  }

  Random& random_;
  const Path& path_;
  const Script& script_;
  const Buffer& target_;
  Data model_;
  std::vector<kabi::WrOpcode> opcodes_;
  uint32_t remote_window_;
  uint32_t stale_key_ = kNoKey;
  View view_;
  std::vector<View> unfenced_reads_;
  std::vector<View> unfenced_writes_;
  bool starved_ = false;
};

}  // namespace

std::string Action::Text() const {
  return fmt::format("request {} ({} of {} bytes at {}, flags {:#x})", request.wr_id,
                     operation->name, length, offset, request.flags);
}

Script Script::Write(Random& random, const Path& path, Mistake mistake) {
  // A few targets are long enough for a READ in several pieces.
  const bool long_target = random.Percent(path.inboxes[0]->IsTailored() ? 8 : 2);
  const size_t size = path.requester.Attributes().Mtu() * (long_target ? 70 : 4);
  const uint32_t access = kAllAccess | kabi::kAccessMwBind;
  // UC has no fence that could order overlapping WRITEs.
  const uint32_t ordering = path.requester.IsReliable() ? PickOrdering(random) : 0;
  Script script{
      .name = path.name,
      .target = std::make_unique<Buffer>(path.responder.Owner().keys, size, access | ordering),
      .viewed = std::make_unique<Buffer>(path.requester.Owner().keys, kViewedSize, access),
      .ordering_flags = path.responder.ordering_seed ? ordering : 0,
      .mistake = mistake};
  random.Fill(script.target->Bytes());

  const size_t count = random.Between(1, 30);
  script.correct = mistake == Mistake::kNone ? count : random.Between(0, count - 1);
  Author author(random, path, script);
  for (size_t i = 0; i < count; ++i) {
    script.actions.push_back(author.Next(i == script.correct ? mistake : Mistake::kNone));
    script.actions.back().request.wr_id = i;
  }
  // Its completion shows that the unsignalled ones are done.
  script.actions.back().request.flags |= kabi::kSendSignaled;
  return script;
}

void Script::Require(bool holds, std::string_view rule, const Action* action) const {
  if (holds) return;
  throw std::runtime_error(fmt::format("{} broke the rule that {}{}", name, rule,
                                       action != nullptr ? ", at " + action->Text() : ""));
}

bool Same(wire::Bytes a, wire::Bytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace urxe::transport::sim
