// A second library, preloaded only under `urxe check`. It shows the checker what libibverbs and
// librdmacm do without telling the kernel.

#include <cerrno>

#include <rdma/rdma_cma.h>

#include "emulator/kernel/emulator_api.h"
#include "emulator/preload/hook.h"

// Of liburxe-preload.so. It returns null until the emulator has been loaded.
extern "C" [[gnu::weak, gnu::visibility("default")]] const urxe::kernel::LibraryCalls*
LibraryCallsOfRun() __asm__("urxe_library_calls");

namespace urxe::preload {
namespace {

using kernel::LibraryCalls;

// librdmacm calls its own functions, also on ids that it has not returned yet.
[[gnu::tls_model("initial-exec")]] thread_local int depth;

const LibraryCalls* Checker() {
  return LibraryCallsOfRun != nullptr ? LibraryCallsOfRun() : nullptr;
}
const LibraryCalls* OuterChecker() { return depth == 0 ? Checker() : nullptr; }

// The function that a hook hides. Its library may have been opened for one module alone, and is
// then kept open.
void* FindReal(const char* name, void* caller) {
  void* found = dlsym(RTLD_NEXT, name);
  Dl_info module{};
  dladdr(caller, &module);
  for (const char* library :
       {name[0] == 'i' ? "libibverbs.so.1" : "librdmacm.so.1", module.dli_fname}) {
    if (void* handle = found == nullptr ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : nullptr)
      found = dlsym(handle, name);
  }
  return found;
}

template <typename Function>
Function* Real(const char* name, void* caller, std::atomic<void*>& known) {
  if (known == nullptr) known = FindReal(name, caller);
  return reinterpret_cast<Function*>(known.load());
}

#define URXE_REAL(name)                                \
  [](void* caller) {                                   \
    static std::atomic<void*> known;                   \
    return Real<decltype(name)>(#name, caller, known); \
  }(__builtin_return_address(0))

template <typename Function, typename... Args>
int Nested(Function* real, Args... args) {
  ++depth;
  const int result = real(args...);
  --depth;
  return result;
}

int Invalid() {
  errno = EINVAL;
  return -1;
}

bool IsDead(const rdma_cm_id* id, bool destroying = false) {
  const LibraryCalls* checker = OuterChecker();
  return checker != nullptr && !checker->check_alive(id, destroying);
}

int Created(int result, rdma_cm_id* const* id) {
  if (const LibraryCalls* checker = OuterChecker(); checker != nullptr && result == 0)
    checker->created(*id, LibraryCalls::Object::kCmId);
  return result;
}

// False if it must not be destroyed.
bool Destroying(rdma_cm_id* id, int (*acknowledge)(rdma_cm_event*)) {
  const LibraryCalls* checker = OuterChecker();
  if (checker == nullptr) return true;
  if (IsDead(id, /*destroying=*/true)) return false;
  while (void* event = checker->take_unacknowledged(id, id->event))
    acknowledge(static_cast<rdma_cm_event*>(event));
  // First, since another thread may soon get the same address.
  checker->destroyed(id);
  return true;
}

// The private data follows the event, in the same block.
rdma_cm_event* Lend(const LibraryCalls& checker, rdma_cm_event* event) {
  constexpr uintptr_t kLargestBlock = 1024;
  const uintptr_t offset = reinterpret_cast<uintptr_t>(event->param.conn.private_data) -
                           reinterpret_cast<uintptr_t>(event);
  const bool has_data = offset < kLargestBlock;
  const bool request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
  if (request) checker.created(event->id, LibraryCalls::Object::kCmId);
  auto* lent = static_cast<rdma_cm_event*>(checker.event_taken(
      event, has_data ? offset + event->param.conn.private_data_len : sizeof(*event),
      request ? event->listen_id : event->id));
  if (has_data) lent->param.conn.private_data = reinterpret_cast<char*>(lent) + offset;
  return lent;
}

URXE_EXPORT(int, rdma_get_cm_event, (rdma_event_channel * channel, rdma_cm_event** event)) {
  const int result = Nested(URXE_REAL(rdma_get_cm_event), channel, event);
  if (const LibraryCalls* checker = OuterChecker(); checker != nullptr && result == 0)
    *event = Lend(*checker, *event);
  return result;
}

URXE_EXPORT(int, rdma_ack_cm_event, (rdma_cm_event * event)) {
  const LibraryCalls* checker = Checker();
  if (checker == nullptr || event == nullptr) return URXE_REAL(rdma_ack_cm_event)(event);
  void* real = checker->acknowledging(event);
  return real != nullptr ? URXE_REAL(rdma_ack_cm_event)(static_cast<rdma_cm_event*>(real)) : 0;
}

URXE_EXPORT(int, rdma_create_id,
            (rdma_event_channel * channel, rdma_cm_id** id, void* context, rdma_port_space space)) {
  return Created(Nested(URXE_REAL(rdma_create_id), channel, id, context, space), id);
}

URXE_EXPORT(int, rdma_create_ep,
            (rdma_cm_id * *id, rdma_addrinfo* address, ibv_pd* pd, ibv_qp_init_attr* attributes)) {
  return Created(Nested(URXE_REAL(rdma_create_ep), id, address, pd, attributes), id);
}

URXE_EXPORT(int, rdma_get_request, (rdma_cm_id * listener, rdma_cm_id** id)) {
  if (IsDead(listener)) return Invalid();
  return Created(Nested(URXE_REAL(rdma_get_request), listener, id), id);
}

URXE_EXPORT(int, rdma_destroy_id, (rdma_cm_id * id)) {
  if (!Destroying(id, URXE_REAL(rdma_ack_cm_event))) return Invalid();
  return Nested(URXE_REAL(rdma_destroy_id), id);
}

URXE_EXPORT(void, rdma_destroy_ep, (rdma_cm_id * id)) {
  if (!Destroying(id, URXE_REAL(rdma_ack_cm_event))) return;
  ++depth;
  URXE_REAL(rdma_destroy_ep)(id);
  --depth;
}

URXE_EXPORT(void, rdma_destroy_qp, (rdma_cm_id * id)) {
  if (!IsDead(id)) URXE_REAL(rdma_destroy_qp)(id);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define URXE_USES_ID(name, parameters, ...)                               \
  URXE_EXPORT(int, name, parameters) {                                    \
    return IsDead(id) ? Invalid() : Nested(URXE_REAL(name), __VA_ARGS__); \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
URXE_USES_ID(rdma_bind_addr, (rdma_cm_id* id, sockaddr* address), id, address)
URXE_USES_ID(rdma_resolve_addr, (rdma_cm_id* id, sockaddr* from, sockaddr* to, int ms), id, from, to, ms)
URXE_USES_ID(rdma_resolve_route, (rdma_cm_id* id, int ms), id, ms)
URXE_USES_ID(rdma_create_qp, (rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* init), id, pd, init)
URXE_USES_ID(rdma_listen, (rdma_cm_id* id, int backlog), id, backlog)
URXE_USES_ID(rdma_connect, (rdma_cm_id* id, rdma_conn_param* offer), id, offer)
URXE_USES_ID(rdma_accept, (rdma_cm_id* id, rdma_conn_param* offer), id, offer)
URXE_USES_ID(rdma_reject, (rdma_cm_id* id, const void* data, uint8_t size), id, data, size)
URXE_USES_ID(rdma_disconnect, (rdma_cm_id* id), id)
// clang-format on

URXE_EXPORT(ibv_comp_channel*, ibv_create_comp_channel, (ibv_context * context)) {
  ibv_comp_channel* channel = URXE_REAL(ibv_create_comp_channel)(context);
  if (const LibraryCalls* checker = Checker(); checker != nullptr && channel != nullptr)
    checker->created(channel, LibraryCalls::Object::kCompletionChannel);
  return channel;
}

URXE_EXPORT(int, ibv_destroy_comp_channel, (ibv_comp_channel * channel)) {
  if (const LibraryCalls* checker = Checker()) {
    if (!checker->check_alive(channel, /*destroying=*/true)) return EINVAL;
    // As libibverbs is about to decide.
    channel->refcnt != 0 ? checker->busy(channel) : checker->destroyed(channel);
  }
  return URXE_REAL(ibv_destroy_comp_channel)(channel);
}

}  // namespace
}  // namespace urxe::preload
