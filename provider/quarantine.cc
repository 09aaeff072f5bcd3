#include "provider/quarantine.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <new>
#include <utility>

#include "provider/command.h"
#include "provider/context.h"
#include "provider/rdma_core.h"

namespace urxe::provider {
namespace {

struct Retired {
  void* object;
  void (*release)(void*);
};

std::array<std::atomic<Retired*>, 1024> retired;
std::atomic<uint32_t> retirements;

// Where a context was closed is kept in the place of its descriptor.
constexpr int kClosedHere = -2;

}  // namespace

void Retire(void* object, void (*release)(void*)) {
  auto* entry = DataPath().is_checked() ? new (std::nothrow) Retired{object, release} : nullptr;
  if (entry == nullptr) return release(object);
  const std::unique_ptr<Retired> oldest(retired[retirements++ % retired.size()].exchange(entry));
  if (oldest) oldest->release(oldest->object);
}

void CloseContext(ibv_context* context) {
  if (!DataPath().is_checked()) return FreeContext(context);
  if (IsClosed(context)) {
    RefuseClosed(context);
    return;
  }
  close(std::exchange(context->cmd_fd, kClosedHere - DataPath().here()));
  close(std::exchange(context->async_fd, -1));
  Retire(context, [](void* closed) { FreeContext(static_cast<ibv_context*>(closed)); });
}

int RefuseClosed(const ibv_context* context) {
  DataPath().used_after_close(kClosedHere - context->cmd_fd);
  return errno = EBADF;
}

int RefuseDestroyed(const ibv_context* context, uint32_t handle) {
  // Any command with the handle will do.
  Execute(context, kabi::kFindDomain | kabi::kInnerCommand, kabi::Handle{handle});
  return errno = EINVAL;
}

}  // namespace urxe::provider
