#include "tools/lib/profile/keys.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>

#include "emulator/profile/operation.h"
#include "tools/lib/text/nearest.h"

namespace urxe::profile {
namespace {

using enum Capability;

// ibv_device_attr has its limits as ints.
constexpr uint64_t kMostInt = INT32_MAX;
// A byte in ibv_qp_attr and in the connection manager's messages.
constexpr uint64_t kMostReads = UINT8_MAX;
// Each entry of a queue has room for as many, and inline data shares that room.
constexpr uint64_t kMostSges = 1024;
constexpr uint64_t kMostInline = 16 * kMostSges;
constexpr uint64_t kLongestMessage = uint64_t{1} << 31;
// IPv4's least.
constexpr uint64_t kShortestLink = 576;

constexpr auto kCapabilityNames = [] {
  std::array<std::string_view, kCapabilities.size()> names;
  std::ranges::transform(kCapabilities, names.begin(), &CapabilityInfo::name);
  return names;
}();

Words NamesOf(uint64_t mask, std::span<const std::string_view> by_bit) {
  Words names;
  for (size_t bit = 0; bit < by_bit.size(); ++bit) {
    if ((mask >> bit & 1) != 0) names.emplace_back(by_bit[bit]);
  }
  return names;
}

uint64_t MaskOf(const Value& names, std::span<const std::string_view> by_bit) {
  uint64_t mask = 0;
  for (const std::string& name : std::get<Words>(names))
    mask |= uint64_t{1} << (std::ranges::find(by_bit, name) - by_bit.begin());
  return mask;
}

// For a store that cannot fail.
template <typename Store>
auto Surely(Store store) {
  return [store](Profile& profile, const Value& value) {
    store(profile, value);
    return Result<>();
  };
}

template <typename T>
Key Integer(std::string_view section, std::string_view name, T Profile::*field, uint64_t least,
            uint64_t most, std::string_view meaning) {
  return {.section = section,
          .name = name,
          .meaning = meaning,
          .type = Type::kInteger,
          .least = least,
          .most = most,
          .get = [=](const Profile& profile) { return uint64_t{profile.*field}; },
          .store = Surely([=](Profile& profile, const Value& value) {
            profile.*field = static_cast<T>(std::get<uint64_t>(value));
          })};
}

Key Limit(std::string_view name, uint32_t Profile::*field, uint64_t least, uint64_t most,
          std::string_view meaning) {
  return Integer("limits", name, field, least, most, meaning);
}

Key Hexadecimal(Key key) {
  key.hexadecimal = true;
  return key;
}

Key NeededBy(Capabilities capabilities, Key key) {
  key.needed_by = capabilities;
  return key;
}

bool HasOrClaims(const Profile& profile, Capability capability) {
  return (profile.capabilities | profile.advertised.claimed).Has(capability);
}

Key OnlyWith(Capability capability, Key key) {
  key.matters = [=](const Profile& profile) { return HasOrClaims(profile, capability); };
  return key;
}

Key LimitOf(Capability capability, std::string_view name, uint32_t Profile::*field, uint64_t most,
            std::string_view meaning) {
  return OnlyWith(capability, NeededBy(capability, Limit(name, field, 0, most, meaning)));
}

Result<> StoreFirmware(Profile& profile, const Value& value) {
  const auto& text = std::get<std::string>(value);
  const char* next = text.data();
  uint64_t version = 0;
  for (const char after : {'.', '.', '\0'}) {
    uint16_t part = 0;
    const auto [stop, error] = std::from_chars(next, text.data() + text.size(), part);
    if (error != std::errc() || *stop != after)
      return Refuse(EINVAL, "fw_ver takes three numbers up to 65535, as in \"16.35.1012\"");
    version = version << 16 | part;
    next = stop + 1;
  }
  profile.fw_ver = version;
  return {};
}

Key Firmware() {
  return {.section = "identity",
          .name = "fw_ver",
          .meaning = "The firmware's version",
          .type = Type::kString,
          .get = &Profile::FirmwareText,
          .store = StoreFirmware};
}

Key SubnetPrefix() {
  using Halves = std::array<uint64_t, 2>;
  return {.section = "port",
          .name = "subnet_prefix",
          .meaning = "The first half of an InfiniBand GID",
          .type = Type::kString,
          .get =
              [](const Profile& profile) {
                const Halves gid{htobe64(profile.subnet_prefix)};
                std::array<char, INET6_ADDRSTRLEN> text{};
                return std::string(inet_ntop(AF_INET6, gid.data(), text.data(), text.size()));
              },
          .store = [](Profile& profile, const Value& value) -> Result<> {
            Halves gid{};
            if (inet_pton(AF_INET6, std::get<std::string>(value).c_str(), gid.data()) != 1 ||
                gid[0] == 0 || be64toh(gid[0]) >> 56 == 0xff || gid[1] != 0)
              return Refuse(EINVAL,
                            "subnet_prefix takes the first 64 bits of a GID, as in \"fe80::\"");
            profile.subnet_prefix = be64toh(gid[0]);
            return {};
          },
          .matters = &Profile::IsInfiniBand};
}

Key Mtu() {
  // enum ibv_mtu counts doublings of this.
  constexpr uint64_t kUnit = 128;
  Key key = Integer("limits", "max_mtu", &Profile::max_mtu, kUnit << kabi::kMtu256,
                    kUnit << kabi::kMtu4096, "The largest path MTU, in bytes");
  key.get = [](const Profile& profile) { return kUnit << profile.max_mtu; };
  key.store = [](Profile& profile, const Value& value) -> Result<> {
    const auto bytes = std::get<uint64_t>(value);
    if (!std::has_single_bit(bytes))
      return Refuse(EINVAL, "max_mtu takes 256, 512, 1024, 2048 or 4096");
    profile.max_mtu = std::countr_zero(bytes / kUnit);
    return {};
  };
  return key;
}

// Only the one bit: Apply sees to what depends on it.
Key Switch(const CapabilityInfo& info) {
  const Capability one = info.capability;
  return {.section = "capabilities",
          .name = info.name,
          .meaning = info.meaning,
          .type = Type::kBoolean,
          .capability = one,
          .get = [=](const Profile& profile) { return profile.Has(one); },
          .store = Surely([=](Profile& profile, const Value& value) {
            Capabilities& all = profile.capabilities;
            all = std::get<bool>(value) ? all | one : all - one;
          })};
}

Key Operations(std::string_view section, std::string_view name, std::string_view meaning) {
  return {.section = section,
          .name = name,
          .meaning = meaning,
          .type = Type::kList,
          .choices = {kOdpNames.begin(), kOdpNames.end()}};
}

Key Odp(std::string_view name, Capability transport, uint32_t Paging::*field,
        std::string_view meaning) {
  Key key = Operations("odp", name, meaning);
  key.get = [=](const Profile& profile) { return NamesOf(profile.paging.*field, kOdpNames); };
  key.store = Surely([=](Profile& profile, const Value& value) {
    const auto mask = static_cast<uint32_t>(MaskOf(value, kOdpNames));
    // The queries report the change too.
    const uint32_t before = profile.paging.*field;
    if (std::optional<Paging>& said = profile.advertised.paging)
      (*said).*field = ((*said).*field & ~(before & ~mask)) | (mask & ~before);
    profile.paging.*field = mask;
  });
  key.matters = [=](const Profile& profile) {
    return HasOrClaims(profile, kOdp) && HasOrClaims(profile, transport);
  };
  return key;
}

Key AdvertisedOdp(std::string_view name, uint32_t Paging::*field, std::string_view meaning) {
  const auto said = [](const Profile& profile) {
    return profile.advertised.paging.value_or(profile.paging);
  };
  Key key = Operations("advertised", name, meaning);
  key.get = [=](const Profile& profile) { return NamesOf(said(profile).*field, kOdpNames); };
  key.store = Surely([=](Profile& profile, const Value& value) {
    Paging paging = said(profile);
    paging.*field = static_cast<uint32_t>(MaskOf(value, kOdpNames));
    profile.advertised.paging = paging;
  });
  key.matters = [=](const Profile& profile) {
    return HasOrClaims(profile, kOdp) && said(profile).*field != profile.paging.*field;
  };
  return key;
}

// The names are in the order of the enum.
template <typename Enum>
Key Choice(std::string_view section, std::string_view name, Enum Profile::*field,
           const std::vector<std::string_view>& names, std::string_view meaning) {
  return {.section = section,
          .name = name,
          .meaning = meaning,
          .type = Type::kString,
          .choices = names,
          .get =
              [=](const Profile& profile) {
                return std::string{names.at(static_cast<size_t>(profile.*field))};
              },
          .store = Surely([=](Profile& profile, const Value& value) {
            const auto chosen = std::ranges::find(names, std::get<std::string>(value));
            profile.*field = static_cast<Enum>(chosen - names.begin());
          })};
}

// For the codes of ibv_port_attr.
Key OneBit(Key key) {
  key.store = [name = key.name, store = key.store](Profile& profile, const Value& value) {
    if (std::has_single_bit(std::get<uint64_t>(value))) return store(profile, value);
    return Result<>(Refuse(EINVAL, "{} takes a power of two, as ibv_port_attr has it", name));
  };
  return key;
}

Key Quirk(std::string_view name, bool Quirks::*field, std::string_view meaning) {
  return {.section = "quirks",
          .name = name,
          .meaning = meaning,
          .type = Type::kBoolean,
          .get = [=](const Profile& profile) { return profile.quirks.*field; },
          .store = Surely([=](Profile& profile, const Value& value) {
            profile.quirks.*field = std::get<bool>(value);
          })};
}

Key CapFlags() {
  return {
      .section = "advertised",
      .name = "device_cap_flags",
      .meaning = "The bits that no capability stands for",
      .type = Type::kInteger,
      .most = UINT32_MAX,
      .hexadecimal = true,
      .get = [](const Profile& profile) { return uint64_t{profile.advertised.device_cap_flags}; },
      .store = Surely([](Profile& profile, const Value& value) {
        profile.advertised.device_cap_flags = std::get<uint64_t>(value);
      })};
}

Key CapabilityList(std::string_view name, Capabilities Advertised::*field,
                   std::string_view meaning) {
  return {.section = "advertised",
          .name = name,
          .meaning = meaning,
          .type = Type::kList,
          .choices = {kCapabilityNames.begin(), kCapabilityNames.end()},
          .get =
              [=](const Profile& profile) {
                return NamesOf((profile.advertised.*field).bits, kCapabilityNames);
              },
          .store = Surely([=](Profile& profile, const Value& value) {
            profile.advertised.*field = Capabilities::FromBits(MaskOf(value, kCapabilityNames));
          })};
}

Key AdvertisedWindows() {
  return {.section = "advertised",
          .name = "advertised_max_mw",
          .meaning = "Reported in place of max_mw",
          .type = Type::kInteger,
          .most = kMostInt,
          .get =
              [](const Profile& profile) {
                return uint64_t{profile.advertised.max_mw.value_or(profile.max_mw)};
              },
          .store = Surely([](Profile& profile, const Value& value) {
            profile.advertised.max_mw = std::get<uint64_t>(value);
          }),
          .matters =
              [](const Profile& profile) {
                return HasOrClaims(profile, kWindows) && profile.advertised.max_mw;
              }};
}

Key AtomicGlob() {
  return {.section = "advertised",
          .name = "atomic_glob",
          .meaning = "atomic_cap is ATOMIC_GLOB, not ATOMIC_HCA",
          .type = Type::kBoolean,
          .get = [](const Profile& profile) { return profile.advertised.atomic_glob; },
          .store = Surely([](Profile& profile, const Value& value) {
            profile.advertised.atomic_glob = std::get<bool>(value);
          }),
          .matters = [](const Profile& profile) { return HasOrClaims(profile, kAtomics); }};
}

// clang-format off
std::vector<Key> MakeKeys() {
  using P = Profile;
  std::vector<Key> keys = {
      Hexadecimal(Integer("identity", "vendor_id", &P::vendor_id, 0, UINT32_MAX, "The vendor's number")),
      Integer("identity", "vendor_part_id", &P::vendor_part_id, 0, UINT32_MAX, "The model's number"),
      Hexadecimal(Integer("identity", "hw_ver", &P::hw_ver, 0, UINT32_MAX, "The hardware's version")),
      Firmware(),
      Integer("identity", "lid", &P::lid, 0, UINT16_MAX, "The LID that an Ethernet port reports"),
      OnlyWith(kTimestamps, Integer("identity", "hca_core_clock", &P::hca_core_clock, 1, kMostInt, "The timestamps' clock, in kHz")),

      Limit("max_pd", &P::max_pd, 1, kMostInt, "PDs"),
      Limit("max_mr", &P::max_mr, 1, kMostInt, "MRs"),
      Hexadecimal(Integer("limits", "max_mr_size", &P::max_mr_size, 1, UINT64_MAX, "Bytes in an MR")),
      Limit("max_cq", &P::max_cq, 1, kMostInt, "CQs"),
      Limit("max_cqe", &P::max_cqe, 1, kMostInt, "Entries in a CQ"),
      LimitOf(kModifyCq, "max_cq_period", &P::max_cq_period, UINT16_MAX, "Microseconds that a CQ's event is held back"),
      Limit("max_qp", &P::max_qp, 1, kMostInt, "QPs"),
      Limit("max_qp_wr", &P::max_qp_wr, 1, kMostInt, "Requests in a queue of a QP"),
      Limit("max_sge", &P::max_sge, 1, kMostSges, "SGEs in a request"),
      NeededBy(kRead, Limit("max_sge_rd", &P::max_sge_rd, 0, kMostSges, "SGEs in an RDMA_READ")),
      Limit("max_inline_data", &P::max_inline_data, 0, kMostInline, "Inline bytes"),
      OnlyWith(kUd, Limit("max_inline_data_ud", &P::max_inline_data_ud, 0, kMostInline, "Inline bytes on a UD QP, if fewer")),
      Limit("max_msg_sz", &P::max_msg_sz, 1, kLongestMessage, "Bytes in a message"),
      NeededBy(kRead | kAtomics, Limit("max_qp_rd_atom", &P::max_qp_rd_atom, 0, kMostReads, "Reads and atomics that a QP serves at once")),
      NeededBy(kRead | kAtomics, Limit("max_qp_init_rd_atom", &P::max_qp_init_rd_atom, 0, kMostReads, "Reads and atomics that a QP has under way")),
      Limit("max_res_rd_atom", &P::max_res_rd_atom, 0, kMostInt, "Those that all QPs serve; 0 is no limit"),
      LimitOf(kUd, "max_ah", &P::max_ah, kMostInt, "Address handles"),
      LimitOf(kWindows, "max_mw", &P::max_mw, kMostInt, "Memory windows"),
      LimitOf(kSrq, "max_srq", &P::max_srq, kMostInt, "SRQs"),
      LimitOf(kSrq, "max_srq_wr", &P::max_srq_wr, kMostInt, "Requests in an SRQ"),
      LimitOf(kSrq, "max_srq_sge", &P::max_srq_sge, kMostSges, "SGEs in a request of an SRQ"),
      LimitOf(kMulticast, "max_mcast_grp", &P::max_mcast_grp, kMostInt, "Multicast groups"),
      LimitOf(kMulticast, "max_mcast_qp_attach", &P::max_mcast_qp_attach, kMostInt, "QPs in a multicast group"),
      LimitOf(kDeviceMemory, "max_dm_size", &P::max_dm_size, UINT32_MAX, "Bytes of device memory"),
      Limit("num_comp_vectors", &P::num_comp_vectors, 1, kMostInt, "Completion vectors"),
      Mtu(),
      Integer("limits", "min_timeout", &P::min_timeout, 0, 31, "A QP's lower timeout counts as this one"),
  };
  for (const CapabilityInfo& info : kCapabilities) keys.push_back(Switch(info));
  keys.insert(keys.end(), {
      Odp("odp_rc", kRc, &Paging::rc, "What RC can do on ODP memory"),
      Odp("odp_uc", kUc, &Paging::uc, "What UC can do on ODP memory"),
      Odp("odp_ud", kUd, &Paging::ud, "What UD can do on ODP memory"),
      Odp("odp_xrc", kXrc, &Paging::xrc, "What XRC can do on ODP memory"),

      Choice("queues", "queue_rounding", &P::queue_rounding, {"none", "power-of-two", "power-of-two-less-one"}, "How a queue's size is rounded up"),

      Integer("port", "phys_port_cnt", &P::phys_port_cnt, 1, P::kMostPorts, "Ports, which are alike"),
      Choice("port", "link_layer", &P::link_layer, {"ethernet", "infiniband"}, "ethernet is RoCE v2"),
      SubnetPrefix(),
      Choice("port", "hw_counters", &P::hw_counters, {"urxe", "rxe", "mlx5", "mlx4", "irdma", "efa", "hns", "mana", "none"}, "The driver whose names the counters have"),
      Integer("port", "link_mtu", &P::link_mtu, kShortestLink, UINT16_MAX, "The longest IP packet"),
      OneBit(Integer("port", "active_speed", &P::active_speed, 1, 256, "A lane's speed, as ibv_port_attr has it")),
      OneBit(Integer("port", "active_width", &P::active_width, 1, 16, "The lanes, as ibv_port_attr has them")),
      Integer("port", "max_pkeys", &P::max_pkeys, 0, UINT16_MAX, "The P_Keys that the device reports"),
      Integer("port", "pkey_tbl_len", &P::pkey_tbl_len, 1, P::kMostPkeys, "Entries in the P_Key table"),

      Choice("gids", "gid_layout", &P::gid_layout, {"plain", "paired"}, "paired lists each GID as RoCE v1, then as v2"),
      Integer("gids", "gid_tbl_len", &P::gid_tbl_len, 1, P::kMostGids, "Entries in the GID table"),

      Quirk("late-operation-check", &Quirks::late_operation_check, "A missing operation fails on completion"),
      Quirk("odp-flag-invalid", &Quirks::odp_flag_invalid, "Without odp, an ODP MR gives EINVAL"),
      Quirk("flush-needs-persistent-memory", &Quirks::flush_needs_persistent_memory, "FLUSH_PERSISTENT needs a mapped file"),
      Quirk("no-atomic-or-bind-access", &Quirks::no_atomic_or_bind_access, "MRs take neither REMOTE_ATOMIC nor MW_BIND"),
      Quirk("atomic-or-bind-access-invalid", &Quirks::atomic_or_bind_access_invalid, "With that, they give EINVAL"),
      Quirk("unordered-only", &Quirks::unordered_only, "Strongly ordered MRs are refused"),
      Quirk("memlock-limit", &Quirks::memlock_limit, "MRs count against ulimit -l"),
      Quirk("lowered-memlock-limit", &Quirks::lowered_memlock_limit, "So they do once the run has lowered it"),
      Quirk("no-writable-file-pins", &Quirks::no_writable_file_pins, "A writable MR of a shared file is refused"),
      Quirk("rereg-changes-keys", &Quirks::rereg_changes_keys, "ibv_rereg_mr gives new keys"),
      Quirk("slots-freed-at-poll", &Quirks::slots_freed_at_poll, "Only polling frees a queue's slots"),
      Quirk("completions-outlive-qp", &Quirks::completions_outlive_qp, "A destroyed QP's completions stay"),
      Quirk("junk-in-undefined-fields", &Quirks::junk_in_undefined_fields, "A completion's undefined fields are junk"),
      Quirk("needs-send-queue", &Quirks::needs_send_queue, "max_send_wr 0 is refused"),
      Quirk("needs-receive-sge", &Quirks::needs_receive_sge, "A receive with no SGE is refused"),
      Quirk("plain-sends-only", &Quirks::plain_sends_only, "Sends are signalled, unsolicited and unfenced"),
      Quirk("no-posting-in-error", &Quirks::no_posting_in_error, "A QP that was moved to ERR refuses work"),
      Quirk("no-local-invalidate", &Quirks::no_local_invalidate, "LOCAL_INV is refused"),
      Quirk("no-fenced-read", &Quirks::no_fenced_read, "A READ with IBV_SEND_FENCE fails"),
      Quirk("inline-read-invalid", &Quirks::inline_read_invalid, "An inline READ fails when it is posted"),
      Quirk("inline-within-mtu", &Quirks::inline_within_mtu, "Inline data must fit the path MTU"),
      Quirk("path-mtu-within-active", &Quirks::path_mtu_within_active, "A path MTU above the active MTU is refused"),
      Quirk("no-connection-manager", &Quirks::no_connection_manager, "librdmacm cannot use the device"),
      Quirk("rxe-wqe-sizing", &Quirks::rxe_wqe_sizing, "Inline data and SGEs share their room"),
      Quirk("mlx4-wqe-sizing", &Quirks::mlx4_wqe_sizing, "A QP's queues are sized as on ConnectX-3"),
      Quirk("mlx5-posting", &Quirks::mlx5_posting, "Posting checks as little as on ConnectX-5"),
      Quirk("mlx5-wqe-sizing", &Quirks::mlx5_wqe_sizing, "A QP's queues are sized as on ConnectX-5"),
      Quirk("hns-wqe-sizing", &Quirks::hns_wqe_sizing, "Inline data and SGEs round as on hns"),
      Quirk("inline-ignored-in-wqe-size", &Quirks::inline_ignored_in_wqe_size, "With that, only SGEs size a WQE"),

      CapFlags(),
      CapabilityList("claimed", &Advertised::claimed, "Reported, though missing"),
      CapabilityList("hidden", &Advertised::hidden, "Working, though not reported"),
      AdvertisedWindows(),
      AtomicGlob(),
      AdvertisedOdp("advertised_odp_rc", &Paging::rc, "Reported in place of odp_rc"),
      AdvertisedOdp("advertised_odp_uc", &Paging::uc, "Reported in place of odp_uc"),
      AdvertisedOdp("advertised_odp_ud", &Paging::ud, "Reported in place of odp_ud"),
      AdvertisedOdp("advertised_odp_xrc", &Paging::xrc, "Reported in place of odp_xrc"),
  });
  return keys;
}
// clang-format on

// A negative number comes as a huge one, and only -1 means anything.
bool InRange(const Key& key, uint64_t number) {
  return number >= key.least && number <= key.most && (number <= INT64_MAX || number == UINT64_MAX);
}

Result<> CheckChoice(const Key& key, const std::string& word) {
  if (key.choices.empty() || std::ranges::find(key.choices, word) != key.choices.end()) return {};
  return text::Unknown(fmt::format("{} value", key.name), word, key.choices);
}

}  // namespace

Result<> Key::Set(Profile& profile, const Value& value) const {
  const auto* number = std::get_if<uint64_t>(&value);
  if (value.index() != static_cast<size_t>(type) || (number != nullptr && !InRange(*this, *number)))
    return Refuse(EINVAL, "{} takes {}", name, Expected());
  if (type == Type::kString || type == Type::kList) {
    for (const std::string& word :
         type == Type::kList ? std::get<Words>(value) : Words{std::get<std::string>(value)}) {
      if (auto known = CheckChoice(*this, word); !known) return known;
    }
  }
  return store(profile, value);
}

std::string Key::Text(const Profile& profile) const {
  const Value value = get(profile);
  if (type == Type::kBoolean) return std::get<bool>(value) ? "true" : "false";
  if (type == Type::kString) return Quoted(std::get<std::string>(value));
  if (type == Type::kList) return Quoted(std::get<Words>(value));
  const auto number = std::get<uint64_t>(value);
  if (number > INT64_MAX) return "-1";  // TOML's integers are signed.
  return hexadecimal ? fmt::format("{:#x}", number) : std::to_string(number);
}

std::string Key::Expected() const {
  if (type == Type::kBoolean) return "true or false";
  if (type == Type::kList) return fmt::format("a list, as in [{}]", Quoted(choices.front()));
  if (type == Type::kString) return fmt::format("a string, as in {}", Text(FullProfile()));
  if (most == UINT64_MAX) return fmt::format("an integer from {}, or -1 for no limit", least);
  return fmt::format("an integer from {} to {}", least, most);
}

std::span<const Key> Keys() {
  static const std::vector<Key> keys = MakeKeys();
  return keys;
}

Result<const Key*> FindKey(std::string_view name) {
  const size_t dot = name.find('.');
  std::string_view bare = dot == std::string_view::npos ? name : name.substr(dot + 1);
  // Stored files have this name for it.
  if (bare == "unsignalled-keep-slots") bare = "slots-freed-at-poll";
  const auto key = std::ranges::find(Keys(), bare, &Key::name);
  if (key == Keys().end()) {
    std::vector<std::string_view> names;
    for (const Key& known : Keys()) names.push_back(known.name);
    return text::Unknown("key", bare, names);
  }
  if (dot != std::string_view::npos && name.substr(0, dot) != key->section)
    return Refuse(EINVAL, "{} belongs in [{}]", bare, key->section);
  return &*key;
}

Result<Capability> FindCapability(std::string_view name) {
  const auto* info = std::ranges::find(kCapabilities, name, &CapabilityInfo::name);
  if (info == kCapabilities.end()) return text::Unknown("capability", name, kCapabilityNames);
  return info->capability;
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted +=
        c < ' ' || c == 0x7f ? fmt::format("\\u{:04x}", c) : std::string(1, static_cast<char>(c));
  }
  return quoted + '"';
}

std::string Quoted(const Words& words) {
  std::string items;
  for (const std::string& word : words) items += (items.empty() ? "" : ", ") + Quoted(word);
  return "[" + items + "]";
}

}  // namespace urxe::profile
