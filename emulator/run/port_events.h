#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace urxe::run {

struct alignas(4) PortEvent {
  // As enum ibv_event_type.
  enum class Type : uint16_t {
    kActive = 9,
    kError = 10,
    kLidChange = 11,
    kPkeyChange = 12,
    kGidChange = 18,
  };

  Type type;
  uint8_t node;  // Of the device.
  uint8_t port;
};

// The latest events of a host's ports, in memory that a run's processes share. It has one writer.
class PortEvents {
 public:
  void Announce(PortEvent event);

  // The event after the first `taken`, which it advances. A reader that falls far behind loses the
  // oldest.
  std::optional<PortEvent> Next(uint32_t& taken) const;

  // Sleep returns once there has been an event or a wake-up since `epoch` was read. It may also
  // return spuriously.
  uint32_t Epoch() const { return epoch_; }
  void Sleep(uint32_t epoch);
  void WakeThisProcess();
  void WakeAll();

 private:
  void Wake(uint32_t sleepers);

  std::atomic<uint32_t> epoch_;
  std::atomic<uint32_t> count_;
  std::array<std::atomic<PortEvent>, 1024> latest_;
};

}  // namespace urxe::run
