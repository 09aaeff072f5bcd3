#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "emulator/check/reporting.h"
#include "emulator/kernel/emulator_api.h"
#include "emulator/kernel/ucma/socket_address.h"
#include "emulator/kernel/ucma/ucma_file.h"
#include "emulator/os/thread.h"
#include "kabi/verbs.h"

namespace urxe::kernel {
namespace {

using cma::CmAddress;
using cma::CmId;
using kabi::QpType;

Result<QpType> QpTypeOf(const rdma_ucm_create_id& request) {
  if (request.ps == RDMA_PS_TCP) return QpType::kRc;
  if (request.ps == RDMA_PS_UDP || request.ps == RDMA_PS_IPOIB) return QpType::kUd;
  if (request.ps != RDMA_PS_IB) return Refuse(EINVAL, "there is no port space {:#x}", request.ps);
  for (const QpType type :
       {QpType::kRc, QpType::kUc, QpType::kUd, QpType::kXrcSend, QpType::kXrcReceive}) {
    if (type == QpType{request.qp_type}) return type;
  }
  return Refuse(EOPNOTSUPP, "there are no ids for QPs of type {}", request.qp_type);
}

Result<> CheckReserved(uint32_t field) {
  return field == 0 ? Result<>() : Refuse(EINVAL, "a reserved field is not 0");
}

Result<> BindTo(const cma::CmChannel& channel, uint32_t handle, Result<CmAddress> address) {
  if (!address) return Pass(address);
  return channel.Find(handle).and_then([&](CmId* id) { return id->Bind(*address); });
}

Result<> Resolve(const cma::CmChannel& channel, uint32_t handle,
                 std::optional<Result<CmAddress>> source, Result<CmAddress> destination,
                 uint32_t timeout_ms) {
  if (source && !*source) return Pass(*source);
  if (!destination) return Pass(destination);
  return channel.Find(handle).and_then([&](CmId* id) {
    return id->ResolveAddress(source ? std::optional(**source) : std::nullopt, *destination,
                              std::chrono::milliseconds(timeout_ms));
  });
}

template <typename Value>
Result<Value> OptionValue(const rdma_ucm_set_option& option) {
  if (option.optlen != sizeof(Value))
    return Refuse(EINVAL, "the option takes {} bytes, not {}", sizeof(Value), option.optlen);
  const auto value = memory::LoadStruct<Value>(option.optval);
  if (!value) return Refuse(EFAULT, "its value cannot be read");
  return *value;
}

Result<> Set(CmId& id, const rdma_ucm_set_option& option) {
  if (option.level == RDMA_OPTION_IB && option.optname == RDMA_OPTION_IB_PATH) {
    return Refuse(EINVAL, "a RoCE device takes no InfiniBand path");
  }
  switch (option.level == RDMA_OPTION_ID ? option.optname : UINT32_MAX) {
    case RDMA_OPTION_ID_TOS:
      return OptionValue<uint8_t>(option).map([&](uint8_t type) { id.SetTypeOfService(type); });
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      return OptionValue<uint8_t>(option).and_then(
          [&](uint8_t timeout) { return id.SetAckTimeout(timeout); });
    case RDMA_OPTION_ID_REUSEADDR:
      return OptionValue<int>(option).and_then(
          [&](int reuse) { return id.SetReuseAddress(reuse != 0); });
    case RDMA_OPTION_ID_AFONLY:
      return OptionValue<int>(option).and_then(
          [&](int only) { return id.SetFamilyOnly(only != 0); });
    default:
      return Refuse(ENOSYS, "there is no option {} at level {}", option.optname, option.level);
  }
}

}  // namespace

Result<> UcmaFile::CreateId(Call& call) {
  const auto request = call.Request<rdma_ucm_create_id>();
  auto type = QpTypeOf(request);
  if (!type) return Pass(type);
  if (auto writable = call.CheckWritable(request.response); !writable) return writable;
  const uint32_t handle =
      channel_.Add(std::make_unique<CmId>(process_, request.ps, *type, request.uid));
  return call.Respond(request.response, rdma_ucm_create_id_resp{handle});
}

Result<> UcmaFile::DestroyId(Call& call) {
  const auto request = call.Request<rdma_ucm_destroy_id>();
  return channel_.Destroy(request.id).and_then([&](uint32_t reported) {
    return call.Respond(request.response, rdma_ucm_destroy_id_resp{reported});
  });
}

Result<> UcmaFile::BindIp(Call& call) {
  const auto request = call.Request<rdma_ucm_bind_ip>();
  return BindTo(channel_, request.id, FromSocketAddress(request.addr));
}

Result<> UcmaFile::Bind(Call& call) {
  const auto request = call.Request<rdma_ucm_bind>();
  if (auto clear = CheckReserved(request.reserved); !clear) return clear;
  if (IsAnyInfiniBandAddress(request.addr, request.addr_size))
    return channel_.Find(request.id).and_then(&CmId::BindToAnyInfiniBandAddress);
  return BindTo(channel_, request.id, FromSocketAddress(request.addr, request.addr_size));
}

Result<> UcmaFile::ResolveIp(Call& call) {
  const auto request = call.Request<rdma_ucm_resolve_ip>();
  std::optional<Result<CmAddress>> source;
  if (request.src_addr.sin6_family != AF_UNSPEC) source = FromSocketAddress(request.src_addr);
  return Resolve(channel_, request.id, source, FromSocketAddress(request.dst_addr),
                 request.timeout_ms);
}

Result<> UcmaFile::ResolveAddress(Call& call) {
  const auto request = call.Request<rdma_ucm_resolve_addr>();
  if (auto clear = CheckReserved(request.reserved); !clear) return clear;
  std::optional<Result<CmAddress>> source;
  if (request.src_size != 0) source = FromSocketAddress(request.src_addr, request.src_size);
  return Resolve(channel_, request.id, source,
                 FromSocketAddress(request.dst_addr, request.dst_size), request.timeout_ms);
}

Result<> UcmaFile::ResolveRoute(Call& call) {
  const auto request = call.Request<rdma_ucm_resolve_route>();
  return channel_.Find(request.id).and_then([&](CmId* id) -> Result<> {
    if (request.timeout_ms == 0) return Refuse(EINVAL, "the timeout is 0");
    return id->ResolveRoute();
  });
}

Result<> UcmaFile::Connect(Call& call) {
  const auto request = call.Request<rdma_ucm_connect>();
  if (request.conn_param.valid == 0) return Refuse(EINVAL, "it has no parameters");
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return id->Connect(request.conn_param, request.ece);
  });
}

Result<> UcmaFile::Listen(Call& call) {
  const auto request = call.Request<rdma_ucm_listen>();
  return channel_.Find(request.id).and_then([&](CmId* id) { return id->Listen(request.backlog); });
}

Result<> UcmaFile::Accept(Call& call) {
  const auto request = call.Request<rdma_ucm_accept>();
  // Without parameters, it is the active side that takes the reply.
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return request.conn_param.valid != 0 ? id->Accept(request.conn_param, request.ece, request.uid)
                                         : id->Confirm();
  });
}

Result<> UcmaFile::Reject(Call& call) {
  const auto request = call.Request<rdma_ucm_reject>();
  const auto data = std::as_bytes(std::span(request.private_data, request.private_data_len));
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return id->Reject(data, request.reason);
  });
}

Result<> UcmaFile::Disconnect(Call& call) {
  return channel_.Find(call.Request<rdma_ucm_disconnect>().id).and_then(&CmId::Disconnect);
}

Result<> UcmaFile::InitQpAttributes(Call& call) {
  const auto request = call.Request<rdma_ucm_init_qp_attr>();
  return channel_.Find(request.id)
      .and_then([&](CmId* id) { return id->QpAttributes(request.qp_state); })
      .and_then([&](const ib_uverbs_qp_attr& attributes) {
        return call.Respond(request.response, attributes);
      });
}

Result<> UcmaFile::GetEvent(Call& call) {
  const uint64_t address = call.Request<rdma_ucm_get_event>().response;
  if (auto writable = call.CheckWritable(address); !writable) return writable;
  const std::optional<rdma_ucm_event_resp> event = channel_.Pop();
  taker_ = event ? ThreadId() : 0;
  taken_at_ = process_.Now();
  if (event) taken_where_ = check::Here();
  ++requests_for_events_;
  if (event) return call.Respond(address, *event);
  call.result = channel_.Ready().Blocks() ? kWouldBlock : -EAGAIN;
  return {};
}

Result<> UcmaFile::SetOption(Call& call) {
  const auto request = call.Request<rdma_ucm_set_option>();
  return channel_.Find(request.id).and_then([&](CmId* id) { return Set(*id, request); });
}

Result<> UcmaFile::Notify(Call& call) {
  const auto request = call.Request<rdma_ucm_notify>();
  return channel_.Find(request.id).and_then([&](CmId* id) -> Result<> {
    if (kabi::AsyncEvent{request.event} != kabi::AsyncEvent::kCommunicationEstablished) {
      return Refuse(EINVAL, "the only event to tell of is IBV_EVENT_COMM_EST");
    }
    return id->NotifyEstablished();
  });
}

template <typename Request>
Result<> UcmaFile::Join(const Call& call, const Request& request, Result<CmAddress> group) {
  if (!group) return Pass(group);
  if (auto writable = call.CheckWritable(request.response); !writable) return writable;
  return channel_.JoinGroup(request.id, group->ip, request.uid).and_then([&](uint32_t handle) {
    return call.Respond(request.response, rdma_ucm_create_id_resp{handle});
  });
}

Result<> UcmaFile::JoinIpGroup(Call& call) {
  const auto request = call.Request<rdma_ucm_join_ip_mcast>();
  return Join(call, request, FromSocketAddress(request.addr));
}

Result<> UcmaFile::JoinGroup(Call& call) {
  const auto request = call.Request<rdma_ucm_join_mcast>();
  // The two differ in librdmacm alone, which attaches no QP for one that only sends.
  if (request.join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
    return Refuse(EINVAL, "there is no way {} to join", request.join_flags);
  return Join(call, request, FromSocketAddress(request.addr, request.addr_size));
}

Result<> UcmaFile::LeaveGroup(Call& call) {
  const auto request = call.Request<rdma_ucm_destroy_id>();
  return channel_.LeaveGroup(request.id).and_then([&](uint32_t reported) {
    return call.Respond(request.response, rdma_ucm_destroy_id_resp{reported});
  });
}

Result<> UcmaFile::MigrateId(Call& call) {
  const auto request = call.Request<rdma_ucm_migrate_id>();
  call.kept = files_.Find(static_cast<int>(request.fd));
  auto* source = dynamic_cast<UcmaFile*>(call.kept.get());
  if (source == nullptr) {
    const bool open = fcntl(static_cast<int>(request.fd), F_GETFD) >= 0;
    return Refuse(open ? EINVAL : ENOENT, "descriptor {} is no event channel", request.fd);
  }
  if (auto own = source->CheckNotInherited(); !own) return own;
  return source->channel_.MoveTo(channel_, request.id).and_then([&](uint32_t reported) {
    return call.Respond(request.response, rdma_ucm_migrate_resp{reported});
  });
}

}  // namespace urxe::kernel
