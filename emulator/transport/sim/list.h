#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "emulator/transport/sim/node.h"
#include "emulator/transport/sim/random.h"

namespace urxe::transport::sim {

inline constexpr uint32_t kUnordered = memory::kRelaxedAccess;
inline constexpr uint32_t kRelaxed = kUnordered & ~kabi::kAccessUnordered;

// The access flags of an MR that is strongly ordered, relaxed or unordered.
uint32_t PickOrdering(Random& random);

// A scatter/gather list, and the memory that it covers in some order.
struct List {
  // Cuts a buffer of noise into pieces, some of them empty, and lists them from the back.
  static List Make(Random& random, Node& node, uint32_t length);

  std::unique_ptr<Buffer> buffer;
  std::vector<rxe_sge> sges;

  Data Contents() const { return buffer->Gather(sges); }
};

}  // namespace urxe::transport::sim
