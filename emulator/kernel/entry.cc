#include "emulator/kernel/entry.h"

#include <pthread.h>

#include <new>
#include <system_error>

namespace urxe::kernel {
namespace {

// This TLS model never allocates, so a signal handler may read it.
[[gnu::tls_model("initial-exec")]] thread_local volatile bool inside;

}  // namespace

bool Entry::InProgress() { return inside; }

int Entry::ErrnoOf(const std::exception& exception) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) return ENOMEM;
  if (const auto* error = dynamic_cast<const std::system_error*>(&exception)) {
    const std::error_condition condition = error->code().default_error_condition();
    if (condition && condition.category() == std::generic_category()) return condition.value();
  }
  try {
    if (explain_internal_fault != nullptr) explain_internal_fault(exception.what());
  } catch (const std::bad_alloc&) {
    // The call fails all the same, only without its line.
  }
  return EIO;
}

Entry::Entry() : program_errno_(errno) {
  inside = true;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

Entry::~Entry() {
  inside = false;
  errno = program_errno_;
  pthread_setcancelstate(cancel_state_, nullptr);
}

}  // namespace urxe::kernel
