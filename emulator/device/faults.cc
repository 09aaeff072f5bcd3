#include "emulator/device/faults.h"

#include <algorithm>
#include <span>

namespace urxe::device {

bool Faults::Add(const Fault& fault) {
  if (count_ == kMost) return false;
  faults_[count_++] = fault;
  return true;
}

std::optional<int> Faults::Match(std::string_view subject) {
  const size_t index = std::ranges::find(kFaultSubjects, subject) - kFaultSubjects.begin();
  if (index == kFaultSubjects.size()) return std::nullopt;
  const uint64_t occurrence = ++seen_[index];
  for (const Fault& fault : std::span(faults_).first(count_)) {
    if (fault.subject == index && (fault.nth == 0 || fault.nth == occurrence)) return fault.outcome;
  }
  return std::nullopt;
}

}  // namespace urxe::device
