// What the `full` device has and lacks, and what it does where the rules leave a choice. The
// portable tests skip what a device does not advertise, so these make sure that none is skipped.
#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

TEST(FeatureTest, TheFullDeviceAdvertisesThemAll) {
  const Device device;
  const ibv_device_attr_ex attributes = device.Attributes();

  EXPECT_TRUE(
      device.Has(IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B));
  // What the rxe provider cannot carry is not advertised through it.
  EXPECT_EQ(device.Has(IBV_DEVICE_XRC), !IsStockProvider());
  EXPECT_EQ(attributes.xrc_odp_caps != 0, !IsStockProvider());
  EXPECT_EQ(attributes.max_dm_size != 0, !IsStockProvider());
  EXPECT_EQ(attributes.completion_timestamp_mask != 0, !IsStockProvider());
}

TEST(FeatureTest, EveryOperationOfATransportWorksOnDemand) {
  constexpr uint32_t kUd = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
  constexpr uint32_t kUc = kUd | IBV_ODP_SUPPORT_WRITE;
  constexpr uint32_t kRc = kUc | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC |
                           URXEDV_ODP_SUPPORT_FLUSH | URXEDV_ODP_SUPPORT_ATOMIC_WRITE;
  const ibv_device_attr_ex attributes = Device().Attributes();

  EXPECT_EQ(attributes.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
  EXPECT_EQ(attributes.odp_caps.per_transport_caps.ud_odp_caps, kUd);
  EXPECT_EQ(attributes.odp_caps.per_transport_caps.uc_odp_caps, kUc);
  EXPECT_EQ(attributes.odp_caps.per_transport_caps.rc_odp_caps, kRc);
  EXPECT_EQ(attributes.xrc_odp_caps, IsStockProvider() ? 0 : kRc & ~IBV_ODP_SUPPORT_RECV);
}

TEST(FeatureTest, TheNamesOfUrxedvHaveTheKernelsValues) {
  EXPECT_EQ(URXEDV_ODP_SUPPORT_FLUSH, 1 << 6);
  EXPECT_EQ(URXEDV_ODP_SUPPORT_ATOMIC_WRITE, 1 << 7);
  EXPECT_EQ(URXEDV_ACCESS_UNORDERED, IBV_ACCESS_RELAXED_ORDERING | 1 << 21);
}

// The errno with which a verb failed to make an object.
int ErrorOf(const void* object) { return object == nullptr ? errno : 0; }

TEST(FeatureTest, AnObjectThatItLacksIsUnsupported) {
  const Endpoint endpoint({.type = IBV_QPT_UD});
  ibv_context* context = endpoint.device().get();
  ibv_pd* pd = endpoint.pd().get();
  ibv_cq* cq = endpoint.cq().get();
  ibv_wq_init_attr queue = {.wq_type = IBV_WQT_RQ, .max_wr = 1, .max_sge = 1, .pd = pd, .cq = cq};
  ibv_flow_attr flow = {.size = sizeof(flow), .port = kPort};
  ibv_counters_init_attr counters = {};
  ibv_srq_init_attr_ex matching = {.attr = {.max_wr = 1, .max_sge = 1},
                                   .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
                                   .srq_type = IBV_SRQT_TM,
                                   .pd = pd,
                                   .cq = cq,
                                   .tm_cap = {1, 1}};
  ibv_cq_init_attr_ex with_vlan = {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_CVLAN};
  ibv_qp_init_attr_ex with_fcs = {.send_cq = cq,
                                  .recv_cq = cq,
                                  .qp_type = IBV_QPT_UD,
                                  .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
                                  .pd = pd,
                                  .create_flags = IBV_QP_CREATE_SCATTER_FCS};

  EXPECT_EQ(ErrorOf(ibv_create_wq(context, &queue)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(ibv_create_flow(endpoint.qp(), &flow)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(ibv_create_counters(context, &counters)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(ibv_create_srq_ex(context, &matching)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(ibv_create_cq_ex(context, &with_vlan)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(ibv_create_qp_ex(context, &with_fcs)), EOPNOTSUPP);
  EXPECT_EQ(ErrorOf(ibv_alloc_null_mr(pd)), EOPNOTSUPP);
}

TEST(FeatureTest, AChangeThatItLacksIsUnsupported) {
  auto [client, server] = ConnectedPair();
  ibv_modify_cq_attr moderation = {IBV_CQ_ATTR_RESERVED, {1, 1}};
  ibv_qp_rate_limit_attr rate = {.rate_limit = 1};

  EXPECT_EQ(ibv_modify_cq(client.cq().get(), &moderation), EOPNOTSUPP);
  EXPECT_EQ(ibv_modify_qp_rate_limit(client.qp(), &rate), EOPNOTSUPP);
}

size_t ResidentPages(const Slice& slice) {
  std::vector<unsigned char> states(slice.size / kPage);
  Check(mincore(slice.data, slice.size, states.data()) == 0, "mincore");
  return std::count_if(states.begin(), states.end(),
                       [](unsigned char state) { return (state & 1) != 0; });
}

// Of small pages, so that each is fetched alone.
Region UntouchedRegion(const Pd& pd, size_t size) {
  Mapping pages(size);
  madvise(pages.data(), size, MADV_NOHUGEPAGE);
  return {pd, std::move(pages), kOnDemand};
}

TEST(FlushTest, NeedsAReadBudgetAtTheRequester) {
  SKIP_WITHOUT_FLUSH();
  auto [client, server] = ConnectedPair({.max_rd_atomic = 0}, {});
  const Region target = server.Register(kPage, kReadWrite | IBV_ACCESS_FLUSH_GLOBAL);

  client.Flush(target, IBV_FLUSH_GLOBAL);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
}

TEST(AtomicWriteTest, NeedsAReadBudgetAtTheRequester) {
  auto [client, server] = ConnectedPair({.max_rd_atomic = 0}, {});
  const Region target = server.Register(8);

  client.AtomicWrite(target, 1);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
}

TEST(FeatureTest, TheSendersCompletionHasTheLengthToo) {
  auto [client, server] = ConnectedPair();
  const Region source = client.Register(2501);
  const Region target = server.Register(kPage);
  server.Receive(target);

  client.Send(source);
  client.Write(source, target);

  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_SEND, source.size));
  EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE, source.size));
}

TEST(PagingTest, OnlyAnAccessFetchesAPage) {
  auto [client, server] = ConnectedPair();
  const Region source = client.RegisterFilled(8);
  const Region target = UntouchedRegion(server.pd(), 64 * kPage);
  server.Receive(target);
  EXPECT_EQ(ResidentPages(target), 0);

  client.Write(source, target.Part(10 * kPage - 4, 8));
  client.Send(source);

  ASSERT_THAT(server.NextCompletion(), Succeeded());
  EXPECT_EQ(ResidentPages(target), 3);
}

TEST(PagingTest, AdviceFetchesJustItsRanges) {
  SKIP_ON_STOCK_PROVIDER("ibv_advise_mr");
  const Pd pd;
  const Region region = UntouchedRegion(pd, 64 * kPage);

  ASSERT_EQ(Advise(pd, {region}, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT), 0);
  EXPECT_EQ(ResidentPages(region), 0);
  ASSERT_EQ(Advise(pd, {region.Part(kPage - 1, 2), region.Part(8 * kPage, 3 * kPage)},
                   IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE),
            0);
  EXPECT_EQ(ResidentPages(region), 5);
  ASSERT_EQ(Advise(pd, {region.Part(20 * kPage, kPage)}, IBV_ADVISE_MR_ADVICE_PREFETCH), 0);
  EXPECT_EQ(ResidentPages(region), 6);
}

TEST(PagingTest, FlushAndAtomicWriteNeedTheirPages) {
  SKIP_WITHOUT_FLUSH();
  for (const ibv_wr_opcode opcode : {IBV_WR_FLUSH, IBV_WR_ATOMIC_WRITE}) {
    SCOPED_TRACE(NameOf(opcode));
    auto [client, server] = ConnectedPair();
    Region target(server.pd(), Mapping(TemporaryFile(kPage), kPage), kOnDemand | kFlushAccess);
    const Request request = {
        .opcode = opcode, .remote = target, .operand = 7, .placement = IBV_FLUSH_PERSISTENT};

    client.Post(request);
    ASSERT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_EQ(target.Word(), opcode == IBV_WR_FLUSH ? 0 : 7);
    target.mapping().Unmap();
    client.Post(request);

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  }
}

TEST(PagingTest, AWholeMrFlushOfAnImplicitMrFailsAtItsFirstHole) {
  SKIP_WITHOUT_FLUSH();
  auto [client, server] = ConnectedPair();
  const Owned<ibv_mr> mr(CheckCreated(
      ibv_reg_mr_iova2(server.pd().get(), nullptr, SIZE_MAX, 0, kOnDemand | kFlushAccess),
      "ibv_reg_mr"));

  client.Flush({.rkey = mr->rkey}, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

class ChangedMrTest : public testing::Test {
 protected:
  void SetUp() override { SKIP_ON_STOCK_PROVIDER("ibv_rereg_mr"); }

  void ExpectThatItStillWorks() {
    const Region source = pair_.client.RegisterFilled(kPage);
    pair_.client.Write(source, region_);
    EXPECT_THAT(pair_.client.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(region_, source));
  }

  Pair pair_ = ConnectedPair();
  const Region region_ = pair_.server.Register(kPage, kReadWrite | IBV_ACCESS_MW_BIND);
};

TEST_F(ChangedMrTest, AFailureLeavesItAsItWas) {
  const Pd other(pair_.server.device());
  const Mapping closed(kPage);
  closed.Protect(PROT_NONE);

  EXPECT_EQ(ibv_rereg_mr(region_.mr(),
                         IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD |
                             IBV_REREG_MR_CHANGE_ACCESS,
                         other.get(), closed.data(), kPage, IBV_ACCESS_LOCAL_WRITE),
            IBV_REREG_MR_ERR_CMD);

  ExpectThatItStillWorks();
}

TEST_F(ChangedMrTest, ItIsBusyWithAWindow) {
  const Owned<ibv_mw> window(
      CheckCreated(ibv_alloc_mw(pair_.server.pd().get(), IBV_MW_TYPE_1), "ibv_alloc_mw"));
  ibv_mw_bind bind = {0, IBV_SEND_SIGNALED, {region_.mr(), region_.address, kPage, kRemoteAccess}};
  ASSERT_EQ(ibv_bind_mw(pair_.server.qp(), window.get(), &bind), 0);
  ASSERT_THAT(pair_.server.NextCompletion(), Succeeded());

  EXPECT_EQ(ibv_rereg_mr(region_.mr(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0),
            IBV_REREG_MR_ERR_CMD);

  EXPECT_EQ(errno, EBUSY);
  EXPECT_EQ(ibv_dereg_mr(region_.mr()), EBUSY);
  ExpectThatItStillWorks();
}

// perftest rounds its receives up to the MTU, past the end of their MR.
TEST(ReceiveTest, OnlyTheBytesThatArriveMustBeInsideTheMr) {
  auto [client, server] = ConnectedPair();
  const Region source = client.RegisterFilled(9);
  const Region target = server.Register(8);
  server.Receive(target.Part(0, kPage));
  server.Receive(target.Part(0, kPage));

  client.Send(source.Part(0, 8));
  client.Send(source);

  EXPECT_THAT(server.NextCompletion(), Succeeded(IBV_WC_RECV, 8));
  EXPECT_THAT(server.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_TRUE(target.Part(8, 8).IsZero());
}

TEST(DeviceMemoryTest, EachRefusalHasItsErrno) {
  SKIP_IF(IsStockProvider(), "the rxe provider has no device memory");
  const Device device;
  const size_t limit = device.Attributes().max_dm_size;
  const auto allocate = [&](size_t length, uint32_t log_alignment = 0) {
    ibv_alloc_dm_attr attributes = {.length = length, .log_align_req = log_alignment};
    return ibv_alloc_dm(device.get(), &attributes);
  };
  const Owned<ibv_dm> some(CheckCreated(allocate(kPage), "ibv_alloc_dm"));
  uint64_t word = 0;

  EXPECT_EQ(CreationError(allocate(0)), EINVAL);
  EXPECT_EQ(CreationError(allocate(limit + 1)), EINVAL);
  EXPECT_EQ(CreationError(allocate(8, 64)), EINVAL);
  EXPECT_EQ(CreationError(allocate(limit)), ENOMEM);
  EXPECT_EQ(ibv_memcpy_to_dm(some.get(), UINT64_MAX - 3, &word, 8), EFAULT);
  EXPECT_EQ(ibv_memcpy_from_dm(&word, some.get(), UINT64_MAX - 3, 8), EFAULT);
}

TEST(FeatureTest, AReceiveOfRcHasNoGrh) {
  auto [client, server] = ConnectedPair();
  ASSERT_EQ(server.TryReceive({}), 0);

  client.Post({IBV_WR_SEND});

  EXPECT_EQ(server.NextCompletion().wc_flags & IBV_WC_GRH, 0);
}

TEST(FeatureTest, TooManySgesAreInvalid) {
  auto [client, server] = ConnectedPair();
  const std::vector<Slice> too_many(client.capacity().max_send_sge + 1);

  EXPECT_EQ(client.TryPost({{IBV_WR_RDMA_WRITE, too_many}}), EINVAL);
}

TEST(InvalidationTest, AKeyThatIsNoWindowsIsAMemoryManagementError) {
  Pair local = ConnectedPair();
  Pair remote = ConnectedPair({}, {.pd = local.client.pd()});
  const Region region = local.client.Register(8);
  ASSERT_EQ(remote.server.TryReceive({}), 0);

  local.client.Post({.opcode = IBV_WR_LOCAL_INV, .remote = region});
  remote.client.Post({.opcode = IBV_WR_SEND_WITH_INV, .remote = region});

  EXPECT_THAT(local.client.NextCompletion(), HasStatus(IBV_WC_MW_BIND_ERR));
  EXPECT_THAT(remote.client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(remote.server.NextCompletion(), HasStatus(IBV_WC_MW_BIND_ERR));
}

TEST(PurgeTest, ResetAndDestructionTakeOnlyTheQpsOwnCompletionsFromTheCq) {
  SKIP_IF(IsStockProvider(), "the rxe provider owns the head of the ring");
  const Pd pd;
  const Cq cq(pd.device(), 7);
  const Options shared = {.pd = pd, .cq = cq};
  Endpoint kept(shared);
  Endpoint reset(shared);
  std::optional<Endpoint> destroyed(shared);
  for (Endpoint* endpoint : {&kept, &reset, &*destroyed}) {
    endpoint->Modify(endpoint->ToInit());
    endpoint->MoveTo(IBV_QPS_ERR);
  }
  // Those that are left wrap round the end of the ring.
  for (uint64_t id = 0; id < 4; ++id) {
    for (Endpoint* endpoint : {&reset, &kept, &*destroyed})
      endpoint->Post({.opcode = IBV_WR_SEND, .id = id});
    if (id == 1)
      while (cq.Poll()) continue;
  }

  reset.MoveTo(IBV_QPS_RESET);
  destroyed.reset();

  for (const uint64_t id : {2, 3}) {
    const ibv_wc completion = cq.Next();
    EXPECT_THAT(completion, Completes(id, IBV_WC_WR_FLUSH_ERR));
    EXPECT_EQ(completion.qp_num, kept.qp()->qp_num);
  }
  EXPECT_FALSE(cq.Poll());
}

// ConnectX gives this, and UCX drops a datagram without it.
TEST(DatagramTest, TheServiceLevelTellsTheIpVersion) {
  const std::optional<uint8_t> ipv6 = Device().Ipv6GidIndex();
  for (const uint8_t index : {kGidIndex, ipv6.value_or(kGidIndex)}) {
    auto [client, server] = ConnectedPair({.type = IBV_QPT_UD, .gid_index = index});
    const Region header = server.Register(kGrh);
    server.Receive(header);

    client.Post({IBV_WR_SEND});

    EXPECT_EQ(server.NextCompletion().sl, index == kGidIndex ? 2 : 1);
  }
}

TEST(DatagramTest, OneOverTheMtuFailsTheSendQueue) {
  auto [client, server] = ConnectedPair({.type = IBV_QPT_UD});
  const Region source = client.Register(kPage + 1);

  client.Send(source);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_LEN_ERR));
  EXPECT_EQ(client.State(), IBV_QPS_SQE);
}

TEST(DatagramTest, AReceiveThatIsTooSmallFailsItsQpOnUcToo) {
  for (const ibv_qp_type type : {IBV_QPT_UD, IBV_QPT_UC}) {
    auto [client, server] = ConnectedPair({.type = type});
    const Region source = client.Register(kGrh + 1);
    const Region target = server.Register(kGrh);
    server.Receive(target);

    client.Send(source);

    EXPECT_THAT(server.NextCompletion(), HasStatus(IBV_WC_LOC_LEN_ERR));
    EXPECT_EQ(server.State(), IBV_QPS_ERR);
  }
}

TEST(DatagramTest, AnAhThatIsGoneFailsTheRequestThatStillNamesIt) {
  auto [client, server] = ConnectedPair({.type = IBV_QPT_UD});
  Owned<ibv_ah> ah = client.NewAh(client.RouteTo(server.address().gid));
  client.MoveTo(IBV_QPS_SQD);
  client.Post({.opcode = IBV_WR_SEND, .to = {.ah = ah.get()}});

  ah.reset();
  client.MoveTo(IBV_QPS_RTS);

  EXPECT_THAT(client.NextCompletion(), Failed());
  EXPECT_EQ(client.State(), IBV_QPS_SQE);
}

}  // namespace
}  // namespace urxe::test
