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

using Object = LibraryCalls::Object;

[[gnu::tls_model("initial-exec")]] thread_local int depth;

const LibraryCalls* Checker() {
  return LibraryCallsOfRun != nullptr ? LibraryCallsOfRun() : nullptr;
}

Dl_info ModuleOf(const void* code) {
  Dl_info module{};
  dladdr(code, &module);
  return module;
}

// The function that a hook hides. Its library may have been opened for one module alone, or not yet
// by a program that has found the hook with dlsym. It is then kept open.
void* FindReal(const char* name, const void* caller) {
  void* found = dlsym(RTLD_NEXT, name);
  const auto look_in = [&](const char* library, int flags) {
    void* handle = found == nullptr ? dlopen(library, RTLD_LAZY | flags) : nullptr;
    void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
    // Through the program's own handle, that is the hook again.
    if (function != nullptr && function != dlsym(RTLD_DEFAULT, name)) found = function;
  };
  const char* usual = name[0] == 'i' ? "libibverbs.so.1" : "librdmacm.so.1";
  look_in(usual, RTLD_NOLOAD);
  look_in(ModuleOf(caller).dli_fname, RTLD_NOLOAD);
  look_in(usual, 0);
  return found;
}

// One call of a hook.
template <typename Function>
class Call {
 public:
  Call(const char* name, const void* caller, std::atomic<void*>& known) : caller_(caller) {
    if (known == nullptr) known = FindReal(name, caller);
    real_ = known;
  }

  Function* Real() const { return reinterpret_cast<Function*>(real_); }
  template <typename... Args>
  int operator()(Args... args) const {
    ++depth;
    const int result = Real()(args...);
    --depth;
    return result;
  }

  // Null unless the program has made the call. librdmacm calls its own functions too, also on ids
  // that it has not returned yet.
  const LibraryCalls* Checker() const {
    const bool own = depth != 0 || ModuleOf(caller_).dli_fbase == ModuleOf(real_).dli_fbase;
    return own ? nullptr : preload::Checker();
  }

 private:
  const void* caller_;
  void* real_;
};

#define URXE_CALL(name)                                \
  [](const void* caller) {                             \
    static std::atomic<void*> known;                   \
    return Call<decltype(name)>(#name, caller, known); \
  }(__builtin_return_address(0))

int Invalid() {
  errno = EINVAL;
  return -1;
}

bool IsDead(const LibraryCalls* checker, const void* object, bool destroying = false) {
  return checker != nullptr && !checker->check_alive(object, destroying);
}

// The checker is known only after the call, which may load the emulator.
template <typename Function, typename... Args>
int Create(const Call<Function>& call, rdma_cm_id** id, Args... args) {
  const int result = call(args...);
  if (const LibraryCalls* checker = call.Checker(); checker != nullptr && result == 0)
    checker->created(*id, Object::kCmId);
  return result;
}

// False if it must not be destroyed.
bool Destroying(const LibraryCalls* checker, rdma_cm_id* id, int (*acknowledge)(rdma_cm_event*)) {
  if (checker == nullptr) return true;
  if (IsDead(checker, id, /*destroying=*/true)) return false;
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
  if (request) checker.created(event->id, Object::kCmId);
  auto* lent = static_cast<rdma_cm_event*>(checker.event_taken(
      event, has_data ? offset + event->param.conn.private_data_len : sizeof(*event),
      request ? event->listen_id : event->id));
  if (has_data) lent->param.conn.private_data = reinterpret_cast<char*>(lent) + offset;
  return lent;
}

URXE_EXPORT(int, rdma_get_cm_event, (rdma_event_channel * channel, rdma_cm_event** event)) {
  const auto call = URXE_CALL(rdma_get_cm_event);
  const int result = call(channel, event);
  if (const LibraryCalls* checker = result == 0 ? call.Checker() : nullptr)
    *event = Lend(*checker, *event);
  return result;
}

URXE_EXPORT(int, rdma_ack_cm_event, (rdma_cm_event * event)) {
  const auto call = URXE_CALL(rdma_ack_cm_event);
  const LibraryCalls* checker = Checker();
  if (checker == nullptr || event == nullptr) return call(event);
  void* real = checker->acknowledging(event);
  return real != nullptr ? call(static_cast<rdma_cm_event*>(real)) : 0;
}

URXE_EXPORT(int, rdma_create_id,
            (rdma_event_channel * channel, rdma_cm_id** id, void* context, rdma_port_space space)) {
  return Create(URXE_CALL(rdma_create_id), id, channel, id, context, space);
}

URXE_EXPORT(int, rdma_create_ep,
            (rdma_cm_id * *id, rdma_addrinfo* address, ibv_pd* pd, ibv_qp_init_attr* attributes)) {
  return Create(URXE_CALL(rdma_create_ep), id, id, address, pd, attributes);
}

URXE_EXPORT(int, rdma_get_request, (rdma_cm_id * listener, rdma_cm_id** id)) {
  const auto call = URXE_CALL(rdma_get_request);
  return IsDead(call.Checker(), listener) ? Invalid() : Create(call, id, listener, id);
}

URXE_EXPORT(int, rdma_destroy_id, (rdma_cm_id * id)) {
  const auto call = URXE_CALL(rdma_destroy_id);
  return Destroying(call.Checker(), id, URXE_CALL(rdma_ack_cm_event).Real()) ? call(id) : Invalid();
}

URXE_EXPORT(void, rdma_destroy_ep, (rdma_cm_id * id)) {
  const auto call = URXE_CALL(rdma_destroy_ep);
  if (!Destroying(call.Checker(), id, URXE_CALL(rdma_ack_cm_event).Real())) return;
  ++depth;
  call.Real()(id);
  --depth;
}

URXE_EXPORT(void, rdma_destroy_qp, (rdma_cm_id * id)) {
  const auto call = URXE_CALL(rdma_destroy_qp);
  if (!IsDead(call.Checker(), id)) call.Real()(id);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define URXE_USES_ID(name, parameters, ...)                            \
  URXE_EXPORT(int, name, parameters) {                                 \
    const auto call = URXE_CALL(name);                                 \
    return IsDead(call.Checker(), id) ? Invalid() : call(__VA_ARGS__); \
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

URXE_EXPORT(rdma_event_channel*, rdma_create_event_channel, ()) {
  const auto call = URXE_CALL(rdma_create_event_channel);
  rdma_event_channel* channel = call.Real()();
  if (const LibraryCalls* checker = call.Checker(); checker != nullptr && channel != nullptr)
    checker->created(channel, Object::kEventChannel);
  return channel;
}

URXE_EXPORT(void, rdma_destroy_event_channel, (rdma_event_channel * channel)) {
  const auto call = URXE_CALL(rdma_destroy_event_channel);
  if (const LibraryCalls* checker = call.Checker()) {
    if (IsDead(checker, channel, /*destroying=*/true)) return;
    checker->destroyed(channel);
  }
  call.Real()(channel);
}

URXE_EXPORT(ibv_comp_channel*, ibv_create_comp_channel, (ibv_context * context)) {
  ibv_comp_channel* channel = URXE_CALL(ibv_create_comp_channel).Real()(context);
  if (const LibraryCalls* checker = Checker(); checker != nullptr && channel != nullptr)
    checker->created(channel, Object::kCompletionChannel);
  return channel;
}

URXE_EXPORT(int, ibv_destroy_comp_channel, (ibv_comp_channel * channel)) {
  if (const LibraryCalls* checker = Checker()) {
    if (!checker->check_alive(channel, /*destroying=*/true)) return EINVAL;
    // As libibverbs is about to decide.
    channel->refcnt != 0 ? checker->busy(channel) : checker->destroyed(channel);
  }
  return URXE_CALL(ibv_destroy_comp_channel)(channel);
}

}  // namespace
}  // namespace urxe::preload
