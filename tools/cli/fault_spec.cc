#include "tools/cli/fault_spec.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <vector>

#include "emulator/profile/names.h"
#include "tools/profile/nearest.h"

namespace urxe::cli {
namespace {

Result<size_t> IndexAmong(std::string_view kind, std::string_view name,
                          std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end() || name.empty()) return profile::Unknown(kind, name, names);
  return found - names.begin();
}

// These two are by their number, from 1.
std::vector<std::string_view> ErrnoNames() {
  std::vector<std::string_view> names;
  for (int error = 1; error <= EHWPOISON; ++error)
    names.emplace_back(strerrorname_np(error) != nullptr ? strerrorname_np(error) : "");
  return names;
}

std::vector<std::string_view> StatusNames() {
  std::vector<std::string_view> names;
  for (uint32_t status = 1; kabi::WcStatus{status} <= kabi::WcStatus::kRnrRetryExceeded; ++status)
    names.push_back(Name(kabi::WcStatus{status}));
  return names;
}

Result<uint64_t> ParseAim(std::string_view aim) {
  constexpr std::string_view kNth = "nth=";
  uint64_t nth = 0;
  const std::string_view digits = aim.starts_with(kNth) ? aim.substr(kNth.size()) : "";
  if (std::from_chars(digits.begin(), digits.end(), nth).ptr != digits.end() || nth == 0) {
    return Refuse(EINVAL, "{:?} is no aim; write nth=N, counting from 1", aim);
  }
  return nth;
}

}  // namespace

Result<device::Fault> ParseFault(std::string_view spec) {
  constexpr std::string_view kStatusPrefix = "IBV_WC_";
  const size_t colon = spec.find(':');
  const size_t equals = spec.substr(0, colon).find('=');
  if (equals == std::string_view::npos)
    return Refuse(EINVAL, "{:?} has no outcome; write it like ibv_create_cq=ENOMEM:nth=3", spec);
  const std::string_view name = spec.substr(0, equals);
  std::string_view result = spec.substr(0, colon).substr(equals + 1);

  auto subject = IndexAmong("fault", name, device::kFaultSubjects);
  if (!subject) return Pass(subject);
  if (name == device::kCompletion && result.starts_with(kStatusPrefix))
    result.remove_prefix(kStatusPrefix.size());
  auto outcome = name == device::kCompletion ? IndexAmong("error status", result, StatusNames())
                                             : IndexAmong("errno", result, ErrnoNames());
  if (!outcome) return Pass(outcome);
  auto nth = colon == std::string_view::npos ? 0 : ParseAim(spec.substr(colon + 1));
  if (!nth) return Pass(nth);
  return device::Fault{*subject, static_cast<int>(*outcome + 1), *nth};
}

}  // namespace urxe::cli
