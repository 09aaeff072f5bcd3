// The framing of a uverbs command that is written to the device.
#ifndef URXE_EMULATOR_SYSCALLS_UVERBS_COMMAND_H_
#define URXE_EMULATOR_SYSCALLS_UVERBS_COMMAND_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "emulator/memory/user_memory.h"
#include "emulator/os/result.h"

namespace urxe::syscalls {

// The least that a command's request and response take.
struct CommandSizes {
  size_t request;
  size_t response;
};

// A request and the place for its response, each in the core's part and the driver's.
class Command {
 public:
  // The command's number, with the flag for an extended one.
  static Result<uint32_t> NumberOf(std::span<const std::byte> written);
  // Checks the lengths as the kernel does, and that the response can be stored.
  static Result<Command> Frame(std::span<const std::byte> written, CommandSizes sizes);

  // What the caller left out reads as zero.
  template <typename T>
  T Request() const {
    return Padded<T>(request_);
  }
  template <typename T>
  T DriverRequest() const {
    return Padded<T>(driver_request_);
  }

  size_t ResponseRoom() const { return response_.size; }
  size_t DriverResponseRoom() const { return driver_response_.size; }

  // What the caller has no room for is cut off.
  template <typename T>
  Result<> Respond(const T& response) const {
    return Store(response_, std::as_bytes(std::span(&response, 1)));
  }
  template <typename T, typename Driver>
  Result<> Respond(const T& response, const Driver& driver) const {
    if (auto stored = Respond(response); !stored) return stored;
    return Store(driver_response_, std::as_bytes(std::span(&driver, 1)));
  }

 private:
  template <typename T>
  static T Padded(std::span<const std::byte> bytes) {
    T value{};
    std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof(T)),
                reinterpret_cast<std::byte*>(&value));
    return value;
  }
  static Result<> Store(memory::UserRange to, std::span<const std::byte> bytes);
  static Result<Command> FramePlain(std::span<const std::byte> written, CommandSizes sizes);
  static Result<Command> FrameExtended(std::span<const std::byte> written, CommandSizes sizes);

  std::span<const std::byte> request_;
  std::span<const std::byte> driver_request_;
  memory::UserRange response_;
  memory::UserRange driver_response_;
};

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_UVERBS_COMMAND_H_
