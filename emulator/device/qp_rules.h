// What create_qp, modify_qp and the posting verbs accept.
#ifndef URXE_EMULATOR_DEVICE_QP_RULES_H_
#define URXE_EMULATOR_DEVICE_QP_RULES_H_

#include <cstdint>

#include "emulator/device/device.h"
#include "kabi/urxe.h"

namespace urxe::device {

struct QpCapacities {
  uint32_t max_send_wr;
  uint32_t max_recv_wr;
  uint32_t max_send_sge;
  uint32_t max_recv_sge;
  uint32_t max_inline_data;
};

// Returns the capacities that the QP gets, which are at least those asked for.
Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile);

// Returns the state that the QP goes to.
Result<kabi::QpState> CheckModification(const ib_uverbs_modify_qp& request, kabi::QpState state,
                                        const Device& device);

Result<> CheckSend(const kabi::SendRequest& request, kabi::PostApi api,
                   const QpCapacities& capacities);

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_QP_RULES_H_
