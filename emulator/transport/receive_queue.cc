#include "emulator/transport/receive_queue.h"

#include <algorithm>

namespace urxe::transport {

Ring::Shape ReceiveQueue::ShapeFor(uint32_t entries, uint32_t max_sge) {
  return Ring::Shape::For(entries, sizeof(rxe_recv_wqe) + max_sge * sizeof(rxe_sge));
}

bool ReceiveQueue::Take(ReceiveWqe& wqe) {
  if (ring_.Size() == 0) return false;
  const auto& entry = ring_.Peek<rxe_recv_wqe>();
  const uint32_t num_sge = entry.dma.num_sge;
  const auto* sges = reinterpret_cast<const rxe_sge*>(&entry + 1);
  wqe.wr_id = entry.wr_id;
  wqe.fits = num_sge <= max_sge_ && (num_sge != 0 || !needs_sge_);
  wqe.sges.assign(sges, sges + (wqe.fits ? num_sge : 0));
  ring_.Pop();
  return true;
}

void ReceiveQueue::Push(const kabi::ReceiveRequest& request) {
  auto& entry = ring_.Vacant<rxe_recv_wqe>();
  entry.wr_id = request.wr_id;
  entry.dma.num_sge = request.num_sge;
  std::copy_n(request.sges, request.num_sge, reinterpret_cast<rxe_sge*>(&entry + 1));
  ring_.Push();
}

}  // namespace urxe::transport
