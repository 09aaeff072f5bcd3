#include "emulator/net/faulty_link.h"

#include <unistd.h>

namespace urxe::net {

FaultyLink::FaultyLink(run::RunState& run, const run::RunDirectory& directory, Clock clock,
                       Deliver to_link, Deliver to_device)
    : run_(run),
      clock_(clock),
      pid_(getpid()),
      outward_([this, to_link = std::move(to_link)](const link::Frame& frame) {
        if (IsCut()) return;
        run_.faults.Sent().Add(frame);
        if (capture_) capture_->OnSent(frame);
        to_link(frame);
      }),
      inward_([this, to_device = std::move(to_device)](const link::Frame& frame) {
        if (IsCut()) return;
        if (capture_) capture_->OnReceived(frame);
        to_device(frame);
      }) {
  if (auto capture = link::Capture::Join(directory.CaptureState())) capture_ = std::move(*capture);
}

void FaultyLink::Send(const link::Frame& frame, wire::Qpn source) {
  outward_.Carry(frame, run_.faults.ImpairmentFor(frame.packet, source), clock_());
}

void FaultyLink::Receive(const link::Frame& frame) {
  const bool exempt = frame.damaged || run_.faults.Sent().Has(frame);
  inward_.Carry(frame,
                exempt ? link::Impairment{} : run_.faults.ImpairmentFor(frame.packet, wire::Qpn{}),
                clock_());
}

void FaultyLink::OnTimer(Time now) {
  outward_.OnTimer(now);
  inward_.OnTimer(now);
}

}  // namespace urxe::net
