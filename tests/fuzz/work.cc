#include "tests/fuzz/work.h"

#include "emulator/transport/send_queue.h"

namespace urxe::fuzz {

uint32_t PickLength(Input& input, const Station& station) {
  return input.Either() ? input.Below(station.Mtu() == 256 ? 2048 : 9000)
                        : input.Pick<uint32_t>({8, 0, 1, 256, 600, 777});
}

std::vector<rxe_sge> PickSges(Input& input, const Zones& zones, uint32_t length) {
  std::vector<rxe_sge> sges;
  while (sges.size() + 1 < Station::kMostSges && input.Either()) {
    const uint32_t part = input.Below(length + 1);
    sges.push_back(zones.PickSge(input, part));
    length -= part;
  }
  if (length != 0) sges.push_back(zones.PickSge(input, length));
  return sges;
}

kabi::SendRequest PickSend(Input& input, const Station& station, const Zones& zones,
                           uint32_t peer_qpn, std::vector<rxe_sge>& sges) {
  const OperationInfo& operation = kOperations[input.Below(kOperations.size())];
  const uint32_t length =
      operation.Has(OperationInfo::kOneWord) ? kAtomicSize : PickLength(input, station);
  const uint32_t flags = kabi::kSendSignaled ^ input.Below(16);
  sges = transport::IsInline(operation, flags)
             ? std::vector<rxe_sge>{{zones.Local().start, length % 64}}
             : PickSges(input, zones, length);

  const Zones::Zone& window = zones.PickWindow(input);
  const bool binds = operation.opcode == kabi::WrOpcode::kBindWindow;
  const Zones::Zone& target = binds ? window : zones.Pick(input);
  return {.remote_addr = binds ? window.start : Zones::PickAddress(input, target, length),
          .compare_add = 1,
          .swap = 2,
          .length = binds ? window.size : input.Near(length),
          .num_sge = static_cast<uint32_t>(sges.size()),
          .opcode = operation.opcode,
          .flags = flags,
          .immediate = input.Near(window.key),
          .rkey = target.key,
          .placement = static_cast<uint8_t>(1 ^ input.Below(4)),
          .selectivity = input.Either(),
          .address_handle = input.Near(station.ah_number),
          .remote_qpn = peer_qpn,
          .remote_qkey = input.Near(Station::kQkey),
          .xrc_srq = input.Near(station.srq.srqn),
          .window = window.key,
          .window_region = zones.KeyBeneathWindows(),
          .window_access = window.access};
}

}  // namespace urxe::fuzz
