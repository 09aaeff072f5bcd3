// Finds the handler of a command. The handlers are in ucma_handlers.cc and ucma_queries.cc.
#include "emulator/kernel/ucma/ucma_file.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

namespace urxe::kernel {
namespace {

// Longer than any command's struct.
constexpr size_t kLongestBody = 512;

// --fault counts the program's calls. librdmacm itself tries an id with an AF_IB address when it
// starts, and accepts the reply to each request.
bool IsLibrarysOwn(uint32_t command, std::span<const std::byte> body) {
  switch (command) {
    case RDMA_USER_CM_CMD_CREATE_ID:
      return memory::Padded<rdma_ucm_create_id>(body).ps == RDMA_PS_IB;
    case RDMA_USER_CM_CMD_BIND:
      return memory::Padded<rdma_ucm_bind>(body).addr.ss_family == AF_IB;
    case RDMA_USER_CM_CMD_ACCEPT:
      return memory::Padded<rdma_ucm_accept>(body).conn_param.valid == 0;
    default:
      return false;
  }
}

}  // namespace

std::optional<UcmaFile::Method> UcmaFile::FindMethod(uint32_t number) {
  using F = UcmaFile;
  switch (number) {
    case RDMA_USER_CM_CMD_CREATE_ID:
      return Method{"rdma_create_id", sizeof(rdma_ucm_create_id_resp), &F::CreateId};
    case RDMA_USER_CM_CMD_DESTROY_ID:
      return Method{"rdma_destroy_id", sizeof(rdma_ucm_destroy_id_resp), &F::DestroyId};
    case RDMA_USER_CM_CMD_BIND_IP:
      return Method{"rdma_bind_addr", 0, &F::BindIp};
    case RDMA_USER_CM_CMD_BIND:
      return Method{"rdma_bind_addr", 0, &F::Bind};
    case RDMA_USER_CM_CMD_RESOLVE_IP:
      return Method{"rdma_resolve_addr", 0, &F::ResolveIp};
    case RDMA_USER_CM_CMD_RESOLVE_ADDR:
      return Method{"rdma_resolve_addr", 0, &F::ResolveAddress};
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
      return Method{"rdma_resolve_route", 0, &F::ResolveRoute};
    case RDMA_USER_CM_CMD_QUERY_ROUTE:
      return Method{"a query of an id", offsetof(rdma_ucm_query_route_resp, ibdev_index),
                    &F::QueryRoute};
    case RDMA_USER_CM_CMD_QUERY:
      return Method{"a query of an id", 0, &F::Query};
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
      return Method{"rdma_join_multicast", sizeof(rdma_ucm_create_id_resp), &F::JoinIpGroup};
    case RDMA_USER_CM_CMD_JOIN_MCAST:
      return Method{"rdma_join_multicast", sizeof(rdma_ucm_create_id_resp), &F::JoinGroup};
    case RDMA_USER_CM_CMD_LEAVE_MCAST:
      return Method{"rdma_leave_multicast", sizeof(rdma_ucm_destroy_id_resp), &F::LeaveGroup};
    case RDMA_USER_CM_CMD_MIGRATE_ID:
      return Method{"rdma_migrate_id", 0, &F::MigrateId};
    default:
      return std::nullopt;
  }
}

long UcmaFile::Write(int /*fd*/, uintptr_t buffer, size_t size) {
  if (size < sizeof(rdma_ucm_cmd_hdr)) return -EINVAL;
  const auto loaded = memory::LoadStruct<rdma_ucm_cmd_hdr>(buffer);
  if (!loaded) return -EFAULT;
  const rdma_ucm_cmd_hdr& header = *loaded;
  if (header.cmd > RDMA_USER_CM_CMD_JOIN_MCAST || sizeof(header) + header.in > size) return -EINVAL;
  const std::optional<Method> method = FindMethod(header.cmd);
  if (!method) return -ENOSYS;
  if (header.out < method->least_room) return -ENOSPC;
  std::array<std::byte, kLongestBody> bytes;
  const std::span body = std::span(bytes).first(std::min<size_t>(header.in, bytes.size()));
  if (!memory::Load(buffer + sizeof(header), body)) return -EFAULT;

  Call call{.body = body, .room = header.out, .result = static_cast<long>(size)};
  const process::ProcessLock::Held held(process_.Lock(), process::ProcessLock::Purpose::kSetUp);
  const Result<> done = CheckNotInherited()
                            .and_then([&] {
                              return IsLibrarysOwn(header.cmd, body)
                                         ? Result<>()
                                         : process_.CmDevice().CheckNoFault(method->verb);
                            })
                            .and_then([&] { return (this->*method->handler)(call); });
  process_.SyncBindings();
  if (done) return call.result;
  process_.CmDevice().Explain({}, method->verb, done.error());
  return -done.error().error;
}

Result<> UcmaFile::CheckNotInherited() const {
  if (!inherited_) return {};
  return Refuse(EACCES, "the channel stayed with the process that forked this one");
}

dev_t UcmaFile::DeviceNumber() const { return makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor); }

// Programs such as rping close their channel under their event thread, and fail unless that is
// back in its wait by then. Hardware is slow enough to tear down that it always is.
void UcmaFile::BeforeClose() {
  constexpr auto kGrace = std::chrono::milliseconds(50);
  const auto expected_back = [&] {
    const process::ProcessLock::Held held(process_.Lock());
    return !inherited_ && taker_ != 0 && taker_ != gettid() &&
           process_.Now() < taken_at_ + kGrace && channel_.Ready().Blocks();
  };
  while (expected_back()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

std::optional<int> UcmaFile::AfterForkInChild() {
  inherited_ = true;
  channel_.Ready().AfterForkInChild();
  return channel_.Ready().Socket();
}

}  // namespace urxe::kernel
