#ifndef URXE_PROVIDER_CONTEXT_H_
#define URXE_PROVIDER_CONTEXT_H_

#include "kabi/urxe.h"

namespace urxe::provider {

// Valid once a device has been opened.
const kabi::DataPath& DataPath();

}  // namespace urxe::provider

#endif  // URXE_PROVIDER_CONTEXT_H_
