#include "tools/import/model.h"

#include <algorithm>
#include <array>
#include <compare>
#include <optional>
#include <utility>

#include "tools/import/translation.h"

namespace urxe::importer {
namespace {

// The closest first.
enum class Kinship : uint8_t { kVendorAndPart, kPart, kVendor, kName };

constexpr auto kReasons = std::to_array<std::string_view>(
    {"which has the same vendor and part", "which has the same part",
     "the nearest part of the same vendor", "which has a similar name"});

// Less is closer.
struct Distance {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy sees the 0 of the defaulted comparison.
  auto operator<=>(const Distance&) const = default;

  Kinship kinship;
  uint64_t parts_apart;
  size_t differences;
  bool other_name;
};

// "rxe" of "rxe0" and of "rxe-6.1".
std::string_view Stem(std::string_view name) {
  return name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
}

std::optional<Distance> DistanceTo(std::string_view name, const Profile& candidate,
                                   const ListedDevice& device, const ListedPort& port) {
  const uint64_t own_part = candidate.vendor_part_id;
  const uint64_t part = device.Number("vendor_part_id").value_or(0);
  const bool same_vendor = device.Number("vendor_id") == candidate.vendor_id;
  Distance distance{.other_name = Stem(name) != Stem(device.Name())};
  if (same_vendor) {
    distance.kinship =
        device.Number("vendor_part_id") == own_part ? Kinship::kVendorAndPart : Kinship::kVendor;
    if (part != 0) distance.parts_apart = std::max(part, own_part) - std::min(part, own_part);
  } else if (part == own_part && part > UINT8_MAX) {  // Resold. Software devices count from 0.
    distance.kinship = Kinship::kPart;
  } else if (!distance.other_name) {
    distance.kinship = Kinship::kName;
  } else {
    return std::nullopt;
  }
  const Profile listed = Translate(device, port, candidate).profile;
  distance.differences = std::ranges::count_if(profile::Keys(), [&](const profile::Key& key) {
    return key.matters(listed) && key.get(listed) != key.get(candidate);
  });
  return distance;
}

// What few of rdma-core's hardware providers have is left out, until a listing shows it.
Profile PlainHardware() {
  using enum Capability;
  Profile plain = FullProfile();
  plain.Remove(kUc | kXrc | kAtomicWrite | kFlush | kWindows | kSrqResize | kOdp | kDeviceMemory |
               kZeroBased | kReregMr | kExtendedCq | kWrApi | kParentDomains);
  plain.max_inline_data = plain.max_inline_data_ud = 64;
  return plain;
}

}  // namespace

Model ChooseModel(const ListedDevice& device, const ListedPort& port) {
  Model best{"plain hardware", "as no built-in profile is akin", {.profile = PlainHardware()}};
  std::optional<Distance> least;
  for (const std::string_view name : profile::BuiltInNames()) {
    profile::Described candidate = profile::Load(std::string(name)).value();
    const auto distance = DistanceTo(name, candidate.profile, device, port);
    if (!distance || (least && *least <= *distance)) continue;
    least = distance;
    best = {std::string(name), std::string(kReasons[static_cast<size_t>(distance->kinship)]),
            std::move(candidate)};
  }
  return best;
}

}  // namespace urxe::importer
