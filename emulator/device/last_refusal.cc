#include "emulator/device/last_refusal.h"

#include <cstring>

namespace urxe::device {

void LastRefusal::Set(std::string_view line) {
  const uint32_t index = taken_++ % places_.size();
  auto& place = places_[index];
  place[line.copy(place.data(), place.size() - 1)] = '\0';
  latest_ = index + 1;
  when_ = std::chrono::steady_clock::now();
}

std::string LastRefusal::Get() const {
  const uint32_t latest = latest_;
  if (latest == 0) return {};
  const auto& place = places_[(latest - 1) % places_.size()];
  return {place.data(), strnlen(place.data(), place.size())};
}

}  // namespace urxe::device
