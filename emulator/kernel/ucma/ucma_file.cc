// Finds the handler of a command. The handlers are in handlers.cc and queries.cc.
#include "emulator/kernel/ucma/ucma_file.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "emulator/check/events.h"
#include "emulator/os/thread.h"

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

const UcmaFile::Method* UcmaFile::FindMethod(uint32_t number) {
  using F = UcmaFile;
  using run::Verb;
  static constexpr auto kMethods = std::to_array<Method>({
      {RDMA_USER_CM_CMD_CREATE_ID, Verb::kCreateId, sizeof(rdma_ucm_create_id_resp), &F::CreateId},
      {RDMA_USER_CM_CMD_DESTROY_ID, Verb::kDestroyId, sizeof(rdma_ucm_destroy_id_resp),
       &F::DestroyId},
      {RDMA_USER_CM_CMD_BIND_IP, Verb::kBindAddr, 0, &F::BindIp},
      {RDMA_USER_CM_CMD_BIND, Verb::kBindAddr, 0, &F::Bind},
      {RDMA_USER_CM_CMD_RESOLVE_IP, Verb::kResolveAddr, 0, &F::ResolveIp},
      {RDMA_USER_CM_CMD_RESOLVE_ADDR, Verb::kResolveAddr, 0, &F::ResolveAddress},
      {RDMA_USER_CM_CMD_RESOLVE_ROUTE, Verb::kResolveRoute, 0, &F::ResolveRoute},
      {RDMA_USER_CM_CMD_QUERY_ROUTE, Verb::kQueryId,
       offsetof(rdma_ucm_query_route_resp, ibdev_index), &F::QueryRoute},
      {RDMA_USER_CM_CMD_QUERY, Verb::kQueryId, 0, &F::Query},
      {RDMA_USER_CM_CMD_CONNECT, Verb::kConnect, 0, &F::Connect},
      {RDMA_USER_CM_CMD_LISTEN, Verb::kListen, 0, &F::Listen},
      {RDMA_USER_CM_CMD_ACCEPT, Verb::kAccept, 0, &F::Accept},
      {RDMA_USER_CM_CMD_REJECT, Verb::kReject, 0, &F::Reject},
      {RDMA_USER_CM_CMD_DISCONNECT, Verb::kDisconnect, 0, &F::Disconnect},
      {RDMA_USER_CM_CMD_INIT_QP_ATTR, Verb::kInitQpAttr, sizeof(ib_uverbs_qp_attr),
       &F::InitQpAttributes},
      {RDMA_USER_CM_CMD_GET_EVENT, Verb::kGetCmEvent, offsetof(rdma_ucm_event_resp, reserved),
       &F::GetEvent},
      {RDMA_USER_CM_CMD_SET_OPTION, Verb::kSetOption, 0, &F::SetOption},
      {RDMA_USER_CM_CMD_NOTIFY, Verb::kNotify, 0, &F::Notify},
      {RDMA_USER_CM_CMD_JOIN_IP_MCAST, Verb::kJoinMulticast, sizeof(rdma_ucm_create_id_resp),
       &F::JoinIpGroup},
      {RDMA_USER_CM_CMD_JOIN_MCAST, Verb::kJoinMulticast, sizeof(rdma_ucm_create_id_resp),
       &F::JoinGroup},
      {RDMA_USER_CM_CMD_LEAVE_MCAST, Verb::kLeaveMulticast, sizeof(rdma_ucm_destroy_id_resp),
       &F::LeaveGroup},
      {RDMA_USER_CM_CMD_MIGRATE_ID, Verb::kMigrateId, 0, &F::MigrateId},
  });
  const auto* method = std::ranges::find(kMethods, number, &Method::command);
  return method == kMethods.end() ? nullptr : method;
}

long UcmaFile::Write(int /*fd*/, uintptr_t buffer, size_t size) {
  if (size < sizeof(rdma_ucm_cmd_hdr)) return -EINVAL;
  const auto loaded = memory::LoadStruct<rdma_ucm_cmd_hdr>(buffer);
  if (!loaded) return -EFAULT;
  const rdma_ucm_cmd_hdr& header = *loaded;
  if (header.cmd > RDMA_USER_CM_CMD_JOIN_MCAST || sizeof(header) + header.in > size) return -EINVAL;
  const Method* method = FindMethod(header.cmd);
  if (method == nullptr) return -ENOSYS;
  if (header.out < method->least_room) return -ENOSPC;
  std::array<std::byte, kLongestBody> bytes;
  const std::span body = std::span(bytes).first(std::min<size_t>(header.in, bytes.size()));
  if (!memory::Load(buffer + sizeof(header), body)) return -EFAULT;

  Call call{.body = body, .room = header.out, .result = static_cast<long>(size)};
  const process::ProcessLock::Held held(process_.Lock(), process::ProcessLock::Purpose::kSetUp);
  process_.GetShards().Transmit();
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
    return !inherited_ && taker_ != 0 && taker_ != ThreadId() &&
           process_.Now() < taken_at_ + kGrace && channel_.Ready().Blocks();
  };
  const uint64_t requests = requests_for_events_;
  if (!expected_back()) return;
  while (expected_back()) std::this_thread::sleep_for(std::chrono::microseconds(200));
  const process::ProcessLock::Held held(process_.Lock());
  if (requests_for_events_ != requests) check::OnChannelClosedInUse(taken_where_);
}

std::optional<int> UcmaFile::AfterForkInChild() {
  inherited_ = true;
  channel_.Ready().AfterForkInChild();
  return channel_.Ready().Socket();
}

}  // namespace urxe::kernel
