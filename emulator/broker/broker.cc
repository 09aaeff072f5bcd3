#include "emulator/broker/broker.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <span>
#include <utility>

#include "emulator/broker/shared_memory.h"
#include "emulator/broker/unread_messages.h"
#include "emulator/link/udp_socket.h"

namespace urxe::broker {
namespace {

constexpr size_t kMostLentForShards = link::kRanges / 8;

Time Now() { return std::chrono::steady_clock::now(); }

// As poll takes it.
int TimeoutUntil(Time deadline) {
  if (deadline == Time::max()) return -1;
  return static_cast<int>(
      std::max<int64_t>(0, std::chrono::ceil<std::chrono::milliseconds>(deadline - Now()).count()));
}

fabric::Response WithFd(Fd descriptor) { return {0, std::move(descriptor)}; }

Result<Fd> Listen(const fabric::BrokerAddress& address) {
  Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
  if (listener && bind(*listener, address.Get(), address.size) == 0 &&
      listen(*listener, SOMAXCONN) == 0) {
    return listener;
  }
  if (errno == EADDRINUSE) return Refuse(fabric::kTryAgain, "the broker's socket is taken");
  return Cannot("listen for the fabric's processes");
}

Result<uint16_t> FindPortFree(const fabric::FabricId& place) {
  auto port = link::FindPortFree(place.netdev, place.port);
  if (!port && port.error().error == EADDRINUSE) {
    return Refuse(EADDRINUSE,
                  "UDP port {} on {} is in use by another program or user, or by a run whose "
                  "broker was killed",
                  place.port, place.netdev);
  }
  return port;
}

// Keeps the broker's end in `kept`, and returns the member's. Neither ever waits.
Result<Fd> OpenEvents(Fd& kept) {
  auto pair = fabric::OpenSocketPair(SOCK_NONBLOCK);
  if (!pair) return Pass(pair);
  kept = std::move(pair->front());
  const int most = INT_MAX;
  setsockopt(*kept, SOL_SOCKET, SO_SNDBUF, &most, sizeof(most));
  return std::move(pair->back());
}

void SendEvent(const Fd& events, const fabric::Event& event, int fd = -1) {
  fabric::SendWithFd(*events, std::as_bytes(std::span(&event, 1)), fd);
}

// They came as bytes, and reading any other as a bool is undefined.
bool HasValidFlags(const fabric::Binding& binding) {
  return std::ranges::all_of(
      std::array{&binding.reuse_address, &binding.family_only, &binding.on_device,
                 &binding.listening},
      [](const bool* flag) { return *reinterpret_cast<const unsigned char*>(flag) <= 1; });
}

}  // namespace

Result<std::unique_ptr<Broker>> Broker::Open(fabric::FabricId place) {
  if (place.port == 0) {
    auto port = FindPortFree(place);
    if (!port) return Pass(port);
    place.port = *port;
  }
  // The name first: of brokers that start together, only one may probe the port.
  auto listener = Listen(fabric::BrokerAddress(place));
  if (!listener) return Pass(listener);
  auto registry = Listen(fabric::RegistryAddress(place)).and_then(Registry::Open);
  if (!registry) return Pass(registry);
  if (auto free = FindPortFree(place); !free) return Pass(free);
  auto pool = SocketPool::Open(place);
  if (!pool) return Pass(pool);
  auto receiver = link::UdpReceiver::Create(place.port);
  if (!receiver) return Pass(receiver);
  return std::make_unique<Broker>(place.port, std::move(*listener), std::move(*registry),
                                  std::move(*pool), std::move(*receiver));
}

Broker::Broker(uint16_t port, Fd listener, Registry registry, SocketPool pool,
               link::UdpReceiver receiver)
    : port_(port),
      listener_(std::move(listener)),
      registry_(std::move(registry)),
      pool_(std::move(pool)),
      sender_(pool_.Socket(0), port),
      receiver_(std::move(receiver)),
      cm_router_({Now, [this](const link::Frame& frame) { sender_.Queue(frame); },
                  std::bind_front(&Broker::SendEventTo, this),
                  [this](uint32_t range) { return BacklogOf(range) != 0; }}) {}

void Broker::Serve(Fd first_member) {
  AddMember(std::move(first_member));
  std::vector<pollfd> watched;
  while (!members_.empty() || !pending_sender_.Done()) {
    Wait(watched);
    const std::span of_members = std::span(watched).subspan(2, members_.size());
    // Packets first, while their sockets are not lent. Then exits, which free ports for the
    // requests.
    for (const pollfd& socket : std::span(watched).subspan(2 + members_.size())) {
      if (socket.revents != 0) receiver_.Receive(socket.fd, cm_router_);
    }
    std::vector<Member*> asking;
    auto event = of_members.begin();
    members_.remove_if([&](Member& member) {
      const int happened = (event++)->revents;
      const bool left = (happened & ~POLLIN) != 0;
      if (left) OnMemberExit(member);
      if (happened == POLLIN) asking.push_back(&member);
      return left;
    });
    for (Member* member : asking) HandleRequest(*member);
    if (watched[0].revents != 0) AddMember(fabric::AcceptSameUser(*listener_));
    if (watched[1].revents != 0) registry_.Serve();
    cm_router_.DeliverWaiting();
    pending_sender_.OnTimer(Now());
    sender_.Transmit();
  }
}

// In this order: the listener, the registry, each member, and the sockets that no member has.
void Broker::Wait(std::vector<pollfd>& watched) const {
  watched = {{*listener_, POLLIN}, {registry_.Events(), POLLIN}};
  for (const Member& member : members_) watched.push_back({*member.connection, POLLIN});
  watched.push_back({pool_.Socket(0), POLLIN});
  for (const uint32_t range : pool_.Unlent()) watched.push_back({pool_.Socket(range), POLLIN});
  poll(watched.data(), watched.size(),
       TimeoutUntil(std::min(pending_sender_.Deadline(), cm_router_.Deadline())));
}

void Broker::AddMember(Fd connection, uint64_t process) {
  if (connection && fabric::SendResponse(*connection, port_, pool_.ParkedSockets())) {
    members_.push_back({std::move(connection), process != 0 ? process : ++processes_});
  }
}

void Broker::HandleRequest(Member& member) {
  fabric::Request request{};
  auto brought =
      fabric::ReceiveWithFd(*member.connection, std::as_writable_bytes(std::span(&request, 1)));
  if (!brought) {
    shutdown(*member.connection, SHUT_RDWR);
    return;
  }
  using enum fabric::Request::Kind;
  const uint32_t subject = request.binding.id;
  if (request.kind == kStale) return cm_router_.BroadcastStale(wire::CommId{subject});
  if (request.kind == kWantRing) return SendRing(member, fabric::ShmPeer{subject});
  if (request.kind == kMeasure) return Measure(subject);
  if (request.kind == kAdmitMember) return AddMember(std::move(*brought));
  if (request.kind == kAdmitShard) {
    // A process can do without further shards, but not without its first.
    if (pool_.Lent() < kMostLentForShards) AddMember(std::move(*brought), member.process);
    return;
  }
  if (request.kind == kAdmitToRegistry) return registry_.Admit(std::move(*brought));
  Result<fabric::Response> response = Execute(member, request);
  if (response && !fabric::SendResponse(*member.connection, response->value, *response->fd))
    response = Cannot("pass on a descriptor");
  if (!response) fabric::SendRefusal(*member.connection, response.error());
}

Result<fabric::Response> Broker::Execute(Member& member, const fabric::Request& request) {
  using enum fabric::Request::Kind;
  const PortTable::Owner owner = *member.connection;
  switch (request.kind) {
    case kRange: {
      auto range = pool_.Lend();
      if (!range) return Pass(range);
      member.ranges.push_back(*range);
      Measure(*range);
      if (member.has_directory) member.shm_peer = rings_.Enter(member.shm_peer, *range);
      return fabric::Response{*range, Fd(dup(pool_.Socket(*range)))};
    }
    case kPendingAcks:
      return ShareMemory("urxe", sizeof(fabric::PendingAcks), member.pending_acks).map(WithFd);
    case kPendingDisconnects:
      cm_router_.Add(owner);
      return ShareMemory("urxe", sizeof(fabric::PendingDisconnects), member.disconnects)
          .map(WithFd);
    case kEvents:
      return OpenEvents(member.events).map(WithFd);
    case kRemoteQps:
      return cm_router_.OpenRemoteQps().map(WithFd);
    case kQpDirectory:
      return qp_directory_.Open("urxe-qps").map(WithFd);
    case kBacklogs:
      return backlogs_.Open("urxe-backlogs").map(WithFd);
    case kBind:
      if (!HasValidFlags(request.binding)) return Refuse(EINVAL, "the binding is malformed");
      return cm_router_.Ports().Bind(owner, request.binding).map([](uint16_t port) {
        return fabric::Response{port};
      });
    case kUnbind:
      cm_router_.Ports().Unbind(owner, request.binding);
      return fabric::Response{};
    case kDirectory:
      return rings_.OpenDirectory().map([&](Fd directory) {
        member.has_directory = true;
        return WithFd(std::move(directory));
      });
    case kQpnHistory:
      if (std::ranges::count(member.ranges, request.binding.id) == 0) break;
      return pool_.HistoryOf(request.binding.id).map(WithFd);
    default:
      break;
  }
  return Refuse(EINVAL, "the broker knows no such request");
}

void Broker::SendRing(const Member& writer, fabric::ShmPeer reader) {
  const auto found = std::ranges::find(members_, reader, &Member::shm_peer);
  if (writer.shm_peer == fabric::ShmPeer::kNone || reader == fabric::ShmPeer::kNone ||
      found == members_.end())
    return;
  const Result<Fd> ring = RingAllocator::MakeRing();
  if (!ring) return;
  using enum fabric::Event::Kind;
  SendEvent(found->events, {kRingFrom, static_cast<uint32_t>(writer.shm_peer)}, **ring);
  SendEvent(writer.events, {kRingTo, static_cast<uint32_t>(reader)}, **ring);
}

uint32_t Broker::BacklogOf(uint32_t range) const {
  return pool_.Has(range) ? link::BacklogOf(pool_.Socket(range)).value_or(link::Backlog{}).used : 0;
}

void Broker::Measure(uint32_t range) {
  if (backlogs_.Get() == nullptr || range >= link::kRanges) return;
  fabric::Backlogs::Entry& entry = backlogs_.Get()->ranges[range];
  entry.bytes = BacklogOf(range);
  ++entry.measurements;
}

void Broker::SendEventTo(CmRouter::Member member, const fabric::Event& event) const {
  const auto found =
      std::ranges::find(members_, member, [](const Member& each) { return *each.connection; });
  if (found != members_.end()) SendEvent(found->events, event);
}

void Broker::OnMemberExit(const Member& member) {
  // The ACKs of all its process's shards go ahead of its disconnects.
  for (const Member& each : members_) {
    const bool gone =
        &each == &member || (each.process == member.process && !member.disconnects.Bytes().empty());
    if (gone && !each.pending_acks.Bytes().empty())
      pending_sender_.Send(each.pending_acks.As<fabric::PendingAcks>());
  }
  if (member.shm_peer != fabric::ShmPeer::kNone) rings_.Remove(member.shm_peer);
  cm_router_.Forget(*member.connection, member.ranges);
  if (fabric::QpDirectory* directory = qp_directory_.Get()) directory->EraseRanges(member.ranges);
  if (!member.disconnects.Bytes().empty()) {
    auto& disconnects = member.disconnects.As<fabric::PendingDisconnects>();
    if (!member.ranges.empty())
      UpdatePendingDisconnects(disconnects, pool_.Socket(member.ranges.front()), receiver_,
                               cm_router_);
    pending_sender_.Send(disconnects, Now());
  }
  for (const uint32_t range : member.ranges) pool_.TakeBack(range);
}

}  // namespace urxe::broker
