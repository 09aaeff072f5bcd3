#pragma once

#include <random>

namespace urxe {

// Numbers that nobody can guess. The default source is the processor's RDSEED, which all its cores
// share: on a busy host that takes fifty times as long, and may run dry and throw.
struct Entropy : std::random_device {
  Entropy() : std::random_device("getentropy") {}
};

}  // namespace urxe
