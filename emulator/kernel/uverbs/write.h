// The commands that are written to the device.
#pragma once

#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel::uverbs {

// Checks the framing as the kernel does, and runs the command.
Result<> RunWritten(Call& call, std::span<const std::byte> written);

// The same for one that an ioctl has brought in its parts. The driver's are in the call.
Result<> RunInvoked(Call& call, uint64_t number, std::span<const std::byte> request,
                    memory::UserRange response);

}  // namespace urxe::kernel::uverbs
