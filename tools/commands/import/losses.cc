#include "tools/commands/import/losses.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

namespace urxe::importer {
namespace {

// The device has it unless the label's value is 0.
struct Feature {
  std::string_view label;
  std::string_view name;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"max_ee", "RD"},
    {"max_fmr", "FMRs"},
    {"max_tso", "TSO"},
    {"max_rwq_indirection_tables", "RSS"},
    {"max_wq_type_rq", "work queues"},
    {"qp_rate_limit_max", "packet pacing"},
    {"max_num_tags", "tag matching"},
});

// Of the device or of its port.
constexpr auto kKeyless = std::to_array<std::string_view>(
    {"page_size_cap", "max_total_mcast_qp_attach", "local_ca_ack_delay", "timestamp_mask",
     "max_cq_count", "port_cap_flags", "max_vl_num", "subnet_timeout"});

}  // namespace

std::vector<std::string> Losses(const ListedDevice& device, const ListedPort& port,
                                unsigned kept_ports) {
  std::vector<std::string> losses;
  const uint64_t number = port.Number("port").value_or(1);
  const uint64_t ports =
      std::max<uint64_t>({device.Number("phys_port_cnt").value_or(1), device.ports.size(), number});
  if (kept_ports > 1) {
    losses.push_back(
        fmt::format("how its {} ports differ: urxe's two are both like port {}", ports, number));
  } else if (ports > 1) {
    losses.push_back(
        fmt::format("{} of the {} ports: urxe's device has only port 1, which stands for port {}",
                    ports - 1, ports, number));
  }

  std::vector<std::string_view> features;
  for (const auto& [label, name] : kFeatures) {
    const std::string_view value = device.Value(label);
    if (!value.empty() && value.front() > '0' && value.front() <= '9') features.push_back(name);
  }
  if (!features.empty()) losses.push_back(fmt::format("{}", fmt::join(features, ", ")));

  std::vector<std::string_view> labels;
  for (const std::string_view label : kKeyless)
    if (device.Find(label) != nullptr || port.Find(label) != nullptr) labels.push_back(label);
  if (!labels.empty())
    losses.push_back(fmt::format("{}: urxe reports its own", fmt::join(labels, ", ")));
  return losses;
}

}  // namespace urxe::importer
