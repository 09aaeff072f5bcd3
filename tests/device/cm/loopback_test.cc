// The addresses that urxe serves on `lo`, and what it says about the others. Runs with --explain.
#include <ifaddrs.h>
#include <net/if.h>

#include <optional>
#include <string>

#include <infiniband/ib.h>

#include "tests/harness/cm.h"

namespace urxe::test {
namespace {

using testing::HasSubstr;

// Reserved for documentation. It is only looked up in the host's tables: nothing is sent.
constexpr char kForeign[] = "198.51.100.1";

std::optional<SocketAddress> AddressOfAnotherInterface() {
  ifaddrs* list = nullptr;
  Check(getifaddrs(&list) == 0, "getifaddrs");
  std::optional<SocketAddress> found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        (entry->ifa_flags & (IFF_LOOPBACK | IFF_UP)) == IFF_UP) {
      found.emplace(entry->ifa_addr);
    }
  }
  freeifaddrs(list);
  return found;
}

TEST(LoopbackTest, AfIbIsNotSupported) {
  sockaddr_ib any = {.sib_family = AF_IB};
  sockaddr_ib gid = any;
  gid.sib_addr.sib_raw[15] = 1;
  auto* address = reinterpret_cast<sockaddr*>(&gid);
  Id id;

  EXPECT_EQ(ErrorOf(rdma_bind_addr(id.get(), address)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(rdma_resolve_addr(id.get(), nullptr, address, 1)), EOPNOTSUPP);
  ASSERT_EQ(rdma_bind_addr(id.get(), reinterpret_cast<sockaddr*>(&any)), 0);
  EXPECT_EQ(id.TryListen(), EOPNOTSUPP);
}

TEST(LoopbackTest, AGroupIsOnTheDevicesInterfaceButOnlyForIpv4) {
  Id id({}, RDMA_PS_UDP);

  ASSERT_EQ(id.TryResolveAddress(SocketAddress("239.47.91.1")), 0);

  id.Await(RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_EQ(id.local().host(), "127.0.0.1");
  EXPECT_EQ(ErrorOf(rdma_join_multicast(id.get(), SocketAddress("ff15::1").get(), nullptr)),
            EOPNOTSUPP);
}

TEST(LoopbackTest, ASlowServerSeesALookupOnceAndTheRepeatsAreCounted) {
  const auto count = [](const std::string& file) {
    return std::stoi(ReadFile("/sys/class/infiniband/" + Device().Name() + "/ports/1/" + file));
  };
  Id listener({}, RDMA_PS_UDP);
  listener.Listen();
  Id client({}, RDMA_PS_UDP);
  client.Resolve(listener.local());
  client.Connect({.qp_num = 1});
  Id server = listener.NextRequest();
  ASSERT_TRUE(Eventually([&] { return count("cm_rx_duplicates/sidr_req") > 0; }));

  server.Accept({.qp_num = 2});

  EXPECT_THAT(client.Next(), Established());
  EXPECT_FALSE(listener.channel().HasEvent());
  EXPECT_GT(count("cm_tx_retries/sidr_req"), 0);
  EXPECT_EQ(count("cm_tx_msgs/sidr_req"), count("cm_tx_retries/sidr_req") + 1);
  EXPECT_GT(count("cm_rx_msgs/sidr_rep"), 0);
}

TEST(LoopbackTest, TheWildcardAsADestinationMeansThisHost) {
  const Id listener = Listener(AnyIpv4());

  auto [client, server] = Complete(Connecting(listener.local()), listener);

  EXPECT_EQ(client.peer().host(), "127.0.0.1");
  EXPECT_TRUE(CarriesData(client, server));
}

class Ipv6Test : public testing::Test {
 protected:
  void SetUp() override { SKIP_IF(!HostHasIpv6(), "the host has no IPv6"); }

  static SocketAddress Loopback(uint16_t port = 0) { return SocketAddress("::1", port); }
};

TEST_F(Ipv6Test, Connects) {
  for (const SocketAddress& address : {Loopback(), AnyIpv6()}) {
    const Id listener = Listener(address);

    auto [client, server] = Complete(Connecting(Loopback(listener.local().port())), listener);

    EXPECT_EQ(server.local(), client.peer());
    EXPECT_EQ(server.peer(), client.local());
    EXPECT_EQ(client.local().host(), "::1");
    EXPECT_EQ(HostOf(server.QueryQp().ah_attr.grh.dgid), "::1");
    EXPECT_TRUE(CarriesData(client, server));
    client.Disconnect();
    EXPECT_THAT(server.Next(), Disconnected());
  }
}

TEST_F(Ipv6Test, EachFamilyReachesItsOwnListenerOnOnePort) {
  const Id ipv4 = Listener(SocketAddress("127.0.0.1"));
  const Id ipv6 = Listener(Loopback(ipv4.local().port()));

  for (const Id* listener : {&ipv4, &ipv6}) {
    const Id client = Connecting(listener->local());
    EXPECT_EQ(listener->NextRequest().local(), listener->local());
  }
}

TEST_F(Ipv6Test, LoopbackReachesNoIpv4Listener) {
  for (const SocketAddress& address : {SocketAddress("127.0.0.1"), AnyIpv4()}) {
    const Id listener = Listener(address);
    const CapturedStderr output;

    EXPECT_THAT(Connecting(Loopback(listener.local().port())).Next(), Rejected(kByConsumer));

    EXPECT_THAT(output.Text(), HasSubstr("IP version"));
  }
}

TEST_F(Ipv6Test, Ipv4ReachesNoListenerOnLoopback) {
  const Id listener = Listener(Loopback());

  const Id client = Connecting(SocketAddress("127.0.0.1", listener.local().port()));

  EXPECT_THAT(client.Next(), Rejected(kByConsumer));
}

TEST_F(Ipv6Test, AMappedAddressIsNotIpv4) {
  const SocketAddress mapped("::ffff:127.0.0.1", 1024);

  EXPECT_EQ(Id().TryBind(mapped), EADDRNOTAVAIL);
  EXPECT_EQ(Id().TryResolveAddress(mapped), ENETUNREACH);
}

TEST(OtherAddressTest, OfThisHostHasNoDevice) {
  const std::optional<SocketAddress> address = AddressOfAnotherInterface();
  SKIP_IF(!address, "the host has only loopback");
  const CapturedStderr output;

  EXPECT_EQ(Id().TryBind(address.value_or(SocketAddress())), ENODEV);

  EXPECT_THAT(output.Text(), HasSubstr("--netdev"));
}

TEST(OtherAddressTest, OfNobodyCannotBeBound) {
  const CapturedStderr output;
  Id id;

  EXPECT_EQ(id.TryBind(SocketAddress(kForeign)), EADDRNOTAVAIL);

  EXPECT_THAT(output.Text(), HasSubstr("--netdev"));
  EXPECT_EQ(id.TryBind(DeviceAddress()), 0);
}

TEST(OtherAddressTest, CannotBeResolved) {
  const CapturedStderr output;
  Id id;

  const int error = id.TryResolveAddress(SocketAddress(kForeign, 1));

  if (error == 0) {
    EXPECT_THAT(id.Next(), Is(RDMA_CM_EVENT_ADDR_ERROR, -ENODEV));
  } else {
    EXPECT_EQ(error, ENETUNREACH);  // The host has no route to it.
  }
  EXPECT_THAT(output.Text(), HasSubstr("--netdev"));
  id.Resolve(DeviceAddress(1));
  EXPECT_NE(id->verbs, nullptr);
}

}  // namespace
}  // namespace urxe::test
