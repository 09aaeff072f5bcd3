#include "emulator/net/faulty_link.h"

#include <unistd.h>

namespace urxe::net {

FaultyLink::FaultyLink(run::RunState& run, const run::HostState& host,
                       const run::RunDirectory& directory, Clock clock, Deliver to_link,
                       Deliver to_device)
    : run_(run),
      host_(host),
      clock_(clock),
      pid_(getpid()),
      outward_([this, to_link = std::move(to_link)](const link::Frame& frame) {
        if (IsCut(frame.route)) return;
        run_.faults.Sent().Add(frame);
        if (capture_) capture_->OnSent(frame);
        to_link(frame);
      }),
      inward_([this, to_device = std::move(to_device)](const link::Frame& frame) {
        if (IsCut(frame.route)) return;
        if (capture_) capture_->OnReceived(frame);
        to_device(frame);
      }) {
  if (auto capture = link::Capture::Join(directory.CaptureState())) capture_ = std::move(*capture);
}

bool FaultyLink::IsCut(const wire::Route& route) const {
  if (!run_.outages.any) return false;
  const std::optional<run::Attachment> from = run_.Find(route.source);
  const std::optional<run::Attachment> to = run_.Find(route.destination);
  return run_.outages.IsCutOff(host_.index, pid_) || (from && from->IsCut()) ||
         (to && to->IsCut()) ||
         (from && to && run_.outages.AreParted(from->host.index, to->host.index));
}

link::Impairment FaultyLink::ImpairmentFor(const link::Frame& frame, wire::Qpn source) const {
  if (!run_.faults.AreOnPackets()) return {};
  const auto site_of = [&](const wire::Address& address) {
    const std::optional<run::Attachment> found = run_.Find(address);
    return found ? found->Names() : run::Site{};
  };
  return run_.faults.ImpairmentFor(frame.packet, source, site_of(frame.route.source),
                                   site_of(frame.route.destination));
}

// Each packet of a train meets its own fate, which `draw` returns.
void FaultyLink::Carry(link::FaultQueue& queue, const link::Frame& frame, auto draw) {
  const Time now = clock_();
  uint32_t spared = 0;
  link::Impairment first = draw();
  if (frame.count == 1) return queue.Carry(frame, first, now);
  while (!first.Any() && ++spared < frame.count) first = draw();
  // The capture and the frames that wait to be overtaken count single packets.
  if (spared >= frame.count && !capture_ && queue.Empty()) return queue.Carry(frame, {}, now);
  std::array<std::byte, wire::kMaxPacketSize> room;
  uint32_t index = 0;
  link::Uncouple(
      frame, [&] { return std::span(room); },
      [&](const link::Frame& each) {
        queue.Carry(each,
                    index < spared    ? link::Impairment{}
                    : index == spared ? first
                                      : draw(),
                    now);
        ++index;
      });
}

void FaultyLink::Send(const link::Frame& frame, wire::Qpn source) {
  Carry(outward_, frame, [&] { return ImpairmentFor(frame, source); });
}

void FaultyLink::Receive(const link::Frame& frame) {
  const bool exempt = frame.damaged || run_.faults.Sent().Has(frame);
  Carry(inward_, frame,
        [&] { return exempt ? link::Impairment{} : ImpairmentFor(frame, wire::Qpn{}); });
}

void FaultyLink::OnTimer(Time now) {
  outward_.OnTimer(now);
  inward_.OnTimer(now);
}

}  // namespace urxe::net
