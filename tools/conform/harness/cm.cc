#include "tools/conform/harness/cm.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <rdma/rdma_verbs.h>

namespace urxe::test {
namespace {

rdma_conn_param ToConnParam(const Parameters& parameters) {
  return {.private_data = parameters.data.data(),
          .private_data_len = static_cast<uint8_t>(parameters.data.size()),
          .responder_resources = parameters.responder_resources,
          .initiator_depth = parameters.initiator_depth,
          .flow_control = parameters.flow_control,
          .retry_count = parameters.retry_count,
          .rnr_retry_count = parameters.rnr_retry_count,
          .qp_num = parameters.qp_num};
}

void Require(bool expected, const Event& event) {
  if (!expected) throw std::runtime_error("unexpected event: " + testing::PrintToString(event));
}

testing::AssertionResult WriteArrives(Id& from, Id& to) {
  const Slice target = to.Target();
  const uint64_t value = target.Word() + 1;
  const ibv_wc_status status = from.Write(value, target);
  if (status == IBV_WC_SUCCESS && target.Word() == value) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no WRITE arrived: " << ibv_wc_status_str(status);
}

ibv_wc NextCompletion(ibv_cq* cq) {
  ibv_wc completion = {};
  if (!Eventually([&] { return ibv_poll_cq(cq, 1, &completion) == 1; })) {
    throw std::runtime_error("no completion came");
  }
  return completion;
}

}  // namespace

Bytes Counting(size_t size) {
  Bytes bytes(size);
  std::iota(bytes.begin(), bytes.end(), 1);
  return bytes;
}

Bytes Padded(Bytes bytes, size_t size) {
  bytes.resize(size);
  return bytes;
}

SocketAddress::SocketAddress(const sockaddr* address) {
  memcpy(&storage_, address, address->sa_family == AF_INET6 ? sizeof(storage_) : sizeof(*address));
}

SocketAddress::SocketAddress(const std::string& host, uint16_t port) {
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    throw std::invalid_argument("not an address: " + host);
  }
  *this = SocketAddress(found->ai_addr);
  freeaddrinfo(found);
}

std::string SocketAddress::host() const {
  std::array<char, NI_MAXHOST> text = {};
  getnameinfo(reinterpret_cast<const sockaddr*>(&storage_), sizeof(storage_), text.data(),
              text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

uint16_t SocketAddress::port() const { return ntohs(storage_.sin6_port); }

std::string HostOf(const ibv_gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text = {};
  const std::string host = inet_ntop(AF_INET6, gid.raw, text.data(), text.size());
  return host.starts_with("::ffff:") ? host.substr(host.rfind(':') + 1) : host;
}

SocketAddress DeviceAddress(uint16_t port) {
  Needs(Ability::kIpv4);
  static const SocketAddress address(HostOf(Device().Gid()));
  return address.WithPort(port);
}

uint16_t FreePort() { return Listener(AnyIpv4()).local().port(); }

bool HostHasIpv6() {
  const int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  return fd >= 0 && bind(Fd(fd).get(), SocketAddress("::1").get(), sizeof(sockaddr_in6)) == 0;
}

void PrintTo(const SocketAddress& address, std::ostream* out) {
  *out << address.host() << " port " << address.port();
}

void PrintTo(const Event& event, std::ostream* out) {
  *out << rdma_event_str(event.type) << " with status " << event.status;
}

testing::Matcher<const Event&> Is(rdma_cm_event_type type, int status) {
  const auto describe = [](const Event& event) { return testing::PrintToString(event); };
  return testing::ResultOf(describe, describe({type, status}));
}

EventChannel::EventChannel() {
  Needs(Ability::kConnectionManager);
  channel_.reset(CheckCreated(rdma_create_event_channel(), "rdma_create_event_channel"),
                 rdma_destroy_event_channel);
}

Event EventChannel::Next() const {
  if (!BecomesReadable(fd())) throw std::runtime_error("no connection event came");
  rdma_cm_event* event = nullptr;
  Check(rdma_get_cm_event(get(), &event) == 0, "rdma_get_cm_event");
  Event copy = {event->event,     event->status,     event->id,
                event->listen_id, event->param.conn, event->param.ud};
  // Both kinds of parameters start with the private data.
  const auto* data = static_cast<const uint8_t*>(std::exchange(copy.parameters.private_data, {}));
  copy.data.assign(data, data + copy.parameters.private_data_len);
  rdma_ack_cm_event(event);
  return copy;
}

void Id::Teardown::operator()(rdma_cm_id* id) {
  if (id->qp != nullptr) rdma_destroy_qp(id);
  if (id->srq != nullptr) rdma_destroy_srq(id);
  mr.reset();
  cq.reset();
  EXPECT_EQ(ErrorOf(rdma_destroy_id(id)), 0);
}

Id Id::ListeningFor(ibv_qp_type type) {
  SocketAddress local = DeviceAddress();
  Id listener(rdma_addrinfo{.ai_flags = RAI_PASSIVE,
                            .ai_qp_type = type,
                            .ai_src_len = sizeof(sockaddr_in),
                            .ai_src_addr = local.get()});
  listener.Listen();
  return listener;
}

Id Id::Resolved(ibv_qp_type type, SocketAddress peer) {
  return Id(rdma_addrinfo{
      .ai_qp_type = type, .ai_dst_len = sizeof(sockaddr_in), .ai_dst_addr = peer.get()});
}

Id::Id(rdma_addrinfo description) {
  description.ai_port_space = RDMA_PS_IB;
  rdma_cm_id* id = nullptr;
  Check(rdma_create_ep(&id, &description, nullptr, nullptr) == 0, "rdma_create_ep");
  id_.reset(id);
  MigrateTo(channel_);
}

Id::Id(EventChannel channel, rdma_port_space port_space) : channel_(std::move(channel)) {
  rdma_cm_id* id = nullptr;
  Check(rdma_create_id(channel_.get(), &id, nullptr, port_space) == 0, "rdma_create_id");
  id_.reset(id);
}

Id::Id(EventChannel channel, Event request)
    : channel_(std::move(channel)), request_(std::move(request)), id_(request_.id) {}

Event Id::Next() const {
  Event event = channel_.Next();
  Require(event.id == get(), event);
  return event;
}

void Id::Await(rdma_cm_event_type type) const {
  const Event event = Next();
  Require(event.type == type && event.status == 0, event);
}

Id Id::NextRequest() const {
  const Event event = channel_.Next();
  Require(event.type == RDMA_CM_EVENT_CONNECT_REQUEST && event.listener == get(), event);
  return {channel_, event};
}

void Id::MigrateTo(EventChannel channel) {
  Check(rdma_migrate_id(get(), channel.get()) == 0, "rdma_migrate_id");
  channel_ = std::move(channel);
}

int Id::TryBind(SocketAddress address) { return ErrorOf(rdma_bind_addr(get(), address.get())); }

int Id::TryListen(int backlog) { return ErrorOf(rdma_listen(get(), backlog)); }

int Id::TryResolveAddress(SocketAddress peer, std::optional<SocketAddress> local) {
  return ErrorOf(
      rdma_resolve_addr(get(), local ? local->get() : nullptr, peer.get(), kResolveMilliseconds));
}

int Id::TryResolveRoute() { return ErrorOf(rdma_resolve_route(get(), kResolveMilliseconds)); }

int Id::TryConnect(const Parameters& parameters) {
  rdma_conn_param converted = ToConnParam(parameters);
  return ErrorOf(rdma_connect(get(), &converted));
}

int Id::TryAccept(const Parameters& parameters) {
  rdma_conn_param converted = ToConnParam(parameters);
  return ErrorOf(rdma_accept(get(), &converted));
}

int Id::TryReject(const Bytes& data) {
  return ErrorOf(rdma_reject(get(), data.data(), data.size()));
}

int Id::TryDisconnect() { return ErrorOf(rdma_disconnect(get())); }

int Id::TryQpAttributes(ibv_qp_state state) const {
  ibv_qp_attr attributes = {.qp_state = state};
  int mask = 0;
  return ErrorOf(rdma_init_qp_attr(get(), &attributes, &mask));
}

void Id::Bind(const SocketAddress& address) { CheckError(TryBind(address), "rdma_bind_addr"); }

void Id::Listen(int backlog) { CheckError(TryListen(backlog), "rdma_listen"); }

void Id::Resolve(const SocketAddress& peer) {
  CheckError(TryResolveAddress(peer), "rdma_resolve_addr");
  Await(RDMA_CM_EVENT_ADDR_RESOLVED);
  CheckError(TryResolveRoute(), "rdma_resolve_route");
  Await(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void Id::Connect(const Parameters& parameters) {
  if (id_->qp == nullptr && parameters.qp_num == 0) CreateQp();
  CheckError(TryConnect(parameters), "rdma_connect");
}

void Id::Accept(const Parameters& parameters) {
  if (id_->qp == nullptr && parameters.qp_num == 0) CreateQp();
  CheckError(TryAccept(parameters), "rdma_accept");
}

void Id::Reject(const Bytes& data) { CheckError(TryReject(data), "rdma_reject"); }

void Id::Establish() { Check(rdma_establish(get()) == 0, "rdma_establish"); }

void Id::Disconnect() { CheckError(TryDisconnect(), "rdma_disconnect"); }

void Id::CreateQp() {
  Needs(id_->qp_type);
  // Left to itself, librdmacm would open two completion channels for each QP.
  Owned<ibv_cq>& cq = id_.get_deleter().cq;
  cq.reset(CheckCreated(ibv_create_cq(id_->verbs, 2, nullptr, nullptr, 0), "ibv_create_cq"));
  ibv_qp_init_attr attributes = {
      .send_cq = cq.get(),
      .recv_cq = cq.get(),
      .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = id_->qp_type};
  Check(rdma_create_qp(get(), nullptr, &attributes) == 0, "rdma_create_qp");
}

ibv_qp_attr Id::QueryQp() const {
  Needs(Ability::kQueryQp);
  constexpr int kEverything = (IBV_QP_DEST_QPN << 1) - 1;
  ibv_qp_attr attributes = {};
  ibv_qp_init_attr initial = {};
  CheckError(ibv_query_qp(id_->qp, &attributes, kEverything, &initial), "ibv_query_qp");
  return attributes;
}

Slice Id::Target() {
  auto& [cq, word, mr] = id_.get_deleter();
  if (!mr) {
    word = std::make_unique<uint64_t>();
    mr.reset(CheckCreated(RegisterMemory(id_->pd, word.get(), 8, kReadWrite), "ibv_reg_mr"));
  }
  return {reinterpret_cast<uint8_t*>(mr->addr), reinterpret_cast<uintptr_t>(mr->addr), mr->length,
          mr->lkey, mr->rkey};
}

ibv_wc_status Id::Write(uint64_t value, const Slice& target) const {
  ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE};
  request.wr.rdma = {target.address, target.rkey};
  return Post(request, value);
}

ibv_wc_status Id::Post(ibv_send_wr request, uint64_t value) const {
  Needs(request.opcode);
  const Owned<ibv_mr> mr(
      CheckCreated(RegisterMemory(id_->pd, &value, sizeof(value), 0), "ibv_reg_mr"));
  ibv_sge source = {AddressOf(&value), sizeof(value), mr->lkey};
  request.sg_list = &source;
  request.num_sge = 1;
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  CheckError(ibv_post_send(id_->qp, &request, &refused), "ibv_post_send");
  return NextCompletion(id_->qp->send_cq).status;
}

Inbox::Inbox(const Id& id)
    : cq_(id->qp->recv_cq),
      mr_(CheckCreated(
          RegisterMemory(id->pd, buffer_.get(), sizeof(Buffer), IBV_ACCESS_LOCAL_WRITE),
          "ibv_reg_mr")) {
  const size_t skipped = id->qp_type == IBV_QPT_UD ? 0 : sizeof(ibv_grh);
  Check(rdma_post_recv(id.get(), nullptr, reinterpret_cast<uint8_t*>(buffer_.get()) + skipped,
                       sizeof(Buffer) - skipped, mr_.get()) == 0,
        "rdma_post_recv");
}

uint64_t Inbox::Next() const {
  const ibv_wc completion = NextCompletion(cq_);
  EXPECT_THAT(completion, Succeeded(IBV_WC_RECV));
  return buffer_->word;
}

Id Listener(const SocketAddress& address, int backlog) {
  Id listener;
  listener.Bind(address);
  listener.Listen(backlog);
  return listener;
}

Id Connecting(const SocketAddress& server, const Parameters& parameters,
              const EventChannel& channel) {
  // On a channel of its own, the events of other ids cannot come between.
  Id client;
  client.Resolve(server);
  client.MigrateTo(channel);
  client.Connect(parameters);
  return client;
}

Connection Complete(Id client, const Id& listener, const Parameters& reply) {
  Id server = listener.NextRequest();
  server.Accept(reply);
  client.Await(RDMA_CM_EVENT_ESTABLISHED);
  server.Await(RDMA_CM_EVENT_ESTABLISHED);
  return {std::move(client), std::move(server)};
}

Connection Connected(const Parameters& request, const Parameters& reply) {
  const Id listener = Listener();
  return Complete(Connecting(listener.local(), request), listener, reply);
}

testing::AssertionResult CarriesData(Id& a, Id& b) {
  const testing::AssertionResult forward = WriteArrives(a, b);
  return forward ? WriteArrives(b, a) : forward;
}

}  // namespace urxe::test
