#include "emulator/fabric/testament.h"

#include <algorithm>

namespace urxe::fabric {

void Testament::Reply::QueueOn(link::UdpSender& sender) const {
  std::ranges::copy(packet, sender.Buffer().begin());
  sender.Queue(route, std::clamp<size_t>(size, wire::kBthSize, packet.size()));
}

}  // namespace urxe::fabric
