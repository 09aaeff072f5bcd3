// Ids for UD: finding a service's QP, and joining groups.
#include <array>
#include <csignal>
#include <memory>
#include <utility>

#include "tools/conform/cases/common.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

constexpr size_t kLookupData = 180;
constexpr size_t kAnswerData = 136;
constexpr uint32_t kMulticastQpn = 0xff'ffff;

// A QP of the program's own, which these tests need not make.
Parameters WithQp(uint32_t qpn, Bytes data = {}) {
  return {.data = std::move(data), .qp_num = qpn};
}

Id UdpId() {
  Needs(Ability::kUd);
  return Id({}, RDMA_PS_UDP);
}

Id UdpListener(const SocketAddress& address = DeviceAddress(), int backlog = 0) {
  Id listener = UdpId();
  listener.Bind(address);
  listener.Listen(backlog);
  return listener;
}

Id Asking(const SocketAddress& server, const Bytes& data = {}) {
  Id client = UdpId();
  client.Resolve(server);
  client.Connect(WithQp(1, data));
  return client;
}

// Sends a word where an event points.
void SendTo(const rdma_ud_param& way, const Id& from, uint64_t word) {
  ibv_ah_attr address = way.ah_attr;
  const std::unique_ptr<ibv_ah, int (*)(ibv_ah*)> handle(
      CheckCreated(ibv_create_ah(from->pd, &address), "ibv_create_ah"), ibv_destroy_ah);
  ibv_send_wr request = {.opcode = IBV_WR_SEND};
  request.wr.ud = {handle.get(), way.qp_num, way.qkey};
  ASSERT_EQ(from.Post(request, word), IBV_WC_SUCCESS);
}

class LookupTest : public testing::Test {
 protected:
  Id listener_ = UdpListener();
};

CASE_F(LookupTest, TheClientLearnsTheServersQp, "rdma_get_cm_event(3)",
       "A lookup gives the client the server's QP, Q_Key and address.") {
  const Id client = Asking(listener_.local());
  Id server = listener_.NextRequest();

  server.Accept(WithQp(0x123456));

  const Event event = client.Next();
  ASSERT_THAT(event, Established());
  EXPECT_EQ(event.datagram.qp_num, 0x123456);
  EXPECT_EQ(event.datagram.qkey, RDMA_UDP_QKEY);
  const ibv_ah_attr& address = event.datagram.ah_attr;
  EXPECT_EQ(address.is_global, 1);
  EXPECT_EQ(address.port_num, kPort);
  EXPECT_EQ(HostOf(address.grh.dgid), listener_.local().host());
  EXPECT_EQ(HostOf(Device().Gid(address.grh.sgid_index)), client.local().host());
  EXPECT_EQ(server.local(), listener_.local());
  EXPECT_EQ(server.peer(), client.local());
  EXPECT_EQ(server->route.num_paths, 0);
  EXPECT_FALSE(server.channel().HasEvent()) << "the server is told nothing more";
}

CASE_F(LookupTest, TheAnswerLeadsADatagramThere, "rdma_get_cm_event(3)",
       "A datagram that is addressed as the answer says reaches the server.") {
  Id client = UdpId();
  client.Resolve(listener_.local());
  client.Connect();
  Id server = listener_.NextRequest();
  server.Accept();
  const Inbox inbox(server);

  SendTo(client.Next().datagram, client, 42);

  EXPECT_EQ(inbox.Next(), 42);
}

CASE_F(LookupTest, PrivateDataArrivesPaddedToItsRoom, "rdma_connect(3)",
       "Private data arrives padded with zeros: to 180 bytes in a lookup, and 136 in its answer.") {
  for (const bool full : {false, true}) {
    const Bytes question = Counting(full ? kLookupData : 3);
    const Bytes answer = Counting(full ? kAnswerData : 5);
    const Id client = Asking(listener_.local(), question);
    Id server = listener_.NextRequest();

    server.Accept(WithQp(2, answer));

    EXPECT_EQ(server.request().data, Padded(question, kLookupData));
    EXPECT_EQ(client.Next().data, Padded(answer, kAnswerData));
  }
}

CASE_F(LookupTest, TooMuchPrivateDataIsRefused, "Linux: ib_send_cm_sidr_req",
       "More private data than a lookup or its answer holds gives EINVAL.") {
  Id client = UdpId();
  client.Resolve(listener_.local());
  EXPECT_EQ(client.TryConnect(WithQp(1, Counting(kLookupData + 1))), EINVAL);
  client.Connect(WithQp(1));
  Id server = listener_.NextRequest();

  EXPECT_EQ(server.TryReject(Counting(kAnswerData + 1)), EINVAL);
  EXPECT_EQ(server.TryAccept(WithQp(2, Counting(kAnswerData + 1))), EINVAL);

  EXPECT_THAT(client.Next(), Unreachable(kLookupRejected)) << "a failed accept rejects";
}

CASE_F(LookupTest, ARejectionIsUnreachableWithItsData, "Linux: cma_sidr_rep_handler",
       "A rejected lookup gives UNREACHABLE, with the private data.") {
  const Id client = Asking(listener_.local());

  listener_.NextRequest().Reject(Counting(9));

  const Event event = client.Next();
  EXPECT_THAT(event, Unreachable(kLookupRejected));
  EXPECT_EQ(event.data, Padded(Counting(9), kAnswerData));
}

CASE_F(LookupTest, DestroyingTheRequestRejectsIt, "Linux: cm_destroy_id",
       "Destroying a lookup's id rejects it.") {
  const Id client = Asking(listener_.local());

  listener_.NextRequest().Destroy();

  EXPECT_THAT(client.Next(), Unreachable(kLookupRejected));
}

CASE_F(LookupTest, ARequestIsAnsweredOnceAndByTheServer, "Linux: cm_send_sidr_rep_locked",
       "A lookup is answered once, and only by the server.") {
  Id client = Asking(listener_.local());
  Id server = listener_.NextRequest();
  EXPECT_EQ(client.TryAccept(WithQp(1)), EINVAL);
  EXPECT_EQ(client.TryReject(), EINVAL);

  server.Accept(WithQp(2));

  EXPECT_EQ(server.TryAccept(WithQp(3)), EINVAL);
  EXPECT_EQ(server.TryReject(), EINVAL);
  EXPECT_EQ(client.Next().datagram.qp_num, 2);
  EXPECT_EQ(client.TryConnect(WithQp(1)), EINVAL);
  EXPECT_EQ(client.TryDisconnect(), 0) << "there is nothing to do";
}

CASE_F(LookupTest, ThePortSpacesAreApart, "Linux: cma_pernet_xa",
       "RDMA_PS_TCP and RDMA_PS_UDP each have their own ports.") {
  Id stream;
  EXPECT_EQ(stream.TryBind(listener_.local()), 0);
  stream.Listen();
  listener_.Destroy();

  EXPECT_THAT(Asking(stream.local()).Next(), Unreachable(kLookupUnsupported));
}

CASE(LookupBacklogTest, WhatExceedsItIsRejected, "Linux: cm_sidr_req_handler",
     "A lookup beyond the backlog is rejected.") {
  const Id listener = UdpListener(DeviceAddress(), 1);
  const Id first = Asking(listener.local());
  ASSERT_TRUE(BecomesReadable(listener.channel().fd()));

  EXPECT_THAT(Asking(listener.local()).Next(), Unreachable(kLookupRejected));

  listener.NextRequest().Accept(WithQp(2));
  EXPECT_THAT(first.Next(), Established());
}

CASE(LookupProcessTest, AServerThatIsKilledRejects, "Linux: ucma_close",
     "A server that dies rejects the lookups that it holds.") {
  Child server([](Channel& parent) {
    const Id listener = UdpListener();
    parent.Put(listener.local());
    const Id request = listener.NextRequest();
    parent.Meet();
    parent.Meet();
  });
  const Id client = Asking(server.Get<SocketAddress>());
  server.Meet();

  server.Signal(SIGKILL);

  EXPECT_THAT(client.Next(), Unreachable(kLookupRejected));
}

CASE(DatagramIdTest, ItsQpGetsAQkeyAndNoAckTimeout, "Linux: cma_ib_init_qp_attr",
     "The QP of a bound UD id gets RDMA_UDP_QKEY, and no access flags.") {
  Id id = UdpId();
  EXPECT_EQ(id.TryQpAttributes(IBV_QPS_INIT), EINVAL);
  id.Bind(DeviceAddress());
  ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT};
  int mask = 0;

  ASSERT_EQ(rdma_init_qp_attr(id.get(), &attributes, &mask), 0);

  EXPECT_EQ(mask, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  EXPECT_EQ(attributes.qkey, RDMA_UDP_QKEY);
  EXPECT_EQ(attributes.port_num, kPort);
  EXPECT_EQ(id.TrySet<uint8_t>(RDMA_OPTION_ID_ACK_TIMEOUT, 14), EINVAL);
}

CASE(DatagramIdTest, TheIbPortSpaceHasThemToo, "Linux: ucma_get_qp_type",
     "RDMA_PS_IB has lookups for UD too.") {
  const Id listener = Id::ListeningFor(IBV_QPT_UD);
  Id client = Id::Resolved(IBV_QPT_UD, listener.local());
  client.Connect(WithQp(1));

  listener.NextRequest().Accept(WithQp(7));

  const Event event = client.Next();
  EXPECT_THAT(event, Established());
  EXPECT_EQ(event.datagram.qp_num, 7);
  EXPECT_EQ(event.datagram.qkey, RDMA_UDP_QKEY);
}

CASE(DatagramIdTest, AListenerForConnectionsRejectsALookup, "Linux: cma_ib_check_req_qp_type",
     "A listener for RC rejects a lookup.") {
  const Id listener = Id::ListeningFor(IBV_QPT_RC);
  Id client = Id::Resolved(IBV_QPT_UD, listener.local());

  client.Connect(WithQp(1));

  EXPECT_THAT(client.Next(), Unreachable(kLookupRejected));
}

CASE(DatagramIdTest, TheIpoibPortSpaceHasNoRoceDevice, "Linux: cma_acquire_dev_by_src_ip",
     "An id in RDMA_PS_IPOIB cannot be bound to a RoCE device.") {
  Id id({}, RDMA_PS_IPOIB);

  EXPECT_EQ(id.TryBind(DeviceAddress()), EINVAL);
  EXPECT_EQ(id.TryResolveAddress(DeviceAddress(7471)), 0);
  EXPECT_THAT(id.Next(), Is(RDMA_CM_EVENT_ADDR_ERROR, -EINVAL));
}

class GroupTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kMulticast); }

  static Id Bound() {
    Id id = UdpId();
    id.Bind(DeviceAddress());
    return id;
  }

  static int TryJoin(const Id& id, SocketAddress group, uint32_t how = RDMA_MC_JOIN_FLAG_FULLMEMBER,
                     void* context = nullptr) {
    rdma_cm_join_mc_attr_ex attributes = {
        RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS, how, group.get()};
    return ErrorOf(rdma_join_multicast_ex(id.get(), &attributes, context));
  }

  static int TryLeave(const Id& id, SocketAddress group) {
    return ErrorOf(rdma_leave_multicast(id.get(), group.get()));
  }

  // With a QP.
  static rdma_ud_param Join(Id& id, const SocketAddress& group,
                            uint32_t how = RDMA_MC_JOIN_FLAG_FULLMEMBER) {
    if (id->qp == nullptr) id.CreateQp();
    CheckError(TryJoin(id, group, how), "rdma_join_multicast_ex");
    const Event event = id.Next();
    EXPECT_THAT(event, Is(RDMA_CM_EVENT_MULTICAST_JOIN));
    return event.datagram;
  }

  const SocketAddress group_{OwnGroup(0)};
  const SocketAddress other_group_{OwnGroup(1)};
};

CASE_F(GroupTest, TheEventLeadsToTheGroup, "Linux: cma_make_mc_event",
       "MULTICAST_JOIN gives the group's address and Q_Key, and the caller's context.") {
  Id id = UdpId();
  ASSERT_EQ(id.TryResolveAddress(group_, DeviceAddress()), 0);
  id.Await(RDMA_CM_EVENT_ADDR_RESOLVED);

  ASSERT_EQ(TryJoin(id, group_, RDMA_MC_JOIN_FLAG_FULLMEMBER, &id), 0);

  const Event event = id.Next();
  ASSERT_THAT(event, Is(RDMA_CM_EVENT_MULTICAST_JOIN));
  EXPECT_EQ(event.datagram.private_data, &id);
  EXPECT_EQ(event.datagram.qp_num, kMulticastQpn);
  EXPECT_EQ(event.datagram.qkey, RDMA_UDP_QKEY);
  const ibv_ah_attr& address = event.datagram.ah_attr;
  EXPECT_EQ(HostOf(address.grh.dgid), group_.host());
  EXPECT_EQ(HostOf(Device().Gid(address.grh.sgid_index)), DeviceAddress().host());
  EXPECT_EQ(address.grh.hop_limit, 64);
  EXPECT_EQ(address.dlid, 0);
  EXPECT_EQ(address.is_global, 1);
  EXPECT_EQ(address.port_num, kPort);
  EXPECT_EQ(TryLeave(id, group_), 0);
}

CASE_F(GroupTest, OnlyAnIdForUdWithADeviceAndNoRouteJoins, "Linux: rdma_join_multicast",
       "Only a UD id that is bound to a device, or has resolved an address, can join.") {
  Id wildcard = UdpId();
  wildcard.Bind(AnyIpv4());
  Id stream;
  stream.Bind(DeviceAddress());
  Id routed = UdpId();
  routed.Resolve(DeviceAddress(7471));

  EXPECT_EQ(TryJoin(UdpId(), group_), EINVAL);
  EXPECT_EQ(TryJoin(wildcard, group_), EINVAL);
  EXPECT_EQ(TryJoin(stream, group_), EINVAL);
  EXPECT_EQ(TryJoin(routed, group_), EINVAL);
  EXPECT_EQ(TryJoin(UdpListener(), group_), EINVAL);
  EXPECT_EQ(TryJoin(Bound(), AnyIpv4()), EINVAL);
}

CASE_F(GroupTest, LeavingTakesBackThatGroupsEvent, "Linux: ucma_cleanup_mc_events",
       "Leaving a group discards its unread event, and no other.") {
  const Id id = Bound();
  ASSERT_EQ(TryJoin(id, group_), 0);
  ASSERT_EQ(TryJoin(id, other_group_), 0);

  EXPECT_EQ(TryLeave(id, group_), 0);

  EXPECT_EQ(HostOf(id.Next().datagram.ah_attr.grh.dgid), other_group_.host());
  EXPECT_FALSE(id.channel().HasEvent());
  EXPECT_EQ(TryLeave(id, other_group_), 0);
}

CASE_F(GroupTest, AMembershipMigratesWithItsId, "Linux: ucma_migrate_id",
       "A membership and its event move with their id.") {
  Id id = Bound();
  ASSERT_EQ(TryJoin(id, group_), 0);

  id.MigrateTo(EventChannel());

  id.Await(RDMA_CM_EVENT_MULTICAST_JOIN);
  EXPECT_EQ(TryLeave(id, group_), 0);
}

CASE_F(GroupTest, FullMembersReceiveAndOthersDoNot, "rdma_join_multicast_ex(3)",
       "Full members receive; send-only members and those who have left do not.") {
  std::array<Id, 2> members = {Bound(), Bound()};
  Id sender = Bound();
  Id leaver = Bound();
  for (Id& member : members) Join(member, group_);
  const rdma_ud_param way = Join(sender, group_, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
  Join(leaver, group_);
  ASSERT_EQ(TryLeave(leaver, group_), 0);
  // What these two get first must be what is sent second.
  const rdma_ud_param other_way = Join(sender, other_group_);
  Join(leaver, other_group_);
  const std::array<Inbox, 4> inboxes = {Inbox(members[0]), Inbox(members[1]), Inbox(sender),
                                        Inbox(leaver)};

  SendTo(way, sender, 1);
  EXPECT_EQ(inboxes[0].Next(), 1);
  EXPECT_EQ(inboxes[1].Next(), 1);
  SendTo(other_way, members[0], 2);
  EXPECT_EQ(inboxes[2].Next(), 2);
  EXPECT_EQ(inboxes[3].Next(), 2);

  // A QP that is attached cannot be destroyed.
  for (const Id& member : members) EXPECT_EQ(TryLeave(member, group_), 0);
  for (const Id* id : {&sender, &leaver}) EXPECT_EQ(TryLeave(*id, other_group_), 0);
}

}  // namespace
}  // namespace urxe::conform
