// The frames of a capture as an exchange.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>

#include "tools/commands/decode/frame.h"

namespace urxe::decode {

class Decoder {
 public:
  // A line for each RoCE packet in the next frame, which may hold any bytes. `seconds` counts
  // from the first frame.
  std::string Decode(const Frame& frame, double seconds = 0);

  // One line about the frames so far.
  std::string Summary() const;

 private:
  bool IsRoce(const Datagram& datagram);

  std::bitset<65536> ports_;  // Where RoCEv2 has been seen, so that damaged packets count there.
  uint64_t frames_ = 0;
  uint64_t other_frames_ = 0;
  uint64_t v1_packets_ = 0;
  uint64_t v2_packets_ = 0;
  uint64_t wrong_ = 0;
  uint64_t malformed_ = 0;
  uint64_t cut_ = 0;
};

}  // namespace urxe::decode
