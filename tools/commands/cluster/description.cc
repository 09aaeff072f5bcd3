#include "tools/commands/cluster/description.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "tools/lib/profile/load.h"
#include "tools/lib/text/nearest.h"
#include "tools/lib/text/small_file.h"
#include "tools/lib/text/toml_file.h"

namespace urxe::cluster {
namespace {

constexpr int kDescriptionVersion = 1;
// With these, the buses of a PCI domain are enough.
constexpr unsigned kMostSockets = 8;
constexpr unsigned kMostSwitches = 4;
constexpr size_t kMostCardsOnSwitch = 32;
constexpr size_t kMostGpus = 16;

constexpr std::string_view kGpuNode =
#include "tools/commands/cluster/gpu.inc"
    ;

// With room for a number.
bool IsHostName(std::string_view name) {
  return !name.empty() && name.size() <= 60 &&
         std::isalpha(static_cast<unsigned char>(name[0])) != 0 && name != "localhost" &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::islower(c) != 0 || std::isdigit(c) != 0 || c == '-';
         });
}

// Keeps the first mistake, and meanwhile gives harmless values.
class Reader {
 public:
  Reader(const std::string& origin, const launch::RunOptions& options)
      : origin_(origin), options_(options) {}

  Result<std::vector<HostGroup>> Read(const toml::table& file) {
    CheckKeys(file, {"version", "host"});
    std::vector<HostGroup> groups;
    size_t hosts = 0;
    for (const toml::table* table : Tables(file, "host", run::kMostHosts)) {
      hosts += groups.emplace_back(ReadGroup(*table)).count;
      if (hosts > run::kMostHosts)
        Complain(*table, fmt::format("a cluster has at most {} hosts", run::kMostHosts));
    }
    if (groups.empty()) Complain(file, "it has no [[host]]");
    return outcome_.map([&] { return std::move(groups); });
  }

 private:
  HostGroup ReadGroup(const toml::table& table) {
    CheckKeys(table, {"name", "count", "sockets", "profile", "nics", "gpus"});
    HostGroup group{.count = Number(table, "count", 1, run::kMostHosts).value_or(1),
                    .line = table.source().begin.line};
    launch::Machine& machine = group.machine;
    machine.sockets = Number(table, "sockets", 1, kMostSockets).value_or(1);
    if (const std::optional<std::string> name = Text(table, "name")) {
      machine.name = *name;
      if (!IsHostName(*name))
        Complain(*table.get("name"),
                 "a host's name has small letters, digits and '-', and begins with a letter");
    }
    for (const toml::table* gpu : Tables(table, "gpus", kMostGpus)) {
      CheckKeys(*gpu, {"socket", "switch"});
      machine.gpus.push_back(SlotOf(*gpu, machine));
    }
    const Profile of_host = ProfileOf(table, std::nullopt);
    // A number stands for as many with no keys.
    const toml::table plain;
    const bool counted = !table["nics"].is_array();
    for (const toml::table* nic :
         counted ? std::vector(Number(table, "nics", 1, run::DeviceState::kMostPerHost).value_or(1),
                               &plain)
                 : Tables(table, "nics", run::DeviceState::kMostPerHost)) {
      CheckKeys(*nic, {"name", "profile", "socket", "switch"});
      const std::string name =
          Text(*nic, "name").value_or(fmt::format("urxe{}", machine.devices.size()));
      const Result<> added =
          machine.Add({name, ProfileOf(*nic, of_host), {}, SlotOf(*nic, machine)});
      if (!added) Complain(*nic, added.error().cause);
    }
    if (machine.devices.empty()) Complain(table, "the host has no NIC");
    if (machine.devices.size() + machine.gpus.size() > kMostCardsOnSwitch)
      Complain(table, fmt::format("a host has at most {} NICs and GPUs", kMostCardsOnSwitch));
    return group;
  }

  launch::Slot SlotOf(const toml::table& card, const launch::Machine& machine) {
    return {Number(card, "socket", 0, machine.sockets - 1).value_or(0),
            Number(card, "switch", 0, kMostSwitches - 1)};
  }

  Profile ProfileOf(const toml::table& table, const std::optional<Profile>& otherwise) {
    const std::optional<std::string> name = Text(table, "profile");
    if (!outcome_ || (!name && otherwise)) return otherwise.value_or(FullProfile());
    launch::RunOptions options = options_;
    if (name && !options.profile) {
      // A file is found from the one that names it.
      const bool built_in = std::ranges::count(profile::BuiltInNames(), *name) != 0;
      const std::filesystem::path file = std::filesystem::path(origin_).parent_path() / *name;
      options.profile = built_in || (!name->ends_with(".toml") && access(file.c_str(), F_OK) != 0)
                            ? *name
                            : file.string();
    }
    const Result<Profile> profile = launch::FirstProfile(options);
    if (!profile) Complain(name ? *table.get("profile") : table, profile.error().cause);
    return profile.value_or(FullProfile());
  }

  void CheckKeys(const toml::table& table, std::initializer_list<std::string_view> known) {
    for (const auto& [key, value] : table) {
      if (outcome_ && std::ranges::count(known, key.str()) == 0)
        Complain(value, text::Unknown("key", key.str(), known).value().cause);
    }
  }

  std::optional<unsigned> Number(const toml::table& table, std::string_view key, int64_t least,
                                 int64_t most) {
    const toml::node* node = table.get(key);
    if (node == nullptr) return std::nullopt;
    const int64_t number = node->value_exact<int64_t>().value_or(-1);
    if (number >= least && number <= most) return number;
    Complain(*node, fmt::format("{} takes an integer from {} to {}", key, least, most));
    return std::nullopt;
  }

  std::optional<std::string> Text(const toml::table& table, std::string_view key) {
    const toml::node* node = table.get(key);
    if (node != nullptr && !node->is_string())
      Complain(*node, fmt::format("{} takes a string in quotes", key));
    return table[key].value_exact<std::string>();
  }

  std::vector<const toml::table*> Tables(const toml::table& table, std::string_view key,
                                         size_t most) {
    const toml::node* node = table.get(key);
    if (node == nullptr) return {};
    const toml::array* array = node->as_array();
    if (array == nullptr || (!array->empty() && !array->is_array_of_tables()) ||
        array->size() > most) {
      Complain(*node, fmt::format("{} takes a list of up to {} tables, as in {}", key, most,
                                  key == "host" ? "[[host]]" : "[{ socket = 0 }]"));
      return {};
    }
    std::vector<const toml::table*> tables;
    for (const toml::node& each : *array) tables.push_back(each.as_table());
    return tables;
  }

  void Complain(const toml::node& node, std::string_view cause) {
    if (outcome_) outcome_ = Refuse(EINVAL, "{}: {}", text::Where(origin_, node), cause);
  }

  const std::string& origin_;
  const launch::RunOptions& options_;
  Result<> outcome_;
};

}  // namespace

Result<std::vector<HostGroup>> ParseDescription(std::string_view text, const std::string& origin,
                                                const launch::RunOptions& options) {
  return text::ParseVersioned(text, origin, "description", kDescriptionVersion)
      .and_then([&](const toml::table& file) { return Reader(origin, options).Read(file); });
}

Result<std::vector<HostGroup>> LoadDescription(const std::string& name_or_path,
                                               const launch::RunOptions& options) {
  if (name_or_path == "gpu") return ParseDescription(kGpuNode, name_or_path, options);
  return text::ReadSmallFile(name_or_path, fmt::format("read the description {:?}", name_or_path))
      .and_then(
          [&](const std::string& text) { return ParseDescription(text, name_or_path, options); });
}

}  // namespace urxe::cluster
