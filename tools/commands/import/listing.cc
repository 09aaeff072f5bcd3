#include "tools/commands/import/listing.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <utility>

#include "tools/lib/text/words.h"

namespace urxe::importer {
namespace {

constexpr auto kPortLabels = std::to_array<std::string_view>(
    {"state", "max_mtu", "active_mtu", "port_lid", "link_layer", "max_msg_sz", "port_cap_flags",
     "max_vl_num", "pkey_tbl_len", "gid_tbl_len", "subnet_timeout", "active_width",
     "active_speed"});

// Numbers under these labels tell a listing from other text.
constexpr auto kTelltales = std::to_array<std::string_view>(
    {"vendor_id", "vendor_part_id", "max_qp", "max_qp_wr", "max_sge", "max_sge_rd", "max_cq",
     "max_cqe", "max_mr", "max_pd", "max_qp_rd_atom", "max_mw", "max_ah", "max_srq"});

struct Labelled {
  std::string_view label;
  std::string_view rest;  // If no space follows the colon.
};

// The labels that matter have an underscore, which prose and addresses lack, or are named here.
std::optional<Labelled> AsLabel(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of("#+-/"), word.size()));
  if (word.starts_with("GID[")) return Labelled{"GID"};
  if (word == "completion_timestamp_mask") return Labelled{word};  // "not supported" follows.
  const size_t colon = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_");
  if (colon == word.npos || word[colon] != ':') return std::nullopt;
  const std::string_view label = word.substr(0, colon);
  if (label.find('_') == label.npos && label != "transport" && label != "port" &&
      label != "state" && label != "memory")
    return std::nullopt;
  return Labelled{label, word.substr(colon + 1)};
}

bool IsDevice(const ListedDevice& device) {
  const auto numbers = std::ranges::count_if(
      kTelltales, [&](auto label) { return device.Number(label).has_value(); });
  return numbers >= (device.Name().empty() ? 2 : 1);
}

// Gathers the devices of one host. Of two fields with one label the first counts, because what
// follows a listing is often talk about it.
class Gatherer {
 public:
  void Add(const text::Word& word) {
    std::string_view text = word.text;
    if (const auto labelled = AsLabel(text)) {
      Begin(labelled->label, word.line);
      text = labelled->rest;
    }
    if (field_ == nullptr) return;
    if (word.cut && field_->words.empty()) field_->end = Field::End::kCut;
    if (!text.empty()) field_->words.emplace_back(text);
  }

  std::vector<ListedDevice> Finish() && {
    std::erase_if(devices_, [](const auto& device) { return !IsDevice(device); });
    for (ListedDevice& device : devices_)
      std::erase_if(device.ports, [](const auto& port) { return !IsPort(port); });
    return std::move(devices_);
  }

 private:
  static bool IsPort(const ListedPort& port) {
    return std::ranges::any_of(kPortLabels, [&](auto label) { return port.Find(label); });
  }

  void Begin(std::string_view label, int line) {
    const bool new_device = devices_.empty() || label == "hca_id" ||
                            (label == "vendor_id" && devices_.back().Find(label) != nullptr);
    if (field_ != nullptr && !new_device) field_->end = Field::End::kClosed;
    if (new_device) devices_.emplace_back();
    field_ = Place(devices_.back(), label, line);
    previous_label_ = label;
  }

  Field* Place(ListedDevice& device, std::string_view label, int line) const {
    if (label == "max_sge" && previous_label_ == "max_ops") return nullptr;  // Tag matching's.
    const bool of_port = label == "port" || label == "GID" ||
                         std::ranges::find(kPortLabels, label) != kPortLabels.end();
    if (label == "port" || (of_port && device.ports.empty())) device.ports.emplace_back();
    if (label == "GID") return &device.ports.back().gids.emplace_back(Field{line});
    // Nothing of the device itself comes after its ports.
    if (!of_port && !device.ports.empty() && IsPort(device.ports.back())) return nullptr;
    auto& fields = of_port ? device.ports.back().by_label : device.by_label;
    const auto [place, added] = fields.emplace(label, Field{line});
    return added ? &place->second : nullptr;
  }

  std::vector<ListedDevice> devices_;
  Field* field_ = nullptr;
  std::string previous_label_;
};

}  // namespace

bool Field::Has(std::string_view word) const {
  return std::ranges::find(words, word) != words.end();
}

const Field* Fields::Find(std::string_view label) const {
  const auto found = by_label.find(label);
  return found == by_label.end() ? nullptr : &found->second;
}

std::string_view Fields::Value(std::string_view label) const {
  const Field* field = Find(label);
  return field == nullptr ? std::string_view() : field->Value();
}

std::optional<uint64_t> Fields::Number(std::string_view label) const {
  const Field* field = Find(label);
  if (field == nullptr || field->end == Field::End::kCut) return std::nullopt;
  return text::ParseNumber(field->Value());
}

bool ListedDevice::Verbose() const {
  return std::ranges::any_of(by_label,
                             [](const auto& field) { return field.first.starts_with("max_"); });
}

std::vector<ListedDevice> FindDevices(std::string_view text) {
  // pdsh and clush start each line with "HOST:", and mix the lines of their hosts.
  std::map<std::string, Gatherer> hosts;
  Gatherer* const unnamed = &hosts[""];
  Gatherer* host = unnamed;
  const std::vector<text::Word> words = text::SplitWords(text);
  for (size_t i = 0; i < words.size(); ++i) {
    const text::Word& word = words[i];
    if (i == 0 || words[i - 1].line != word.line) {
      const bool names_host = word.text.ends_with(':') && i + 2 < words.size() &&
                              words[i + 1].line == word.line && words[i + 1].text == "hca_id:";
      const bool of_host = names_host || hosts.contains(word.text);
      host = of_host ? &hosts[word.text] : unnamed;
      if (of_host) continue;
    }
    host->Add(word);
  }

  std::vector<ListedDevice> devices;
  for (auto& [name, gatherer] : hosts)
    std::ranges::move(std::move(gatherer).Finish(), std::back_inserter(devices));
  return devices;
}

}  // namespace urxe::importer
