#pragma once

namespace urxe::launch {

// Forks. The parent reaps, passes signals on and exits as the child does. Only the child returns,
// and it has no children.
void StepDown();

// The first process of a container inherits every orphan, and a command that waits for all its
// children would wait for our broker.
void StepDownIfInit();

}  // namespace urxe::launch
