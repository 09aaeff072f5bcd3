#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "emulator/link/frame.h"

namespace urxe::fabric {

// The replies that a process owes, in memory shared with the broker. If it dies, by whatever
// means, the broker sends them: a peer whose message arrived always learns so.
struct PendingAcks {
  static constexpr uint32_t kCapacity = 64;

  struct Reply {
    link::Frame AsFrame() const {
      return {route,
              std::span(packet).first(std::clamp<size_t>(size, wire::kBthSize, packet.size()))};
    }

    wire::Route route;
    uint8_t size;
    std::array<std::byte, 24> packet;
  };

  struct Page {
    // A reply counts only once it is written whole.
    std::atomic<uint32_t> count;
    std::array<Reply, kCapacity> replies;
  };

  // The broker sends both pages. With two, a list can be replaced while each reply stays on one.
  std::array<Page, 2> pages;
};

}  // namespace urxe::fabric
