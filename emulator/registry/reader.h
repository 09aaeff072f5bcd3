// The objects and counters of the whole fabric, as one of this run's devices has them.
//
// Devices of different runs are the same if their names are. The first device of this run also
// stands for those that the run lacks.
#ifndef URXE_EMULATOR_REGISTRY_READER_H_
#define URXE_EMULATOR_REGISTRY_READER_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "emulator/registry/records.h"
#include "emulator/run/run_state.h"
#include "emulator/fabric/protocol.h"

namespace urxe::device {

// A process that has objects, on whatever device.
struct Holder {
  pid_t pid;  // 0 if this process's namespace does not show it.
  uint32_t ledger;
  const LedgerHeader& header;
  std::vector<RecordSlot::Content> contents;  // By RecordId.
};

Result<> VisitHolders(const fabric::Place& place, const std::function<void(const Holder&)>& visit);

struct LiveRun {
  RunState& State() const { return state.As<RunState>(); }

  pid_t pid;  // Of its command; 0 if that has ended, or is not to be seen from here.
  Fd file;
  Mapping state;
};

Result<std::vector<LiveRun>> RunsOn(const fabric::Place& place);

// The objects of one process on one device.
struct Holdings {
  // Unique in the fabric, unless over 1,024 processes have objects.
  uint32_t Number(RecordId id) const { return ledger << LedgerHeader::kIdBits | id; }

  pid_t pid;  // 0 if this process's namespace does not show it.
  uint32_t ledger;
  std::vector<Record> records;  // By RecordId. Those of other devices look free.
};

Result<> VisitHoldings(const RunState& run, const DeviceState& device,
                       const std::function<void(const Holdings&)>& visit);

// Since the fabric was founded.
Result<Totals> FabricTotals(const RunState& run, const DeviceState& device);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_REGISTRY_READER_H_
