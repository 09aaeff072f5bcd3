#include "emulator/net/memory_fabric.h"

#include <sys/eventfd.h>

#include <atomic>
#include <utility>

#include "emulator/fabric/pending_acks.h"
#include "emulator/fabric/pending_disconnects.h"
#include "emulator/fabric/qpn_history.h"

namespace urxe::net {
namespace {

std::atomic<Duration> skipped;

Time Now() { return std::chrono::steady_clock::now() + skipped.load(); }

template <typename Content>
Result<fabric::Response> MemoryFor() {
  Mapping unused;
  return broker::ShareMemory("urxe-test", sizeof(Content), unused).map([](Fd file) {
    return fabric::Response{0, std::move(file)};
  });
}

}  // namespace

class MemoryFabric::MemoryBroker final : public fabric::BrokerCalls {
 public:
  MemoryBroker(MemoryFabric& fabric, uint32_t range) : fabric_(fabric), range_(range) {}
  ~MemoryBroker() override {
    const std::lock_guard lock(fabric_.mutex_);
    fabric_.router_.Forget(Member(), std::span(&range_, 1));
    fabric_.inboxes_.erase(range_);
  }

  Result<fabric::Response> Ask(const fabric::Request& request) override {
    std::unique_lock lock(fabric_.mutex_);
    ++fabric_.waiting_;
    fabric_.changed_.notify_all();
    fabric_.changed_.wait(lock, [&] { return !fabric_.paused_; });
    --fabric_.waiting_;

    broker::CmRouter& router = fabric_.router_;
    using enum fabric::Request::Kind;
    switch (request.kind) {
      case kQpnHistory:
        return MemoryFor<fabric::QpnHistory>();
      case kPendingAcks:
        return MemoryFor<fabric::PendingAcks>();
      case kPendingDisconnects:
        router.Add(Member());
        return MemoryFor<fabric::PendingDisconnects>();
      case kRemoteQps:
        return router.OpenRemoteQps().map([](Fd file) {
          return fabric::Response{0, std::move(file)};
        });
      case kBind:
        return router.Ports().Bind(Member(), request.binding).map([](uint16_t port) {
          return fabric::Response{port};
        });
      case kUnbind:
        router.Ports().Unbind(Member(), request.binding);
        return fabric::Response{};
      default:
        return Refuse(EOPNOTSUPP, "a fabric in memory has no such thing");
    }
  }

  bool Notify(fabric::Request::Kind kind, uint32_t id) override {
    const std::lock_guard lock(fabric_.mutex_);
    if (kind == fabric::Request::Kind::kStale) fabric_.router_.BroadcastStale(wire::CommId{id});
    return true;
  }

 private:
  int Member() const { return static_cast<int>(range_); }

  MemoryFabric& fabric_;
  uint32_t range_;
};

class MemoryFabric::MemoryLinks final : public Links {
 public:
  MemoryLinks(MemoryFabric& fabric, Inbox& inbox) : fabric_(fabric), inbox_(inbox) {}

  wire::MutableBytes Buffer(const wire::Route& /*route*/, wire::Qpn /*destination*/) override {
    return buffer_;
  }
  void Queue(const link::Frame& frame) override {
    queued_.push_back({frame, {frame.packet.begin(), frame.packet.end()}});
  }
  bool HasQueued() const override { return !queued_.empty(); }
  Sent Transmit() override {
    const std::lock_guard lock(fabric_.mutex_);
    for (Packet& packet : std::exchange(queued_, {})) {
      packet.frame.packet = packet.bytes;
      fabric_.Route(packet.frame);
    }
    return {};
  }

  bool Receive(Listener& listener, Time /*now*/, bool /*polling*/) override {
    std::unique_lock lock(fabric_.mutex_);
    fabric_.router_.DeliverWaiting();
    eventfd_t unused = 0;
    eventfd_read(*inbox_.readable, &unused);
    std::deque packets = std::exchange(inbox_.packets, {});
    const std::vector stale = std::exchange(inbox_.stale, {});
    lock.unlock();
    for (Packet& packet : packets) {
      packet.frame.packet = packet.bytes;
      listener.OnFrame(packet.frame);
    }
    for (const wire::CommId connection : stale) listener.OnStale(connection);
    return !packets.empty();
  }
  int EventDescriptor() const override { return -1; }
  void ReadEvents(Listener& /*listener*/) override {}
  bool Sleep(std::vector<pollfd>& watched) override {
    watched.push_back({*inbox_.readable, POLLIN});
    return true;
  }

  // Nothing overflows here, and every echo is answered in the end.
  link::Backlog BacklogOf(uint32_t /*range*/) override { return {0, kRoom}; }
  void Expect(uint32_t /*range*/, uint32_t /*bytes*/) override {}
  void Measure(uint32_t /*range*/) override {}
  size_t RoomAt(uint32_t /*range*/) const override { return kRoom; }
  bool HasBacklog(uint32_t /*range*/) override { return true; }
  uint32_t Overflows(uint32_t /*peer_range*/) const override { return 0; }

  void AddRange(fabric::Response /*range*/) override {}
  Result<> JoinGroup(const link::Group& /*group*/) override {
    return Refuse(EOPNOTSUPP, "a fabric in memory has no groups");
  }
  void LeaveGroup(const link::Group& /*group*/) override {}

 private:
  static constexpr uint32_t kRoom = 1 << 20;

  MemoryFabric& fabric_;
  Inbox& inbox_;
  std::array<std::byte, wire::kMaxPacketSize> buffer_{};
  std::vector<Packet> queued_;
};

std::unique_ptr<run::RunState> MemoryFabric::MakeRun() {
  auto run = std::make_unique<run::RunState>();
  run->host_count = 1;
  run::HostState& host = run->first_host;
  host.device_count = 1;
  host.netdev = {"lo"};
  host.devices[0].profile = FullProfile();
  run::PortState& port = host.devices[0].ports[0];
  port.number = 1;
  port.netdev_mtu = 65536;
  port.up = port.loopback = true;
  port.gids = {wire::Address::LoopbackV4()};
  port.pkeys[0] = wire::kDefaultPkey;
  return run;
}

void MemoryFabric::Skip(Duration time) { skipped = skipped.load() + time; }

MemoryFabric::MemoryFabric()
    : router_({Now, std::bind_front(&MemoryFabric::Route, this),
               std::bind_front(&MemoryFabric::SendEvent, this), [](uint32_t) { return false; }}) {
  skipped = Duration();
}

Clock MemoryFabric::GetClock() const { return Now; }

Result<Fabric::Membership> MemoryFabric::Join(fabric::BrokerCalls* /*first*/) {
  const std::lock_guard lock(mutex_);
  const uint32_t range = ++last_range_;
  Inbox& inbox = inboxes_[range];
  inbox.readable = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return Membership{std::make_unique<MemoryBroker>(*this, range),
                    std::make_unique<MemoryLinks>(*this, inbox), range};
}

void MemoryFabric::PauseBroker(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_ = paused;
  changed_.notify_all();
}

void MemoryFabric::AwaitQuestion() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_ != 0; });
}

void MemoryFabric::Route(const link::Frame& frame) {
  const auto found = inboxes_.find(link::RangeOf(frame.packet));
  found != inboxes_.end() ? Deliver(found->second, frame) : router_.OnFrame(frame);
}

void MemoryFabric::SendEvent(int member, const fabric::Event& event) {
  Inbox& inbox = inboxes_.at(member);
  if (event.kind == fabric::Event::Kind::kCmPacket) return Deliver(inbox, event.AsFrame());
  inbox.stale.push_back(wire::CommId{event.id});
  eventfd_write(*inbox.readable, 1);
}

void MemoryFabric::Deliver(Inbox& inbox, const link::Frame& frame) {
  inbox.packets.push_back({frame, {frame.packet.begin(), frame.packet.end()}});
  eventfd_write(*inbox.readable, 1);
}

}  // namespace urxe::net
