// What a process tells its fabric about its objects, for `rdma resource`.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <variant>

#include "emulator/run/run_state.h"
#include "emulator/wire/address.h"

namespace urxe::registry {

// Names another record of the same process. 0 names none.
using RecordId = uint32_t;

struct FreeRecord {
  RecordId next_free;
};

struct ContextRecord {};

struct PdRecord {
  RecordId context;
};

// An AH or an MW, which shows only in its PD's count of users.
struct PdUserRecord {
  RecordId pd;
};

struct MrRecord {
  RecordId pd;
  uint32_t lkey;
  uint32_t rkey;
  uint64_t length;
};

struct CqRecord {
  RecordId context;
  uint32_t entries;
};

struct SrqRecord {
  RecordId pd;
  RecordId cq;   // Of an XRC SRQ.
  uint8_t type;  // As enum ibv_srq_type.
};

struct QpRecord {
  RecordId pd;
  RecordId send_cq;
  RecordId receive_cq;
  RecordId srq;
  uint32_t number;
  uint32_t remote_number;
  uint32_t receive_psn;
  uint32_t send_psn;
  uint8_t type;   // As enum ibv_qp_type.
  uint8_t state;  // As enum ibv_qp_state.
  uint8_t port;   // 0 until it has one.
  uint8_t migration_state;
};

struct CmIdRecord {
  // Linux's enum rdma_cm_state.
  enum class State : uint8_t {
    kAddressQuery = 1,
    kAddressResolved = 2,
    kRouteResolved = 4,
    kConnect = 5,
    kAddressBound = 7,
    kListen = 8,
  };

  struct End {
    uint16_t family;  // 0 if there is no such end yet.
    uint16_t port;
    wire::Address ip;
  };

  End source;
  End destination;
  uint32_t qp_number : 24;  // 0 for none.
  uint32_t port : 8;        // 0 until it has a device.
  uint16_t port_space;
  uint8_t qp_type;
  State state;
};

using Record = std::variant<FreeRecord, ContextRecord, PdRecord, PdUserRecord, MrRecord, CqRecord,
                            SrqRecord, QpRecord, CmIdRecord>;

// A record in shared memory. Its one writer never waits for readers.
class RecordSlot {
 public:
  struct Content {
    uint32_t node;  // Of its device.
    Record record;
  };

  void Write(uint32_t node, const Record& record);
  // Empty if the writer has been stopped half-way.
  std::optional<Content> Read();

 private:
  std::atomic<uint32_t> version_;  // Odd during a write.
  uint32_t node_;
  Record record_;
};

static_assert(sizeof(RecordSlot) == 64);

// The start of a record table's file. The slots follow, indexed by RecordId.
struct RecordTableHeader {
  static constexpr int kIdBits = 22;

  RecordSlot* Slots() { return reinterpret_cast<RecordSlot*>(this + 1); }

  uint64_t run;                                                   // Its id.
  pid_t pid;                                                      // As the process knows itself.
  std::array<run::Name, run::DeviceState::kMostPerHost> devices;  // By node.
  alignas(64) std::atomic<RecordId> last_used;
};

}  // namespace urxe::registry
