// What can be wrong with a machine or a program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "emulator/link/interface.h"
#include "emulator/os/fd.h"

namespace urxe::doctor {

// After a warning urxe still works, but not as well as it could.
enum class Verdict { kOk, kWarning, kFailed };

struct Finding {
  Verdict verdict;
  std::string fact;
  std::string remedy;
};

// Urxe's refusals read "cause; remedy". This remedy is for one that has none.
Finding Failure(const Refusal& refusal, const std::string& remedy = "");

Finding CheckEnvironment();
Finding CheckLibibverbs();
// Of a libibverbs. `subject` begins the fact.
Finding CheckRelease(std::optional<int> release, const std::string& subject);
Finding CheckInterface(const Result<link::Interface>& interface);
Finding CheckUdpPort(const std::string& netdev, std::optional<uint16_t> udp_port);
// Both take a socket as a fabric makes them.
Finding CheckOffloads(const Fd& socket);
Finding CheckBuffers(const Fd& socket);
// Runs the demo.
Finding CheckDevice(const std::string& netdev);

}  // namespace urxe::doctor
