// A packet as text.
#pragma once

#include <string>

#include "tools/commands/decode/batch.h"

namespace urxe::decode {

struct Description {
  std::string title;    // "RC WRITE_ONLY"
  std::string fields;   // " name=value" each.
  std::string details;  // Those of a management datagram, which are too many for one line.
  std::string flaw;     // Why it is malformed, if it is.
};

// As far as it was captured, and as far as it makes sense.
Description DescribePacket(const Segment& segment);

}  // namespace urxe::decode
