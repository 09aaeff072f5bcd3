#include "tests/fuzz/cm_program.h"

#include <cstring>

#include "emulator/kernel/ucma/socket_address.h"
#include "emulator/memory/user_struct.h"
#include "kabi/verbs.h"
#include "tests/fuzz/arena.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz {

CmProgram::CmProgram(Input& input)
    : input_(input), channels_{OpenCm(), OpenCm()}, usual_id_(PickKindOfId()) {}

CmProgram::~CmProgram() {
  for (const int channel : channels_) Close(channel);
  Settle();
  // One for each stage that a connection may yet go through.
  for (int stage = 0; stage < 3; ++stage) Elapse(std::chrono::minutes(2));
}

template <typename Request>
bool CmProgram::Write(uint32_t number, Request request) {
  request = input_.Scribbled(request);
  const uint64_t pointer = arena::Address(input_.Near(arena::kStart));
  if constexpr (requires { request.response; }) request.response = pointer;
  if constexpr (requires { request.optval; }) request.optval = pointer;
  rdma_ucm_cmd_hdr header{number, sizeof(request), 512};
  int channel = channels_[0];
  size_t size = sizeof(header) + sizeof(request);
  if (input_.Rarely()) {
    header.in = input_.Near(header.in);
    header.out = input_.Near(header.out);
    channel = input_.Among(channels_);
    size -= input_.Rarely() ? input_.Below(size) : 0;
  }
  if constexpr (requires { request.fd; }) {
    channel = input_.Among(channels_);
    request.fd = PickDescriptor(input_, input_.Among(channels_));
    // Cut off, it would read as descriptor 0.
    header.in = std::max<uint16_t>(header.in, sizeof(request));
  }
  Data written = BytesOf(header);
  Append(written, BytesOf(request));
  const bool accepted = Emulator().write(channel, written.data(), size) > 0;
  Count(accepted ? "commands accepted" : "commands refused");
  return accepted;
}

uint16_t CmProgram::PickPortSpace(Input& input) {
  return input.Pick<uint16_t>({RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_IPOIB});
}

rdma_ucm_create_id CmProgram::PickKindOfId() {
  return {.uid = 1, .ps = PickPortSpace(input_), .qp_type = input_.Pick<uint8_t>({2, 3, 4, 9, 10})};
}

void CmProgram::CreateId() {
  if (Write(RDMA_USER_CM_CMD_CREATE_ID, input_.Rarely() ? PickKindOfId() : usual_id_))
    latest_id_ = memory::Padded<uint32_t>(arena::Bytes());
}

sockaddr_in6 CmProgram::Address(uint16_t port) {
  return kernel::ToSocketAddress(cma::CmAddress{PickAddress(input_), port, input_.Near(1U)});
}

std::pair<__kernel_sockaddr_storage, uint16_t> CmProgram::LongAddress(uint16_t port) {
  const Data bytes = input_.Rarely() ? BytesOf(kabi::InfiniBandAddress{}) : BytesOf(Address(port));
  const auto address = memory::Padded<__kernel_sockaddr_storage>(bytes);
  return {address, kernel::SizeOfFamily(address.ss_family)};
}

rdma_ucm_conn_param CmProgram::Parameters(uint32_t qpn) {
  return {.qp_num = qpn,
          .private_data_len = input_.Near<uint8_t>(8),
          .responder_resources = input_.Near<uint8_t>(1),
          .initiator_depth = input_.Near<uint8_t>(1),
          .valid = 1};
}

void CmProgram::Listen() {
  CreateId();
  Write(RDMA_USER_CM_CMD_BIND_IP, rdma_ucm_bind_ip{0, Address(kPort), latest_id_});
  Write(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{latest_id_, input_.Below(3)});
}

void CmProgram::Connect(uint16_t port) {
  CreateId();
  Write(RDMA_USER_CM_CMD_RESOLVE_IP, rdma_ucm_resolve_ip{{}, Address(port), latest_id_, 1});
  Write(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{latest_id_, 1});
  Write(RDMA_USER_CM_CMD_CONNECT, rdma_ucm_connect{Parameters(), latest_id_});
}

void CmProgram::TakeEvent() {
  using enum kabi::CmEvent;
  kabi::CmEvent type = kAddressResolved;
  while (type == kAddressResolved || type == kRouteResolved) {
    std::memset(arena::Bytes().data(), 0xff, sizeof(rdma_ucm_event_resp));
    if (!Write(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{})) return;
    const auto event = memory::Padded<rdma_ucm_event_resp>(arena::Bytes());
    type = kabi::CmEvent{event.event};
    latest_id_ = event.id;
  }
  if (input_.Below(4) == 3) return;
  Write(RDMA_USER_CM_CMD_INIT_QP_ATTR, rdma_ucm_init_qp_attr{0, latest_id_, 1 + input_.Below(3)});
  if (type == kConnectRequest) {
    // A reply that names the requester's own QP would be rejected as stale.
    Write(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{1, Parameters(0x4002), latest_id_});
  } else if (type == kConnectResponse) {
    Write(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{.id = latest_id_});
  } else {
    Write(RDMA_USER_CM_CMD_DISCONNECT, rdma_ucm_disconnect{latest_id_});
  }
}

void CmProgram::AnyCommand() {
  const uint32_t number = input_.Below(RDMA_USER_CM_CMD_JOIN_MCAST + 2);
  const auto write = [&](const auto& request) { Write(number, request); };
  const auto port = [&] { return input_.Pick<uint16_t>({kPort, 0, 80}); };
  switch (number) {
    case RDMA_USER_CM_CMD_CREATE_ID:
      return CreateId();
    case RDMA_USER_CM_CMD_DESTROY_ID:
    case RDMA_USER_CM_CMD_LEAVE_MCAST:
      return write(rdma_ucm_destroy_id{0, Id()});
    case RDMA_USER_CM_CMD_BIND_IP:
      return write(rdma_ucm_bind_ip{0, Address(port()), Id()});
    case RDMA_USER_CM_CMD_BIND: {
      const auto [address, size] = LongAddress(port());
      return write(rdma_ucm_bind{Id(), size, 0, address});
    }
    case RDMA_USER_CM_CMD_RESOLVE_IP:
      return write(rdma_ucm_resolve_ip{Address(port()), Address(port()), Id(), 1});
    case RDMA_USER_CM_CMD_RESOLVE_ADDR: {
      const auto [from, from_size] = LongAddress(0);
      const auto [to, to_size] = LongAddress(port());
      return write(rdma_ucm_resolve_addr{Id(), 1, input_.Near(from_size), to_size, 0, from, to});
    }
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
    case RDMA_USER_CM_CMD_LISTEN:
    case RDMA_USER_CM_CMD_DISCONNECT:
      return write(rdma_ucm_listen{Id(), input_.Near(1U)});
    case RDMA_USER_CM_CMD_QUERY_ROUTE:
    case RDMA_USER_CM_CMD_QUERY:
    case RDMA_USER_CM_CMD_INIT_QP_ATTR:
      return write(rdma_ucm_query{0, Id(), input_.Below(5)});
    case RDMA_USER_CM_CMD_CONNECT:
      return write(rdma_ucm_connect{Parameters(), Id()});
    case RDMA_USER_CM_CMD_ACCEPT:
      return write(
          rdma_ucm_accept{1, input_.Either() ? rdma_ucm_conn_param{} : Parameters(), Id()});
    case RDMA_USER_CM_CMD_REJECT:
      return write(rdma_ucm_reject{Id(), input_.Near<uint8_t>(8), input_.Near<uint8_t>(0)});
    case RDMA_USER_CM_CMD_GET_EVENT:
      return write(rdma_ucm_get_event{});
    case RDMA_USER_CM_CMD_SET_OPTION:
      arena::Bytes()[0] = std::byte{input_.Any<uint8_t>()};
      return write(rdma_ucm_set_option{0, Id(), input_.Near(0U), input_.Below(5),
                                       input_.Pick<uint32_t>({4, 1})});
    case RDMA_USER_CM_CMD_NOTIFY:
      return write(rdma_ucm_notify{
          Id(), static_cast<uint32_t>(kabi::AsyncEvent::kCommunicationEstablished)});
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
      return write(rdma_ucm_join_ip_mcast{0, 1, Address(0), Id()});
    case RDMA_USER_CM_CMD_JOIN_MCAST: {
      const auto [address, size] = LongAddress(0);
      return write(rdma_ucm_join_mcast{0, 1, Id(), size, input_.Near<uint16_t>(0), address});
    }
    case RDMA_USER_CM_CMD_MIGRATE_ID:
      return write(rdma_ucm_migrate_id{0, Id()});
    default:
      return write(input_.Any<uint32_t>());
  }
}

}  // namespace urxe::fuzz
