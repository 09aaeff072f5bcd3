#pragma once

#include <string>
#include <vector>

#include "emulator/link/frame.h"
#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"

namespace urxe::link {

// A pcap file that several processes write. They share its state in a second file. Each packet
// is in the file before the call returns, so a crash loses none.
class Capture {
 public:
  // Begins the file anew. No other capture can take it while the result is open.
  static Result<Fd> Create(const std::string& path, const std::string& state_path);
  // Fails if there is no such state.
  static Result<Capture> Join(const std::string& state_path);

  void OnSent(const Frame& frame);
  // Leaves out what one of the capture's processes has sent.
  void OnReceived(const Frame& frame);

 private:
  struct State;

  Capture() = default;
  State& Shared() const;
  void Record(const Frame& frame);
  Result<> Append();

  Fd state_file_;
  Mapping state_;
  Fd file_;
  std::vector<std::byte> record_;
};

}  // namespace urxe::link
