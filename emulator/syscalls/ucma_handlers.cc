#include <endian.h>
#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "emulator/syscalls/socket_address.h"
#include "emulator/syscalls/ucma_file.h"
#include "kabi/verbs.h"

namespace urxe::syscalls {
namespace {

using device::CmId;

tl::unexpected<Refusal> NoIpAddress() {
  return Refuse(EINVAL, "the address is neither AF_INET nor AF_INET6");
}

ib_user_path_rec PathRecord(const CmId& id) {
  constexpr uint8_t kExactly = 2;
  constexpr uint8_t kRate100Gbps = 16;
  const device::CmTerms& terms = id.Terms();
  ib_user_path_rec path{.pkey = wire::kDefaultPkey};
  std::ranges::copy(terms.route.source.bytes, path.sgid);
  std::ranges::copy(terms.route.destination.bytes, path.dgid);
  if (!id.Where().resolved) return path;
  path.flow_label = htobe32(terms.flow_label);
  path.reversible = 1;
  path.mtu = terms.path_mtu;
  path.hop_limit = device::kCmHopLimit;
  path.traffic_class = terms.route.traffic_class;
  path.mtu_selector = path.rate_selector = path.packet_life_time_selector = kExactly;
  path.rate = kRate100Gbps;
  // An ACK takes two lifetimes, and these are exponents.
  path.packet_life_time =
      std::max<uint8_t>(terms.chosen_ack_timeout.value_or(terms.ack_timeout), 1) - 1;
  return path;
}

template <typename Value>
Result<Value> OptionValue(const rdma_ucm_set_option& option) {
  Value value{};
  if (option.optlen != sizeof(value))
    return Refuse(EINVAL, "the option takes {} bytes, not {}", sizeof(value), option.optlen);
  if (!memory::Load(option.optval, std::as_writable_bytes(std::span(&value, 1))))
    return Refuse(EFAULT, "its value cannot be read");
  return value;
}

Result<> Set(CmId& id, const rdma_ucm_set_option& option) {
  if (option.level == RDMA_OPTION_IB && option.optname == RDMA_OPTION_IB_PATH) {
    return Refuse(EINVAL, "a RoCE device takes no InfiniBand path");
  }
  switch (option.level == RDMA_OPTION_ID ? option.optname : UINT32_MAX) {
    case RDMA_OPTION_ID_TOS:
      return OptionValue<uint8_t>(option).map([&](uint8_t type) { id.SetTypeOfService(type); });
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      return OptionValue<uint8_t>(option).map([&](uint8_t timeout) { id.SetAckTimeout(timeout); });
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

Result<> UcmaFile::CreateId(const Call& call) {
  const auto request = call.Request<rdma_ucm_create_id>();
  const bool connected =
      request.ps == RDMA_PS_TCP ||
      (request.ps == RDMA_PS_IB && kabi::QpType{request.qp_type} == kabi::QpType::kRc);
  if (!connected) {
    const bool known =
        request.ps == RDMA_PS_UDP || request.ps == RDMA_PS_IPOIB || request.ps == RDMA_PS_IB;
    return Refuse(known ? EOPNOTSUPP : EINVAL,
                  "the device has only RC ids, in RDMA_PS_TCP and RDMA_PS_IB");
  }
  if (auto writable = call.CheckWritable(request.response); !writable) return writable;
  const uint32_t handle = channel_.Add(std::make_unique<CmId>(process_, request.ps, request.uid));
  return call.Respond(request.response, rdma_ucm_create_id_resp{handle});
}

Result<> UcmaFile::DestroyId(const Call& call) {
  const auto request = call.Request<rdma_ucm_destroy_id>();
  return channel_.Destroy(request.id).and_then([&](uint32_t reported) {
    return call.Respond(request.response, rdma_ucm_destroy_id_resp{reported});
  });
}

Result<> UcmaFile::Bind(const Call& call) {
  const auto request = call.Request<rdma_ucm_bind_ip>();
  const auto address = FromSocketAddress(request.addr);
  if (!address) return NoIpAddress();
  return channel_.Find(request.id).and_then([&](CmId* id) { return id->Bind(*address); });
}

Result<> UcmaFile::ResolveAddress(const Call& call) {
  const auto request = call.Request<rdma_ucm_resolve_ip>();
  const auto source = FromSocketAddress(request.src_addr);
  const auto destination = FromSocketAddress(request.dst_addr);
  if (!destination || (!source && request.src_addr.sin6_family != AF_UNSPEC)) return NoIpAddress();
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return id->ResolveAddress(source, *destination);
  });
}

Result<> UcmaFile::ResolveRoute(const Call& call) {
  const auto request = call.Request<rdma_ucm_resolve_route>();
  return channel_.Find(request.id).and_then([&](CmId* id) -> Result<> {
    if (request.timeout_ms == 0) return Refuse(EINVAL, "the timeout is 0");
    return id->ResolveRoute();
  });
}

Result<> UcmaFile::QueryRoute(const Call& call) {
  const auto request = call.Request<rdma_ucm_query>();
  auto id = channel_.Find(request.id);
  if (!id) return Pass(id);
  const CmId::Path& path = (*id)->Where();
  // No index: without netlink, librdmacm knows devices by their GUID alone.
  rdma_ucm_query_route_resp response{.src_addr = ToSocketAddress(path.source),
                                     .dst_addr = ToSocketAddress(path.destination),
                                     .ibdev_index = UINT32_MAX};
  if (path.has_device) {
    response.node_guid = htobe64(process_.CmDevice().Guid());
    response.port_num = device::PortState::kNumber;
    response.num_paths = path.resolved ? 1 : 0;
    response.ib_route[0] = PathRecord(**id);
  }
  return call.Respond(request.response, response);
}

Result<> UcmaFile::Connect(const Call& call) {
  const auto request = call.Request<rdma_ucm_connect>();
  if (request.conn_param.valid == 0) return Refuse(EINVAL, "it has no parameters");
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return id->Connect(request.conn_param);
  });
}

Result<> UcmaFile::Listen(const Call& call) {
  const auto request = call.Request<rdma_ucm_listen>();
  return channel_.Find(request.id).and_then([&](CmId* id) { return id->Listen(request.backlog); });
}

Result<> UcmaFile::Accept(const Call& call) {
  const auto request = call.Request<rdma_ucm_accept>();
  // Without parameters, it is the active side that takes the reply.
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return request.conn_param.valid != 0 ? id->Accept(request.conn_param, request.uid)
                                         : id->Confirm();
  });
}

Result<> UcmaFile::Reject(const Call& call) {
  const auto request = call.Request<rdma_ucm_reject>();
  const auto data = std::as_bytes(std::span(request.private_data, request.private_data_len));
  return channel_.Find(request.id).and_then([&](CmId* id) {
    return id->Reject(data, request.reason);
  });
}

Result<> UcmaFile::Disconnect(const Call& call) {
  return channel_.Find(call.Request<rdma_ucm_disconnect>().id).and_then(&CmId::Disconnect);
}

Result<> UcmaFile::InitQpAttributes(const Call& call) {
  const auto request = call.Request<rdma_ucm_init_qp_attr>();
  return channel_.Find(request.id)
      .and_then([&](CmId* id) { return id->QpAttributes(request.qp_state); })
      .and_then([&](const ib_uverbs_qp_attr& attributes) {
        return call.Respond(request.response, attributes);
      });
}

Result<> UcmaFile::GetEvent(const Call& call) {
  const uint64_t address = call.Request<rdma_ucm_get_event>().response;
  if (auto writable = call.CheckWritable(address); !writable) return writable;
  const std::optional<rdma_ucm_event_resp> event = channel_.Pop();
  if (!event) return tl::unexpected(Refusal{EAGAIN});
  return call.Respond(address, *event);
}

Result<> UcmaFile::SetOption(const Call& call) {
  const auto request = call.Request<rdma_ucm_set_option>();
  return channel_.Find(request.id).and_then([&](CmId* id) { return Set(*id, request); });
}

Result<> UcmaFile::Notify(const Call& call) {
  const auto request = call.Request<rdma_ucm_notify>();
  return channel_.Find(request.id).and_then([&](CmId* id) -> Result<> {
    if (kabi::AsyncEvent{request.event} != kabi::AsyncEvent::kCommunicationEstablished) {
      return Refuse(EINVAL, "the only event to tell of is IBV_EVENT_COMM_EST");
    }
    return id->NotifyEstablished();
  });
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): a handler like the others.
Result<> UcmaFile::Multicast(const Call& /*call*/) {
  return Refuse(EOPNOTSUPP, "the device lacks multicast");
}

Result<> UcmaFile::MigrateId(const Call& call) {
  const auto request = call.Request<rdma_ucm_migrate_id>();
  if (!call.source) {
    const bool open = fcntl(static_cast<int>(request.fd), F_GETFD) >= 0;
    return Refuse(open ? EINVAL : ENOENT, "descriptor {} is no event channel", request.fd);
  }
  return call.source->channel_.MoveTo(channel_, request.id).and_then([&](uint32_t reported) {
    return call.Respond(request.response, rdma_ucm_migrate_resp{reported});
  });
}

}  // namespace urxe::syscalls
