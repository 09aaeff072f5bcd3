// Many connections, forks, and peers that die or fall silent.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <iterator>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/harness/cm.h"

namespace urxe::test {
namespace {

constexpr int kMany = 1000;

size_t EntriesOf(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

size_t Descriptors() { return EntriesOf("/proc/self/fd"); }

size_t Threads() { return EntriesOf("/proc/self/task"); }

size_t Mappings() {
  const std::string maps = ReadFile("/proc/self/maps");
  return std::count(maps.begin(), maps.end(), '\n');
}

// All the requests are in flight together, and all the ids of a side share a channel.
std::vector<Id> ConnectMany(const SocketAddress& server) {
  const EventChannel channel;
  std::vector<Id> ids;
  ids.reserve(kMany);
  for (int i = 0; i < kMany; ++i) ids.push_back(Connecting(server, {}, channel));
  for (int i = 0; i < kMany; ++i) EXPECT_THAT(channel.Next(), Established());
  return ids;
}

std::vector<Id> AcceptMany(const Id& listener) {
  std::vector<Id> ids;
  ids.reserve(kMany);
  for (int i = 0; i < kMany; ++i) ids.push_back(listener.NextRequest());
  for (Id& id : ids) id.Accept();
  for (int i = 0; i < kMany; ++i) EXPECT_THAT(listener.channel().Next(), Established());
  return ids;
}

void ExpectAllDisconnected(const std::vector<Id>& ids) {
  std::set<rdma_cm_id*> told;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Event event = ids.front().channel().Next();
    ASSERT_THAT(event, Disconnected());
    told.insert(event.id);
  }
  EXPECT_EQ(told.size(), ids.size());
}

void ConnectWriteAndDisconnect(const Id& listener) {
  auto [client, server] = Complete(Connecting(listener.local()), listener);
  ASSERT_TRUE(CarriesData(client, server));
  client.Disconnect();
  server.Await(RDMA_CM_EVENT_DISCONNECTED);
  server.Disconnect();
  client.Await(RDMA_CM_EVENT_DISCONNECTED);
}

TEST(GrowthTest, NoneInFiveThousandConnections) {
  // The allocator may take a few mappings at any time. A leak takes one in each round.
  constexpr size_t kSpareMappings = 50;
  const Id listener = Listener();
  for (int i = 0; i < 10; ++i) ConnectWriteAndDisconnect(listener);
  const size_t descriptors = Descriptors();
  const size_t threads = Threads();
  const size_t mappings = Mappings();

  for (int i = 0; i < 5000; ++i) ASSERT_NO_FATAL_FAILURE(ConnectWriteAndDisconnect(listener));

  EXPECT_TRUE(Eventually([&] { return Descriptors() <= descriptors; })) << Descriptors();
  EXPECT_TRUE(Eventually([&] { return Threads() <= threads; })) << Threads();
  EXPECT_LE(Mappings(), mappings + kSpareMappings);
}

TEST(GrowthTest, AThousandAtOnceTakeNoDescriptorOrThreadEach) {
  EXPECT_EQ(InFreshProcess([] {
              const rlimit limit = {1024, 1024};
              Check(setrlimit(RLIMIT_NOFILE, &limit) == 0, "setrlimit");
              const Id listener = Listener();
              const EventChannel channel;
              std::vector<Connection> connections;
              const auto add = [&] {
                auto& [client, server] = connections.emplace_back(
                    Complete(Connecting(listener.local(), {}, channel), listener));
                EXPECT_TRUE(CarriesData(client, server));
              };
              // Enough for every shard to have started.
              while (connections.size() < 16) add();
              const size_t descriptors = Descriptors();
              const size_t threads = Threads();

              while (connections.size() < kMany) add();

              EXPECT_TRUE(Eventually([&] { return Descriptors() <= descriptors; }));
              EXPECT_LE(Threads(), threads);
            }),
            0);
}

TEST(OrderTest, AMessageArrivesBeforeTheDisconnectThatFollowsIt) {
  constexpr int kRounds = 20;
  const Id listener = Listener();
  // So that the QPs below are not in the shard of the connection manager.
  const Endpoint first;
  Child child([address = listener.local()](Channel& parent) {
    for (int round = 0; round < kRounds; ++round) {
      Id client = Connecting(address);
      client.Await(RDMA_CM_EVENT_ESTABLISHED);
      parent.Put<Slice>(client.Target());
      parent.Meet();
      ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE};
      ibv_send_wr* refused = nullptr;
      ASSERT_EQ(ibv_post_send(client.get()->qp, &request, &refused), 0);
      client.Disconnect();
      parent.Meet();
    }
  });

  for (int round = 0; round < kRounds; ++round) {
    Id server = listener.NextRequest();
    server.Accept();
    server.Await(RDMA_CM_EVENT_ESTABLISHED);
    const uint32_t before = server.QueryQp().rq_psn;
    // Having polled, the program has sent the engine's thread on standby.
    ASSERT_EQ(server.Write(1, child.Get<Slice>()), IBV_WC_SUCCESS);
    child.Meet();

    server.Await(RDMA_CM_EVENT_DISCONNECTED);

    EXPECT_NE(server.QueryQp().rq_psn, before) << "round " << round;
    child.Meet();
  }
  EXPECT_EQ(child.Wait(), 0);
}

TEST(DyingTest, AKilledClientDisconnectsAThousand) {
  const Id listener = Listener(DeviceAddress(), kMany);
  Child child([address = listener.local()](Channel& parent) {
    const std::vector<Id> clients = ConnectMany(address);
    parent.Meet();
    pause();
  });
  const std::vector<Id> servers = AcceptMany(listener);
  child.Meet();

  child.Signal(SIGKILL);

  ExpectAllDisconnected(servers);

  for (const Id& server : servers) ASSERT_EQ(Id().TryBind(server.peer()), 0);
}

TEST(DyingTest, AKilledServerDisconnectsAThousand) {
  Child child([](Channel& parent) {
    const Id listener = Listener(DeviceAddress(), kMany);
    parent.Put(listener.local());
    const std::vector<Id> servers = AcceptMany(listener);
    parent.Meet();
    pause();
  });
  const auto address = child.Get<SocketAddress>();
  const std::vector<Id> clients = ConnectMany(address);
  child.Meet();

  child.Signal(SIGKILL);

  ExpectAllDisconnected(clients);

  EXPECT_EQ(Id().TryBind(address), 0);
}

// On Linux the kernel would have taken the RTU for it.
TEST(DyingTest, AServerThatIsKilledWithItsRtuUnreadDisconnects) {
  Child child([](Channel& parent) {
    const Id listener = Listener();
    parent.Put(listener.local());
    Id server = listener.NextRequest();
    server.Accept();
    pause();
  });
  const Endpoint endpoint;
  Id client = Connecting(child.Get<SocketAddress>(), {.qp_num = endpoint.qp()->qp_num});
  client.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);
  child.Stop();
  client.Establish();

  child.Signal(SIGKILL);

  EXPECT_THAT(client.Next(), Disconnected());
}

TEST(DyingTest, AnExecEndsTheConnections) {
  const Id listener = Listener();
  Child child([address = listener.local()](Channel& parent) {
    const Id client = Connecting(address);
    client.Await(RDMA_CM_EVENT_ESTABLISHED);
    parent.Meet();
    execlp("sleep", "sleep", "infinity", nullptr);
  });
  Id server = listener.NextRequest();
  server.Accept();
  server.Await(RDMA_CM_EVENT_ESTABLISHED);

  child.Meet();

  EXPECT_THAT(server.Next(), Disconnected());
}

TEST(ForkTest, AChildConnectsToItsParentWhoseConnectionsGoOn) {
  auto [client, server] = Connected();
  const Id listener = Listener();
  Child child([address = listener.local()](Channel& parent) {
    Id id = Connecting(address);
    id.Await(RDMA_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(id.Write(42, parent.Get<Slice>()), IBV_WC_SUCCESS);
  });
  Id to_child = listener.NextRequest();
  to_child.Accept();
  to_child.Await(RDMA_CM_EVENT_ESTABLISHED);

  child.Put(to_child.Target());

  EXPECT_EQ(child.Wait(), 0);
  EXPECT_EQ(to_child.Target().Word(), 42);
  EXPECT_THAT(to_child.Next(), Disconnected());
  EXPECT_TRUE(CarriesData(client, server));
  EXPECT_FALSE(server.channel().HasEvent());
  EXPECT_EQ(Id().TryBind(listener.local()), EADDRINUSE);
}

// Linux moves the event but leaves its new id behind, and the request is lost.
TEST(MigrateTest, AListenerTakesItsUnreadRequests) {
  Id listener = Listener();
  Id id = Connecting(listener.local());
  ASSERT_TRUE(BecomesReadable(listener.channel().fd()));

  listener.MigrateTo(EventChannel());  // This closes the old channel.

  auto [client, server] = Complete(std::move(id), listener);
  EXPECT_TRUE(CarriesData(client, server));
}

class SilenceTest : public testing::Test {
 protected:
  SilenceTest() { child_.Stop(); }

  Child child_{[](Channel& parent) {
    const Id listener = Listener();
    parent.Put(listener.local());
    Id server = listener.NextRequest();
    server.Accept();
    server.Await(RDMA_CM_EVENT_ESTABLISHED);
  }};
  const SocketAddress address_ = child_.Get<SocketAddress>();
};

// The receipt makes the client wait for 70 s, as the kernel of a stopped process would.
TEST_F(SilenceTest, AStoppedListenerAsksItsClientToWait) {
  const std::string receipts =
      "/sys/class/infiniband/" + Device().Name() + "/ports/1/cm_rx_msgs/mra";
  const std::string before = ReadFile(receipts);

  const Id client = Connecting(address_);

  EXPECT_TRUE(Eventually([&] { return ReadFile(receipts) != before; }));
  EXPECT_FALSE(client.channel().HasEvent());
}

TEST_F(SilenceTest, AListenerThatResumesSeesARepeatedRequestOnce) {
  const Device device;
  const uint64_t sent = device.Counter("sent_pkts");
  const Id client = Connecting(address_);
  ASSERT_TRUE(device.CounterReaches("sent_pkts", sent + 3));

  child_.Signal(SIGCONT);

  EXPECT_THAT(client.Next(), Established());
  EXPECT_EQ(child_.Wait(), 0);
}

TEST(SlowServerTest, MayDestroyItsListenerBeforeItAccepts) {
  const Device device;
  Id listener = Listener();
  Id client = Connecting(listener.local());
  Id server = listener.NextRequest();
  listener.Destroy();
  // The request's repeat, and the MRA that answers it.
  ASSERT_TRUE(device.CounterReaches("rcvd_pkts", device.Counter("rcvd_pkts") + 2));

  server.Accept();

  EXPECT_THAT(client.Next(), Established());
  EXPECT_THAT(server.Next(), Established());
}

TEST(WaitingThreadTest, GoesOnWaitingWhenItsChannelIsClosed) {
  Child child([](Channel&) {
    rdma_event_channel* channel = rdma_create_event_channel();
    // The thread's copy, since the channel's memory is about to be freed.
    static rdma_event_channel waited_on;
    static std::atomic<pid_t> waiter;
    static std::atomic<int> error;
    waited_on = *channel;
    std::thread([] {
      waiter = gettid();
      rdma_cm_event* event = nullptr;
      while (rdma_get_cm_event(&waited_on, &event) == 0) {
      }
      error = errno;
    }).detach();
    const auto sleeps_in = [](long call) {
      return waiter != 0 && ReadFile("/proc/self/task/" + std::to_string(waiter) + "/syscall")
                                .starts_with(std::to_string(call) + " ");
    };
    ASSERT_TRUE(Eventually([&] { return sleeps_in(SYS_recvfrom); }));
    const Fd duplicate(dup(channel->fd));
    rdma_event_channel other{duplicate.get()};
    rdma_destroy_event_channel(channel);

    // An event wakes it, and it finds its descriptor gone.
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_create_id(&other, &id, nullptr, RDMA_PS_TCP), 0);
    ASSERT_EQ(rdma_resolve_addr(id, nullptr, DeviceAddress().get(), kResolveMilliseconds), 0);

    EXPECT_TRUE(Eventually([&] { return error != 0 || sleeps_in(SYS_ppoll); }));
    EXPECT_EQ(error, 0);
  });

  EXPECT_EQ(child.Wait(), 0);
}

}  // namespace
}  // namespace urxe::test
