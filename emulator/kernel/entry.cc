#include "emulator/kernel/entry.h"

#include <pthread.h>

namespace urxe::kernel {
namespace {

// This TLS model never allocates, so a signal handler may read it.
[[gnu::tls_model("initial-exec")]] thread_local volatile bool visiting;

}  // namespace

bool Entry::InProgress() { return visiting; }

Entry::Entry() : program_errno_(errno) {
  visiting = true;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

Entry::~Entry() {
  visiting = false;
  errno = program_errno_;
  pthread_setcancelstate(cancel_state_, nullptr);
}

}  // namespace urxe::kernel
