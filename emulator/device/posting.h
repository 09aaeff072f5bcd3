// What the verbs that post work accept.
#ifndef URXE_EMULATOR_DEVICE_POSTING_H_
#define URXE_EMULATOR_DEVICE_POSTING_H_

#include <span>

#include "emulator/device/qp_creation.h"
#include "emulator/transport/receive_queue.h"

namespace urxe::device {

Result<> CheckSend(const kabi::SendRequest& request, kabi::PostApi api, kabi::QpType type,
                   const QpCapacities& capacities, const Device& device);

// Pushes requests until one is refused, and counts them.
Result<> PushReceives(std::span<const kabi::ReceiveRequest> requests,
                      transport::ReceiveQueue& queue, uint32_t max_wr, uint32_t& pushed);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_POSTING_H_
