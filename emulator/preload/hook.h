// Standing in for a function of libc.
#pragma once

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <atomic>

namespace urxe::preload {

inline bool IsInLibc(const void* function) {
  Dl_info library{};
  Dl_info libc{};
  dladdr(function, &library);
  dladdr(reinterpret_cast<void*>(gnu_get_libc_version), &libc);
  return library.dli_fbase == libc.dli_fbase;
}

// The function that a hook hides. Constant-initialised: hooks can run before any constructor.
template <typename Function>
class Next {
 public:
  // Before glibc 2.36, dlsym finds the oldest version of a function, so name the one that is meant.
  constexpr explicit Next(const char* name, const char* version = nullptr)
      : name_(name), version_(version) {}

  bool IsResolved() const { return function_.load(std::memory_order_relaxed) != nullptr; }
  // Null if glibc is too old to have it.
  Function* Resolve() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function != nullptr || missing_.load(std::memory_order_relaxed)) return function;
    void* found = dlsym(RTLD_NEXT, name_);
    // dlvsym would pass over a library that has no versions, such as a sanitizer.
    void* versioned =
        version_ != nullptr && IsInLibc(found) ? dlvsym(RTLD_NEXT, name_, version_) : nullptr;
    function = reinterpret_cast<Function*>(versioned != nullptr ? versioned : found);
    function_.store(function, std::memory_order_relaxed);
    missing_.store(function == nullptr, std::memory_order_relaxed);
    // A success clears our failure, which the program must not find. dlerror would allocate.
    if (found == nullptr || (version_ != nullptr && versioned == nullptr))
      dlsym(RTLD_NEXT, "getpid");
    return function;
  }

  template <typename... Args>
  auto operator()(Args... args) {
    return Resolve()(args...);
  }

 private:
  const char* name_;
  const char* version_;
  std::atomic<Function*> function_ = nullptr;
  std::atomic<bool> missing_ = false;
};

// dlsym is not async-signal-safe, so what can be looked up at start-up is.
struct ResolveEarly {
  template <typename Function>
  explicit ResolveEarly(Next<Function>& next) {
    next.Resolve();
  }
};

}  // namespace urxe::preload

// NOLINTBEGIN(bugprone-macro-parentheses)

// Begins the definition of a function that is exported as `name`. In C++ it has another name, and
// so inherits no attribute, such as nonnull, from libc's declaration.
#define URXE_EXPORT(result, name, parameters)                                            \
  extern "C" [[gnu::visibility("default")]] result Hook##name parameters __asm__(#name); \
  result Hook##name parameters

// The same, and next_NAME calls the function that it hides, of the version that may follow.
#define URXE_HOOK(result, name, parameters, ...)                                             \
  static constinit ::urxe::preload::Next<result parameters> next_##name(#name __VA_OPT__(, ) \
                                                                            __VA_ARGS__);    \
  static const ::urxe::preload::ResolveEarly resolve_##name(next_##name);                    \
  URXE_EXPORT(result, name, parameters)

// Exports a hook under a second name, such as its 64-bit one.
#define URXE_ALIAS(alias, name) \
  __asm__(".globl " #alias "\n.type " #alias ", %function\n.set " #alias ", " #name)

// NOLINTEND(bugprone-macro-parentheses)
