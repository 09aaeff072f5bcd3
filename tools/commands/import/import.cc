#include "tools/commands/import/import.h"

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <map>
#include <utility>

#include "tools/commands/import/listing.h"
#include "tools/commands/import/losses.h"
#include "tools/commands/import/model.h"
#include "tools/commands/import/translation.h"
#include "tools/lib/profile/load.h"
#include "tools/lib/text/words.h"

namespace urxe::importer {
namespace {

using profile::Key;
using profile::Quoted;
using profile::Words;

// As in "a, b, c and 4 more".
template <typename Names>
std::string Several(const Names& names, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i)
    text += fmt::format("{}{}", i == 0 ? "" : ", ", names[i]);
  return names.size() <= most ? text : fmt::format("{} and {} more", text, names.size() - most);
}

std::string_view NameOf(const ListedDevice& device) {
  return device.Name().empty() ? "an unnamed device" : device.Name().substr(0, 64);
}

Result<const ListedDevice*> ChooseDevice(const std::vector<ListedDevice>& devices,
                                         const std::optional<std::string>& wanted, Words& notes) {
  const auto merit = [](const ListedDevice* device) {
    return std::pair(device->Verbose(), std::ranges::any_of(device->ports, &ListedPort::Active));
  };
  Words names;
  std::vector<const ListedDevice*> matches;
  for (const ListedDevice& device : devices) {
    names.push_back(fmt::format("{} ({})", NameOf(device), names.size() + 1));
    if (!wanted || device.Name() == *wanted || text::ParseNumber(*wanted) == names.size())
      matches.push_back(&device);
  }
  if (matches.empty()) {
    return Refuse(ENODEV, "the listing has no device {}; it has {}", Quoted(*wanted),
                  Several(names, 16));
  }
  const ListedDevice* best = *std::ranges::max_element(matches, {}, merit);
  if (matches.size() > 1) {
    notes.push_back(fmt::format("took {} of {}; choose by name or number with --device",
                                names[best - devices.data()], Several(names, 16)));
  }
  return best;
}

Result<ListedPort> ChoosePort(const std::vector<ListedPort>& ports, std::optional<unsigned> wanted,
                              Words& notes) {
  if (wanted) {
    for (const ListedPort& port : ports)
      if (text::ParseNumber(port.Value("port")) == *wanted) return port;
    return Refuse(ENODEV, "the listing has no port {} of that device", *wanted);
  }
  if (ports.empty()) return ListedPort();
  const ListedPort& best = *std::ranges::max_element(ports, {}, &ListedPort::Active);
  if (ports.size() > 1) {
    notes.push_back(fmt::format("took port {} of the {} listed; choose with --port",
                                best.Number("port").value_or(1), ports.size()));
  }
  return best;
}

void Explain(const ListedDevice& device, const Model& model, const Translation& translation,
             Words& notes) {
  if (!device.Verbose()) {
    notes.emplace_back("the listing shows no limits; `ibv_devinfo -v` prints them");
  } else if (!translation.missing.empty()) {
    notes.push_back(
        fmt::format("the listing is partial or old: it lacks {}", Several(translation.missing, 4)));
  }
  notes.push_back(
      fmt::format("what it does not show, such as inline size, UC and ibv_wr_*, is as on {}, {}",
                  model.name, model.reason));
  for (const std::string& what : translation.not_modelled) notes.push_back("not modelled: " + what);

  std::map<std::string_view, std::vector<std::string_view>> keys_by_remark;
  for (const auto& [key, remark] : translation.remarks) keys_by_remark[remark].push_back(key);
  for (const auto& [remark, keys] : keys_by_remark)
    notes.push_back(fmt::format("{}: {}", Several(keys, 8), remark));
}

std::string Array(std::string_view name, const Words& items) {
  constexpr size_t kWidth = 100;
  std::string one_line = fmt::format("{} = {}\n", name, Quoted(items));
  if (one_line.size() <= kWidth) return one_line;
  std::string text = fmt::format("{} = [\n ", name);
  for (const std::string& item : items) {
    const std::string next = fmt::format(" {},", Quoted(item));
    const size_t column = text.size() - text.rfind('\n') - 1;
    text += column > 1 && column + next.size() > kWidth ? "\n " + next : next;
  }
  return text + "\n]\n";
}

// Every key is written, so the file means the same when a built-in profile changes.
std::string Write(const ListedDevice& device, const Model& model, const Translation& translation,
                  const Words& notes) {
  std::string tables;
  Words guesses;
  std::string_view section;
  for (const Key& key : profile::Keys()) {
    const bool listed_limit = key.section == "limits" && translation.shown.contains(key.name);
    if (!key.matters(translation.profile) && !listed_limit) continue;
    if (key.section != section) tables += fmt::format("\n[{}]\n", section = key.section);
    const std::string line = fmt::format("{} = {}", key.name, key.Text(translation.profile));
    if (!translation.IsGuess(key.name)) {
      tables += line + "\n";
      continue;
    }
    guesses.emplace_back(key.name);
    const auto remark = translation.remarks.find(key.name);
    tables += fmt::format("{:<38}  # {}\n", line,
                          remark == translation.remarks.end() ? "assumed" : remark->second);
  }

  Words sources = {fmt::format("the ibv_devinfo listing of {}", NameOf(device)),
                   fmt::format("{}, for what is marked as assumed", model.name)};
  Words not_modelled = translation.not_modelled;
  not_modelled.insert(not_modelled.end(), model.described.not_modelled.begin(),
                      model.described.not_modelled.end());
  std::string text = "# Made by `urxe profile import`, which noted:\n";
  for (const std::string& note : notes) text += fmt::format("# - {}\n", note);
  return text +
         fmt::format("version = {}\ndescription = {}\ninherit_capabilities = false\n",
                     profile::kFormatVersion,
                     Quoted(fmt::format("Imported from the listing of {}.", NameOf(device)))) +
         Array("sources", sources) + Array("guesses", guesses) +
         Array("not_modelled", not_modelled) + tables;
}

Result<Model> NamedModel(const std::string& name) {
  return profile::Load(name).map([&](profile::Described described) {
    return Model{Quoted(name), "which --like names", std::move(described)};
  });
}

}  // namespace

Result<Imported> Import(std::string_view listing, const Choices& choices) {
  const std::vector<ListedDevice> devices = FindDevices(listing);
  if (devices.empty()) {
    return Refuse(EINVAL,
                  "found no device: expected the output of `ibv_devinfo -v`, with lines such as "
                  "\"vendor_id: 0x02c9\" and \"max_qp: 262144\"");
  }
  Words notes;
  auto chosen = ChooseDevice(devices, choices.device, notes);
  if (!chosen) return Pass(chosen);
  const ListedDevice& device = **chosen;
  auto port = ChoosePort(device.ports, choices.port, notes);
  if (!port) return Pass(port);
  auto model = choices.like ? NamedModel(*choices.like) : ChooseModel(device, *port);
  if (!model) return Pass(model);

  Translation translation = Translate(device, *port, model->described.profile);
  const uint64_t ports =
      std::max<uint64_t>(device.Number("phys_port_cnt").value_or(1), device.ports.size());
  translation.profile.phys_port_cnt =
      choices.port ? 1 : std::clamp<uint64_t>(ports, 1, Profile::kMostPorts);
  translation.shown.insert("phys_port_cnt");
  std::ranges::move(Losses(device, *port, translation.profile.phys_port_cnt),
                    std::back_inserter(translation.not_modelled));
  Explain(device, *model, translation, notes);
  std::string text = Write(device, *model, translation, notes);
  if (auto loaded = profile::Parse(text, "the imported profile"); !loaded) return Pass(loaded);
  return Imported{std::move(text), std::move(notes)};
}

}  // namespace urxe::importer
