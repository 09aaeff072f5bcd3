#include "tools/lib/launch/fault_spec.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>

#include "emulator/os/entropy.h"
#include "emulator/os/names.h"
#include "emulator/profile/names.h"
#include "tools/lib/launch/packet_names.h"
#include "tools/lib/text/nearest.h"
#include "tools/lib/text/words.h"

namespace urxe::launch {
namespace {

using run::Fault;
using run::FaultType;

constexpr std::chrono::duration<double, std::nano> kLongestDelay = std::chrono::minutes(1);

// The first four suit every fault but ordering, and the others only those of packets.
constexpr auto kAims = std::to_array<std::string_view>(
    {"nth", "chance", "device", "host", "opcode", "qp", "nth-qp", "peer"});

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0, end = 0; end != text.npos; start = end + 1) {
    end = text.find(separator, start);
    parts.push_back(Trimmed(text.substr(start, end - start)));
  }
  return parts;
}

// NAME[=VALUE]
struct Setting {
  explicit Setting(std::string_view text) : name(Trimmed(text.substr(0, text.find('=')))) {
    if (const size_t equals = text.find('='); equals != text.npos)
      value = Trimmed(text.substr(equals + 1));
  }

  std::string_view name;
  std::optional<std::string_view> value;
};

Result<size_t> IndexAmong(std::string_view kind, std::string_view name,
                          std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end() || name.empty()) return text::Unknown(kind, name, names);
  return found - names.begin();
}

Result<Fault> FaultNamed(std::string_view name) {
  const std::vector<Fault> subjects = FaultSubjects();
  std::vector<std::string_view> names(subjects.size());
  std::ranges::transform(subjects, names.begin(), &Fault::Name);
  return IndexAmong("fault", name, names).map([&](size_t index) { return subjects[index]; });
}

// These two are indexed by number, and a number without a name has an empty one.

std::vector<std::string_view> ErrnoNames() {
  std::vector<std::string_view> names(1);
  for (int error = 1; error <= EHWPOISON; ++error) names.emplace_back(ErrnoName(error));
  return names;
}

std::vector<std::string_view> StatusNames() {
  std::vector<std::string_view> names(1);
  for (uint32_t status = 1; kabi::WcStatus{status} <= kabi::WcStatus::kGeneralError; ++status)
    names.push_back(Name(kabi::WcStatus{status}));
  return names;
}

Result<size_t> ParseErrno(std::string_view name) {
  if (name == "ENOTSUP") return ENOTSUP;
  if (name == "EWOULDBLOCK") return EWOULDBLOCK;
  return IndexAmong("errno", name, ErrnoNames());
}

Result<size_t> ParseStatus(std::string_view name) {
  constexpr std::string_view kPrefix = "IBV_WC_";
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  return IndexAmong("error status", name, StatusNames());
}

struct Unit {
  std::string_view name;
  double size;
};

// A number with one of the units, from 0 to `most`.
std::optional<double> ParseMeasure(std::string_view text, std::initializer_list<Unit> units,
                                   double most) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto* unit = std::ranges::find(units, Trimmed({end, text.end()}), &Unit::name);
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  number *= unit->size;
  return number >= 0 && number <= most ? std::optional(number) : std::nullopt;
}

Result<> SetChance(std::string_view text, Fault& fault) {
  const std::optional<double> chance = ParseMeasure(text, {{"", 1}, {"%", 0.01}}, 1);
  if (!chance) return Refuse(EINVAL, "{:?} is no probability; write it like 0.05 or 5%", text);
  fault.chance *= *chance;
  return {};
}

Result<> SetValue(std::optional<std::string_view> value, Fault& fault) {
  if (fault.Is(FaultType::kOrdering))
    return value ? Refuse(EINVAL, "it takes no value") : Result<>();
  if (fault.Is(FaultType::kDelay)) {
    const auto delay =
        ParseMeasure(value.value_or(""), {{"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}},
                     kLongestDelay.count());
    if (!delay)
      return Refuse(EINVAL, "it needs a time of up to 60s with its unit, as in delay=5ms");
    fault.outcome = std::llround(*delay);
    return {};
  }
  if (fault.IsOnPackets()) return value ? SetChance(*value, fault) : Result<>();
  if (!value) return Refuse(EINVAL, "it has no outcome; write it like ibv_create_cq=ENOMEM:nth=3");
  return (fault.Is(FaultType::kCompletion) ? ParseStatus : ParseErrno)(*value).map(
      [&](size_t outcome) { fault.outcome = outcome; });
}

Result<uint64_t> ParseCount(const Setting& aim, uint64_t most) {
  const std::optional<uint64_t> number = text::ParseNumber(aim.value.value_or(""));
  if (number && *number >= 1 && *number <= most) return *number;
  return Refuse(EINVAL, "that is no aim; write {}=N, with N from 1 to {}", aim.name, most);
}

Result<> SetName(const Setting& aim, run::Name& name) {
  const std::string_view value = aim.value.value_or("");
  if (value.empty() || value.size() >= name.size() || value.front() == '\0')
    return Refuse(EINVAL, "that is no aim; write {}=NAME", aim.name);
  value.copy(name.data(), value.size());
  return {};
}

Result<> SetAim(const Setting& aim, Fault& fault) {
  if (auto known = IndexAmong("aim", aim.name, kAims); !known) return Pass(known);
  if (fault.Is(FaultType::kOrdering)) return Refuse(EINVAL, "it takes no aim");
  if (aim.name == "chance") return SetChance(aim.value.value_or(""), fault);
  if (aim.name == "nth") return ParseCount(aim, UINT64_MAX).map([&](uint64_t n) { fault.nth = n; });
  if (aim.name == "device") return SetName(aim, fault.device);
  if (aim.name == "host") return SetName(aim, fault.host);

  if (!fault.IsOnPackets()) return Refuse(EINVAL, "only a fault of packets takes {}=", aim.name);
  if (aim.name == "peer") return SetName(aim, fault.peer);
  if (aim.name == "opcode") {
    return PacketsNamed(aim.value.value_or("")).map([&](auto kinds) { fault.kinds = kinds; });
  }
  if (fault.nth_qp != 0 || fault.qpn != wire::Qpn{}) return Refuse(EINVAL, "it names two QPs");
  if (aim.name == "nth-qp")
    return ParseCount(aim, Fault::kLastNthQp).map([&](uint64_t n) { fault.nth_qp = n; });
  return ParseCount(aim, wire::kMask24).map([&](uint32_t n) { fault.qpn = wire::Qpn{n}; });
}

Result<Fault> ParseFault(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ':');
  const Setting head(parts.front());
  if (head.name.empty()) return Refuse(EINVAL, "it names nothing; write it like drop=0.05");
  if (std::isdigit(static_cast<unsigned char>(head.name.front())) != 0)
    return Refuse(EINVAL, "commas separate faults; write a fraction like 0.05");
  auto subject = FaultNamed(head.name);
  if (!subject) return Pass(subject);

  Fault& fault = *subject;
  text.copy(fault.text.data(), fault.text.size() - 1);
  if (auto set = SetValue(head.value, fault); !set) return Pass(set);
  std::vector<std::string_view> aimed;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const Setting aim(part);
    if (std::ranges::find(aimed, aim.name) != aimed.end())
      return Refuse(EINVAL, "it has {}= twice; give a fault for each", aim.name);
    if (auto set = SetAim(aim, fault); !set) return Pass(set);
    aimed.push_back(aim.name);
  }
  return fault;
}

}  // namespace

std::vector<Fault> FaultSubjects() {
  std::vector<Fault> subjects;
  for (size_t type = 0; type < run::kFaultTypeNames.size(); ++type)
    subjects.push_back({static_cast<FaultType>(type)});
  for (const run::VerbInfo& info : run::kVerbs) {
    if (info.Has(run::VerbInfo::kInjectable)) subjects.push_back({FaultType::kVerb, info.verb});
  }
  return subjects;
}

Result<std::vector<Fault>> ParseFaults(std::string_view spec) {
  const std::string whole(spec);
  return ParseFaults(std::span(&whole, 1));
}

Result<std::vector<Fault>> ParseFaults(std::span<const std::string> specs) {
  std::vector<Fault> faults;
  for (const std::string& spec : specs) {
    for (const std::string_view text : Split(spec, ',')) {
      if (faults.size() == run::Faults::kMost)
        return Refuse(EINVAL, "a run has at most {} faults; give fewer", run::Faults::kMost);
      auto fault = ParseFault(text);
      if (!fault) return Refuse(EINVAL, "the fault {:?}: {}", text, fault.error().cause);
      faults.push_back(*fault);
    }
  }
  return faults;
}

std::vector<std::string> FaultWordsAfter(std::string_view before) {
  std::vector<std::string> words;
  if (before.empty()) {
    for (const Fault& subject : FaultSubjects())
      words.push_back(
          fmt::format("{}{}", subject.Name(), subject.Is(FaultType::kOrdering) ? "" : "="));
    return words;
  }
  const std::vector<std::string_view> parts = Split(before, ':');
  const auto subject = FaultNamed(Setting(parts.front()).name);
  if (!subject || subject->Is(FaultType::kOrdering)) return {};
  const bool on_packets = subject->IsOnPackets();
  if (parts.back().empty()) {
    for (const std::string_view aim : std::span(kAims).first(on_packets ? kAims.size() : 4))
      words.push_back(fmt::format("{}=", aim));
  } else if (parts.back() == "opcode=") {
    words = PacketNames();
  } else if (parts.size() == 1 && !on_packets) {
    const bool completion = subject->Is(FaultType::kCompletion);
    for (const std::string_view name : completion ? StatusNames() : ErrnoNames())
      if (!name.empty()) words.emplace_back(name);
  }
  return words;
}

Result<> CheckProviderFor(std::span<const Fault> faults, run::Provider provider) {
  const auto posting = std::ranges::find_if(faults, &Fault::IsOnPosting);
  if (provider == run::Provider::kUrxe || posting == faults.end()) return {};
  return Refuse(EINVAL, "{} cannot be made to fail under --provider {}, which posts by itself",
                posting->Name(), NameOf(provider));
}

Result<> CheckAims(std::span<const std::string> specs, const run::RunState& run) {
  std::vector<std::string_view> hosts;
  std::vector<std::string_view> devices;
  for (const run::HostState& host : run.Hosts()) {
    if (run.cluster) hosts.emplace_back(host.name.data());
    for (const run::DeviceState& device : host.Devices()) devices.emplace_back(device.name.data());
  }
  for (const Fault& fault : ParseFaults(specs).value_or(std::vector<Fault>())) {
    const auto check = [&](const char* kind, const run::Name& name, const auto& known) -> Result<> {
      if (name.front() == '\0' || std::ranges::count(known, name.data()) != 0) return {};
      return Refuse(EINVAL, "the fault {:?}: {}", fault.text.data(),
                    known.empty() ? "only a cluster has hosts"
                                  : text::Unknown(kind, name.data(), known).value().cause);
    };
    auto known = check("host", fault.host, hosts)
                     .and_then([&] { return check("host", fault.peer, hosts); })
                     .and_then([&] { return check("device", fault.device, devices); });
    if (!known) return known;
  }
  return {};
}

uint64_t ChooseSeed(std::optional<uint64_t> given, std::span<const Fault> faults) {
  const uint64_t seed = given ? *given : Entropy()();
  if (std::ranges::any_of(faults, &Fault::IsRandom))
    fmt::print(stderr, "urxe: seed {0}; --seed {0} repeats these faults\n", seed);
  return seed;
}

}  // namespace urxe::launch
