// Finds the handler of a command. The handlers are in ucma_handlers.cc.
#include "emulator/syscalls/ucma_file.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <thread>

#include "emulator/syscalls/emulator_api.h"

namespace urxe::syscalls {
namespace {

// Longer than any command's struct.
constexpr size_t kLongestBody = 512;

tl::unexpected<Refusal> Unwritable() { return Refuse(EFAULT, "the response cannot be stored"); }

}  // namespace

std::optional<UcmaFile::Method> UcmaFile::FindMethod(uint32_t number) {
  using F = UcmaFile;
  switch (number) {
    case RDMA_USER_CM_CMD_CREATE_ID:
      return Method{"rdma_create_id", sizeof(rdma_ucm_create_id_resp), &F::CreateId};
    case RDMA_USER_CM_CMD_DESTROY_ID:
      return Method{"rdma_destroy_id", sizeof(rdma_ucm_destroy_id_resp), &F::DestroyId};
    case RDMA_USER_CM_CMD_BIND_IP:
      return Method{"rdma_bind_addr", 0, &F::Bind};
    case RDMA_USER_CM_CMD_RESOLVE_IP:
      return Method{"rdma_resolve_addr", 0, &F::ResolveAddress};
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
      return Method{"rdma_resolve_route", 0, &F::ResolveRoute};
    case RDMA_USER_CM_CMD_QUERY_ROUTE:
      return Method{"a query of an id", offsetof(rdma_ucm_query_route_resp, ibdev_index),
                    &F::QueryRoute};
    case RDMA_USER_CM_CMD_CONNECT:
      return Method{"rdma_connect", 0, &F::Connect};
    case RDMA_USER_CM_CMD_LISTEN:
      return Method{"rdma_listen", 0, &F::Listen};
    case RDMA_USER_CM_CMD_ACCEPT:
      return Method{"rdma_accept", 0, &F::Accept};
    case RDMA_USER_CM_CMD_REJECT:
      return Method{"rdma_reject", 0, &F::Reject};
    case RDMA_USER_CM_CMD_DISCONNECT:
      return Method{"rdma_disconnect", 0, &F::Disconnect};
    case RDMA_USER_CM_CMD_INIT_QP_ATTR:
      return Method{"rdma_init_qp_attr", sizeof(ib_uverbs_qp_attr), &F::InitQpAttributes};
    case RDMA_USER_CM_CMD_GET_EVENT:
      return Method{"rdma_get_cm_event", offsetof(rdma_ucm_event_resp, reserved), &F::GetEvent};
    case RDMA_USER_CM_CMD_SET_OPTION:
      return Method{"rdma_set_option", 0, &F::SetOption};
    case RDMA_USER_CM_CMD_NOTIFY:
      return Method{"rdma_notify", 0, &F::Notify};
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
    case RDMA_USER_CM_CMD_LEAVE_MCAST:
      return Method{"a multicast call", 0, &F::Multicast};
    case RDMA_USER_CM_CMD_MIGRATE_ID:
      return Method{"rdma_migrate_id", 0, &F::MigrateId};
    default:
      return std::nullopt;
  }
}

long UcmaFile::Write(int /*fd*/, uintptr_t buffer, size_t size) {
  rdma_ucm_cmd_hdr header{};
  if (size < sizeof(header)) return -EINVAL;
  if (!memory::Load(buffer, std::as_writable_bytes(std::span(&header, 1)))) return -EFAULT;
  if (header.cmd > RDMA_USER_CM_CMD_JOIN_MCAST || sizeof(header) + header.in > size) return -EINVAL;
  // librdmacm tries the commands for AF_IB at start-up, and does without them. That is no refusal.
  const std::optional<Method> method = FindMethod(header.cmd);
  if (!method) return -ENOSYS;
  if (header.out < method->least_room) return -ENOSPC;
  std::array<std::byte, kLongestBody> bytes;
  const std::span body = std::span(bytes).first(std::min<size_t>(header.in, bytes.size()));
  if (!memory::Load(buffer + sizeof(header), body)) return -EFAULT;

  Call call{body, header.out};
  if (header.cmd == RDMA_USER_CM_CMD_MIGRATE_ID) {
    call.source = std::dynamic_pointer_cast<UcmaFile>(
        files_.Find(static_cast<int>(call.Request<rdma_ucm_migrate_id>().fd)));
  }
  const device::ProcessLock::Held held(process_.Lock());
  const Result<> done =
      inherited_ || (call.source && call.source->inherited_)
          ? Refuse(EACCES, "the channel stayed with the process that forked this one")
          : (this->*method->handler)(call);
  if (header.cmd == RDMA_USER_CM_CMD_GET_EVENT) {
    taker_ = done ? gettid() : 0;
    taken_at_ = device::Now();
    if (!done && done.error().error == EAGAIN)
      return channel_.Ready().Blocks() ? kWouldBlock : -EAGAIN;
  }
  if (done) return static_cast<long>(size);

  process_.CmDevice().Explain({}, method->verb, done.error());
  return -done.error().error;
}

dev_t UcmaFile::DeviceNumber() const { return makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor); }

// Programs such as rping close their channel under their event thread, and fail unless that is
// back in its wait by then. Hardware is slow enough to tear down that it always is.
void UcmaFile::BeforeClose() {
  constexpr auto kGrace = std::chrono::milliseconds(50);
  const auto expected_back = [&] {
    const device::ProcessLock::Held held(process_.Lock());
    return !inherited_ && taker_ != 0 && taker_ != gettid() && device::Now() < taken_at_ + kGrace &&
           channel_.Ready().Blocks();
  };
  while (expected_back()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

std::optional<int> UcmaFile::AfterForkInChild() {
  inherited_ = true;
  channel_.Ready().AfterForkInChild();
  return channel_.Ready().Socket();
}

Result<> UcmaFile::Call::Store(uint64_t address, std::span<const std::byte> bytes) const {
  if (!memory::Store(address, bytes.first(std::min(bytes.size(), room)))) return Unwritable();
  return {};
}

Result<> UcmaFile::Call::CheckWritable(uint64_t address) const {
  if (!memory::FaultIn({address, room}, /*writable=*/true)) return Unwritable();
  return {};
}

}  // namespace urxe::syscalls
