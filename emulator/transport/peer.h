#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "emulator/transport/host.h"

namespace urxe::transport {

// The socket at the other end of some QPs. RoCE assumes a lossless network and a socket's buffer is
// small, so those QPs share one window of bytes in flight, and send in round-robin turns.
class Peer {
 public:
  // What a packet takes of a socket's buffer, besides its payload.
  static constexpr uint32_t kPacketOverhead = 768;
  // The most that one turn sends: about one batch of the link.
  static constexpr uint32_t kTurnBytes = 64 << 10;

  class Sender {
   public:
    virtual void TakeTurn(Time now, size_t payload_bytes) = 0;

   protected:
    ~Sender() = default;

   private:
    friend Peer;
    bool waiting_ = false;
    uint64_t in_flight_ = 0;
  };

  explicit Peer(size_t socket_buffer);

  // States what the sender has in flight now, and whether it has more to send.
  void Update(Sender& sender, uint64_t in_flight, bool wants_turn);
  void Leave(Sender& sender);

  uint64_t Window() const { return bound_; }
  void OnDelivered(uint64_t cost);
  void OnLoss();

  // Gives out turns for as long as the window has room.
  void Serve(Time now);

  // The latest known overflow counts of both ends. See wire::Echo.
  struct Overflows {
    bool operator==(const Overflows&) const = default;

    uint32_t here = 0;
    uint32_t there = 0;
  } overflows;

 private:
  uint64_t ceiling_;
  uint64_t bound_;
  uint64_t in_flight_ = 0;
  std::deque<Sender*> waiting_;
};

}  // namespace urxe::transport
