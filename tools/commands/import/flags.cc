#include "tools/commands/import/flags.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "emulator/profile/operation.h"
#include "kabi/verbs.h"
#include "tools/lib/text/words.h"

namespace urxe::importer {
namespace {

struct Flag {
  std::string_view name;
  uint64_t bit;
};

// No name occurs in two masks.
constexpr auto kFlags = std::to_array<Flag>({
    {"RESIZE_MAX_WR", 1 << 0},
    {"BAD_PKEY_CNTR", 1 << 1},
    {"BAD_QKEY_CNTR", 1 << 2},
    {"RAW_MULTI", 1 << 3},
    {"AUTO_PATH_MIG", 1 << 4},
    {"CHANGE_PHY_PORT", 1 << 5},
    {"UD_AV_PORT_ENFORCE", 1 << 6},
    {"CURR_QP_STATE_MOD", kabi::kDeviceCurrentQpState},
    {"SHUTDOWN_PORT", 1 << 8},
    {"INIT_TYPE", 1 << 9},
    {"PORT_ACTIVE_EVENT", kabi::kDevicePortActiveEvent},
    {"SYS_IMAGE_GUID", kabi::kDeviceSysImageGuid},
    {"RC_RNR_NAK_GEN", kabi::kDeviceRcRnrNakGen},
    {"SRQ_RESIZE", kabi::kDeviceSrqResize},
    {"N_NOTIFY_CQ", 1 << 14},
    {"MEM_WINDOW", kabi::kDeviceWindows},
    {"UD_IP_CSUM", 1 << 18},
    {"XRC", kabi::kDeviceXrc},
    {"MEM_MGT_EXTENSIONS", kabi::kDeviceMemoryManagement},
    {"MEM_WINDOW_TYPE_2A", 1 << 23},
    {"MEM_WINDOW_TYPE_2B", kabi::kDeviceWindowsType2B},
    {"RC_IP_CSUM", 1 << 25},
    {"RAW_IP_CSUM", 1 << 26},
    {"MANAGED_FLOW_STEERING", 1 << 29},

    {"ODP_SUPPORT", kabi::kOdpExplicit},
    {"ODP_SUPPORT_IMPLICIT", kabi::kOdpImplicit},

    {"SUPPORT_SRQ", kabi::kOdpSrqReceive},  // MLNX_OFED says SUPPORT_SRQ_RECV.
});

// As in SUPPORT_SRQ_RECV for srq-recv.
std::string ListedOdpName(std::string_view name) {
  std::string listed = "SUPPORT_";
  for (const unsigned char c : name) listed += c == '-' ? '_' : std::toupper(c);
  return listed;
}

}  // namespace

std::optional<uint64_t> MaskOf(const ListedDevice& device, std::string_view label) {
  const Field* field = device.Find(label);
  if (field == nullptr) return std::nullopt;
  const bool closed = field->end == Field::End::kClosed;
  if (field->Value().starts_with("0x")) {
    const bool all_digits = label == "device_cap_flags" && field->Value().size() == 2 + 8;
    return closed || all_digits ? text::ParseNumber(field->Value()) : std::nullopt;
  }
  if (!closed) return field->Value() == "NO" ? std::optional<uint64_t>(0) : std::nullopt;

  const bool elided = std::ranges::any_of(
      field->words, [](const std::string& word) { return word.find("...") != std::string::npos; });
  // Under a transport there is at least "NO SUPPORT", unless the listing has been filtered.
  const Field* rc = device.Find("rc_odp_caps");
  const bool filtered = rc != nullptr && rc->words.empty() && rc->end == Field::End::kClosed;
  if (elided || (filtered && label.ends_with("odp_caps"))) return std::nullopt;

  uint64_t mask = 0;
  for (const auto& [name, bit] : kFlags)
    if (field->Has(name)) mask |= bit;
  for (size_t bit = 0; bit < kOdpNames.size(); ++bit)
    if (field->Has(ListedOdpName(kOdpNames[bit]))) mask |= uint64_t{1} << bit;
  for (const std::string& word : field->words)  // After "Unknown flags:".
    if (word.starts_with("0x")) mask |= text::ParseNumber(word).value_or(0);
  return mask;
}

}  // namespace urxe::importer
