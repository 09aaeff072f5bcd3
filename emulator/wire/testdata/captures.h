// Packets recorded from Linux's rxe, for tests that Bazel runs.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "emulator/wire/icrc.h"

namespace urxe::wire {

struct Captured {
  std::string origin;  // For messages: "cm_rping #3".
  Envelope envelope;   // With the true identification.
  std::vector<std::byte> datagram;

  Bytes WithoutIcrc() const { return Bytes(datagram).first(datagram.size() - kIcrcSize); }
};

// The packets of NAME.pcap, in order. Throws if the file cannot be read.
std::vector<Captured> ReadCapture(const std::string& name);

std::vector<Captured> ReadAllCaptures();

}  // namespace urxe::wire
