// What create_qp accepts, and what it grants.
#ifndef URXE_EMULATOR_DEVICE_QP_CREATION_H_
#define URXE_EMULATOR_DEVICE_QP_CREATION_H_

#include "emulator/device/device.h"
#include "kabi/urxe.h"

namespace urxe::device {

using QpCapacities = ib_uverbs_qp_cap;

// Returns the capacities that the QP gets. A queue that it does not have gets none.
Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile);

void NoteCreation(const ib_uverbs_ex_create_qp& request, const kabi::CreateQpCommand& extension,
                  Usage& usage);

// How many inline bytes really fit.
uint32_t InlineRoom(const QpCapacities& granted, const Profile& profile);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_QP_CREATION_H_
