#pragma once

#include "kabi/urxe.h"

namespace urxe::provider {

// Valid once a device has been opened.
const kabi::DataPath& DataPath();

}  // namespace urxe::provider
