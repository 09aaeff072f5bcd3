// The broker's second socket. Processes deposit their ledgers there, and runs their counters, and
// `rdma` and `urxe ctl` find them. A depositor gets no answer, so it never waits for the broker.
#ifndef URXE_EMULATOR_FABRIC_REGISTRY_H_
#define URXE_EMULATOR_FABRIC_REGISTRY_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "emulator/fabric/protocol.h"
#include "emulator/os/mapping.h"

namespace urxe::fabric {

// Raised with every change to the notes, to a ledger or to the state of a run.
inline constexpr int kRegistryVersion = 3;

struct Note {
  enum class Kind : uint32_t {
    kRecordTable,      // Comes with a process's ledger.
    kRun,              // Comes with the state of a run.
    kNextRecordTable,  // Asks for the first ledger from `number` on, and for its number.
    kCounters,         // Asks for a file with the Tally of each device.
    kNextRun,          // As kNextLedger, for the state of a run.
  };

  Kind kind;
  uint32_t number;
};

BrokerAddress RegistryAddress(const Place& place);

// The deposit lasts until the result is closed.
Result<Fd> Publish(const Place& place, Note::Kind kind, int file);

// Maps all of a deposited file, if it has at least that size.
Result<Mapping> MapPublished(int file, size_t least);

// It sees every deposit that was made before it was opened, and none that had ended.
class RegistryQuery {
 public:
  static Result<RegistryQuery> Open(const Place& place);
  Result<Grant> Ask(Note note);

 private:
  explicit RegistryQuery(Fd connection) : connection_(std::move(connection)) {}

  Fd connection_;
};

}  // namespace urxe::fabric

#endif  // URXE_EMULATOR_FABRIC_REGISTRY_H_
