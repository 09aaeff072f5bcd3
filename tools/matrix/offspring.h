#ifndef URXE_TOOLS_MATRIX_OFFSPRING_H_
#define URXE_TOOLS_MATRIX_OFFSPRING_H_

#include <sys/types.h>

#include <vector>

namespace urxe::matrix {

// The processes that descend from this one from now on, also those that detach themselves.
class Offspring {
 public:
  Offspring();

  // Less janitors and brokers, which clean up and end by themselves.
  std::vector<pid_t> Living() const;

 private:
  // Those that were there before, such as the tee of `urxe matrix > >(tee log)`.
  std::vector<pid_t> inherited_;
};

}  // namespace urxe::matrix

#endif  // URXE_TOOLS_MATRIX_OFFSPRING_H_
