#include "tools/commands/import/translation.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "tools/commands/import/flags.h"
#include "tools/lib/profile/keys.h"
#include "tools/lib/text/words.h"

namespace urxe::importer {
namespace {

using enum Capability;
using profile::Key;

// Each is the label and the key.
constexpr auto kDeviceNumbers =
    std::to_array<std::string_view>({"vendor_id",      "vendor_part_id",  "hw_ver",
                                     "max_mr_size",    "max_qp",          "max_qp_wr",
                                     "max_sge",        "max_sge_rd",      "max_cq",
                                     "max_cqe",        "max_mr",          "max_pd",
                                     "max_qp_rd_atom", "max_res_rd_atom", "max_qp_init_rd_atom",
                                     "max_mw",         "max_mcast_grp",   "max_mcast_qp_attach",
                                     "max_ah",         "max_srq",         "max_srq_wr",
                                     "max_srq_sge",    "max_pkeys",       "num_comp_vectors"});

const Key& KeyNamed(std::string_view name) { return *profile::FindKey(name).value(); }

uint64_t NumberOf(const Key& key, const Profile& profile) {
  return std::get<uint64_t>(key.get(profile));
}

// Short enough for a message.
std::string_view Excerpt(std::string_view word) { return word.substr(0, 40); }

class Translator {
 public:
  Translator(const ListedDevice& device, const ListedPort& port, const Profile& model)
      : device_(device), port_(port), model_(model), result_{.profile = model} {}

  Translation Run() && {
    for (const std::string_view name : kDeviceNumbers) TakeNumber(device_, name, name);
    TakeNumber(port_, "max_mtu", "max_mtu");
    TakeNumber(port_, "port_lid", "lid");
    TakeNumber(port_, "max_msg_sz", "max_msg_sz");
    TakeNumber(port_, "pkey_tbl_len", "pkey_tbl_len");
    TakeNumber(port_, "gid_tbl_len", "gid_tbl_len");
    TakeCode("active_width");
    TakeCode("active_speed");
    TakeActiveMtu();
    if (device_.Number("max_srq") == 0)  // Then these are not printed.
      std::erase_if(result_.missing, [](auto label) { return label.starts_with("max_srq_"); });
    TakeFirmware();

    ReadFlags();
    ReadCounts();
    ReadExtensions();
    ReadTimestamps();
    SettleCapabilities();
    SettleWindows();
    SettlePaging();
    SettleLink();
    ReplaceZeros();
    CompareFlags();
    return std::move(result_);
  }

 private:
  template <typename... Args>
  void Remark(std::string_view key, fmt::format_string<Args...> why, Args&&... args) {
    result_.remarks[key] = fmt::format(why, std::forward<Args>(args)...);
  }

  void TakeNumber(const Fields& fields, std::string_view label, std::string_view name) {
    const Field* field = fields.Find(label);
    if (field == nullptr || field->words.empty()) return result_.missing.push_back(label);
    const Key& key = KeyNamed(name);
    const std::string_view text = field->Value();
    const std::string usual =
        fmt::format(fmt::runtime(text.starts_with("0x") ? "{:#x}" : "{}"), NumberOf(key, model_));
    const bool open = field->end == Field::End::kOpen;
    if (field->end == Field::End::kCut || (open && usual != text && usual.starts_with(text)))
      return Remark(name, "line {} stops at '{}', which may be cut", field->line, Excerpt(text));

    // ibv_devinfo prints an unsigned count of 2^31 or more as negative.
    const auto negated = text.starts_with('-') ? text::ParseNumber(text.substr(1)) : std::nullopt;
    const auto number =
        negated ? uint64_t{static_cast<uint32_t>(-*negated)} : text::ParseNumber(text);
    if (number == 0 && key.least != 0)
      return Remark(name, "listed as 0, so the driver left it out");
    if (!number || !Store(key, *number))
      return Remark(name, "line {} has '{}', which is no such value", field->line, Excerpt(text));
    if (open && field->words.size() == 1 && !result_.remarks.contains(name))
      Remark(name, "the listing ends with it, on line {}, so digits may be missing", field->line);
  }

  bool Store(const Key& key, uint64_t listed) {
    // Of the numbers beyond TOML's, a file can have only the largest.
    const uint64_t value = listed > INT64_MAX ? key.most : std::clamp(listed, key.least, key.most);
    if (!key.Set(profile_, value)) return false;
    result_.shown.insert(key.name);
    if (value != listed)
      Remark(key.name, "listed as {}, and urxe takes {}", listed, key.Expected());
    return true;
  }

  // The number in brackets, as in "25.0 Gbps (32)".
  static std::optional<uint64_t> CodeOf(const Fields& fields, std::string_view label) {
    const Field* field = fields.Find(label);
    if (field == nullptr) return std::nullopt;
    for (const std::string_view word : field->words) {
      if (word.starts_with('(') && word.ends_with(')'))
        return text::ParseNumber(word.substr(1, word.size() - 2));
    }
    return std::nullopt;
  }

  void TakeCode(std::string_view name) {
    const std::optional<uint64_t> code = CodeOf(port_, name);
    if (!code) return result_.missing.push_back(name);
    if (!KeyNamed(name).Set(profile_, *code))
      return Remark(name, "listed as code {}, which is no such value", *code);
    result_.shown.insert(name);
  }

  // The listing does not show the link's own MTU, only which path MTU fits in it.
  void TakeActiveMtu() {
    constexpr std::string_view kLabel = "active_mtu";
    const std::optional<uint64_t> active = CodeOf(port_, kLabel);
    if (!active || *active < kabi::kMtu256 || *active > kabi::kMtu4096)
      return result_.missing.push_back(kLabel);
    constexpr auto kLinks = std::to_array<uint16_t>({576, 1000, 1500, 3000, UINT16_MAX});
    profile_.link_mtu = kLinks[*active - kabi::kMtu256];
    result_.shown.insert("link_mtu");
  }

  void TakeFirmware() {
    const Field* field = device_.Find("fw_ver");
    if (field == nullptr || field->end != Field::End::kClosed) return;
    std::string_view rest = field->Value();
    profile_.fw_ver = 0;
    for (int part = 0; part < 3; ++part) {
      const size_t dot = std::min(rest.find('.'), rest.size());
      const uint64_t number = text::ParseNumber(rest.substr(0, dot)).value_or(0);
      profile_.fw_ver = profile_.fw_ver << 16 | std::min<uint64_t>(number, UINT16_MAX);
      rest.remove_prefix(std::min(dot + 1, rest.size()));
    }
    result_.shown.insert("fw_ver");
    if (profile_.FirmwareText() != field->Value())
      Remark("fw_ver", "listed as {}, and urxe's has three numbers", Excerpt(field->Value()));
  }

  // The listing says that the device has it, or that it has not.
  void Show(Capability capability, bool has) {
    (has ? present_ : absent_) = (has ? present_ : absent_) | capability;
  }

  void ReadFlags() {
    if (flags_) {
      profile_.advertised.device_cap_flags = static_cast<uint32_t>(*flags_);
      result_.shown.insert("device_cap_flags");
      Show(kSrqResize, (*flags_ & kabi::kDeviceSrqResize) != 0);
      Show(kWindows, (*flags_ & kabi::kDeviceWindows) != 0);
      Show(kXrc, (*flags_ & kabi::kDeviceXrc) != 0);
      Show(kInvalidate, (*flags_ & kabi::kDeviceMemoryManagement) != 0);
    } else {
      result_.missing.emplace_back("device_cap_flags");
    }
    if (const auto extended = MaskOf(device_, "device_cap_flags_ex")) {
      for (const CapabilityInfo& info : kCapabilities) {
        if (info.device_flags > UINT32_MAX)
          Show(info.capability, (*extended & info.device_flags) != 0);
      }
      Show(kFlush, (*extended & (kabi::kDeviceFlushGlobal | kabi::kDeviceFlushPersistent)) != 0);
    } else {
      result_.missing.emplace_back("device_cap_flags_ex");
    }
    if (const auto paging = MaskOf(device_, "general_odp_caps")) {
      Show(kOdp, (*paging & kabi::kOdpExplicit) != 0);
      Show(kImplicitOdp, (*paging & kabi::kOdpImplicit) != 0);
    } else {
      result_.missing.emplace_back("general_odp_caps");
      // Newer kernels keep this bit to themselves, so its absence says nothing.
      if ((flags_.value_or(0) & kabi::kDeviceOnDemandPaging) != 0) Show(kOdp, true);
    }
  }

  void ReadCounts() {
    if (const auto srqs = device_.Number("max_srq")) Show(kSrq, *srqs != 0);
    const auto groups = device_.Number("max_mcast_grp");
    if (groups) Show(kMulticast, *groups != 0);
    // Older drivers leave max_ah at 0 although they have UD, which multicast then gives away.
    const auto handles = groups.value_or(0) != 0 ? groups : device_.Number("max_ah");
    if (handles) Show(kUd, *handles != 0);
    if (const auto windows = device_.Number("max_mw"); windows && !flags_)
      Show(kWindows, *windows != 0);

    const std::string_view atomics = device_.Value("atomic_cap");
    if (device_.Number("max_qp_rd_atom") == 0 || device_.Number("max_qp_init_rd_atom") == 0) {
      Show(kRead, false);
      Show(kAtomics, false);
    } else if (atomics == "ATOMIC_NONE") {
      Show(kAtomics, false);
    } else if (atomics.starts_with("ATOMIC_HCA") || atomics == "ATOMIC_GLOB") {
      Show(kAtomics, true);
      profile_.advertised.atomic_glob = atomics == "ATOMIC_GLOB";
      result_.shown.insert("atomic_glob");
    }
  }

  void ReadExtensions() {
    // What works on ODP memory exists.
    const uint64_t paged = MaskOf(device_, "rc_odp_caps").value_or(0);
    if (paged != 0) Show(kRc, true);
    if ((paged & kabi::kOdpWrite) != 0) Show(kWrite, true);
    if ((paged & kabi::kOdpRead) != 0) Show(kRead, true);
    if (MaskOf(device_, "uc_odp_caps").value_or(0) != 0) Show(kUc, true);

    // These two are left out if the device lacks them. A version that prints num_comp_vectors
    // knows of both.
    const bool complete =
        device_.Find("num_comp_vectors") != nullptr && MaskOf(device_, "general_odp_caps");
    if (device_.Find("max_cq_period") != nullptr) {
      Show(kModifyCq, true);
      TakeNumber(device_, "max_cq_period", "max_cq_period");
    } else if (complete) {
      Show(kModifyCq, false);
    }
    const std::string_view memory = device_.Value("memory");
    const auto bytes = text::ParseNumber(memory.substr(0, memory.find("Bytes")));
    if (bytes && memory.ends_with("Bytes")) {
      Show(kDeviceMemory, *bytes != 0);
      Store(KeyNamed("max_dm_size"), *bytes);
    } else if (complete) {
      Show(kDeviceMemory, false);
    }
  }

  void ReadTimestamps() {
    constexpr std::string_view kName = "hca_core_clock";
    const Field* clock = device_.Find(kName);
    // MLNX_OFED prints no unit.
    const std::string_view text = device_.Value(kName);
    const bool whole =
        text.ends_with("kHZ") || (clock != nullptr && clock->end == Field::End::kClosed);
    const auto rate = whole ? text::ParseNumber(text.substr(0, text.find("kHZ"))) : std::nullopt;
    const bool ticks = rate.value_or(0) != 0;
    if (ticks) Store(KeyNamed(kName), *rate);

    if (device_.Find("completion_timestamp_mask") != nullptr) {
      Show(kTimestamps, false);
      if (ticks) result_.not_modelled.emplace_back("a core clock without timestamps");
    } else if (const Field* mask = device_.Find("timestamp_mask")) {
      Show(kTimestamps, true);
      if (mask->Has("clock")) Remark(kName, "the device reports none, but urxe's timestamps do");
    } else if (rate) {  // All that MLNX_OFED has.
      Show(kTimestamps, ticks);
    }
  }

  // Where the model advertises what is listed, it also knows whether that is true.
  void SettleCapabilities() {
    Advertised& advertised = profile_.advertised;
    Capabilities added = present_ - model_.AsAdvertised().capabilities;
    for (const CapabilityInfo& info : kCapabilities)
      if (added.Has(info.capability) && info.needs) added = added | *info.needs;
    profile_.capabilities = profile_.capabilities | added;
    advertised.claimed = advertised.claimed - added;
    advertised.hidden = advertised.hidden - added;
    profile_.Remove(absent_ - advertised.hidden);
    // Or the model's quirk would take back what the listing adds.
    if (added.Has(kInvalidate)) profile_.quirks.no_local_invalidate = false;
    if ((port_.Number("port_cap_flags").value_or(0) & kabi::kPortCmSupported) != 0)
      profile_.quirks.no_connection_manager = false;

    const Capabilities said = profile_.AsAdvertised().capabilities;
    for (const CapabilityInfo& info : kCapabilities) {
      const bool has = profile_.Has(info.capability);
      if ((has ? present_ : absent_).Has(info.capability)) result_.shown.insert(info.name);
      if (present_.Has(info.capability) && !said.Has(info.capability))
        Remark(info.name, "listed, but what it needs is not");
    }
  }

  void SettleWindows() {
    const auto listed = device_.Number("max_mw");
    if (!listed || !result_.shown.contains("max_mw")) return;
    profile_.advertised.max_mw.reset();
    if (!profile_.AsAdvertised().Has(kWindows)) {
      if (*listed != 0) Remark("windows", "max_mw is {}, but the flags deny windows", *listed);
    } else if (*listed == 0) {
      profile_.advertised.max_mw = 0;
      profile_.max_mw = model_.max_mw != 0 ? model_.max_mw : FullProfile().max_mw;
      result_.shown.erase("max_mw");
      result_.shown.insert("advertised_max_mw");
      Remark("windows", "the flags have windows, but max_mw is 0");
    }
  }

  void SettlePaging() {
    struct Transport {
      std::string_view label;
      std::string_view key;
      std::string_view advertised_key;
      uint32_t Paging::*operations;
    };
    constexpr auto kTransports = std::to_array<Transport>({
        {"rc_odp_caps", "odp_rc", "advertised_odp_rc", &Paging::rc},
        {"uc_odp_caps", "odp_uc", "advertised_odp_uc", &Paging::uc},
        {"ud_odp_caps", "odp_ud", "advertised_odp_ud", &Paging::ud},
        {"xrc_odp_caps", "odp_xrc", "advertised_odp_xrc", &Paging::xrc},
    });
    Paging said = model_.advertised.paging.value_or(model_.paging);
    for (const auto& [label, key, advertised_key, operations] : kTransports) {
      const auto mask = MaskOf(device_, label);
      if (!mask) continue;
      const uint32_t listed = *mask & FullProfile().paging.rc;
      const uint32_t unsaid = model_.paging.*operations & ~(said.*operations);
      const uint32_t untrue = said.*operations & ~(model_.paging.*operations);
      said.*operations = listed;
      profile_.paging.*operations = listed == 0 ? 0 : (listed | unsaid) & ~untrue;
      result_.shown.insert(advertised_key);
      if (profile_.paging.*operations == listed) result_.shown.insert(key);
    }
    profile_.advertised.paging = said == profile_.paging ? std::nullopt : std::optional(said);
  }

  // What is not InfiniBand becomes RoCE v2.
  void SettleLink() {
    const std::string_view link = port_.Value("link_layer");
    const bool infiniband = link == "InfiniBand" || link == "IB";
    profile_.link_layer = infiniband ? LinkLayer::kInfiniBand : LinkLayer::kEthernet;
    if (!link.empty()) result_.shown.insert("link_layer");
    if (infiniband) {
      if (profile_.lid != 0)
        Remark("lid", "listed as {}, but LIDs follow from the fabric", profile_.lid);
      profile_.lid = 0;
      profile_.gid_layout = GidLayout::kPlain;
      result_.shown.insert("gid_layout");
    } else if (device_.Value("transport") == "iWARP") {
      result_.not_modelled.emplace_back("the iWARP transport: the port is RoCE v2");
      profile_.gid_layout = GidLayout::kPlain;
      Withhold(kUc | kUd | kMulticast | kXrc | kImmediate, "iWARP lacks it");
    } else {
      if (link == "Unspecified" || link == "Unknown")
        result_.not_modelled.emplace_back("the device's own link: the port is RoCE v2 on Ethernet");
      ReadGids();
    }
    if (profile_.gid_layout == GidLayout::kPaired && profile_.gid_tbl_len % 2 != 0)
      Remark("gid_tbl_len", "listed as {}, and GIDs come in pairs", profile_.gid_tbl_len++);
  }

  // The queries go on saying what the listing says.
  void Withhold(Capabilities lacked, std::string_view why) {
    for (const CapabilityInfo& info : kCapabilities) {
      if (!lacked.Has(info.capability) || !profile_.Has(info.capability)) continue;
      profile_.capabilities = profile_.capabilities - info.capability;
      if (present_.Has(info.capability))
        profile_.advertised.claimed = profile_.advertised.claimed | info.capability;
      Remark(info.name, "{}", why);
    }
  }

  void ReadGids() {
    const std::vector<Field>& gids = port_.gids;
    // After the index. Older versions print no type, but a pair has one address twice.
    const auto address = [](const Field& gid) {
      const auto found = std::ranges::find_if(
          gid.words, [](const std::string& word) { return std::ranges::count(word, ':') > 1; });
      return found == gid.words.end() ? std::string() : *found;
    };
    if (gids.empty()) return;
    const bool twice =
        gids.size() > 1 && !address(gids[0]).empty() && address(gids[0]) == address(gids[1]);
    if (!gids[0].Has("v2") && !gids[0].Has("v1") && !twice) return;
    profile_.gid_layout = gids[0].Has("v2") ? GidLayout::kPlain : GidLayout::kPaired;
    result_.shown.insert("gid_layout");
  }

  // Drivers leave some limits of what they have at 0.
  void ReplaceZeros() {
    for (const Key& key : profile::Keys()) {
      const bool needed = key.needed_by - profile_.capabilities != key.needed_by;
      if (!needed || NumberOf(key, profile_) != 0) continue;
      uint64_t value = NumberOf(key, model_);
      if (key.name.find("_sge") != key.name.npos) value = profile_.max_sge;
      if (value == 0) value = NumberOf(key, FullProfile());
      if (key.Set(profile_, value) && result_.shown.contains(key.name))
        Remark(key.name, "listed as 0, so the driver left it out");
    }
  }

  void CompareFlags() {
    const auto reported = static_cast<uint32_t>(profile_.DeviceCapFlags());
    if (flags_ && *flags_ != reported) {
      Remark("device_cap_flags", "reads {:#010x} for {:#010x}, as some bits follow capabilities",
             reported, *flags_);
    }
    const uint64_t extended = MaskOf(device_, "device_cap_flags_ex").value_or(0);
    if (const uint64_t lost = (extended & ~profile_.DeviceCapFlags()) >> 32 << 32)
      result_.not_modelled.push_back(fmt::format("the bits {:#x} of device_cap_flags_ex", lost));
  }

  const ListedDevice& device_;
  const ListedPort& port_;
  const Profile& model_;
  const std::optional<uint64_t> flags_ = MaskOf(device_, "device_cap_flags");
  Translation result_;
  Profile& profile_ = result_.profile;
  Capabilities present_;
  Capabilities absent_;
};

}  // namespace

Translation Translate(const ListedDevice& device, const ListedPort& port, const Profile& model) {
  return Translator(device, port, model).Run();
}

}  // namespace urxe::importer
