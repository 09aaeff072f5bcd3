// What a QP is granted, given what was asked for.
#pragma once

#include <cstdint>

#include "emulator/profile/profile.h"
#include "kabi/uverbs.h"

namespace urxe::verbs {

using QpCapacities = ib_uverbs_qp_cap;

// `operations` are the kabi::kOp* that it may be asked to do.
Result<QpCapacities> Grant(QpCapacities asked, kabi::QpType type, uint64_t operations,
                           const Profile& profile);

// How many inline bytes really fit.
uint32_t InlineRoom(const QpCapacities& granted, const Profile& profile);

// The part of Grant that holds even if the provider sizes the queues.
Result<> CheckSges(const QpCapacities& asked, const Profile& profile);

// What an SRQ is granted.
uint32_t SrqSges(uint32_t asked, const Profile& profile);

}  // namespace urxe::verbs
