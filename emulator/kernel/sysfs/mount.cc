#include "emulator/kernel/sysfs/mount.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/reach.h"
#include "emulator/kernel/sysfs/files.h"
#include "emulator/os/privilege.h"

namespace urxe::kernel {
namespace {

namespace fs = std::filesystem;

// In a covered /dev, the real one.
constexpr const char* kReal = ".real";

// The machine's entries of these names are hidden, as are those of a run around this one.
bool IsOfRdma(const std::string& name) {
  return name.starts_with("infiniband") || name == "rdma_cm" ||
         name.find(kPciDomain) != std::string::npos;
}

// Copies a link, and mounts anything else.
Result<> Attach(const fs::path& source, const fs::path& target) {
  std::error_code error;
  if (fs::is_symlink(source, error)) return WriteLink(target, fs::read_symlink(source, error));
  if ((fs::is_directory(source, error) ? mkdir(target.c_str(), 0755)
                                       : mknod(target.c_str(), S_IFREG | 0644, 0)) != 0 ||
      mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0)
    return Cannot("mount " + target.string());
  return {};
}

// Gives the folder the entries of `ours` too. Nothing can be added to one of sysfs, so it is
// covered with another.
Result<> Graft(const fs::path& ours, const fs::path& folder, const fs::path& workshop) {
  std::error_code error;
  std::vector<fs::path> added;
  for (const fs::directory_entry& entry : fs::directory_iterator(ours, error)) {
    const fs::path name = entry.path().filename();
    if (IsOfRdma(name) || !fs::exists(folder / name, error)) {
      added.push_back(name);
    } else if (entry.is_directory(error) && !entry.is_symlink(error) &&
               !fs::equivalent(entry, folder / name, error)) {
      if (auto done = Graft(entry, folder / name, workshop); !done) return done;
    }
  }
  if (added.empty()) return {};

  // It is filled elsewhere, since the run's own files may lie in the folder.
  if (mount("urxe", workshop.c_str(), "tmpfs", 0, "mode=755") != 0)
    return Cannot("mount " + workshop.string());
  // Whoever removes the run's directory must not get through to the real files.
  const auto detach = [](const fs::path* path) { umount2(path->c_str(), MNT_DETACH); };
  const std::unique_ptr<const fs::path, decltype(detach)> after_a_failure(&workshop, detach);
  // Or it would be copied into itself, with /dev/shm.
  mount(nullptr, workshop.c_str(), nullptr, MS_UNBINDABLE, nullptr);
  Result<> done;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path name = entry.path().filename();
    if (!done || IsOfRdma(name) || name == kReal) continue;
    // Mounted by itself, /dev/ptmx would lose sight of /dev/pts.
    done = entry.path() == "/dev/ptmx" ? WriteLink(workshop / name, kReal / name)
                                       : Attach(entry, workshop / name);
  }
  for (const fs::path& name : added) {
    if (done) done = Attach(ours / name, workshop / name);
  }
  if (done && folder == "/dev")
    done = Attach(fs::exists(folder / kReal, error) ? folder / kReal : folder, workshop / kReal);
  mount(nullptr, workshop.c_str(), nullptr, MS_PRIVATE, nullptr);
  mount(nullptr, workshop.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr);
  if (done && mount(workshop.c_str(), folder.c_str(), nullptr, MS_MOVE, nullptr) != 0)
    return Cannot("mount " + folder.string());
  return done;
}

// Returns whether that took a user namespace.
Result<bool> EnterOwnMounts() {
  return EnterNamespaces(CLONE_NEWNS).and_then([](bool as_user) -> Result<bool> {
    if (mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return Cannot("mount /");
    return as_user;
  });
}

}  // namespace

Result<> CheckMountable() {
  // With no signal at its end, so that the program never learns of it.
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child == 0) {
    const bool privileged = HasAnyPrivilege();
    const Result<bool> as_user = EnterOwnMounts();
    _exit(!as_user ? as_user.error().error : *as_user && privileged ? ECANCELED : 0);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) < 0)
    return Cannot("start a process");
  errno = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
  if (errno == ECANCELED)
    return Refuse(
        EPERM,
        "without CAP_SYS_ADMIN, a mount namespace would cost the process its other privileges");
  return errno == 0 ? Result<>() : Cannot("make a mount namespace");
}

Result<> MountTree(const run::RunDirectory& directory, run::HostState& host) {
  if (IsTreeMounted(directory.path.c_str())) return {};
  // First, since AppArmor lets a process into a user namespace where it can then do nothing.
  Result<bool> as_user = CheckMountable().and_then(EnterOwnMounts);
  if (!as_user) return Pass(as_user);

  const fs::path ours = directory.path;
  const fs::path workshop = ours / "workshop";
  mkdir(workshop.c_str(), 0755);
  Result<> done = Graft(ours / "sys", "/sys", workshop).and_then([&] {
    return Graft(ours / "dev", "/dev", workshop);
  });
  if (*as_user) DropPrivileges();
  host.has_direct_readers = true;
  host.port_events.WakeAll();
  return done;
}

Refusal WithRemedy(std::string_view who, Refusal refusal) {
  const int error = refusal.error;
  if (error != EPERM && error != EACCES && error != ENOSPC && error != ENOSYS) return refusal;
  refusal.cause += fmt::format(
      "\n  {} needs user namespaces, which are forbidden here."
      "\n  In Docker, add --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
      " --security-opt systempaths=unconfined."
      "\n  On Ubuntu 24.04, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
      "\n  Elsewhere, `sysctl user.max_user_namespaces` and its kin must not be 0.",
      who);
  return refusal;
}

}  // namespace urxe::kernel
