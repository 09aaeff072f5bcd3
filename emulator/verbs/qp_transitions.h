// What modify_qp accepts.
#pragma once

#include "emulator/process/device.h"

namespace urxe::verbs {

// Of the mask's attributes, those that a QP of this type takes notice of.
uint32_t HeededAttributes(uint32_t mask, kabi::QpType type);

// Returns the state that the QP goes to.
Result<kabi::QpState> CheckModification(const ib_uverbs_modify_qp& request, kabi::QpType type,
                                        kabi::QpState state, const run::PortState& port,
                                        process::Device& device);

void NoteModification(const ib_uverbs_modify_qp& request, Usage& usage);

}  // namespace urxe::verbs
