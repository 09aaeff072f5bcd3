// Hardware's providers fill in only the fields of a completion that verbs define.
#ifndef URXE_EMULATOR_VERBS_UNDEFINED_FIELDS_H_
#define URXE_EMULATOR_VERBS_UNDEFINED_FIELDS_H_

#include <cstdint>

#include "kabi/urxe.h"

namespace urxe::verbs {

// Puts junk into the others. `wc_fields` are those that the CQ was asked for.
void SpoilUndefinedFields(kabi::TimedCompletion& entry, uint64_t wc_fields);

}  // namespace urxe::verbs

#endif  // URXE_EMULATOR_VERBS_UNDEFINED_FIELDS_H_
