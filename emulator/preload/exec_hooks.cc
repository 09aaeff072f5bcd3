// The calls that start a program. It gets the device whatever its environment, or else a warning.
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "emulator/kernel/reach.h"
#include "emulator/preload/hook.h"
#include "emulator/preload/loader.h"
#include "emulator/preload/run_environment.h"

namespace urxe::preload {
namespace {

using Words = char* const*;
using Actions = const posix_spawn_file_actions_t*;

template <typename... Args>
void Warn(const char* format, Args... args) {
  std::array<char, 512> line{};
  std::snprintf(line.data(), line.size(), format, args...);
  std::ignore = write(STDERR_FILENO, line.data(), std::strlen(line.data()));
}

// Most static programs have nothing to do with RDMA.
void WarnIfStatic(const char* path) {
  if (RunDirectory() == nullptr || path == nullptr) return;
  const kernel::ProgramTraits traits = kernel::TraitsOfFile(path);
  if (!traits.is_static) return;
  if (traits.has_verbs) {
    Warn(
        "urxe: warning: \"%.300s\" is statically linked, so it does not get the device; link it "
        "dynamically\n",
        path);
  } else if (traits.reads_sysfs && !kernel::IsTreeMounted(RunDirectory())) {
    Warn(
        "urxe: warning: \"%.300s\" is statically linked, so it finds no device in /sys; give `urxe "
        "run` --mount\n",
        path);
  }
}

void SearchAndWarn(const char* name) {
  if (std::strchr(name, '/') != nullptr) return WarnIfStatic(name);
  const char* search = std::getenv("PATH");
  for (std::string_view rest = search != nullptr ? search : "/bin:/usr/bin"; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    std::array<char, PATH_MAX> path{};
    std::snprintf(path.data(), path.size(), "%.*s%s%s", static_cast<int>(folder.size()),
                  folder.data(), folder.empty() ? "" : "/", name);
    if (access(path.data(), X_OK) == 0) return WarnIfStatic(path.data());
  }
}

// Go reads files by its own system calls. Only now, before its runtime starts, can the process
// still change its namespaces.
[[gnu::constructor]] void MountForGo() {
  if (RunDirectory() == nullptr) return;
  const int program_errno = errno;
  const kernel::ProgramTraits traits = kernel::TraitsOfFile("/proc/self/exe");
  const bool wanted = traits.is_go && (traits.has_verbs || traits.reads_sysfs);
  const kernel::Emulator* emulator = wanted ? LoadEmulator() : nullptr;
  const int error = emulator != nullptr ? emulator->mount_tree() : 0;
  if (error != 0 && traits.reads_sysfs) {
    Warn(
        "urxe: warning: %.200s is a Go program, which finds the device only through libibverbs "
        "here, and not in /sys (%s); allow user namespaces, or give root CAP_SYS_ADMIN\n",
        program_invocation_short_name, std::strerror(error));
  }
  errno = program_errno;
}

// Calls `call` with the words of execl and its kin. `rest` is left behind their null pointer.
template <typename Call>
int WithList(const char* first, va_list& rest, Call call) {
  va_list again;
  va_copy(again, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(again, const char*)) ++count;
  va_end(again);
  auto* words = static_cast<const char**>(alloca(count * sizeof(char*)));
  words[0] = first;
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(rest, const char*);
  return call(const_cast<Words>(words));
}

// glibc gives the shell of these the process's own environment.
template <typename Call>
auto WithOwnEnvironmentComplete(Call call) {
  const size_t size = RoomToComplete(environ);
  // Never freed, since another thread may be reading it.
  void* room = size != 0 ? std::malloc(size) : nullptr;
  if (room == nullptr) return call();
  char** const own = environ;
  char** const complete = environ = Complete(own, room);
  const auto result = call();
  if (environ == complete) environ = own;
  return result;
}

}  // namespace

URXE_HOOK(int, execve, (const char* path, Words words, Words environment)) {
  WarnIfStatic(path);
  return WithRunVariables(environment,
                          [&](Words whole) { return next_execve(path, words, whole); });
}

URXE_HOOK(int, execvpe, (const char* name, Words words, Words environment)) {
  SearchAndWarn(name);
  return WithRunVariables(environment,
                          [&](Words whole) { return next_execvpe(name, words, whole); });
}

URXE_HOOK(int, fexecve, (int fd, Words words, Words environment)) {
  return WithRunVariables(environment, [&](Words whole) { return next_fexecve(fd, words, whole); });
}

URXE_EXPORT(int, execveat,
            (int directory, const char* path, Words words, Words environment, int flags)) {
  return WithRunVariables(environment, [&](Words whole) {
    return static_cast<int>(syscall(SYS_execveat, directory, path, words, whole, flags));
  });
}

URXE_EXPORT(int, execv, (const char* path, Words words)) {
  return Hookexecve(path, words, environ);
}

URXE_EXPORT(int, execvp, (const char* name, Words words)) {
  return Hookexecvpe(name, words, environ);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define URXE_EXEC_LIST(name, hook, environment)                                                \
  URXE_EXPORT(int, name, (const char* program, const char* first, ...)) {                      \
    va_list rest;                                                                              \
    va_start(rest, first);                                                                     \
    const int result =                                                                         \
        WithList(first, rest, [&](Words words) { return hook(program, words, environment); }); \
    va_end(rest);                                                                              \
    return result;                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)
URXE_EXEC_LIST(execl, Hookexecve, environ)
URXE_EXEC_LIST(execlp, Hookexecvpe, environ)
URXE_EXEC_LIST(execle, Hookexecve, va_arg(rest, Words))

URXE_HOOK(int, posix_spawn,
          (pid_t * child, const char* path, Actions actions, const posix_spawnattr_t* attributes,
           Words words, Words environment),
          "GLIBC_2.15") {
  WarnIfStatic(path);
  return WithRunVariables(environment, [&](Words whole) {
    return next_posix_spawn(child, path, actions, attributes, words, whole);
  });
}

URXE_HOOK(int, posix_spawnp,
          (pid_t * child, const char* name, Actions actions, const posix_spawnattr_t* attributes,
           Words words, Words environment),
          "GLIBC_2.15") {
  SearchAndWarn(name);
  return WithRunVariables(environment, [&](Words whole) {
    return next_posix_spawnp(child, name, actions, attributes, words, whole);
  });
}

URXE_HOOK(int, system, (const char* line)) {
  return WithOwnEnvironmentComplete([&] { return next_system(line); });
}

URXE_HOOK(FILE*, popen, (const char* line, const char* mode)) {
  return WithOwnEnvironmentComplete([&] { return next_popen(line, mode); });
}

}  // namespace urxe::preload
