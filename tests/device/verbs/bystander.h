// A library with fork handlers and memory hooks, as allocators and registration caches have. It is
// loaded behind urxe's, and its constructor runs first.
#pragma once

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
