// Devices and ports that have their own addresses, and fail alone. The second device is "peer".
#include <unistd.h>

#include "tests/device/faults/ctl.h"

namespace urxe::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

Options Hasty(const Pd& pd, uint8_t port = 1) {
  return {.pd = pd, .timeout = 10, .retry_count = 0, .port = port};
}

ibv_wc_status StatusOfAWrite(Endpoint& endpoint) {
  endpoint.Post({.opcode = IBV_WR_RDMA_WRITE});
  return endpoint.NextCompletion().status;
}

uint64_t CounterOf(const std::string& device, const std::string& file, int port = 1) {
  return std::stoull(
      ReadFile("/sys/class/infiniband/" + device + "/ports/" + std::to_string(port) + "/" + file));
}

std::string DeviceOf(const Id& id) { return ibv_get_device_name(id->verbs->device); }

TEST(NicsTest, NumbersCollideAndPacketsStillFindTheirQp) {
  On("--isolate", [](const Pd& pd) {
    const Pd other = FullPd();
    Pair here = ConnectedPair({.pd = pd});
    Pair there = ConnectedPair({.pd = other});
    EXPECT_EQ(Text(other.device().Gid()), "::ffff:127.0.0.2");
    EXPECT_NE(pd.device().Limits().node_guid, other.device().Limits().node_guid);
    EXPECT_EQ(here.client.qp()->qp_num, there.client.qp()->qp_num);
    EXPECT_EQ(here.server.qp()->qp_num, there.server.qp()->qp_num);

    EXPECT_TRUE(Delivers(there));
    EXPECT_EQ(CounterOf("urxe0", "counters/port_rcv_packets"), 0);
    EXPECT_TRUE(Delivers(here));
    Pair across = ConnectedPair({.pd = pd}, {.pd = other});
    EXPECT_EQ(across.client.qp()->qp_num, across.server.qp()->qp_num);
    EXPECT_TRUE(Delivers(across));
  });
}

TEST(NicsTest, ARightNumberOnTheWrongNicReachesNobody) {
  On("--isolate", [](const Pd& pd) {
    Endpoint client(Hasty(pd));
    Endpoint server(Hasty(pd));
    server.Connect(client.address());
    Address wrong = server.address();
    wrong.gid = FullPd().device().Gid();
    client.Connect(wrong);
    EXPECT_EQ(StatusOfAWrite(client), IBV_WC_RETRY_EXC_ERR);
  });
}

TEST(NicsTest, OneGoesDownAndTheOtherCarriesOn) {
  On("--isolate", [](const Pd& pd) {
    const Pd other = FullPd();
    Pair broken = ConnectedPair(Hasty(pd));
    Pair across = ConnectedPair(Hasty(other), Hasty(pd));
    Pair spared = ConnectedPair(Hasty(other));

    Ctl("port down urxe0");
    EXPECT_EQ(pd.device().NextEvent().event_type, IBV_EVENT_PORT_ERR);
    EXPECT_EQ(pd.device().Port().state, IBV_PORT_DOWN);
    EXPECT_EQ(other.device().Port().state, IBV_PORT_ACTIVE);
    EXPECT_EQ(StatusOfAWrite(broken.client), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusOfAWrite(across.client), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusOfAWrite(spared.client), IBV_WC_SUCCESS);
    EXPECT_EQ(CounterOf("urxe0", "counters/link_downed"), 1);
    EXPECT_EQ(CounterOf("peer", "counters/link_downed"), 0);

    Ctl("port up urxe0");
    EXPECT_EQ(pd.device().NextEvent().event_type, IBV_EVENT_PORT_ACTIVE);
    EXPECT_FALSE(other.device().HasEvent());
  });
}

TEST(NicsTest, AFaultCanAimAtOne) {
  On("--isolate --fault drop:device=urxe0,ibv_create_srq=ENOSPC:device=peer", [](const Pd& pd) {
    Pair struck = ConnectedPair(Hasty(pd));
    Pair spared = ConnectedPair(Hasty(FullPd()));
    EXPECT_EQ(StatusOfAWrite(struck.client), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusOfAWrite(spared.client), IBV_WC_SUCCESS);
    EXPECT_EQ(SrqError(pd), 0);
    EXPECT_EQ(SrqError(FullPd()), ENOSPC);
  });
}

TEST(NicsTest, TheConnectionManagerPicksByAddress) {
  On("--isolate", [](const Pd&) {
    const Id listener = Listener(AnyIpv4());
    const uint16_t port = listener.local().port();
    for (const auto& [address, device] : {std::pair("127.0.0.1", "urxe0"), {"127.0.0.2", "peer"}}) {
      auto [client, server] = Complete(Connecting(SocketAddress(address, port)), listener);
      EXPECT_EQ(DeviceOf(client), device);
      EXPECT_EQ(DeviceOf(server), device);
      EXPECT_TRUE(CarriesData(client, server));
    }

    Id bound;
    bound.Bind(SocketAddress("127.0.0.2", 0));
    bound.Resolve(SocketAddress("127.0.0.1", port));
    bound.Connect();
    auto [client, server] = Complete(std::move(bound), listener);
    EXPECT_EQ(DeviceOf(client), "peer");
    EXPECT_EQ(DeviceOf(server), "urxe0");
    EXPECT_TRUE(CarriesData(client, server));
  });
}

TEST(NicsTest, OneIsRemovedAndComesBack) {
  On("--isolate", [](const Pd& pd) {
    const Id anywhere = Listener(AnyIpv4());
    const SocketAddress address("127.0.0.2", anywhere.local().port());
    {
      const Device removed = FullPd().device();
      const Id bound = Listener(SocketAddress("127.0.0.2", 0));
      Ctl("remove peer");
      EXPECT_EQ(removed.NextEvent().event_type, IBV_EVENT_DEVICE_FATAL);
      EXPECT_THAT(bound.Next(), Is(RDMA_CM_EVENT_DEVICE_REMOVAL));
    }
    EXPECT_THAT(DeviceNames(), ElementsAre("urxe0"));
    EXPECT_NE(access("/sys/class/infiniband/peer", F_OK), 0);
    EXPECT_NE(access("/dev/infiniband/uverbs1", F_OK), 0);
    EXPECT_EQ(Id().TryBind(SocketAddress("127.0.0.2", 0)), ENODEV);
    Pair spared = ConnectedPair({.pd = pd});
    EXPECT_TRUE(Delivers(spared));

    Ctl("restore peer");
    EXPECT_THAT(DeviceNames(), UnorderedElementsAre("urxe0", "peer"));
    auto [client, server] = Complete(Connecting(address), anywhere);
    EXPECT_EQ(DeviceOf(server), "peer");
    EXPECT_TRUE(CarriesData(client, server));
    EXPECT_FALSE(pd.device().HasEvent());
  });
}

TEST(NicsTest, TwoPortsShareADeviceAndFailAlone) {
  On("--isolate --set phys_port_cnt=2", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Limits().phys_port_cnt, 2);
    Pair first = ConnectedPair(Hasty(pd, 1));
    Pair second = ConnectedPair(Hasty(pd, 2));
    Pair across = ConnectedPair(Hasty(pd, 1), Hasty(pd, 2));
    EXPECT_EQ(second.client.Query().port_num, 2);
    EXPECT_TRUE(Delivers(second));
    EXPECT_EQ(CounterOf("urxe0", "hw_counters/rdma_recvs", 1), 0);
    EXPECT_EQ(CounterOf("urxe0", "hw_counters/rdma_recvs", 2), 1);
    EXPECT_TRUE(Delivers(across));

    Endpoint confused(Hasty(pd, 2));
    confused.Modify(confused.ToInit());
    Transition by_first = confused.ToRtr(first.server.address());
    by_first.attributes.ah_attr.port_num = 1;
    EXPECT_EQ(confused.TryModify(by_first), EINVAL);

    Ctl("port down urxe0:2");
    EXPECT_EQ(pd.device().NextEvent().element.port_num, 2);
    EXPECT_EQ(StatusOfAWrite(second.client), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(StatusOfAWrite(first.client), IBV_WC_SUCCESS);
  });
}

TEST(NicsTest, CountersHaveTheDriversNames) {
  On("--isolate --profile connectx-5", [](const Pd& pd) {
    auto [client, server] = ConnectedPair({.pd = pd, .operations = 0}, {.pd = FullPd()});
    const Region local = client.RegisterFilled(kPage);
    const Region remote = server.Register(kPage);
    server.Write(remote.Part(0, 1024), local);
    EXPECT_THAT(server.NextCompletion(), Succeeded());
    EXPECT_EQ(CounterOf("urxe0", "hw_counters/rx_write_requests"), 1);
    // In words, with a BTH and an RETH for each time that it was sent.
    EXPECT_EQ(CounterOf("urxe0", "counters/port_rcv_data"),
              CounterOf("urxe0", "counters/port_rcv_packets") * (1024 + 12 + 16) / 4);

    client.Write(local, remote.WithBadKey());
    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
    EXPECT_EQ(CounterOf("urxe0", "hw_counters/req_remote_access_errors"), 1);
    EXPECT_EQ(CounterOf("urxe0", "hw_counters/req_cqe_error"), 1);
    EXPECT_NE(access("/sys/class/infiniband/urxe0/ports/1/hw_counters/sent_pkts", F_OK), 0);
  });
}

}  // namespace
}  // namespace urxe::test
