#include "emulator/run/faults.h"

#include <algorithm>
#include <cmath>

namespace urxe::run {
namespace {

constexpr unsigned kMostOvertakers = 3;

// SplitMix64.
uint64_t Mix(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

size_t KindOf(wire::Bytes bytes) {
  const std::optional<wire::Packet> packet = wire::Parse(bytes);
  if (packet && packet->destination == wire::kManagementQpn) {
    if (const auto message = wire::ParseCm(*packet)) return kFirstCmKind + IndexOf(message->kind);
  }
  if (packet && packet->syndrome.kind != wire::AckKind::kAck)
    return packet->syndrome.kind == wire::AckKind::kNotReady ? kRnrNakKind : kNakKind;
  return wire::LoadBig<1>(bytes.data());
}

void Inflict(const Fault& fault, uint64_t bits, link::Impairment& impairment) {
  if (fault.Is(FaultType::kDrop)) impairment.dropped = true;
  if (fault.Is(FaultType::kDuplicate)) impairment.duplicated = true;
  if (fault.Is(FaultType::kReorder)) impairment.overtakers = 1 + bits % kMostOvertakers;
  if (fault.Is(FaultType::kCorrupt)) impairment.flipped_bit = bits;
  if (fault.Is(FaultType::kDelay)) impairment.delay += std::chrono::nanoseconds(fault.outcome);
}

}  // namespace

void Faults::Set(std::span<const Fault> faults, uint64_t seed) {
  const uint8_t spare = bank_ == 0 ? 1 : 0;
  uint32_t scope = 0;
  for (size_t i = 0; i < faults.size(); ++i) {
    const Fault& fault = std::construct_at(&banks_[spare].slots.at(i))->fault = faults[i];
    scope |= fault.IsOnPackets()              ? kOnPackets
             : fault.Is(FaultType::kOrdering) ? kOnOrdering
                                              : kOnCalls;
  }
  banks_[spare].count = faults.size();
  seed_ = seed;
  bank_ = spare;
  scope_ = scope;
}

std::vector<Faults::Score> Faults::Scores() const {
  const Bank& bank = banks_[bank_];
  std::vector<Score> scores;
  for (const Slot& slot : std::span(bank.slots).first(bank.count))
    scores.push_back({slot.fault, slot.matches, slot.strikes});
  return scores;
}

link::Impairment Faults::ImpairmentFor(wire::Bytes packet, wire::Qpn source, Site from, Site to) {
  const size_t kind = KindOf(packet);
  link::Impairment impairment;
  for (Slot& slot : InForce()) {
    const Fault& fault = slot.fault;
    if (!fault.IsOnPackets() || !fault.kinds[kind]) continue;
    if (!fault.Covers(from, to) && !fault.Covers(to, from)) continue;
    const std::optional<wire::Qpn> qp = QpOf(fault);
    if (qp && (*qp == wire::Qpn{} || (*qp != source && *qp != wire::DestinationOf(packet))))
      continue;
    if (const std::optional<uint64_t> bits = Draw(slot, kind)) Inflict(fault, *bits, impairment);
  }
  return impairment;
}

void Faults::OnQpCreated(wire::Qpn qpn) {
  if (const uint64_t before = qps_created_++; before < first_qps_.size()) first_qps_[before] = qpn;
}

std::span<Faults::Slot> Faults::InForce() {
  Bank& bank = banks_[bank_];
  return std::span(bank.slots).first(bank.count);
}

std::optional<int> Faults::StrikeCall(Site site, FaultType type, Verb verb) {
  std::optional<int> outcome;
  for (Slot& slot : InForce()) {
    if (slot.fault.Is(type) && slot.fault.verb == verb && slot.fault.Covers(site, {}) &&
        Draw(slot, 0) && !outcome)
      outcome = slot.fault.outcome;
  }
  return outcome;
}

// How many ACKs there are, and where, depends on timing. So each kind of packet has a sequence of
// draws of its own, and the tenth WRITE has the same impairment in every run.
std::optional<uint64_t> Faults::Draw(Slot& slot, size_t kind) {
  const Fault& fault = slot.fault;
  const uint64_t match = ++slot.matches;
  const uint64_t place = &slot - InForce().data();
  const uint64_t bits = Mix(Mix(Seed()) ^ place << 48 ^ kind << 32 ^ ++slot.matches_by_kind[kind]);
  if ((fault.nth != 0 && fault.nth != match) || std::ldexp(bits >> 11, -53) >= fault.chance)
    return std::nullopt;
  ++slot.strikes;
  return Mix(bits);
}

// 0 if it has yet to be created.
std::optional<wire::Qpn> Faults::QpOf(const Fault& fault) const {
  if (fault.nth_qp != 0) return first_qps_[fault.nth_qp - 1].load();
  return fault.qpn != wire::Qpn{} ? std::optional(fault.qpn) : std::nullopt;
}

}  // namespace urxe::run
