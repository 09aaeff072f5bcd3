// The emulator and its broker, in this process and in a network namespace that has only loopback.
#pragma once

#include <sys/types.h>

#include <array>

#include "emulator/fabric/protocol.h"
#include "emulator/kernel/emulator_api.h"
#include "emulator/run/run_state.h"
#include "tests/fuzz/input.h"

namespace urxe::fuzz {

inline const fabric::FabricId kPlace{"lo", wire::kRoceV2Port};

void StartHost();
// Only while the emulator has no engine.
void RestartBroker();
// Starts the engine, which then runs for good.
void StartEngine();

const kernel::Emulator& Emulator();
run::RunState& Run();
inline run::DeviceState& Device() { return Run().first_host.devices[0]; }

int OpenUverbs();
int OpenCm();
void Close(int fd);
// Mostly `usual`; otherwise another that this input has opened, or one that is not open.
int PickDescriptor(Input& input, int usual);

// Loopback of either version, the wildcards, groups, and addresses that lead nowhere.
wire::Address PickAddress(Input& input);

// Lets a microsecond to a minute pass.
void PassTime(Input& input);

// Mostly none. They last until the episode ends.
void PickFaults(Input& input, std::initializer_list<run::FaultType> choices);

// One input's use of the emulator. It leaves nothing open, and no timer running.
class Episode {
 public:
  Episode();
  Episode(const Episode&) = delete;
  ~Episode();
};

}  // namespace urxe::fuzz
