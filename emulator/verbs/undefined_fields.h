// Hardware's providers fill in only the fields of a completion that verbs define.
#pragma once

#include <cstdint>

#include "kabi/urxe.h"

namespace urxe::verbs {

// Puts junk into the others. `wc_fields` are those that the CQ was asked for.
void SpoilUndefinedFields(kabi::TimedCompletion& entry, uint64_t wc_fields);

}  // namespace urxe::verbs
