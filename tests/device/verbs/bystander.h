// A library with fork handlers and memory hooks, as allocators and registration caches have. It is
// loaded behind urxe's, and its constructor runs first.
#ifndef URXE_TESTS_DEVICE_VERBS_BYSTANDER_H_
#define URXE_TESTS_DEVICE_VERBS_BYSTANDER_H_

#include <functional>

namespace urxe::test {

// Each is called at most once.
struct Bystander {
  std::function<void()> before_fork;
  std::function<void()> in_child;
  std::function<void()> before_mremap;
};

[[gnu::visibility("default")]] Bystander& TheBystander();

}  // namespace urxe::test

#endif  // URXE_TESTS_DEVICE_VERBS_BYSTANDER_H_
