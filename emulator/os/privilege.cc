#include "emulator/os/privilege.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include <linux/capability.h>

#include "emulator/os/fd.h"

namespace urxe {
namespace {

uint64_t Privileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  syscall(SYS_capget, &header, sets.data());
  return uint64_t{sets[1].effective} << 32 | sets[0].effective;
}

}  // namespace

bool HasPrivilege(int capability) { return (Privileges() >> capability & 1) != 0; }
bool HasAnyPrivilege() { return Privileges() != 0; }

bool InInitialUserNamespace() {
  constexpr ino_t kInitial = 0xEFFFFFFD;
  struct stat own {};
  return stat("/proc/thread-self/ns/user", &own) != 0 || own.st_ino == kInitial;
}

Result<bool> EnterNamespaces(int kinds) {
  const bool may_configure = (kinds & CLONE_NEWNET) == 0 || HasPrivilege(CAP_NET_ADMIN);
  if (may_configure && unshare(kinds) == 0) return false;
  const std::array<std::pair<const char*, std::string>, 3> settings{{
      {"/proc/self/setgroups", "deny"},
      {"/proc/self/uid_map", fmt::format("{0} {0} 1", geteuid())},
      {"/proc/self/gid_map", fmt::format("{0} {0} 1", getegid())},
  }};
  if (unshare(CLONE_NEWUSER | kinds) != 0) return Cannot("make a user namespace");
  for (const auto& [path, text] : settings) {
    const Fd file(open(path, O_WRONLY | O_CLOEXEC));
    if (!file || write(*file, text.data(), text.size()) < 0)
      return Cannot("enter a user namespace");
  }
  return true;
}

void DropPrivileges() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> none{};
  syscall(SYS_capset, &header, none.data());
}

}  // namespace urxe
