// Verbs that the device lacks. libibverbs would refuse them silently; passed on, the emulator
// refuses them, and --explain shows it.
#pragma once

#include <cstdint>

#include "provider/command.h"

namespace urxe::provider {

inline const ibv_context* ContextOf(const ibv_context* context) { return context; }
inline const ibv_context* ContextOf(const auto* object) { return object->context; }

// Stands in for any operation whose first argument is an Object, and whose result is a pointer. The
// command is an extended one.
template <uint32_t kCommand, typename Object>
void* Missing(Object* object) {
  Concatenation(
      ib_uverbs_cmd_hdr{kCommand | IB_USER_VERBS_CMD_FLAG_EXTENDED, sizeof(ib_uverbs_cmd_hdr) / 4})
      .WriteTo(ContextOf(object));
  return nullptr;
}

}  // namespace urxe::provider
