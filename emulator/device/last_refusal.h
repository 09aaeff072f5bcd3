#ifndef URXE_EMULATOR_DEVICE_LAST_REFUSAL_H_
#define URXE_EMULATOR_DEVICE_LAST_REFUSAL_H_

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <string_view>

namespace urxe::device {

// The latest line of --explain that names a cause, kept whether or not it is printed. It lies in
// shared memory, and a writer may be killed at any point.
class LastRefusal {
 public:
  void Set(std::string_view line);
  // Empty if nothing has been refused. For when the run's processes have ended.
  std::string Get() const;
  std::chrono::steady_clock::time_point When() const { return when_; }

 private:
  // Each writer fills a place of its own, and then names it.
  std::atomic<uint32_t> taken_;
  std::atomic<uint32_t> latest_;  // The place plus one.
  std::atomic<std::chrono::steady_clock::time_point> when_;
  std::array<std::array<char, 384>, 8> places_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_LAST_REFUSAL_H_
