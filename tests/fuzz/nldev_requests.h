#pragma once

#include "tests/fuzz/input.h"

namespace urxe::fuzz {

int OpenNetlink();
// A request of RDMA netlink, with attributes that it may want, and perhaps spoiled.
Data PickNldevRequest(Input& input);
// Reads all that has come. Each answer must be whole messages.
void CheckAnswers(int fd);

}  // namespace urxe::fuzz
