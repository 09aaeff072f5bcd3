// What create_qp and modify_qp accept.
#ifndef URXE_EMULATOR_DEVICE_QP_RULES_H_
#define URXE_EMULATOR_DEVICE_QP_RULES_H_

#include <cstdint>

#include "emulator/device/device.h"
#include "kabi/urxe.h"

namespace urxe::device {

using QpCapacities = ib_uverbs_qp_cap;

// EINVAL if it is more.
Result<> AtMost(std::string_view name, uint64_t value, uint64_t limit);

// Returns the capacities that the QP gets, which are at least those asked for, except that a queue
// which it does not have gets none.
Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile);

// Of the mask's attributes, those that a QP of this type takes notice of.
uint32_t HeededAttributes(uint32_t mask, kabi::QpType type);

// Returns the state that the QP goes to.
Result<kabi::QpState> CheckModification(const ib_uverbs_modify_qp& request, kabi::QpType type,
                                        kabi::QpState state, const Device& device);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_QP_RULES_H_
