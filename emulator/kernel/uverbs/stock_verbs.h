// A stock provider polls, and may post, without telling the kernel. All work would then fall to the
// engine's thread, which needs a processor of its own to keep up with a program that spins. So we
// wrap those verbs in its context: each does what it did, and then lends us its thread.
#pragma once

#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel::uverbs {

// `cq` is the user handle of a new CQ. Does nothing unless that is an ibv_cq of this descriptor.
void WrapStockVerbs(const Call& call, uintptr_t cq);

}  // namespace urxe::kernel::uverbs
