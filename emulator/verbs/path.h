// Where the address vector of a QP or of an AH leads.
#pragma once

#include "emulator/process/device.h"

namespace urxe::verbs {

struct Path {
  wire::Route route;
  uint16_t lid = 0;  // Only on InfiniBand.
  uint8_t port = 0;
};

Result<Path> PathOf(const ib_uverbs_qp_dest& vector, process::Device& device);

}  // namespace urxe::verbs
