#include "emulator/kernel/uverbs/event_file.h"

#include <span>

#include "emulator/check/checker.h"
#include "emulator/kernel/emulator_api.h"
#include "emulator/memory/user_memory.h"
#include "kabi/uverbs.h"

namespace urxe::kernel {

long EventFile::Read(uintptr_t buffer, size_t size) {
  const size_t event_size = queue_->EventSize();
  if (size < event_size) return -EINVAL;
  const process::ProcessLock::Held held(lock_);
  const std::optional<process::EventQueue::Event> event = queue_->Pop();
  if (!event && !queue_->Blocks()) return -EAGAIN;
  if (!event) {
    if (check::Checker* checker = check::Checker::OfProcess()) {
      if (queue_->Is(Kind::kCompletions) && queue_->armed_cqs == 0)
        check::OnUnarmedWait(queue_->last_taken);
      checker->holds.OnSleep();
    }
    return kWouldBlock;
  }
  const ib_uverbs_async_event_desc description{event->source->user_handle, event->type};
  if (!memory::Store(buffer, std::as_bytes(std::span(&description, 1)).first(event_size))) {
    --event->source->reported;
    return -EFAULT;
  }
  return static_cast<long>(event_size);
}

std::optional<int> EventFile::AfterForkInChild() {
  queue_->AfterForkInChild();
  return queue_->Socket();
}

}  // namespace urxe::kernel
