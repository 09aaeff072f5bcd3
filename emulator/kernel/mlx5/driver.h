// The mlx5 driver's part of the uverbs commands.
#pragma once

#include <memory>

#include "emulator/kernel/mlx5/doorbells.h"
#include "emulator/kernel/uverbs/vendor_driver.h"

namespace urxe::kernel::mlx5 {

// For one open descriptor.
std::unique_ptr<uverbs::VendorDriver> NewDriver(Doorbells& doorbells);

}  // namespace urxe::kernel::mlx5
