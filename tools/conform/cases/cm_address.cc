// Binding, listening, and resolving addresses and routes.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <set>
#include <vector>

#include <linux/capability.h>

#include "tools/conform/cases/common.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

Id IdWith(int option) {
  Id id;
  id.Set(option, 1);
  return id;
}

void DropCapabilities() {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none = {};
  Check(syscall(SYS_capset, &header, none.data()) == 0, "capset");
}

CASE(BindTest, TheDevicesAddressChoosesTheDevice, "rdma_bind_addr(3)",
     "Binding to an address of a device binds the id to that device.") {
  const SocketAddress address = DeviceAddress(FreePort());
  Id id;

  id.Bind(address);

  EXPECT_EQ(id.local(), address);
  ASSERT_NE(id->verbs, nullptr);
  EXPECT_EQ(ibv_get_device_name(id->verbs->device), Device().Name());
  EXPECT_EQ(id->port_num, kPort);
  EXPECT_EQ(HostOf(id->route.addr.addr.ibaddr.sgid), address.host());
}

CASE(BindTest, TheWildcardChoosesNoDevice, "Linux: rdma_bind_addr_dst",
     "Binding to the wildcard chooses no device.") {
  const SocketAddress address = AnyIpv4(FreePort());

  const Id listener = Listener(address);

  EXPECT_EQ(listener.local(), address);
  EXPECT_EQ(listener->verbs, nullptr);
}

CASE(BindTest, PortZeroGetsOneThatIsFreeAndUnprivileged, "Linux: cma_alloc_any_port",
     "Port 0 stands for a free port of the ephemeral range.") {
  const EventChannel channel;
  std::vector<Id> ids;
  std::set<uint16_t> ports;

  for (int i = 0; i < 200; ++i) {
    ids.emplace_back(channel).Bind(AnyIpv4());
    ports.insert(ids.back().local().port());
  }

  EXPECT_EQ(ports.size(), ids.size());
  EXPECT_GE(*ports.begin(), 1024);
}

CASE(BindTest, APortIsTakenUntilItsIdIsDestroyed, "Linux: cma_check_port",
     "A bound port gives EADDRINUSE until its id is destroyed.") {
  Id owner;
  owner.Bind(DeviceAddress());
  const SocketAddress address = owner.local();
  Id rival;

  EXPECT_EQ(rival.TryBind(address), EADDRINUSE);
  owner.Destroy();
  EXPECT_EQ(rival.TryBind(address), 0);
}

CASE(BindTest, APortIsTakenAcrossProcesses, "Linux: cma_check_port",
     "Processes share one space of ports.") {
  Child child([](Channel& parent) {
    Id listener = Listener();
    parent.Put(listener.local());
    parent.Meet();
    listener.Destroy();
    parent.Meet();
    parent.Meet();
  });
  const auto address = child.Get<SocketAddress>();

  EXPECT_EQ(Id().TryBind(address), EADDRINUSE);
  child.Meet();
  child.Meet();
  EXPECT_EQ(Id().TryBind(address), 0);
}

CASE(BindTest, TheWildcardConflictsWithEveryAddress, "Linux: cma_check_port",
     "A port that conflicts by way of the wildcard gives EADDRNOTAVAIL.") {
  const Id wildcard = Listener(AnyIpv4());
  const Id specific = Listener();

  EXPECT_EQ(Id().TryBind(AnyIpv4(wildcard.local().port())), EADDRNOTAVAIL);
  EXPECT_EQ(Id().TryBind(DeviceAddress(wildcard.local().port())), EADDRNOTAVAIL);
  EXPECT_EQ(Id().TryBind(AnyIpv4(specific.local().port())), EADDRNOTAVAIL);
}

CASE(BindTest, TheSocketsPortsAreAnotherSpace, "Linux: cma_pernet_xa",
     "A port of TCP's is not taken for rdma_cm.") {
  const Fd tcp(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  SocketAddress address = DeviceAddress();
  socklen_t size = sizeof(sockaddr_in6);
  Check(bind(tcp.get(), address.get(), size) == 0, "bind");
  Check(getsockname(tcp.get(), address.get(), &size) == 0, "getsockname");

  EXPECT_EQ(Id().TryBind(address), 0);
}

CASE(BindTest, ALowPortNeedsPrivilege, "Linux: cma_use_port",
     "A port below 1024 needs CAP_NET_BIND_SERVICE.") {
  Child child([](Channel&) {
    DropCapabilities();
    EXPECT_EQ(Id().TryBind(AnyIpv4(1023)), EACCES);
    EXPECT_EQ(Id().TryBind(AnyIpv4(1024)), 0);
  });

  EXPECT_EQ(child.Wait(), 0);
}

CASE(BindTest, AcceptedConnectionsDoNotHoldThePort, "Linux: cma_release_port",
     "A port is free once its listener is gone, while its connections go on.") {
  auto [client, server] = Connected();

  const Id successor = Listener(server.local());
  auto [next_client, next_server] = Complete(Connecting(successor.local()), successor);

  EXPECT_TRUE(CarriesData(client, server));
  EXPECT_TRUE(CarriesData(next_client, next_server));
}

CASE(ReuseTest, NeedsTheConsentOfBoth, "Linux: cma_check_port",
     "Two ids share a port only if both have REUSEADDR.") {
  Id sharing = IdWith(RDMA_OPTION_ID_REUSEADDR);
  Id exclusive;
  sharing.Bind(DeviceAddress());
  exclusive.Bind(DeviceAddress());

  EXPECT_EQ(IdWith(RDMA_OPTION_ID_REUSEADDR).TryBind(sharing.local()), 0);
  EXPECT_EQ(IdWith(RDMA_OPTION_ID_REUSEADDR).TryBind(exclusive.local()), EADDRINUSE);
  EXPECT_EQ(Id().TryBind(sharing.local()), EADDRINUSE);
}

CASE(ReuseTest, AListenerMustBeAlone, "Linux: rdma_listen",
     "A listener shares its port with nobody, REUSEADDR or not.") {
  Id first = IdWith(RDMA_OPTION_ID_REUSEADDR);
  Id second = IdWith(RDMA_OPTION_ID_REUSEADDR);
  first.Bind(DeviceAddress());
  second.Bind(first.local());

  EXPECT_EQ(first.TryListen(), EADDRINUSE);
  second.Destroy();
  EXPECT_EQ(first.TryListen(), 0);
  EXPECT_EQ(IdWith(RDMA_OPTION_ID_REUSEADDR).TryBind(first.local()), EADDRINUSE);
}

CASE(FamilyTest, TheIpv6WildcardTakesIpv4Too, "Linux: cma_match_private_data",
     "Without AFONLY, a listener on the IPv6 wildcard takes IPv4 too.") {
  if (!HostHasIpv6()) Skip("the host has no IPv6");
  Id listener;
  listener.Set(RDMA_OPTION_ID_AFONLY, 0);
  listener.Bind(AnyIpv6());
  listener.Listen();
  const SocketAddress address = DeviceAddress(listener.local().port());

  auto [client, server] = Complete(Connecting(address), listener);

  EXPECT_EQ(server.local(), address);
  EXPECT_TRUE(CarriesData(client, server));
  EXPECT_EQ(Id().TryBind(AnyIpv4(address.port())), EADDRNOTAVAIL);
}

CASE(FamilyTest, AfOnlyLeavesIpv4Alone, "rdma_set_option(3)",
     "With AFONLY, an IPv6 listener leaves the IPv4 port to others.") {
  if (!HostHasIpv6()) Skip("the host has no IPv6");
  Id listener = IdWith(RDMA_OPTION_ID_AFONLY);
  listener.Bind(AnyIpv6());
  listener.Listen();
  const SocketAddress address = DeviceAddress(listener.local().port());

  EXPECT_THAT(Connecting(address).Next(), Rejected(kByConsumer));

  const Id ipv4 = Listener(AnyIpv4(address.port()));
  auto [client, server] = Complete(Connecting(address), ipv4);
  EXPECT_TRUE(CarriesData(client, server));
}

CASE(FamilyTest, TheIpv6WildcardTakesTheIpv4PortUnlessAfOnly, "Linux: cma_check_port",
     "Ids of two families share a port only if both have AFONLY, as IPv4 has by default.") {
  if (!HostHasIpv6()) Skip("the host has no IPv6");
  const Id ipv4 = Listener();
  const SocketAddress wildcard = AnyIpv6(ipv4.local().port());
  Id both;
  both.Set(RDMA_OPTION_ID_AFONLY, 0);

  EXPECT_EQ(both.TryBind(wildcard), EADDRNOTAVAIL);
  EXPECT_EQ(IdWith(RDMA_OPTION_ID_AFONLY).TryBind(wildcard), 0);
}

CASE(ListenTest, BindsAnUnboundIdToTheWildcard, "Linux: rdma_listen",
     "Listening binds an unbound id to the IPv4 wildcard.") {
  Id listener;

  listener.Listen();

  EXPECT_EQ(listener.local().host(), "0.0.0.0");
  auto [client, server] = Complete(Connecting(DeviceAddress(listener.local().port())), listener);
  EXPECT_EQ(server.local(), client.peer());
}

CASE(ResolveTest, AnAddressGivesTheDeviceAndASource, "rdma_resolve_addr(3)",
     "Resolving an address binds the id to a device and a source.") {
  const SocketAddress peer = DeviceAddress(FreePort());
  Id id;

  ASSERT_EQ(id.TryResolveAddress(peer), 0);

  ASSERT_THAT(id.Next(), Is(RDMA_CM_EVENT_ADDR_RESOLVED));
  EXPECT_EQ(id.peer(), peer);
  EXPECT_EQ(id.local().host(), peer.host());
  EXPECT_EQ(Id().TryBind(id.local()), EADDRINUSE);
  ASSERT_NE(id->verbs, nullptr);
  EXPECT_EQ(ibv_get_device_name(id->verbs->device), Device().Name());
  EXPECT_EQ(id->port_num, kPort);
  EXPECT_EQ(id->route.num_paths, 0);
}

CASE(ResolveTest, ARouteGivesOnePath, "Linux: cma_resolve_iboe_route",
     "A route on RoCE is one reversible path between the two GIDs, with the port's MTU.") {
  Id id;

  id.Resolve(DeviceAddress(FreePort()));

  ASSERT_EQ(id->route.num_paths, 1);
  const ibv_sa_path_rec& path = *id->route.path_rec;
  EXPECT_EQ(HostOf(path.sgid), id.local().host());
  EXPECT_EQ(HostOf(path.dgid), id.peer().host());
  EXPECT_EQ(HostOf(id->route.addr.addr.ibaddr.sgid), id.local().host());
  EXPECT_EQ(path.mtu, Device().Port().active_mtu);
  EXPECT_EQ(path.pkey, 0xffff);
  EXPECT_NE(path.reversible, 0);
  EXPECT_GT(path.hop_limit, 0);
}

CASE(ResolveTest, TheSourceMayBeGiven, "rdma_resolve_addr(3)",
     "A source that is given is bound, as by rdma_bind_addr.") {
  const Id listener = Listener();
  const SocketAddress source = DeviceAddress(FreePort());
  Id id;

  EXPECT_EQ(id.TryResolveAddress(listener.local(), listener.local()), EADDRINUSE);
  ASSERT_EQ(id.TryResolveAddress(listener.local(), source), 0);

  EXPECT_THAT(id.Next(), Is(RDMA_CM_EVENT_ADDR_RESOLVED));
  EXPECT_EQ(id.local(), source);
}

CASE(ResolveTest, AnIdBoundToTheWildcardKeepsItsPort, "Linux: addr_handler",
     "An id that is bound to the wildcard gets an address, and keeps its port.") {
  const Id listener = Listener();
  Id id;
  id.Bind(AnyIpv4());
  const uint16_t port = id.local().port();

  id.Resolve(listener.local());
  id.Connect();

  EXPECT_EQ(id.local(), DeviceAddress(port));
  EXPECT_EQ(listener.NextRequest().peer(), DeviceAddress(port));
  EXPECT_EQ(Id().TryBind(DeviceAddress(port)), EADDRINUSE);
}

CASE(ResolveTest, TheFamiliesMustAgree, "Linux: resolve_prepare_src",
     "The source and the destination are of one family.") {
  Id id;
  id.Bind(DeviceAddress());

  EXPECT_EQ(id.TryResolveAddress(SocketAddress("::1", 1)), EINVAL);
}

}  // namespace
}  // namespace urxe::conform
