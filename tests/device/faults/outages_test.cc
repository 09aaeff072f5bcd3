// `urxe ctl partition`, `port` and `fatal`.

#include <unistd.h>

#include "tests/device/faults/ctl.h"

namespace urxe::test {
namespace {

using testing::HasSubstr;
using OutageTest = Disturbing;

Options Hasty() { return {.timeout = 10, .retry_count = 0}; }

ibv_wc_status StatusOfAWrite(Endpoint& endpoint) {
  endpoint.Post({.opcode = IBV_WR_RDMA_WRITE});
  return endpoint.NextCompletion().status;
}

// A process that connects twice, and makes a WRITE on the second QP when it is told to.
struct Peer {
  Peer() {
    pid = child.Get<pid_t>();
    child.Connect(writer);
    child.Connect(written);
  }

  ibv_wc_status StatusOfItsWrite() {
    child.Meet();
    return child.Get<ibv_wc_status>();
  }

  Child child{[](Channel& parent) {
    Endpoint target;
    Endpoint source(Hasty());
    parent.Put(getpid());
    parent.Connect(target);
    parent.Connect(source);
    parent.Meet();
    parent.Put(StatusOfAWrite(source));
    parent.Meet();
  }};
  pid_t pid;
  Endpoint writer{Hasty()};
  Endpoint written;
};

TEST_F(OutageTest, PartitionCutsBothWaysAndSparesTheOthers) {
  Peer cut;
  Peer spared;

  Ctl("partition " + std::to_string(cut.pid));

  EXPECT_EQ(StatusOfAWrite(cut.writer), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(cut.StatusOfItsWrite(), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(StatusOfAWrite(spared.writer), IBV_WC_SUCCESS);
  EXPECT_EQ(spared.StatusOfItsWrite(), IBV_WC_SUCCESS);
  EXPECT_FALSE(cut.writer.device().HasEvent());
  EXPECT_THAT(Ctl(""),
              testing::ContainsRegex("process " + std::to_string(cut.pid) + " [^ ]* cut off"));
}

TEST_F(OutageTest, WorkGoesOnAfterAShortOutage) {
  for (const auto& [cut, mend] :
       {std::pair{"partition " + std::to_string(getpid()), "heal"}, {"port down", "port up"}}) {
    auto [client, server] = ConnectedPair({.timeout = 18});
    const Region source = client.RegisterFilled(kPage);
    const Region target = server.Register(kPage);
    const uint64_t retries = client.device().Counter("completer_retry_err");
    Ctl(cut);

    client.Write(source, target);
    ASSERT_TRUE(client.device().CounterReaches("completer_retry_err", retries + 1));
    EXPECT_TRUE(target.IsZero());
    Ctl(mend);

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target, source));
  }
}

TEST_F(OutageTest, PortGoesDownAndUp) {
  const Device device;
  const std::string state = "/sys/class/infiniband/urxe0/ports/1/state";
  const uint64_t downs = device.Counter("link_downed");

  Ctl("port down");
  Ctl("port down");

  EXPECT_EQ(device.Port().state, IBV_PORT_DOWN);
  EXPECT_THAT(ReadFile(state), HasSubstr("DOWN"));
  EXPECT_EQ(device.Counter("link_downed"), downs + 1);
  const ibv_async_event down = device.NextEvent();
  EXPECT_EQ(down.event_type, IBV_EVENT_PORT_ERR);
  EXPECT_EQ(down.element.port_num, kPort);

  Ctl("port up");

  EXPECT_EQ(device.Port().state, IBV_PORT_ACTIVE);
  EXPECT_THAT(ReadFile(state), HasSubstr("ACTIVE"));
  EXPECT_EQ(device.NextEvent().event_type, IBV_EVENT_PORT_ACTIVE);
  EXPECT_FALSE(device.HasEvent());
}

TEST_F(OutageTest, ConnectionRequestWaitsForThePort) {
  const Id listener = Listener();
  const Device device;
  const uint64_t sent = device.Counter("../cm_tx_retries/req");
  Ctl("port down");
  Id client = Connecting(listener.local());
  ASSERT_TRUE(device.CounterReaches("../cm_tx_retries/req", sent + 1));
  EXPECT_FALSE(listener.channel().HasEvent());

  Ctl("port up");

  Connection connection = Complete(std::move(client), listener);
  EXPECT_TRUE(CarriesData(connection.client, connection.server));
}

TEST_F(OutageTest, FatalErrorFlushesTheQueuesAndEndsTheContext) {
  auto [client, server] = ConnectedPair();
  const Region buffer = server.Register(kPage);
  server.Receive(buffer, 7);

  Ctl("fatal");

  EXPECT_EQ(server.device().NextEvent().event_type, IBV_EVENT_DEVICE_FATAL);
  EXPECT_EQ(client.device().NextEvent().event_type, IBV_EVENT_DEVICE_FATAL);
  EXPECT_THAT(server.NextCompletion(), Completes(7, IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(StatusOfAWrite(client), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(CqError(client.pd()), EIO);
  EXPECT_EQ(MrError(client.pd(), 0), EIO);
  EXPECT_EQ(client.TryModify({{.qp_state = IBV_QPS_RESET}}), EIO);
  EXPECT_FALSE(server.device().HasEvent());
  // The destructors show that all can still be destroyed.
}

TEST_F(OutageTest, DeviceCanBeOpenedAgainAfterAFatalError) {
  const Device dead;
  Ctl("fatal");
  ASSERT_EQ(dead.NextEvent().event_type, IBV_EVENT_DEVICE_FATAL);

  Pair pair = ConnectedPair();

  EXPECT_EQ(StatusOfAWrite(pair.client), IBV_WC_SUCCESS);
  EXPECT_FALSE(pair.client.device().HasEvent());
}

TEST(FatalErrorTest, SparesOtherDevicesAndRuns) {
  const std::optional<Device> outer =
      getenv("URXE_TEST_CALL") == nullptr ? std::optional(Device()) : std::nullopt;
  On("", [](const Pd& pd) {
    const Pd other = FullPd();

    Ctl("--pid " + std::to_string(getpid()) + " fatal urxe0");

    EXPECT_EQ(pd.device().NextEvent().event_type, IBV_EVENT_DEVICE_FATAL);
    EXPECT_EQ(CqError(other), 0);
    EXPECT_FALSE(other.device().HasEvent());
    EXPECT_THAT(Ctl("--pid " + std::to_string(getpid())), HasSubstr("urxe0 fatal_errors 1"));
  });
  EXPECT_EQ(CqError(Pd(outer.value_or(Device()))), 0);
}

// In a run of its own, since librdmacm keeps its context for the life of the process.
TEST(FatalErrorTest, RemovesTheDeviceFromItsIds) {
  On("", [](const Pd& pd) {
    const Id wildcard = Listener(AnyIpv4());
    const Id bound = Listener();
    Connection connection = Connected();
    const SocketAddress address = bound.local();

    Ctl("--pid " + std::to_string(getpid()) + " fatal");

    for (const Id* id :
         std::initializer_list<const Id*>{&bound, &connection.client, &connection.server})
      EXPECT_THAT(id->Next(), Is(RDMA_CM_EVENT_DEVICE_REMOVAL));
    EXPECT_FALSE(wildcard.channel().HasEvent());
    EXPECT_EQ(ErrorOf(rdma_notify(connection.client.get(), IBV_EVENT_COMM_EST)), ENXIO);
    EXPECT_EQ(Id().TryBind(AnyIpv4(address.port())), 0);
    connection.client.Destroy();
    EXPECT_EQ(pd.device().Counter("../cm_tx_msgs/dreq"), 0);
  });
}

}  // namespace
}  // namespace urxe::test
