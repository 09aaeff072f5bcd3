// What create_qp accepts, and what it grants.
#pragma once

#include "emulator/process/device.h"
#include "emulator/verbs/qp_sizing.h"
#include "kabi/urxe.h"

namespace urxe::verbs {

// The sizes of a queue that the QP does not have mean nothing.
QpCapacities AskedFor(const ib_uverbs_ex_create_qp& request);

// Returns the capacities that the QP gets. A queue that it does not have gets none.
Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile,
                                   const std::optional<QpCapacities>& sized);

void NoteCreation(const ib_uverbs_ex_create_qp& request, const kabi::CreateQpCommand& extension,
                  Usage& usage);

}  // namespace urxe::verbs
