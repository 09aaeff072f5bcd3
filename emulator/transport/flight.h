#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "emulator/transport/endpoint.h"
#include "emulator/transport/fifo.h"

namespace urxe::transport {

// A PSN that does not wrap. Its low 24 bits go on the wire.
using Sequence = uint64_t;

// A send WQE that has been given its PSNs.
struct Work {
  SendWqe wqe;
  Sequence first;
  uint32_t packets;
  uint32_t packet_cost;  // What each packet takes of the peer's window.
  // How many PSNs one request packet takes. A long READ is asked for in pieces of this many,
  // and their boundaries are fixed, so that a repeated request lies within the original.
  uint32_t piece;
  std::optional<Failure> failure;  // Reported once all before it have completed.

  Sequence End() const { return first + packets; }
  Sequence EndOfPiece(Sequence within) const;
};

// The requests that the requester has sent and the completer has not seen answered:
//
//   Unanswered() <= Next() <= Unsent()
//
// Next() falls back to Unanswered() to retransmit.
class Flight {
 public:
  explicit Flight(wire::Psn first)
      : unanswered_(first.Value()), next_(unanswered_), unsent_(unanswered_) {}

  Sequence Unanswered() const { return unanswered_; }
  Sequence Next() const { return next_; }
  Sequence Unsent() const { return unsent_; }
  bool AwaitsAnswer() const { return unanswered_ < unsent_; }

  // Between Unanswered() and Next(): the cost, and the requests that hold a max_rd_atomic credit.
  uint64_t Cost() const { return cost_; }
  uint32_t CreditsTaken() const { return credits_; }
  // How many WQEs before the current one hold one of the responder's resources. A long READ holds
  // one, however many pieces it is asked for in.
  uint32_t ResourcesTaken() const { return resources_; }

  size_t Size() const { return works_.Size(); }
  Work* Oldest() { return Size() == 0 ? nullptr : &works_[0]; }
  // The work that holds Next(); null when all have been sent.
  Work* Current() { return current_ < Size() ? &works_[current_] : nullptr; }
  // Append takes what has been written to Vacant, and gives it its first PSN. Only when there is no
  // current work.
  Work& Vacant() { return works_.Vacant(); }
  Work& Append();

  // A request packet of the current work has left, or a train of `count`.
  void Sent(uint8_t count);
  // The oldest work is answered up to `end`. If that is all of it, it leaves the flight.
  void Answered(Sequence end);
  void Rewind();

 private:
  Fifo<Work> works_;
  size_t current_ = 0;
  Sequence unanswered_;
  Sequence next_;
  Sequence unsent_;
  uint64_t cost_ = 0;
  uint32_t credits_ = 0;
  uint32_t resources_ = 0;
};

}  // namespace urxe::transport
