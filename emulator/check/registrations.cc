#include "emulator/check/registrations.h"

#include <fmt/format.h>

#include "emulator/check/lifetimes.h"

namespace urxe::check {
namespace {

// The part that an MR's two keys share.
uint32_t IndexOf(memory::Key key) { return Value(key) >> 8; }

}  // namespace

std::shared_ptr<Registration> Registrations::Find(const memory::KeyTable& device,
                                                  memory::Key key) const {
  std::shared_ptr<Registration> best;
  for (auto [entry, end] = by_index_.equal_range(IndexOf(key)); entry != end; ++entry) {
    const Registration& each = *entry->second;
    if (key != each.rkey && key != device.LocalKey(each.rkey)) continue;
    if (each.device == &device && !each.deregistered) return entry->second;
    if (!best || each.device == &device) best = entry->second;
  }
  return best && !device.TypeOfWindow(key) ? best : nullptr;
}

void Registrations::OnRegistered(const memory::KeyTable& device, memory::Key rkey) {
  const Registration fresh{&device, rkey, *device.RegionOf(rkey), Here()};
  const auto known = Find(device, rkey);
  if (known && known->device == &device && !known->deregistered) {
    known->region = fresh.region;
    known->registered = fresh.registered;
    return;
  }
  by_index_.emplace(IndexOf(rkey), std::make_shared<Registration>(fresh));
}

std::shared_ptr<Registration> Registrations::OnDeregistered(const memory::KeyTable& device,
                                                            memory::Key rkey) {
  auto gone = Find(device, rkey);
  if (!gone || gone->deregistered) return gone;
  const StackId here = Here();
  gone->deregistered = here;
  if (gone->receives != 0) {
    const Request& receive = gone->last_receive;
    gone->needed = {
        Kind::kDeregisteredInFlight,
        {{Role::kDeregistered, here}, receive.Posted(), {Role::kRegistered, gone->registered}},
        fmt::format("an MR was deregistered while {} needed it ({})", receive.name,
                    receive.Label())};
    poison_.Lift(gone->region.memory);
  }
  dead_.push_back(gone);
  if (dead_.size() > kMostDead) {
    auto entry = by_index_.equal_range(IndexOf(dead_.front()->rkey)).first;
    while (entry->second != dead_.front()) ++entry;
    by_index_.erase(entry);
    dead_.pop_front();
  }
  return gone;
}

std::optional<Segment> Registrations::Check(const User& user, Side side, rxe_sge use,
                                            const Request& request) {
  const memory::Key key{use.lkey};
  auto found = use.length != 0 ? Find(user.device, key) : nullptr;
  if (!found) return std::nullopt;
  const Registration& mr = *found;
  const bool remote = side == Side::kRemote;
  const auto report = [&](Kind kind, std::string_view whose) {
    Report(kind,
           {request.Posted(),
            {Role::kDeregistered, mr.deregistered.value_or(StackId::kUnknown)},
            {Role::kRegistered, mr.registered}},
           fmt::format("the {} of {} is {} ({}, key {:#x})", remote ? "rkey" : "lkey", request.name,
                       whose, request.Label(), use.lkey));
    return std::nullopt;
  };
  if (mr.deregistered) return report(Kind::kDeadKey, "of an MR that has been deregistered");
  if (mr.device != &user.device) return report(Kind::kForeignKey, "of another device");
  if (user.domain.value_or(mr.region.domain) != mr.region.domain)
    return report(Kind::kForeignKey, "of another PD than the queue's");
  if (remote && key != mr.rkey) report(Kind::kLkeyAsRkey, "an MR's lkey");
  if (!remote && key == mr.rkey) report(Kind::kRkeyAsLkey, "an MR's rkey");

  // A program that has freed its buffer may name the new one with the old key.
  const bool covered = mr.region.Covers(use.addr, use.length);
  Segment segment{std::move(found), covered ? mr.region.BytesAt(use.addr, use.length)
                                            : memory::DmaRange{mr.region.memory, mr.region.pin}};
  CheckMemory(segment, request);
  return covered ? std::optional(std::move(segment)) : std::nullopt;
}

std::vector<Segment> Registrations::Check(const User& user, std::span<const rxe_sge> sges,
                                          const Request& request) {
  std::vector<Segment> segments;
  for (const rxe_sge sge : sges) {
    if (auto segment = Check(user, Side::kLocal, sge, request))
      segments.push_back(std::move(*segment));
  }
  return segments;
}

void Registrations::CheckMemory(Segment& segment, const Request& request) {
  const Registration& mr = *segment.registration;
  if (!segment.released && !mr.deregistered && segment.bytes.pin == mr.region.pin)
    segment.released = !CheckMemory(segment.bytes, mr.registered, request);
}

bool Registrations::CheckMemory(const memory::DmaRange& bytes, StackId registered,
                                const Request& request) {
  if (bytes.pin == memory::PinId::kNone) return true;
  std::optional<Place> released = released_.WhereReleased(bytes);
  if (!released && poison_.IsForbidden(bytes.origin)) released = {Role::kFreed, StackId::kUnknown};
  if (!released) return true;
  Report(Kind::kStaleRegistration, {request.Posted(), *released, {Role::kRegistered, registered}},
         fmt::format("{} uses an MR whose memory has been {} ({}, address {:#x})", request.name,
                     kRoleNames[static_cast<size_t>(released->role)], request.Label(),
                     bytes.origin.start));
  return false;
}

}  // namespace urxe::check
