#include "emulator/os/privilege.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include <linux/capability.h>

namespace urxe {

bool HasPrivilege(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

bool InInitialUserNamespace() {
  constexpr ino_t kInitial = 0xEFFFFFFD;
  struct stat own {};
  return stat("/proc/thread-self/ns/user", &own) != 0 || own.st_ino == kInitial;
}

}  // namespace urxe
