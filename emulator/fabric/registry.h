// The broker's second socket. Processes publish their record tables there, and runs their state,
// for `rdma` and `urxe ctl` to read. A publisher gets no answer, so it never waits for the broker.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "emulator/fabric/protocol.h"
#include "emulator/os/mapping.h"

namespace urxe::fabric {

// Raised with every change to the messages, to a record table or to the state of a run.
inline constexpr int kRegistryVersion = 4;

struct RegistryMessage {
  enum class Kind : uint32_t {
    kRecordTable,      // Comes with a process's record table.
    kRun,              // Comes with the state of a run.
    kNextRecordTable,  // Asks for the first table from `number` on, and for its number.
    kCounters,         // Asks for a file with the counters of each port.
    kNextRun,          // As kNextRecordTable, for the state of a run.
  };

  Kind kind;
  uint32_t number;
};

BrokerAddress RegistryAddress(const FabricId& place);

// The file stays published until the result is closed.
Result<Fd> Publish(const FabricId& place, RegistryMessage::Kind kind, int file);

// Maps all of a published file, if it has at least that size.
Result<Mapping> MapPublished(int file, size_t least);

// A query sees every file that was published before it was opened, and none that was withdrawn.
class RegistryQuery {
 public:
  static Result<RegistryQuery> Open(const FabricId& place);
  Result<Response> Ask(RegistryMessage message);

 private:
  explicit RegistryQuery(Fd connection) : connection_(std::move(connection)) {}

  Fd connection_;
};

}  // namespace urxe::fabric
