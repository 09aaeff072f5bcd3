// Shared receive queues, and XRC.
#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

using testing::AnyOf;

int TryReceive(const Srq& srq, uint64_t id = 0, int sges = 0) {
  if (sges == 0 && !subject.Has(Ability::kEmptyReceive)) sges = 1;
  std::vector<ibv_sge> list(sges);
  ibv_recv_wr request = {.wr_id = id, .sg_list = list.data(), .num_sge = sges};
  ibv_recv_wr* refused = nullptr;
  return ibv_post_srq_recv(srq.get(), &request, &refused);
}

void ReceiveMany(const Srq& srq, uint64_t first_id, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i)
    CheckError(TryReceive(srq, first_id + i), "ibv_post_srq_recv");
}

// Sends an empty message, and returns the server's completion.
ibv_wc Deliver(Pair& pair) {
  pair.client.Post({IBV_WR_SEND});
  EXPECT_THAT(pair.client.NextCompletion(), Succeeded());
  return pair.server.NextCompletion();
}

class SharingTest : public testing::TestWithParam<ibv_qp_type> {
 protected:
  Pair NewPair() const {
    return ConnectedPair({.type = GetParam()}, {.type = GetParam(), .srq = srq_});
  }

  const Srq srq_;
  const size_t header_ = GetParam() == IBV_QPT_UD ? kGrh : 0;
};

INSTANTIATE_TEST_SUITE_P(, SharingTest, testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD),
                         TypeName);

CASE_P(SharingTest, QpsTakeTheReceivesInOrderAndCompleteThemInTheirOwnCqs,
       "IBTA: shared receive queues",
       "QPs take the receives of an SRQ in order, and complete them in their own CQs.") {
  constexpr size_t kSize = 1000;
  Pair pairs[] = {NewPair(), NewPair(), NewPair()};
  const Region buffers(srq_.pd(), Mapping(6 * kPage));
  for (uint64_t id = 0; id < 6; ++id) pairs[0].server.Receive(buffers.Part(id * kPage, kPage), id);

  for (uint64_t id = 0; id < 6; ++id) {
    auto& [client, server] = pairs[2 * id % 3];
    const Region source = client.RegisterFilled(kSize);
    client.Send(source);

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    const ibv_wc received = server.NextCompletion();
    ASSERT_THAT(received, Succeeded(IBV_WC_RECV, header_ + kSize));
    EXPECT_EQ(received.wr_id, id);
    EXPECT_EQ(received.qp_num, server.qp()->qp_num);
    EXPECT_TRUE(SameBytes(buffers.Part(id * kPage + header_, kSize), source));
  }
}

CASE_P(SharingTest, AQpInErrSaysSoOnceAndLeavesTheReceivesToTheOthers,
       "IBTA: shared receive queues",
       "A QP that goes to ERR raises LAST_WQE_REACHED once, and flushes nothing from its SRQ.") {
  Pair failed = NewPair();
  Pair healthy = NewPair();
  const Region buffer(srq_.pd(), Mapping(kGrh));
  failed.server.Receive(buffer, 1);

  failed.server.MoveTo(IBV_QPS_ERR);

  EXPECT_THAT(srq_.device().NextEvent(), IsEvent(IBV_EVENT_QP_LAST_WQE_REACHED, failed.server));
  EXPECT_FALSE(failed.server.HasCompletion());
  EXPECT_THAT(Deliver(healthy), Completes(1));
  EXPECT_FALSE(srq_.device().HasEvent());
}

CASE_P(SharingTest, TheBuffersBelongToThePdOfTheSrq, "IBTA: shared receive queues",
       "The lkeys of an SRQ's receives are of its PD, and not of the QP's.") {
  Pair pair = ConnectedPair({.type = GetParam()},
                            {.type = GetParam(), .pd = Pd(srq_.device()), .srq = srq_});
  const Region source = pair.client.RegisterFilled(8);
  const Region of_the_srq(srq_.pd(), Mapping(kPage));
  const Region of_the_qp = pair.server.Register(kPage);
  pair.server.Receive(of_the_srq, 1);
  pair.server.Receive(of_the_qp, 2);

  pair.client.Send(source);
  pair.client.Send(source);

  EXPECT_THAT(pair.server.NextCompletion(), Completes(1));
  EXPECT_THAT(pair.server.NextCompletion(), Completes(2, IBV_WC_LOC_PROT_ERR));
  EXPECT_TRUE(of_the_qp.IsZero());
}

class SrqTest : public testing::Test {
 protected:
  const Srq srq_{Pd(), 8};
  const Device& device_ = srq_.device();
  Pair pair_ = ConnectedPair({}, {.srq = srq_});
};

CASE_F(SrqTest, LongMessagesOfSeveralQpsDoNotMix, "Linux: get_srq_wqe",
       "A message keeps its receive from its first packet to its last.") {
  constexpr size_t kSize = 256 * 1024;
  const Cq cq(device_, 8);
  const Region buffers(srq_.pd(), Mapping(4 * kSize));
  std::vector<Pair> pairs;
  std::vector<Region> sources;
  for (size_t i = 0; i < 4; ++i) {
    pairs.push_back(ConnectedPair({}, {.cq = cq, .srq = srq_}));
    sources.push_back(pairs[i].client.RegisterFilled(kSize));
    pairs[i].server.Receive(buffers.Part(i * kSize, kSize), i);
  }

  for (size_t i = 0; i < 4; ++i) {
    pairs[i].client.Post({.opcode = IBV_WR_SEND_WITH_IMM,
                          .local = {sources[i]},
                          .immediate = static_cast<uint32_t>(i)});
  }

  for (size_t i = 0; i < 4; ++i) {
    const ibv_wc received = cq.Next();
    ASSERT_THAT(received, Succeeded(IBV_WC_RECV, kSize));
    EXPECT_TRUE(SameBytes(buffers.Part(received.wr_id * kSize, kSize),
                          sources.at(be32toh(received.imm_data))));
  }
}

CASE_F(SrqTest, AnEmptyOneMakesTheSenderWait, "Linux: get_srq_wqe",
       "An empty SRQ answers with an RNR NAK.") {
  pair_.client.Post({IBV_WR_RDMA_WRITE_WITH_IMM});
  WaitForRetries();

  ReceiveMany(srq_, 5, 1);

  EXPECT_THAT(pair_.client.NextCompletion(), Succeeded());
  EXPECT_THAT(pair_.server.NextCompletion(), Completes(5));
}

CASE_F(SrqTest, AQpThatFailsOnAReceiveCompletesItBeforeItsLastWqeEvent,
       "IBTA: shared receive queues",
       "The receive on which a QP fails is completed before LAST_WQE_REACHED.") {
  const Region source = pair_.client.Register(9);
  const Region small = pair_.server.Register(8);
  pair_.server.Receive(small, 1);
  pair_.server.Receive(small, 2);

  pair_.client.Send(source);

  EXPECT_THAT(device_.NextEvent(), IsEvent(IBV_EVENT_QP_LAST_WQE_REACHED, pair_.server));
  EXPECT_THAT(pair_.server.cq().Poll(), testing::Optional(Completes(1, IBV_WC_LOC_LEN_ERR)));
  EXPECT_FALSE(pair_.server.HasCompletion());
  Pair other = ConnectedPair({}, {.srq = srq_});
  EXPECT_THAT(Deliver(other), Completes(2));
}

CASE_F(SrqTest, AQpWithItsOwnQueueHasNoLastWqeEvent, "ibv_get_async_event(3)",
       "LAST_WQE_REACHED is only for a QP with an SRQ.") {
  pair_.client.MoveTo(IBV_QPS_ERR);
  pair_.server.MoveTo(IBV_QPS_ERR);

  ASSERT_TRUE(BecomesReadable(device_.get()->async_fd));
  EXPECT_FALSE(pair_.client.device().HasEvent());
}

CASE_F(SrqTest, ItOutlastsTheResetAndTheEndOfAQp, "IBTA: shared receive queues",
       "Resetting or destroying a QP leaves the receives of its SRQ.") {
  ReceiveMany(srq_, 1, 2);

  pair_.server.MoveTo(IBV_QPS_RESET);
  for (uint64_t id = 1; id <= 2; ++id) {
    Pair passing = ConnectedPair({}, {.srq = srq_});
    EXPECT_THAT(Deliver(passing), Completes(id));
  }
}

CASE_F(SrqTest, TheLimitFiresOnceWhenFewerReceivesAreLeft, "ibv_modify_srq(3)",
       "SRQ_LIMIT_REACHED comes once, when fewer receives are left than the limit.") {
  ReceiveMany(srq_, 0, 5);
  ASSERT_EQ(srq_.TryModify({.srq_limit = 3}, IBV_SRQ_LIMIT), 0);

  Deliver(pair_);
  Deliver(pair_);
  EXPECT_FALSE(device_.HasEvent());
  EXPECT_EQ(srq_.Query().srq_limit, 3);
  Deliver(pair_);
  EXPECT_THAT(device_.NextEvent(), IsEvent(IBV_EVENT_SRQ_LIMIT_REACHED, srq_));
  EXPECT_EQ(srq_.Query().srq_limit, 0);
  Deliver(pair_);
  EXPECT_FALSE(device_.HasEvent());

  ASSERT_EQ(srq_.TryModify({.srq_limit = 1}, IBV_SRQ_LIMIT), 0);
  Deliver(pair_);
  EXPECT_THAT(device_.NextEvent(), IsEvent(IBV_EVENT_SRQ_LIMIT_REACHED, srq_));
}

CASE_F(SrqTest, ALimitOfZeroDisarmsIt, "ibv_query_srq(3)",
       "An SRQ whose limit is 0 raises no event.") {
  ReceiveMany(srq_, 0, 2);
  ASSERT_EQ(srq_.TryModify({.srq_limit = 2}, IBV_SRQ_LIMIT), 0);

  ASSERT_EQ(srq_.TryModify({.srq_limit = 0}, IBV_SRQ_LIMIT), 0);

  Deliver(pair_);
  Deliver(pair_);
  EXPECT_FALSE(device_.HasEvent());
}

CASE_F(SrqTest, AnUndeliveredEventVanishesWithIt, "Linux: ib_uverbs_release_uevent",
       "Destroying an SRQ discards its unread events.") {
  {
    const Srq doomed(srq_.pd());
    Pair pair = ConnectedPair({}, {.srq = doomed});
    ReceiveMany(doomed, 0, 1);
    ASSERT_EQ(doomed.TryModify({.srq_limit = 1}, IBV_SRQ_LIMIT), 0);
    Deliver(pair);
    ASSERT_TRUE(BecomesReadable(device_.get()->async_fd));
  }

  EXPECT_FALSE(device_.HasEvent());
}

CASE_F(SrqTest, KeepsToItsCapacity, "ibv_create_srq(3)",
       "An SRQ holds max_wr receives of max_sge SGEs, and refuses more.") {
  const ibv_srq_attr granted = srq_.Query();
  ASSERT_GE(granted.max_wr, 8);
  ASSERT_GE(granted.max_sge, subject.capacity.max_recv_sge);

  EXPECT_EQ(TryReceive(srq_, 0, static_cast<int>(granted.max_sge) + 1), EINVAL);
  ReceiveMany(srq_, 0, granted.max_wr);
  EXPECT_EQ(TryReceive(srq_), ENOMEM);
  Deliver(pair_);
  EXPECT_EQ(TryReceive(srq_), 0);
}

CASE_F(SrqTest, AListStopsAtTheBadReceive, "ibv_post_srq_recv(3)",
       "A list is posted up to its first bad receive, which bad_wr names.") {
  std::vector<ibv_sge> too_many(srq_.Query().max_sge + 1);
  ibv_recv_wr last = {3, nullptr, too_many.data(), 1};
  ibv_recv_wr bad = {2, &last, too_many.data(), static_cast<int>(too_many.size())};
  ibv_recv_wr first = {1, &bad, too_many.data(), 1};
  ibv_recv_wr* refused = nullptr;

  EXPECT_EQ(ibv_post_srq_recv(srq_.get(), &first, &refused), EINVAL);

  EXPECT_EQ(refused, &bad);
  ReceiveMany(srq_, 4, 1);
  EXPECT_THAT(Deliver(pair_), Completes(1));
  EXPECT_THAT(Deliver(pair_), Completes(4));
}

CASE_F(SrqTest, ResizingKeepsTheReceivesInOrder, "ibv_modify_srq(3)",
       "A resized SRQ has the size asked for, and keeps its receives in order.") {
  Needs(Ability::kSrqResize);
  // The receives that are left wrap round the end of a ring.
  const uint64_t room = srq_.Query().max_wr;
  ReceiveMany(srq_, 0, room);
  uint64_t next = 0;
  while (next < 5) ASSERT_THAT(Deliver(pair_), Completes(next++));
  ReceiveMany(srq_, room, 5);

  ASSERT_EQ(srq_.TryModify({.max_wr = 100}, IBV_SRQ_MAX_WR), 0);

  EXPECT_GE(srq_.Query().max_wr, 100);
  ReceiveMany(srq_, room + 5, 100 - room);
  while (next < 103) ASSERT_THAT(Deliver(pair_), Completes(next++));
  ASSERT_EQ(srq_.TryModify({.max_wr = 2}, IBV_SRQ_MAX_WR), 0);
  while (next < 105) ASSERT_THAT(Deliver(pair_), Completes(next++));
}

CASE_F(SrqTest, ARefusedChangeChangesNothing, "ibv_modify_srq(3)",
       "If any attribute is invalid, none is changed.") {
  const ibv_srq_attr before = srq_.Query();
  const uint32_t too_many = device_.Limits().max_srq_wr + 1;
  ReceiveMany(srq_, 0, 8);

  EXPECT_EQ(srq_.TryModify({.srq_limit = before.max_wr + 1}, IBV_SRQ_LIMIT), EINVAL);
  EXPECT_EQ(srq_.TryModify({.max_wr = too_many, .srq_limit = 1}, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT),
            EINVAL);
  EXPECT_EQ(srq_.TryModify({.max_wr = 100, .srq_limit = 1000}, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT),
            EINVAL);
  EXPECT_EQ(srq_.TryModify({.max_wr = 0}, IBV_SRQ_MAX_WR), EINVAL);
  EXPECT_EQ(srq_.TryModify({.max_wr = 1}, IBV_SRQ_MAX_WR), EINVAL) << "it holds more";

  EXPECT_EQ(srq_.Query().max_wr, before.max_wr);
  EXPECT_EQ(srq_.Query().srq_limit, 0);
  EXPECT_THAT(Deliver(pair_), Completes(0));
}

CASE_F(SrqTest, ItsSizeIsWithinTheLimits, "Linux: rxe_srq_chk_init",
       "An SRQ has from 1 to max_srq_wr receives, of up to max_srq_sge SGEs.") {
  const uint32_t max_wr = device_.Limits().max_srq_wr;
  const uint32_t max_sge = device_.Limits().max_srq_sge;
  const auto error_for = [&](const ibv_srq_attr& size) {
    ibv_srq_init_attr attributes = {.attr = size};
    return CreationError(ibv_create_srq(srq_.pd().get(), &attributes));
  };

  EXPECT_EQ(error_for({1, max_sge}), 0);
  EXPECT_EQ(error_for({0, 1}), EINVAL);
  EXPECT_EQ(error_for({max_wr + 1, 1}), EINVAL);
  EXPECT_EQ(error_for({1, max_sge + 1}), EINVAL);
}

CASE_F(SrqTest, ItIsBusyWithAQpAndKeepsItsPdBusy, "ibv_create_srq(3)",
       "An SRQ cannot be destroyed while a QP uses it, nor can its PD.") {
  const Srq alone;

  ASSERT_EQ(ibv_destroy_srq(srq_.get()), EBUSY);
  ASSERT_EQ(ibv_dealloc_pd(alone.pd().get()), EBUSY);

  ReceiveMany(srq_, 1, 1);
  EXPECT_THAT(Deliver(pair_), Completes(1));
}

CASE_F(SrqTest, ItsQpsHaveNoReceiveQueueOfTheirOwn, "ibv_create_qp(3)",
       "A QP with an SRQ ignores its receive capacity, and takes no ibv_post_recv.") {
  const uint32_t too_many = device_.Limits().max_qp_wr + 1;
  const Endpoint endpoint(
      {.cq = pair_.server.cq(), .srq = srq_, .capacity = {1, too_many, 1, too_many}});
  ibv_qp_attr current = {};
  ibv_qp_init_attr initial = {};
  ibv_recv_wr request = {};
  ibv_recv_wr* refused = nullptr;

  ASSERT_EQ(ibv_query_qp(endpoint.qp(), &current, IBV_QP_CAP, &initial), 0);
  EXPECT_EQ(initial.srq, srq_.get());
  EXPECT_EQ(ibv_post_recv(pair_.server.qp(), &request, &refused), EINVAL);
}

class XrcTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kXrc); }

  static ibv_qp* Open(const Xrcd& xrcd, uint32_t qpn, ibv_qp_type type = IBV_QPT_XRC_RECV) {
    ibv_qp_open_attr attributes = {
        .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
        .qp_num = qpn,
        .xrcd = xrcd.get(),
        .qp_type = type};
    return ibv_open_qp(xrcd.device().get(), &attributes);
  }

  static void ExpectDelivery(Endpoint& sender, const Srq& srq) {
    ReceiveMany(srq, 42, 1);
    sender.Post({.opcode = IBV_WR_SEND, .to = {.srq_number = srq.Number()}});
    EXPECT_THAT(sender.NextCompletion(), Succeeded());
    EXPECT_THAT(srq.cq().value().Next(), Completes(42));
  }
};

CASE_F(XrcTest, CarriesEveryOperationOfRc, "ibv_post_send(3)",
       "XRC has the SEND, WRITE, READ and atomics of RC.") {
  constexpr size_t kSize = 5 * kPage + 8;
  for (const Api api : {Api::kPostSend, Api::kWr}) {
    if (api == Api::kWr && !subject.Has(Ability::kWrApi)) continue;
    auto [client, server] = XrcPair(Srq(Xrcd()), {.api = api});
    const Region source = client.RegisterFilled(kSize);
    const Region copy = client.Register(kSize);
    const Region results = client.Register(16);
    const Region received = server.Register(kSize);
    const Region written = server.Register(kSize);
    const Region words = server.Register(16);
    server.Receive(received, 1);
    ASSERT_EQ(server.TryReceive({}, 2), 0);

    client.Send(source);
    client.Post({.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                 .local = {source},
                 .remote = written,
                 .immediate = 7});
    client.Read(copy, written);
    client.FetchAdd(results.Part(0, 8), words, 5);
    client.CompareSwap(results.Part(8, 8), words, 5, 6);

    for (const ibv_wc_opcode opcode :
         {IBV_WC_SEND, IBV_WC_RDMA_WRITE, IBV_WC_RDMA_READ, IBV_WC_FETCH_ADD, IBV_WC_COMP_SWAP}) {
      ASSERT_THAT(client.NextCompletion(), Succeeded(opcode));
    }
    EXPECT_THAT(server.NextCompletion(), Succeeded(IBV_WC_RECV, kSize));
    const ibv_wc notice = server.NextCompletion();
    EXPECT_THAT(notice, Succeeded(IBV_WC_RECV_RDMA_WITH_IMM, kSize));
    EXPECT_EQ(be32toh(notice.imm_data), 7);
    EXPECT_EQ(notice.qp_num, server.qp()->qp_num);
    EXPECT_TRUE(SameBytes(received, source));
    EXPECT_TRUE(SameBytes(copy, source));
    EXPECT_EQ(results.Word(1), 5);
    EXPECT_EQ(words.Word(0), 6);
  }
}

CASE_F(XrcTest, CarriesFlushAndAtomicWrite, "IBTA: XRC",
       "XRC has the FLUSH and ATOMIC_WRITE of RC.") {
  auto [client, server] = XrcPair(Srq(Xrcd()));
  const Region target = server.Register(8, kReadWrite | IBV_ACCESS_FLUSH_GLOBAL);

  client.AtomicWrite(target, 9);
  client.Flush(target, IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_ATOMIC_WRITE));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_FLUSH));
  EXPECT_EQ(target.Word(), 9);
}

CASE_F(XrcTest, CarriesLongMessagesBetweenProcesses, "IBTA: XRC",
       "XRC carries messages of many packets between processes.") {
  Child receiver([](Channel& parent) {
    Endpoint server({.type = IBV_QPT_XRC_RECV, .srq = Srq(Xrcd())});
    const Region target = server.Register(kMiB);
    server.Receive(target);
    parent.Connect(server);
    parent.Put<Slice>(target);
    EXPECT_THAT(server.NextCompletion(), Succeeded(IBV_WC_RECV, kMiB));
    parent.Meet();
  });
  Endpoint client({.type = IBV_QPT_XRC_SEND});
  const Region source = client.RegisterFilled(kMiB);
  const Region copy = client.Register(kMiB);
  receiver.Connect(client);

  client.Send(source);
  client.Read(copy, receiver.Get<Slice>());

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(copy, source));
  receiver.Meet();
  EXPECT_EQ(receiver.Wait(), 0);
}

CASE_F(XrcTest, OneConnectionReachesEverySrqOfTheDomain, "IBTA: XRC",
       "Each request names an SRQ, which may be any of the receiving QP's domain.") {
  const Xrcd xrcd;
  const Srq first(xrcd);
  auto [client, server] = XrcPair(first);
  const Srq second(xrcd);

  EXPECT_NE(first.Number(), second.Number());
  for (const Srq* srq : {&second, &first, &second}) ExpectDelivery(client, *srq);
}

CASE_F(XrcTest, AKeyMustBeOfThePdOfTheSrqThatIsNamed, "IBTA: XRC",
       "An rkey is checked against the PD of the SRQ that the request names.") {
  const Xrcd xrcd;
  const Srq other(xrcd);
  auto [client, server] = XrcPair(Srq(xrcd));
  const Region source = client.RegisterFilled(8);
  const Region target(other.pd(), Mapping(8));

  client.Post({.opcode = IBV_WR_RDMA_WRITE,
               .local = {source},
               .remote = target,
               .to = {.srq_number = other.Number()}});
  client.Write(source, target);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(server.device().NextEvent(), IsEvent(IBV_EVENT_QP_ACCESS_ERR, server));
}

CASE_F(XrcTest, AnSrqThatIsGoneOrOfAnotherDomainFailsTheConnection, "IBTA: XRC",
       "A request for an SRQ outside the domain fails both QPs.") {
  const Xrcd xrcd;
  const Srq foreign(Xrcd(xrcd.device()));
  const Srq srq(xrcd);
  ReceiveMany(foreign, 0, 1);
  for (const uint32_t number : {foreign.Number(), Srq(xrcd).Number()}) {
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE}) {
      auto [client, server] = XrcPair(srq);

      client.Post({.opcode = opcode, .to = {.srq_number = number}});

      EXPECT_THAT(client.NextCompletion(),
                  AnyOf(HasStatus(IBV_WC_REM_INV_REQ_ERR), HasStatus(IBV_WC_REM_ACCESS_ERR)));
      EXPECT_TRUE(server.Reaches(IBV_QPS_ERR));
    }
  }
  EXPECT_FALSE(foreign.cq().value().Poll());
}

CASE_F(XrcTest, AnEmptySrqIsNotReadyAndHasALimit, "IBTA: XRC",
       "An SRQ of XRC gives RNR NAKs and limit events like any other.") {
  const Srq srq{Xrcd()};
  auto [client, server] = XrcPair(srq, {.rnr_retry = 0});
  ReceiveMany(srq, 0, 1);
  ASSERT_EQ(srq.TryModify({.srq_limit = 1}, IBV_SRQ_LIMIT), 0);

  client.PostAll(std::vector<Request>(2, {IBV_WR_SEND}));

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
  EXPECT_THAT(srq.device().NextEvent(), IsEvent(IBV_EVENT_SRQ_LIMIT_REACHED, srq));
}

CASE_F(XrcTest, BothEndsIgnoreTheAttributesOfRcThatTheyLack, "Linux: modify_qp_mask",
       "Each end of XRC ignores the attributes of the half of RC that it lacks.") {
  const Srq srq{Xrcd()};
  Endpoint client({.type = IBV_QPT_XRC_SEND});
  Endpoint server({.type = IBV_QPT_XRC_RECV, .srq = srq});
  const Endpoint rc;

  for (auto [end, peer] : {std::pair(&client, &server), std::pair(&server, &client)}) {
    for (const Transition& step : {rc.ToInit(), rc.ToRtr(peer->address()), rc.ToRts()}) {
      ASSERT_EQ(end->TryModify(step), 0);
    }
  }

  ExpectDelivery(client, srq);
}

CASE_F(XrcTest, EachEndHasOnlyItsOwnQueue, "IBTA: XRC",
       "An XRC_SEND QP takes no receives, and an XRC_RECV QP no requests at all.") {
  auto [client, server] = XrcPair(Srq(Xrcd()));
  ibv_recv_wr receive = {};
  ibv_recv_wr* refused = nullptr;

  EXPECT_NE(client.TryReceive({}), 0);
  EXPECT_NE(ibv_post_recv(server.qp(), &receive, &refused), 0);
  EXPECT_NE(server.TryPost({{IBV_WR_SEND}}), 0);
}

CASE_F(XrcTest, AFileNamesOneDomainForAsLongAsItIsOpen, "ibv_open_xrcd(3)",
       "An inode names one domain, by the rules of O_CREAT and O_EXCL, until it is closed.") {
  const Device device;
  const Fd file = TemporaryFile(0);
  const Fd same_file(open(("/proc/self/fd/" + std::to_string(file.get())).c_str(), O_RDONLY));
  EXPECT_EQ(CreationError(OpenXrcd(device, file.get(), 0)), EAGAIN);
  {
    const Xrcd first(device, file.get(), O_CREAT | O_EXCL);

    EXPECT_EQ(CreationError(OpenXrcd(device, same_file.get(), O_CREAT | O_EXCL)), EINVAL);
    EXPECT_EQ(CreationError(OpenXrcd(device, TemporaryFile(0).get(), O_CREAT | O_EXCL)), 0);
    auto [client, server] = XrcPair(Srq(first));
    ExpectDelivery(client, Srq(Xrcd(Device(), same_file.get(), 0)));
  }
  EXPECT_EQ(CreationError(OpenXrcd(device, file.get(), 0)), EAGAIN);
}

CASE_F(XrcTest, TheFileMustBeOpen, "Linux: ib_uverbs_open_xrcd",
       "A descriptor that is not open gives EBADF.") {
  EXPECT_EQ(CreationError(OpenXrcd(Device(), 1'000'000)), EBADF);
}

CASE_F(XrcTest, AReceivingQpLivesAsLongAsAnyHandleOnIt, "ibv_open_qp(3)",
       "A shared QP is destroyed with the last handle on it.") {
  const Fd file = TemporaryFile(0);
  const Xrcd theirs(Device(), file.get());
  const Srq srq(theirs);
  Endpoint client({.type = IBV_QPT_XRC_SEND});
  std::optional<Endpoint> creator(
      Options{.type = IBV_QPT_XRC_RECV, .srq = Srq(Xrcd(Device(), file.get()))});
  Connect(client, *creator);
  const uint32_t qpn = creator->qp()->qp_num;

  Owned<ibv_qp> opened(CheckCreated(Open(theirs, qpn), "ibv_open_qp"));
  creator.reset();

  EXPECT_EQ(opened->qp_num, qpn);
  ExpectDelivery(client, srq);
  opened.reset();
  EXPECT_EQ(CreationError(Open(theirs, qpn)), EINVAL);
}

CASE_F(XrcTest, EveryHandleSeesTheStateAndTheEventsOfTheQp, "Linux: __ib_shared_qp_event_handler",
       "Every handle on a shared QP gets its events, and may modify it.") {
  const Fd file = TemporaryFile(0);
  const Xrcd theirs(Device(), file.get());
  auto [client, server] = XrcPair(Srq(Xrcd(Device(), file.get())));
  const Owned<ibv_qp> opened(CheckCreated(Open(theirs, server.qp()->qp_num), "ibv_open_qp"));
  const Region source = client.Register(8);

  client.Write(source, source.WithBadKey());

  EXPECT_THAT(server.device().NextEvent(), IsEvent(IBV_EVENT_QP_ACCESS_ERR, server));
  const ibv_async_event event = theirs.device().NextEvent();
  EXPECT_EQ(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
  EXPECT_EQ(event.element.qp, opened.get());
  ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};
  ASSERT_EQ(ibv_modify_qp(opened.get(), &reset, IBV_QP_STATE), 0);
  EXPECT_EQ(server.State(), IBV_QPS_RESET);
}

CASE_F(XrcTest, OnlyAReceivingQpOfTheSameDomainCanBeOpened, "Linux: ib_open_qp",
       "Only an XRC_RECV QP can be opened, and only in its own domain.") {
  const Xrcd xrcd;
  auto [client, server] = XrcPair(Srq(xrcd), {.pd = Pd(xrcd.device())});

  EXPECT_EQ(CreationError(Open(xrcd, server.qp()->qp_num)), 0);
  EXPECT_EQ(CreationError(Open(xrcd, server.qp()->qp_num, IBV_QPT_RC)), EINVAL);
  EXPECT_EQ(CreationError(Open(xrcd, client.qp()->qp_num)), EINVAL);
  EXPECT_EQ(CreationError(Open(Xrcd(xrcd.device()), server.qp()->qp_num)), EINVAL);
}

CASE_F(XrcTest, WhatAnSrqOrAQpUsesIsBusy, "ibv_open_xrcd(3)",
       "A domain cannot be closed while an SRQ or a QP uses it.") {
  const Xrcd xrcd;
  {
    const Srq srq(xrcd);
    ASSERT_EQ(ibv_close_xrcd(xrcd.get()), EBUSY);
    ASSERT_EQ(ibv_destroy_cq(srq.cq().value().get()), EBUSY);
    ASSERT_EQ(ibv_dealloc_pd(srq.pd().get()), EBUSY);
  }
  ibv_qp_init_attr_ex attributes = {
      .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd.get()};
  const Owned<ibv_qp> qp(
      CheckCreated(ibv_create_qp_ex(xrcd.device().get(), &attributes), "ibv_create_qp_ex"));
  EXPECT_EQ(ibv_close_xrcd(xrcd.get()), EBUSY);
}

CASE_F(XrcTest, AnSrqOfXrcServesNoOtherQp, "Linux: create_qp",
       "An RC QP cannot use an SRQ of XRC.") {
  const Srq srq{Xrcd()};
  ibv_cq* cq = srq.cq().value().get();
  ibv_qp_init_attr attributes = {
      .send_cq = cq, .recv_cq = cq, .srq = srq.get(), .qp_type = IBV_QPT_RC};

  EXPECT_EQ(CreationError(ibv_create_qp(srq.pd().get(), &attributes)), EINVAL);
}

}  // namespace
}  // namespace urxe::conform
