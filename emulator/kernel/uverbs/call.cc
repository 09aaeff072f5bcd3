#include "emulator/kernel/uverbs/call.h"

#include <fcntl.h>

namespace urxe::kernel::uverbs {

Result<> Call::CheckHasContext() const {
  if (!session.context) return Refuse(EINVAL, "the descriptor has no context");
  return {};
}

Result<> Call::CheckNoFault() const {
  if (session.context && session.context->IsDead() &&
      !InfoOf(verb).Has(run::VerbInfo::kOutlivesDevice))
    return Refuse(EIO, "the device has had a fatal error; close it and open it again");
  // A doorbell comes too late to refuse a post, and opening takes more commands than its first.
  const bool counts =
      !inner && verb != Verb::kPostSend && (verb != Verb::kOpenDevice || !session.context);
  return counts ? session.device.CheckNoFault(verb) : Result<>();
}

Result<int> Call::OpenEvents(const std::shared_ptr<process::EventQueue>& queue) {
  return Unlocked([&] {
    auto file = std::make_shared<EventFile>(session.process.Lock(), queue);
    return session.files.Add(Fd(fcntl(queue->Socket(), F_DUPFD_CLOEXEC, 0)), std::move(file));
  });
}

Result<std::shared_ptr<process::EventQueue>> Call::FindEvents(EventFile::Kind kind,
                                                              int descriptor) {
  auto queue = Unlocked([&] {
    const auto file = std::dynamic_pointer_cast<EventFile>(session.files.Find(descriptor));
    return file ? file->QueueIf(kind) : nullptr;
  });
  if (queue) return queue;
  return Refuse(EBADF, "descriptor {} is no {}", descriptor,
                kind == EventFile::Kind::kAsync ? "async_fd" : "completion channel");
}

Result<> Call::CheckDriverRoom(size_t size) const {
  if (driver_response.size < size)
    return Refuse(EINVAL, "there is no room for the driver's response");
  return {};
}

Result<> Call::CheckWritable(memory::UserRange range) {
  if (range.size != 0 && !memory::FaultIn(range, /*writable=*/true)) return Unwritable();
  return {};
}

tl::unexpected<Refusal> Call::Unwritable() {
  return Refuse(EFAULT, "the response cannot be stored");
}

}  // namespace urxe::kernel::uverbs
