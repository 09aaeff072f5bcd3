#include "emulator/kernel/entry.h"

#include <pthread.h>

namespace urxe::syscalls {
namespace {

// This TLS model never allocates, so a signal handler may read it.
[[gnu::tls_model("initial-exec")]] thread_local volatile bool visiting;

}  // namespace

bool Visit::InProgress() { return visiting; }

Visit::Visit() : program_errno_(errno) {
  visiting = true;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

Visit::~Visit() {
  visiting = false;
  errno = program_errno_;
  pthread_setcancelstate(cancel_state_, nullptr);
}

}  // namespace urxe::syscalls
