#ifndef URXE_TOOLS_MATRIX_OFFSPRING_H_
#define URXE_TOOLS_MATRIX_OFFSPRING_H_

#include <sys/types.h>

#include <vector>

namespace urxe::matrix {

// From now on, this process's descendants are those that it starts, also if they detach themselves.
void AdoptOffspring();

// Less janitors and brokers, which clean up and end by themselves.
std::vector<pid_t> LivingOffspring();

}  // namespace urxe::matrix

#endif  // URXE_TOOLS_MATRIX_OFFSPRING_H_
