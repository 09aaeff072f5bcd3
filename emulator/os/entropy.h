#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace urxe {

// Numbers that nobody can guess. std::random_device would take the processor's RDSEED, which all
// its cores share: on a busy host that takes fifty times as long, and may run dry and throw.
struct Entropy {
  using result_type = uint32_t;
  // NOLINTBEGIN(readability-identifier-naming): as <random> has them.
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT32_MAX; }
  // NOLINTEND(readability-identifier-naming)

  result_type operator()() const {
    result_type number = 0;
    if (getentropy(&number, sizeof(number)) != 0)
      throw std::system_error(errno, std::generic_category(), "getentropy");
    return number;
  }
};

}  // namespace urxe
