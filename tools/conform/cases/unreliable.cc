// UD and UC. Nothing reports a lost message, so a test sends another behind it, and looks at what
// arrives first.
#include <arpa/inet.h>
#include <netinet/ip.h>

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

using testing::AnyOf;

constexpr uint32_t kGroupQpn = 0xffffff;
constexpr size_t kHeaders = 8 + 12 + 8 + 4;  // UDP, BTH, DETH and ICRC.

size_t ActiveMtu(const Device& device) { return size_t{128} << device.Port().active_mtu; }

// Sends an empty message that can be told from any other.
void SendMark(Endpoint& sender, uint32_t mark, const Destination& to = {}) {
  sender.Post({.opcode = IBV_WR_SEND_WITH_IMM, .flags = 0, .immediate = mark, .to = to});
}

MATCHER_P(IsMark, mark, "") {
  *result_listener << "whose immediate data is " << ntohl(arg.imm_data);
  return arg.status == IBV_WC_SUCCESS && (arg.wc_flags & IBV_WC_WITH_IMM) != 0 &&
         ntohl(arg.imm_data) == static_cast<uint32_t>(mark);
}

// A UD QP in RTS, with a few receives posted. It sends to itself unless it is told otherwise.
struct Station : Endpoint {
  explicit Station(Options options = {}) : Endpoint(AsUd(std::move(options))) {
    Connect(address());
    for (int i = 0; i < 8; ++i) Receive(buffer);
  }

  static Options AsUd(Options options) {
    options.type = IBV_QPT_UD;
    return options;
  }

  uint32_t qpn() const { return qp()->qp_num; }

  const Region buffer = Register(kGrh + kPage);
};

// Returns once the device has dealt with all that the UD QP `sender` has sent to this process.
void AwaitDelivery(Endpoint& sender) {
  const Station probe;
  SendMark(sender, 0, {.qpn = probe.qpn()});
  ASSERT_THAT(probe.NextCompletion(), IsMark(0));
}

CASE(AhTest, NeedsAGlobalRouteFromAnExistingPortAndGid, "Linux: rdma_check_ah_attr",
     "An AH on RoCE needs is_global, a destination, and a port and a GID that exist.") {
  const Endpoint endpoint({.type = IBV_QPT_UD});
  const auto error_with = [&](void (*change)(ibv_ah_attr&)) {
    ibv_ah_attr route = endpoint.RouteTo(endpoint.address().gid);
    change(route);
    return CreationError(ibv_create_ah(endpoint.pd().get(), &route));
  };

  EXPECT_EQ(error_with([](ibv_ah_attr&) {}), 0);
  EXPECT_EQ(error_with([](ibv_ah_attr& route) { route.is_global = 0; }), EINVAL);
  EXPECT_EQ(error_with([](ibv_ah_attr& route) { route.port_num = 0; }), EINVAL);
  EXPECT_EQ(error_with([](ibv_ah_attr& route) { route.port_num = 200; }), EINVAL);
  EXPECT_EQ(error_with([](ibv_ah_attr& route) { route.grh.dgid = {}; }), EINVAL);
  EXPECT_THAT(error_with([](ibv_ah_attr& route) { route.grh.sgid_index = 200; }),
              AnyOf(EINVAL, ENODATA));
}

CASE(AhTest, KeepsItsPdBusy, "ibv_alloc_pd(3)", "A PD cannot be freed while it has an AH.") {
  const Pd pd;
  ibv_ah_attr route = Endpoint({.type = IBV_QPT_UD}).RouteTo(pd.device().Gid());
  const Owned<ibv_ah> ah(CheckCreated(ibv_create_ah(pd.get(), &route), "ibv_create_ah"));

  EXPECT_EQ(ibv_dealloc_pd(pd.get()), EBUSY);
}

CASE(AhTest, OneOfAnotherPdFailsTheSend, "Linux: rxe_get_av",
     "A SEND with an AH of another PD fails.") {
  Station sender;
  const Endpoint other({.type = IBV_QPT_UD, .pd = Pd(sender.device())});
  const Owned<ibv_ah> ah = other.NewAh(other.RouteTo(other.address().gid));

  if (sender.TryPost({{.opcode = IBV_WR_SEND, .to = {.ah = ah.get()}}}) == 0) {
    EXPECT_THAT(sender.NextCompletion(), Failed());
  }

  EXPECT_FALSE(sender.HasCompletion());
}

class UdTest : public testing::TestWithParam<Api> {
 protected:
  Pair pair_ = ConnectedPair({.type = IBV_QPT_UD, .api = GetParam()});
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const size_t mtu_ = ActiveMtu(client_.device());
  const Region source_ = client_.RegisterFilled(2 * mtu_);
  const Region target_ = server_.Register(kGrh + 2 * mtu_);
};

INSTANTIATE_TEST_SUITE_P(, UdTest, testing::Values(Api::kPostSend, Api::kWr), ApiName);

CASE_P(UdTest, AMessageOfUpToTheMtuLandsBehindTheGrh, "ibv_post_recv(3)",
       "A datagram lands 40 bytes into its receive, and its completion names the sender.") {
  for (const size_t size : {size_t{0}, size_t{1}, size_t{7}, mtu_ - 1, mtu_}) {
    server_.Receive(target_.Part(0, kGrh + size), size);

    client_.Send(source_.Part(0, size));

    EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_SEND));
    const ibv_wc received = server_.NextCompletion();
    ASSERT_THAT(received, Succeeded(IBV_WC_RECV, kGrh + size));
    EXPECT_EQ(received.wr_id, size);
    EXPECT_EQ(received.wc_flags & (IBV_WC_GRH | IBV_WC_WITH_IMM), IBV_WC_GRH);
    EXPECT_EQ(received.src_qp, client_.qp()->qp_num);
    EXPECT_EQ(received.qp_num, server_.qp()->qp_num);
    EXPECT_TRUE(SameBytes(target_.Part(kGrh, size), source_.Part(0, size)));
    EXPECT_TRUE(target_.Part(kGrh + size, mtu_).IsZero());
  }
}

CASE_P(UdTest, CarriesImmediateAndInlineData, "ibv_post_send(3)",
       "UD has immediate and inline data.") {
  server_.Receive(target_);

  client_.Post({.opcode = IBV_WR_SEND_WITH_IMM,
                .local = {source_.Part(0, 30).WithBadKey()},
                .flags = IBV_SEND_INLINE,
                .immediate = 0x01020304});

  EXPECT_THAT(server_.NextCompletion(), IsMark(0x01020304));
  EXPECT_TRUE(SameBytes(target_.Part(kGrh, 30), source_.Part(0, 30)));
}

CASE_P(UdTest, TheGrhMayHaveBuffersOfItsOwn, "ibv_post_recv(3)",
       "The GRH takes the first 40 bytes of the scatter list, however they are split.") {
  NeedsSges(3);
  const Region header = server_.Register(kGrh);
  ASSERT_EQ(server_.TryReceive({header.Part(0, 25), header.Part(25, 15), target_.Part(0, 100)}), 0);

  client_.Send(source_.Part(0, 100));

  ASSERT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV, kGrh + 100));
  EXPECT_TRUE(SameBytes(target_.Part(0, 100), source_.Part(0, 100)));
  EXPECT_FALSE(header.Part(25, 15).IsZero());
}

CASE_P(UdTest, EachRequestOfABatchHasItsOwnDestination, "ibv_post_send(3)",
       "Each UD request names its own destination.") {
  const Station first;
  const Station second;

  client_.PostAll({{.opcode = IBV_WR_SEND_WITH_IMM, .immediate = 1, .to = {.qpn = first.qpn()}},
                   {.opcode = IBV_WR_SEND_WITH_IMM, .immediate = 2, .to = {.qpn = second.qpn()}},
                   {.opcode = IBV_WR_SEND_WITH_IMM, .immediate = 3, .to = {.qpn = first.qpn()}}});

  EXPECT_THAT(first.NextCompletion(), IsMark(1));
  EXPECT_THAT(first.NextCompletion(), IsMark(3));
  EXPECT_THAT(second.NextCompletion(), IsMark(2));
}

CASE_P(UdTest, AWrongQkeyIsDroppedAndCounted, "Linux: check_keys",
       "A datagram with another Q_Key is dropped, and counted if BAD_QKEY_CNTR is advertised.") {
  const uint32_t violations = server_.device().Port().qkey_viol_cntr;
  server_.Receive(target_);

  client_.Post({.opcode = IBV_WR_SEND, .to = {.qkey = kDefaultQkey + 1}});
  SendMark(client_, 1);

  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  EXPECT_THAT(server_.NextCompletion(), IsMark(1));
  if (server_.device().Has(IBV_DEVICE_BAD_QKEY_CNTR)) {
    EXPECT_GT(server_.device().Port().qkey_viol_cntr, violations);
  }
}

CASE_P(UdTest, AQkeyWithTheHighBitStandsForThatOfTheSender, "IBTA: Q_Keys",
       "A request whose Q_Key has the high bit is sent with the Q_Key of its QP.") {
  constexpr uint32_t kOwn = 0x8000'0000;
  server_.Receive(target_);
  server_.Receive(target_);
  client_.Modify({{.qkey = 5}, IBV_QP_QKEY});
  SendMark(client_, 1, {.qkey = kOwn | kDefaultQkey});
  AwaitDelivery(client_);

  client_.Modify({{.qkey = kDefaultQkey}, IBV_QP_QKEY});
  SendMark(client_, 2, {.qkey = kOwn | 5});
  SendMark(client_, 3);

  EXPECT_THAT(server_.NextCompletion(), IsMark(2));
}

CASE_P(UdTest, TheQkeyCanChangeInRts, "Linux: ib_modify_qp_is_ok", "The Q_Key can change in RTS.") {
  server_.Receive(target_);

  server_.Modify({{.qkey = 77}, IBV_QP_QKEY});

  EXPECT_EQ(server_.Query().qkey, 77);
  SendMark(client_, 1);
  SendMark(client_, 2, {.qkey = 77});
  EXPECT_THAT(server_.NextCompletion(), IsMark(2));
}

CASE_P(UdTest, AMessageOverTheMtuIsNotSent, "Linux: rxe_requester",
       "A datagram over the MTU is not sent.") {
  server_.Receive(target_);

  client_.Send(source_.Part(0, mtu_ + 1));

  // The specification wants silence, and ConnectX reports it.
  EXPECT_THAT(client_.NextCompletion(), AnyOf(Succeeded(), HasStatus(IBV_WC_LOC_LEN_ERR)));
  Station other;
  SendMark(other, 1, {.qpn = server_.qp()->qp_num});
  EXPECT_THAT(server_.NextCompletion(), IsMark(1));
  EXPECT_TRUE(target_.Part(kGrh, 2 * mtu_).IsZero());
}

CASE_P(UdTest, WithoutAReceiveAMessageIsLostInSilence, "Linux: rxe_receiver",
       "A datagram that finds no receive is dropped, and neither end is told.") {
  client_.Send(source_.Part(0, 8));
  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  AwaitDelivery(client_);

  server_.Receive(target_);
  SendMark(client_, 1);

  EXPECT_THAT(server_.NextCompletion(), IsMark(1));
  EXPECT_FALSE(server_.device().HasEvent());
}

CASE_P(UdTest, AReceiveNeedsRoomForTheGrhToo, "Linux: rxe_resp_check_length",
       "A datagram is not delivered to a receive that lacks room for it and the GRH.") {
  server_.Receive(target_.Part(0, kGrh + 99));

  client_.Send(source_.Part(0, 100));
  SendMark(client_, 1);

  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  // The specification lets a device drop the message and keep the receive.
  EXPECT_THAT(server_.NextCompletion(), AnyOf(HasStatus(IBV_WC_LOC_LEN_ERR), IsMark(1)));
  EXPECT_TRUE(target_.Part(kGrh + 99, mtu_).IsZero());
  EXPECT_EQ(client_.State(), IBV_QPS_RTS);
}

CASE_P(UdTest, AReceiveWithABadLkeyFailsOnlyTheReceiver, "IBTA: completion errors",
       "A UD receive with a bad lkey gives LOC_PROT_ERR, and the sender succeeds.") {
  server_.Receive(target_.WithBadKey());

  client_.Send(source_.Part(0, 8));

  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  EXPECT_THAT(server_.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_TRUE(server_.Reaches(IBV_QPS_ERR));
  EXPECT_TRUE(target_.IsZero());
}

CASE_P(UdTest, OnlyAUdQpFromRtrOnReceives, "Linux: check_type_state",
       "A datagram reaches only a UD QP, and only from RTR on.") {
  Endpoint early({.type = IBV_QPT_UD});
  const Region buffer = early.Register(kGrh);
  early.Modify(early.ToInit());
  early.Receive(buffer);
  auto [connected, peer] = ConnectedPair();
  const Region its_buffer = connected.Register(kGrh);
  connected.Receive(its_buffer);

  SendMark(client_, 1, {.qpn = early.qp()->qp_num});
  SendMark(client_, 2, {.qpn = connected.qp()->qp_num});
  AwaitDelivery(client_);

  early.Modify(early.ToRtr({}));
  SendMark(client_, 3, {.qpn = early.qp()->qp_num});
  EXPECT_THAT(early.NextCompletion(), IsMark(3));
  SendMark(peer, 4);
  EXPECT_THAT(connected.NextCompletion(), IsMark(4));
}

// Sends 100 bytes along a route whose fields can be recognised.
struct Arrival {
  static constexpr uint8_t kTrafficClass = 0x68;
  static constexpr size_t kSize = 100;

  explicit Arrival(uint8_t gid_index)
      : sender({.gid_index = gid_index}), receiver({.gid_index = gid_index}) {
    ibv_ah_attr route = sender.RouteTo(receiver.address().gid);
    route.grh.traffic_class = kTrafficClass;
    const Owned<ibv_ah> ah = sender.NewAh(route);
    sender.Post({.opcode = IBV_WR_SEND,
                 .local = {sender.buffer.Part(0, kSize)},
                 .to = {ah.get(), receiver.qpn()}});
    EXPECT_THAT(sender.NextCompletion(), Succeeded());
    completion = receiver.NextCompletion();
    EXPECT_THAT(completion, Succeeded(IBV_WC_RECV, kGrh + kSize));
  }

  ibv_grh* grh() const { return reinterpret_cast<ibv_grh*>(receiver.buffer.data); }

  void ExpectThatItCanBeAnswered() {
    const Owned<ibv_ah> back(
        CheckCreated(ibv_create_ah_from_wc(receiver.pd().get(), &completion, grh(), kPort),
                     "ibv_create_ah_from_wc"));
    SendMark(receiver, 1, {back.get(), completion.src_qp});
    EXPECT_THAT(sender.NextCompletion(), IsMark(1));
  }

  Station sender;
  Station receiver;
  ibv_wc completion = {};
};

uint32_t Ipv4Of(const ibv_gid& gid) {
  uint32_t address = 0;
  memcpy(&address, &gid.raw[12], sizeof(address));
  return address;
}

iphdr Ipv4HeaderIn(const Slice& buffer) {
  iphdr header = {};
  memcpy(&header, buffer.data + kGrh - sizeof(header), sizeof(header));
  return header;
}

CASE(GrhTest, ForIpv4ItEndsWithTheIpHeader, "rdma-core: ibv_init_ah_from_wc",
     "On IPv4 the GRH ends with the IP header, from which an answer can be addressed.") {
  Needs(Ability::kIpv4);
  Arrival arrival(subject.gid_index);

  const iphdr header = Ipv4HeaderIn(arrival.receiver.buffer);
  EXPECT_EQ(unsigned{header.version}, 4);
  EXPECT_EQ(unsigned{header.ihl}, 5);
  EXPECT_EQ(header.tos, Arrival::kTrafficClass);
  EXPECT_EQ(ntohs(header.tot_len), sizeof(header) + kHeaders + Arrival::kSize);
  EXPECT_GT(header.ttl, 1) << "Linux takes the hop limit from the route, not from the AH";
  EXPECT_EQ(header.protocol, IPPROTO_UDP);
  EXPECT_EQ(header.saddr, Ipv4Of(arrival.sender.address().gid));
  EXPECT_EQ(header.daddr, Ipv4Of(arrival.receiver.address().gid));
  uint32_t sum = 0;
  for (const uint16_t word : std::bit_cast<std::array<uint16_t, 10>>(header)) sum += word;
  EXPECT_EQ(sum % 0xffff, 0) << "the checksum";
  arrival.ExpectThatItCanBeAnswered();
}

CASE(GrhTest, ForIpv6ItIsTheIpHeader, "rdma-core: ibv_init_ah_from_wc",
     "On IPv6 the GRH is the IP header, from which an answer can be addressed.") {
  const std::optional<uint8_t> index = Device().Ipv6GidIndex();
  if (!index) Skip("the port has no IPv6 address");
  Arrival arrival(*index);

  const ibv_grh& header = *arrival.grh();
  EXPECT_EQ(ntohl(header.version_tclass_flow) >> 20, 0x600 | Arrival::kTrafficClass);
  EXPECT_EQ(ntohs(header.paylen), kHeaders + Arrival::kSize);
  EXPECT_EQ(header.next_hdr, IPPROTO_UDP);
  EXPECT_GT(header.hop_limit, 1) << "Linux takes it from the route, not from the AH";
  EXPECT_EQ(Text(header.sgid), Text(arrival.sender.address().gid));
  EXPECT_EQ(Text(header.dgid), Text(arrival.receiver.address().gid));
  arrival.ExpectThatItCanBeAnswered();
}

class MulticastTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kMulticast); }

  // A QP cannot be destroyed while it is attached.
  struct Member : Station {
    explicit Member(const ibv_gid& gid, const Options& options = {})
        : Station(options), group(gid) {
      CheckError(TryAttach(group), "ibv_attach_mcast");
    }
    ~Member() { TryDetach(group); }

    const ibv_gid group;
  };

  static void Broadcast(Endpoint& sender, const ibv_gid& group, uint32_t mark,
                        uint32_t qkey = kDefaultQkey) {
    const Owned<ibv_ah> ah = sender.NewAh(sender.RouteTo(group));
    sender.Post(
        {.opcode = IBV_WR_SEND_WITH_IMM, .immediate = mark, .to = {ah.get(), kGroupQpn, qkey}});
    ASSERT_THAT(sender.NextCompletion(), Succeeded(IBV_WC_SEND));
  }

  const ibv_gid group_ = GidOf(("::ffff:" + OwnGroup(0)).c_str());
  const ibv_gid other_group_ = GidOf(("::ffff:" + OwnGroup(1)).c_str());
  Station sender_;
};

CASE_F(MulticastTest, EachMemberGetsOneCopyHoweverOftenItAttached, "ibv_attach_mcast(3)",
       "Each QP of a group gets one copy, however often it has attached.") {
  const Member once(group_);
  const Member twice(group_);
  ASSERT_EQ(twice.TryAttach(group_), 0);
  const Member elsewhere(other_group_);

  Broadcast(sender_, group_, 1);
  Broadcast(sender_, group_, 2);
  Broadcast(sender_, other_group_, 3);

  for (const Member* member : {&once, &twice}) {
    const ibv_wc first = member->NextCompletion();
    EXPECT_THAT(first, IsMark(1));
    EXPECT_EQ(first.src_qp, sender_.qpn());
    EXPECT_EQ(first.qp_num, member->qpn());
    EXPECT_THAT(member->NextCompletion(), IsMark(2));
    EXPECT_EQ(Ipv4HeaderIn(member->buffer).daddr, Ipv4Of(group_));
  }
  EXPECT_THAT(elsewhere.NextCompletion(), IsMark(3));
  EXPECT_FALSE(once.HasCompletion());
  EXPECT_FALSE(sender_.HasCompletion());
}

CASE_F(MulticastTest, AMemberHearsItself, "IBTA: multicast",
       "A member gets what it sends to its own group.") {
  Member member(group_);
  const Owned<ibv_ah> ah = member.NewAh(member.RouteTo(group_));

  SendMark(member, 1, {ah.get(), kGroupQpn});

  EXPECT_THAT(member.NextCompletion(), IsMark(1));
}

CASE_F(MulticastTest, EachMemberChecksTheQkey, "Linux: rxe_rcv_mcast_pkt",
       "Each member checks the Q_Key for itself.") {
  const Member usual(group_);
  Member special(group_);
  special.Modify({{.qkey = 9}, IBV_QP_QKEY});

  Broadcast(sender_, group_, 1, /*qkey=*/9);
  Broadcast(sender_, group_, 2);

  EXPECT_THAT(special.NextCompletion(), IsMark(1));
  EXPECT_THAT(usual.NextCompletion(), IsMark(2));
  EXPECT_FALSE(special.HasCompletion());
}

CASE_F(MulticastTest, OneMemberLeavesAndComesBackWhileAnotherStays, "ibv_attach_mcast(3)",
       "A QP gets a group's messages only while it is attached.") {
  const Member fickle(group_);
  const Member loyal(group_);

  ASSERT_EQ(fickle.TryDetach(group_), 0);
  Broadcast(sender_, group_, 1);
  ASSERT_THAT(loyal.NextCompletion(), IsMark(1));
  ASSERT_EQ(fickle.TryAttach(group_), 0);
  Broadcast(sender_, group_, 2);

  EXPECT_THAT(fickle.NextCompletion(), IsMark(2));
}

CASE_F(MulticastTest, ReachesEachProcessOnce, "ibv_attach_mcast(3)",
       "Members in several processes get one copy each.") {
  const auto listen = [&](Channel& parent) {
    const Member member(group_);
    parent.Meet();
    for (int mark = 1; mark <= 3; ++mark) EXPECT_THAT(member.NextCompletion(), IsMark(mark));
  };
  const Member here(group_);
  Child first(listen);
  Child second(listen);
  first.Meet();
  second.Meet();

  for (int mark = 1; mark <= 3; ++mark) Broadcast(sender_, group_, mark);

  for (int mark = 1; mark <= 3; ++mark) EXPECT_THAT(here.NextCompletion(), IsMark(mark));
  EXPECT_EQ(first.Wait(), 0);
  EXPECT_EQ(second.Wait(), 0);
  Broadcast(sender_, group_, 4);
  EXPECT_THAT(here.NextCompletion(), IsMark(4));
}

CASE_F(MulticastTest, OnlyAUdQpJoinsAndOnlyAMulticastGid, "Linux: ib_attach_mcast",
       "Only a UD QP can attach, and only to a multicast GID.") {
  EXPECT_EQ(Endpoint().TryAttach(group_), EINVAL);
  if (subject.Has(Ability::kUc)) {
    EXPECT_EQ(Endpoint({.type = IBV_QPT_UC}).TryAttach(group_), EINVAL);
  }
  EXPECT_EQ(sender_.TryAttach(sender_.address().gid), EINVAL);
}

CASE_F(MulticastTest, AMemberIsBusyUntilItHasLeftEveryGroup, "ibv_create_qp(3)",
       "A QP cannot be destroyed while it is attached to a group.") {
  const Member member(group_);
  const ibv_gid ipv6_group = GidOf("ff0e::1:2");
  ASSERT_EQ(member.TryAttach(ipv6_group), 0);

  EXPECT_EQ(member.TryDetach(other_group_), EINVAL);
  EXPECT_EQ(member.TryDetach(group_), 0);
  EXPECT_EQ(member.TryDetach(group_), EINVAL);
  ASSERT_EQ(ibv_destroy_qp(member.qp()), EBUSY);
  EXPECT_EQ(member.TryDetach(ipv6_group), 0);
}

class UcTest : public testing::TestWithParam<Api> {
 protected:
  static constexpr size_t kSize = 3 * kPage + 5;

  // Returns once the server has dealt with all that the client has sent.
  void AwaitDelivery() {
    const Region flag = server_.Register(8);
    client_.Post(
        {.opcode = IBV_WR_RDMA_WRITE, .local = {source_.Part(0, 8)}, .remote = flag, .flags = 0});
    ASSERT_TRUE(Eventually([&] { return flag.Word() == source_.Word(); }));
  }

  Pair pair_ = ConnectedPair({.type = IBV_QPT_UC, .api = GetParam(), .first_psn = 0xfffffe});
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region source_ = client_.RegisterFilled(kSize);
  const Region target_ = server_.Register(kSize);
};

INSTANTIATE_TEST_SUITE_P(, UcTest, testing::Values(Api::kPostSend, Api::kWr), ApiName);

CASE_P(UcTest, SendsMessagesOfAnyLength, "ibv_post_send(3)",
       "UC carries a SEND of any number of packets.") {
  for (const size_t size : {size_t{0}, size_t{1}, size_t{1024}, size_t{1025}, kSize}) {
    source_.Fill(size);
    server_.Receive(target_);

    client_.Send(source_.Part(0, size));

    EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV, size));
    EXPECT_TRUE(SameBytes(target_.Part(0, size), source_.Part(0, size)));
  }
}

CASE_P(UcTest, WritesWithAndWithoutImmediateData, "ibv_post_send(3)",
       "UC has WRITE, with and without immediate data.") {
  const Region second = server_.Register(kSize);
  ASSERT_EQ(server_.TryReceive({}), 0);

  client_.Write(source_, target_);
  client_.Post(
      {.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .local = {source_}, .remote = second, .immediate = 7});

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_THAT(server_.NextCompletion(),
              testing::AllOf(Succeeded(IBV_WC_RECV_RDMA_WITH_IMM, kSize), IsMark(7)));
  EXPECT_TRUE(SameBytes(target_, source_));
  EXPECT_TRUE(SameBytes(second, source_));
}

CASE_P(UcTest, ALongMessageArrivesWholeThroughADrain, "IBTA: the SQD state",
       "A UC message is not cut by SQD.") {
  const Region source = client_.RegisterFilled(8 * kMiB);
  const Region target = server_.Register(8 * kMiB);
  server_.Receive(target);

  client_.Send(source);
  client_.MoveTo(IBV_QPS_SQD);
  ASSERT_TRUE(Eventually([&] { return client_.Query().sq_draining == 0; }));
  client_.MoveTo(IBV_QPS_RTS);

  ASSERT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV, 8 * kMiB));
  EXPECT_TRUE(SameBytes(target, source));
}

CASE_P(UcTest, WithoutAReceiveAMessageIsLostInSilence, "Linux: rxe_receiver",
       "A UC message that finds no receive is dropped, and neither end is told.") {
  client_.Send(source_);
  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  AwaitDelivery();

  server_.Receive(target_);
  SendMark(client_, 1);

  EXPECT_THAT(server_.NextCompletion(), IsMark(1));
  EXPECT_TRUE(target_.IsZero());
}

CASE_P(UcTest, ARefusedWriteIsLostInSilence, "Linux: rxe_receiver",
       "A UC WRITE with a bad key, range or access is dropped, and the QP goes on.") {
  const Region read_only = server_.Register(kSize, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);

  for (const Slice& bad : {target_.WithBadKey(), target_.Part(1, kSize), Slice(read_only)}) {
    client_.Write(source_, bad);
    EXPECT_THAT(client_.NextCompletion(), Succeeded());
  }

  AwaitDelivery();
  EXPECT_TRUE(target_.IsZero());
  EXPECT_TRUE(read_only.IsZero());
  EXPECT_EQ(server_.State(), IBV_QPS_RTS);
}

CASE_P(UcTest, AWriteNeedsTheFlagOfTheQp, "Linux: check_op_valid",
       "A UC WRITE to a QP without REMOTE_WRITE is dropped.") {
  server_.Modify({{.qp_access_flags = 0}, IBV_QP_ACCESS_FLAGS});
  ASSERT_EQ(server_.TryReceive({}), 0);

  client_.Write(source_, target_);
  SendMark(client_, 1);

  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  EXPECT_THAT(server_.NextCompletion(), IsMark(1));
  EXPECT_TRUE(target_.IsZero());
}

CASE_P(
    UcTest, AReceiveThatIsTooSmallIsNotOverrun, "IBTA: completion errors",
    "A UC message too long for its receive is dropped or gives LOC_LEN_ERR, and stays inside it.") {
  server_.Receive(target_.Part(0, kPage));

  client_.Send(source_);
  SendMark(client_, 1);

  EXPECT_THAT(client_.NextCompletion(), Succeeded());
  EXPECT_THAT(server_.NextCompletion(), AnyOf(HasStatus(IBV_WC_LOC_LEN_ERR), IsMark(1)));
  EXPECT_TRUE(target_.Part(kPage, kSize - kPage).IsZero());
}

CASE_P(UcTest, TheReceiverTakesUpTheSequenceAtTheNextMessage, "Linux: check_psn",
       "A UC responder takes the PSN of any packet that starts a message.") {
  server_.MoveTo(IBV_QPS_RESET);
  Address skewed = client_.address();
  skewed.psn = 0x400000;
  server_.Connect(skewed);
  server_.Receive(target_);

  client_.Send(source_);

  ASSERT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV, kSize));
  EXPECT_TRUE(SameBytes(target_, source_));
}

CASE_P(UcTest, APeerThatIsGoneIsNotNoticed, "IBTA: unreliable service",
       "A UC request succeeds once it is sent.") {
  server_.MoveTo(IBV_QPS_RESET);

  client_.Send(source_);
  client_.Write(source_, target_);

  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
}

class UnreliableTest : public testing::TestWithParam<ibv_qp_type> {
 protected:
  std::vector<ibv_wr_opcode> MissingOpcodes() const {
    std::vector<ibv_wr_opcode> opcodes = {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP,
                                          IBV_WR_ATOMIC_FETCH_AND_ADD};
    if (GetParam() == IBV_QPT_UD) {
      opcodes.insert(opcodes.end(), {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM});
    }
    return opcodes;
  }

  // Fails a request of the client, and another behind it.
  void FailASend() {
    client_.PostAll({{.opcode = IBV_WR_SEND, .local = {ours_.WithBadKey()}, .id = 1},
                     {.opcode = IBV_WR_SEND, .id = 2, .flags = 0}});
    ASSERT_THAT(client_.NextCompletion(), Completes(1, IBV_WC_LOC_PROT_ERR));
    ASSERT_THAT(client_.NextCompletion(), Completes(2, IBV_WC_WR_FLUSH_ERR));
  }

  Pair pair_ = ConnectedPair({.type = GetParam()});
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region ours_ = client_.Register(kGrh);
  const Region theirs_ = server_.Register(kGrh);
};

INSTANTIATE_TEST_SUITE_P(, UnreliableTest, testing::Values(IBV_QPT_UC, IBV_QPT_UD), TypeName);

CASE_P(UnreliableTest, EachStepNeedsAllItsAttributesAndNoneOfRcs, "ibv_modify_qp(3)",
       "Each step needs the attributes of its transport, and refuses those of others.") {
  Endpoint endpoint({.type = GetParam()});
  const int foreign = GetParam() == IBV_QPT_UD ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY;

  for (const Transition& step :
       {endpoint.ToInit(), endpoint.ToRtr(endpoint.address()), endpoint.ToRts()}) {
    for (int bit = IBV_QP_STATE << 1; bit <= step.mask; bit <<= 1) {
      if ((step.mask & bit) == 0) continue;
      EXPECT_EQ(endpoint.TryModify({step.attributes, step.mask & ~bit}), EINVAL) << bit;
    }
    for (const int bit : {foreign, int{IBV_QP_TIMEOUT}, int{IBV_QP_MAX_DEST_RD_ATOMIC}}) {
      EXPECT_EQ(endpoint.TryModify({step.attributes, step.mask | bit}), EINVAL) << bit;
    }
    ASSERT_EQ(endpoint.TryModify(step), 0);
  }
}

CASE_P(UnreliableTest, AnOperationOfRcCannotBeAskedFor, "ibv_wr_post(3)",
       "A UC or UD QP is not created with an operation of RC.") {
  for (const uint64_t operation : {IBV_QP_EX_WITH_RDMA_READ, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
                                   IBV_QP_EX_WITH_ATOMIC_WRITE}) {
    EXPECT_EQ(CreationError(CreateQpWith(client_.pd(), client_.cq(), operation, GetParam())),
              EOPNOTSUPP);
  }
}

CASE_P(UnreliableTest, AnOperationOfRcFails, "ibv_post_send(3)",
       "An opcode that the transport lacks is refused, or gives LOC_QP_OP_ERR.") {
  for (const ibv_wr_opcode opcode : MissingOpcodes()) {
    SCOPED_TRACE(NameOf(opcode));
    auto [client, server] = ConnectedPair({.type = GetParam()});
    const Region local = client.Register(8);
    const Region remote = server.RegisterFilled(8);

    const int error = client.TryPost({{opcode, {local}, remote}});

    ExpectRefusedOrFailed(error, client, IBV_WC_LOC_QP_OP_ERR);
    EXPECT_TRUE(local.IsZero());
  }
}

CASE_P(UnreliableTest, AFailedSendStopsOnlyTheSendQueue, "IBTA: the SQE state",
       "A failed send on UC or UD leads to SQE, which flushes sends and goes on receiving.") {
  client_.Receive(ours_);

  ASSERT_NO_FATAL_FAILURE(FailASend());

  ASSERT_EQ(client_.State(), IBV_QPS_SQE);
  client_.Post({.opcode = IBV_WR_SEND, .id = 3});
  EXPECT_THAT(client_.NextCompletion(), Completes(3, IBV_WC_WR_FLUSH_ERR));
  SendMark(server_, 1);
  EXPECT_THAT(client_.NextCompletion(), IsMark(1));
  EXPECT_FALSE(client_.device().HasEvent());
}

CASE_P(UnreliableTest, SqeLeadsBackToRts, "IBTA: the SQE state",
       "A QP in SQE works again once it is moved to RTS.") {
  for (int round = 0; round < 3; ++round) {
    server_.Receive(theirs_);
    ASSERT_NO_FATAL_FAILURE(FailASend());

    client_.Modify(
        {{.qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_SQE}, IBV_QP_STATE | IBV_QP_CUR_STATE});

    SendMark(client_, round);
    EXPECT_THAT(server_.NextCompletion(), IsMark(round));
  }
}

CASE_P(UnreliableTest, SqeLeadsToErrButNotToSqd, "IBTA: the SQE state",
       "SQE leads to ERR, but not to SQD.") {
  client_.Receive(ours_, 9);
  ASSERT_NO_FATAL_FAILURE(FailASend());

  EXPECT_EQ(client_.TryModify({{.qp_state = IBV_QPS_SQD}}), EINVAL);
  client_.MoveTo(IBV_QPS_ERR);

  EXPECT_THAT(client_.NextCompletion(), Completes(9, IBV_WC_WR_FLUSH_ERR));
}

CASE_P(UnreliableTest, SqeCannotBeAskedFor, "Linux: ib_modify_qp_is_ok",
       "Only the device moves a QP to SQE.") {
  EXPECT_EQ(client_.TryModify({{.qp_state = IBV_QPS_SQE}}), EINVAL);
}

}  // namespace
}  // namespace urxe::conform
