#include "tools/commands/import/model.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "tools/commands/import/translation.h"

namespace urxe::importer {
namespace {

// The closest first.
enum class Kinship : uint8_t { kPart, kFamily, kName };

constexpr auto kReasons = std::to_array<std::string_view>({"which has the same vendor and part",
                                                           "which is of the same vendor and family",
                                                           "which has a similar name"});

// Parts of a built-in profile's vendor that share its driver, and are nearest to its generation.
struct Family {
  std::string_view profile;
  uint64_t first_part;
  uint64_t last_part;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"connectx-3", 0x1002, 0x1010},
    {"connectx-3", 0x6340, 0x676e},  // ConnectX and ConnectX-2.
    {"connectx-5", 0x1011, 0x101a},  // From Connect-IB on.
    {"connectx-5", 0xa2d2, 0xa2d3},  // BlueField.
    {"connectx-6", 0x101b, 0x1023},  // Up to ConnectX-8.
    {"connectx-6", 0xa2d6, 0xa2dc},  // BlueField-2 and 3.
    {"e810", 0x1591, 0x159b},
    {"efa", 0xefa0, 0xefa4},
    {"hns", 0xa222, 0xa22f},
});

// "rxe" of "rxe0" and of "rxe-6.1".
std::string_view Stem(std::string_view name) {
  return name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
}

// 0 if it is not listed, as by old software drivers.
uint64_t VendorOf(const ListedDevice& device) {
  constexpr uint64_t kMellanox = 0x02c9;
  constexpr uint64_t kMellanoxOnPci = 0x15b3;
  const uint64_t listed = device.Number("vendor_id").value_or(0);
  // Resellers put in their own id, but the driver still names the device.
  return listed == kMellanoxOnPci || Stem(device.Name()) == "mlx" ? kMellanox : listed;
}

std::optional<Kinship> KinshipOf(const ListedDevice& device, std::string_view name,
                                 const Profile& candidate) {
  const uint64_t vendor = VendorOf(device);
  if (vendor == 0 && Stem(name) == Stem(device.Name())) return Kinship::kName;
  const std::optional<uint64_t> part = device.Number("vendor_part_id");
  if (vendor != candidate.vendor_id || !part) return std::nullopt;
  // The profiles that stand for no real device have rxe's ids, and only urxe lists them.
  const bool made_up = vendor == FullProfile().vendor_id && Stem(name) != "rxe";
  if (made_up && Stem(device.Name()) != "urxe") return std::nullopt;
  if (part == candidate.vendor_part_id) return Kinship::kPart;
  const bool related = std::ranges::any_of(kFamilies, [&](const Family& family) {
    return family.profile == name && *part >= family.first_part && *part <= family.last_part;
  });
  return related ? std::optional(Kinship::kFamily) : std::nullopt;
}

size_t Differences(const ListedDevice& device, const ListedPort& port, const Profile& candidate) {
  const Profile listed = Translate(device, port, candidate).profile;
  return std::ranges::count_if(profile::Keys(), [&](const profile::Key& key) {
    return key.matters(listed) && key.get(listed) != key.get(candidate);
  });
}

// Nothing is granted that the listing does not show, but for what InfiniBand requires of all.
Model UnknownHardware() {
  Profile strict = profile::Load("minimal").value().profile;
  strict.capabilities = strict.capabilities | Capability::kImmediate | Capability::kQueryQp;
  return {"minimal",
          "since this hardware is unknown; the device may well do more, which --like can supply",
          {.profile = strict}};
}

}  // namespace

Model ChooseModel(const ListedDevice& device, const ListedPort& port) {
  Model best = UnknownHardware();
  std::optional<std::pair<Kinship, size_t>> least;
  for (const std::string_view name : profile::BuiltInNames()) {
    profile::Described candidate = profile::Load(std::string(name)).value();
    const std::optional<Kinship> kinship = KinshipOf(device, name, candidate.profile);
    if (!kinship) continue;
    const std::pair distance(*kinship, Differences(device, port, candidate.profile));
    if (least && *least <= distance) continue;
    least = distance;
    best = {std::string(name), std::string(kReasons[static_cast<size_t>(*kinship)]),
            std::move(candidate)};
  }
  return best;
}

}  // namespace urxe::importer
