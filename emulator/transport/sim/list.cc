#include "emulator/transport/sim/list.h"

namespace urxe::transport::sim {

uint32_t PickOrdering(Random& random) { return random.OneOf({0U, kRelaxed, kUnordered}); }

List List::Make(Random& random, Node& node, uint32_t length) {
  const uint32_t access = kabi::kAccessLocalWrite | PickOrdering(random);
  List list{std::make_unique<Buffer>(node.keys, length, access)};
  random.Fill(list.buffer->Bytes());
  uint32_t end = length;
  for (uint64_t left = random.Between(length == 0 ? 0 : 1, Qp::kMaxSge); left > 0; --left) {
    const uint32_t start = left == 1 ? 0 : random.Between(0, end);
    list.sges.push_back(list.buffer->Sge(start, end - start));
    end = start;
  }
  return list;
}

}  // namespace urxe::transport::sim
