// The objects and counters of the whole fabric, as one of this run's devices has them.
//
// Devices of different runs are the same if their names are. The first device of this run also
// stands for those that the run lacks.
#ifndef URXE_EMULATOR_DEVICE_CENSUS_H_
#define URXE_EMULATOR_DEVICE_CENSUS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "emulator/device/records.h"
#include "emulator/device/run_state.h"

namespace urxe::device {

// The objects of one process.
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

#endif  // URXE_EMULATOR_DEVICE_CENSUS_H_
