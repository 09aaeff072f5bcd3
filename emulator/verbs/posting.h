// What the verbs that post work accept.
#pragma once

#include <span>

#include "emulator/check/receives.h"
#include "emulator/transport/endpoint.h"
#include "emulator/verbs/qp_creation.h"
#include "emulator/verbs/queue_slots.h"

namespace urxe::verbs {

inline Result<> CheckNoFault(run::Verb verb, kabi::ListPart part, process::Device& device) {
  return part == kabi::ListPart::kFirst ? device.CheckNoFault(verb) : Result<>();
}

Result<> CheckSend(const kabi::SendRequest& request, kabi::PostApi api,
                   const transport::Endpoint& qp, const QpCapacities& capacities);
// For one that has passed CheckSend. False if its inline data cannot be read.
[[nodiscard]] bool PushSend(const kabi::SendRequest& request, kabi::PostApi api,
                            transport::Endpoint& qp);

// Pushes requests until one is refused, and counts them. `checks` may be null.
Result<> PushReceives(std::span<const kabi::ReceiveRequest> requests,
                      transport::ReceiveQueue& queue, QueueSlots& slots, check::Receives* checks,
                      process::Device& device, uint32_t& pushed);

}  // namespace urxe::verbs
