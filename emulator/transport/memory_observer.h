#pragma once

#include "emulator/memory/dma_range.h"
#include "emulator/wire/bytes.h"
#include "emulator/wire/numbers.h"
#include "emulator/wire/opcode.h"

namespace urxe::transport {

// The memory that one packet accesses through one key.
struct MemoryAccess {
  wire::Operation operation;
  wire::Qpn qpn;
  memory::DmaRange range;
  bool on_demand;
  bool continues;  // An earlier part of its message has come before.
};

// Is told what peers do to memory, before anyone can see it.
class MemoryObserver {
 public:
  virtual void OnStore(const MemoryAccess& access, wire::Bytes bytes) = 0;
  virtual void OnFlush(const MemoryAccess& access, bool persistent) = 0;

 protected:
  ~MemoryObserver() = default;
};

}  // namespace urxe::transport
