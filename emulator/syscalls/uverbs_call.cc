#include "emulator/syscalls/uverbs_call.h"

#include <fcntl.h>

namespace urxe::syscalls::uverbs {

Result<> Call::CheckHasContext() const {
  if (!session.context) return Refuse(EINVAL, "the descriptor has no context");
  return {};
}

Result<> Call::CheckNoFault() const {
  if (const std::optional<int> error = session.device.Injected().Strike(verb))
    return Refuse(*error, "--fault says so");
  return {};
}

Result<int> Call::OpenEvents(EventFile::Kind kind,
                             const std::shared_ptr<device::EventQueue>& queue) {
  return Unlocked([&] {
    auto file = std::make_shared<EventFile>(kind, session.process.Lock(), queue);
    return session.files.Add(Fd(fcntl(queue->Socket(), F_DUPFD_CLOEXEC, 0)), std::move(file));
  });
}

Result<std::shared_ptr<device::EventQueue>> Call::FindEvents(EventFile::Kind kind, int descriptor) {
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

}  // namespace urxe::syscalls::uverbs
