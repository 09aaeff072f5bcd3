// The objects and counters of the whole fabric, as one of this run's devices has them.
//
// Devices of different runs are the same if their names are. The first device of this run also
// stands for those that the run lacks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "emulator/fabric/protocol.h"
#include "emulator/registry/records.h"
#include "emulator/run/run_state.h"

namespace urxe::registry {

// A process that has objects, on whatever device.
struct ProcessRecords {
  pid_t pid;  // 0 if this process's namespace does not show it.
  uint32_t table;
  const RecordTableHeader& header;
  std::vector<RecordSlot::Content> contents;  // By RecordId.
};

Result<> VisitProcesses(const fabric::FabricId& place,
                        const std::function<void(const ProcessRecords&)>& visit);

struct LiveRun {
  run::RunState& State() const { return state.As<run::RunState>(); }
  // The one whose fabric this is.
  run::HostState& Host() const { return *State().Here(); }

  pid_t pid;  // Of its command; 0 if that has ended, or is not to be seen from here.
  Fd file;
  Mapping state;
};

Result<std::vector<LiveRun>> RunsOn(const fabric::FabricId& place);

// The objects of one process on one device.
struct DeviceRecords {
  // Unique in the fabric, unless over 1,024 processes have objects.
  uint32_t Number(RecordId id) const { return table << RecordTableHeader::kIdBits | id; }

  pid_t pid;  // 0 if this process's namespace does not show it.
  uint32_t table;
  std::vector<Record> records;  // By RecordId. Those of other devices look free.
};

Result<> VisitDeviceRecords(const run::HostState& host, const run::DeviceState& device,
                            const std::function<void(const DeviceRecords&)>& visit);

// Since the fabric was founded.
Result<run::Totals> FabricTotals(const run::HostState& host, const run::DeviceState& device,
                                 uint32_t port);

}  // namespace urxe::registry
