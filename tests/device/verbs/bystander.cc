#include "tests/device/verbs/bystander.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

namespace urxe::test {
namespace {

void CallOnce(std::function<void()>& callback) {
  if (callback) std::exchange(callback, nullptr)();
}

[[gnu::constructor]] void WatchForks() {
  pthread_atfork([] { CallOnce(TheBystander().before_fork); }, nullptr,
                 [] { CallOnce(TheBystander().in_child); });
}

}  // namespace

Bystander& TheBystander() {
  static Bystander bystander;
  return bystander;
}

[[gnu::visibility("default")]] long Remap(void* start, size_t old_size, size_t size, int flags,
                                          void* target) __asm__("mremap");
long Remap(void* start, size_t old_size, size_t size, int flags, void* target) {
  CallOnce(TheBystander().before_mremap);
  return syscall(SYS_mremap, start, old_size, size, flags, target);
}

}  // namespace urxe::test
