#include "tests/device/faults/ctl.h"

namespace urxe::test {
namespace {

using CallFaultTest = Disturbing;

// `call` returns an errno.
void ExpectOnlyTheSecondFails(const std::string& verb, const std::function<int()>& call) {
  Ctl("fault " + verb + "=ENOSPC:nth=2");
  for (const int error : {0, ENOSPC, 0}) EXPECT_EQ(call(), error) << verb;
}

TEST_F(CallFaultTest, OpeningTheDevice) {
  const Device known;
  ExpectOnlyTheSecondFails("ibv_open_device",
                           [&] { return CreationError(ibv_open_device(known.get()->device)); });
}

TEST_F(CallFaultTest, Queries) {
  const Device device;
  ibv_device_attr limits;
  ibv_port_attr port;
  ExpectOnlyTheSecondFails("ibv_query_device",
                           [&] { return ibv_query_device(device.get(), &limits); });
  ExpectOnlyTheSecondFails("ibv_query_port",
                           [&] { return ibv_query_port(device.get(), kPort, &port); });
}

TEST_F(CallFaultTest, PostThatFailsIsNotSent) {
  if (IsStockProvider()) GTEST_SKIP() << "the stock provider posts by itself";
  for (const Api api : {Api::kPostSend, Api::kWr}) {
    Pair pair = ConnectedPair({.api = api});
    uint64_t id = 0;

    ExpectOnlyTheSecondFails("ibv_post_send", [&] {
      return pair.client.TryPost({{.opcode = IBV_WR_RDMA_WRITE, .id = ++id}});
    });
    ExpectOnlyTheSecondFails("ibv_post_recv", [&] { return pair.server.TryReceive({}); });

    EXPECT_THAT(pair.client.NextCompletion(), Completes(1));
    EXPECT_THAT(pair.client.NextCompletion(), Completes(3));
  }
  const Srq srq;
  ExpectOnlyTheSecondFails("ibv_post_srq_recv", [&] {
    ibv_recv_wr request{};
    ibv_recv_wr* bad = nullptr;
    return ibv_post_srq_recv(srq.get(), &request, &bad);
  });
}

TEST_F(CallFaultTest, ALongListIsOneCall) {
  if (IsStockProvider()) GTEST_SKIP() << "the stock provider posts by itself";
  constexpr size_t kLength = 150;
  Pair pair = ConnectedPair({.capacity = {2 * kLength, 2 * kLength, 1, 1}});
  const Srq srq(Pd(), 2 * kLength);
  std::vector<ibv_recv_wr> receives(kLength);
  for (size_t i = 1; i < kLength; ++i) receives[i - 1].next = &receives[i];
  ibv_recv_wr* bad = nullptr;

  ExpectOnlyTheSecondFails("ibv_post_send", [&] {
    return pair.client.TryPost(std::vector<Request>(kLength, {IBV_WR_RDMA_WRITE}));
  });
  ExpectOnlyTheSecondFails("ibv_post_recv",
                           [&] { return ibv_post_recv(pair.server.qp(), receives.data(), &bad); });
  ExpectOnlyTheSecondFails("ibv_post_srq_recv",
                           [&] { return ibv_post_srq_recv(srq.get(), receives.data(), &bad); });
}

TEST_F(CallFaultTest, TheProvidersOwnCommandsAreNotCounted) {
  SKIP_ON_STOCK_PROVIDER("commands of its own");
  const Pd pd;
  ibv_context* context = pd.device().get();
  const Srq srq(pd);
  ExpectOnlyTheSecondFails("ibv_query_srq", [&] {
    ibv_srq_attr attributes = {.max_wr = 100};
    EXPECT_EQ(ibv_modify_srq(srq.get(), &attributes, IBV_SRQ_MAX_WR), 0);
    return ibv_query_srq(srq.get(), &attributes);
  });
  ExpectOnlyTheSecondFails("ibv_query_device", [&] {
    ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
    EXPECT_EQ(ibv_query_rt_values_ex(context, &values), 0);
    ibv_device_attr limits;
    return ibv_query_device(context, &limits);
  });

  // With an allocator, the provider makes each queue twice.
  const Pd parent(
      pd.device(),
      {.pd = pd.get(),
       .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
       .alloc = [](ibv_pd*, void*, size_t size, size_t, uint64_t) { return malloc(size); },
       .free = [](ibv_pd*, void*, void* memory, uint64_t) { free(memory); }});
  ExpectOnlyTheSecondFails("ibv_create_qp", [&] { return QpError(parent); });
  Owned<ibv_srq> left_over;
  ExpectOnlyTheSecondFails("ibv_destroy_srq", [&] {
    ibv_srq* made = CheckCreated(CreateSrq(parent), "ibv_create_srq");
    const int error = ibv_destroy_srq(made);
    if (error != 0) left_over.reset(made);
    return error;
  });
}

TEST(CallFlagTest, LibrdmacmsOwnCallsAreNotCounted) {
  On("--fault rdma_create_id=ENOMEM:nth=1,rdma_bind_addr=EACCES:nth=1", [](const Pd&) {
    const EventChannel channel;
    rdma_cm_id* refused = nullptr;

    EXPECT_EQ(ErrorOf(rdma_create_id(channel.get(), &refused, nullptr, RDMA_PS_TCP)), ENOMEM);
    Id id(channel);
    EXPECT_EQ(id.TryBind(DeviceAddress()), EACCES);
    EXPECT_EQ(id.TryBind(DeviceAddress()), 0);
  });
}

TEST_F(CallFaultTest, Connecting) {
  const Id listener = Listener();
  ExpectOnlyTheSecondFails("rdma_listen", [] { return Id().TryListen(); });
  ExpectOnlyTheSecondFails("rdma_resolve_addr",
                           [&] { return Id().TryResolveAddress(listener.local()); });
  ExpectOnlyTheSecondFails("rdma_connect", [] {
    Id client;
    client.Resolve(DeviceAddress(FreePort()));
    client.CreateQp();
    return client.TryConnect();
  });
  ExpectOnlyTheSecondFails("rdma_accept", [&] {
    const Id client = test::Connecting(listener.local());
    Id server = listener.NextRequest();
    server.CreateQp();
    const int error = server.TryAccept();
    if (error == 0) client.Await(RDMA_CM_EVENT_ESTABLISHED);
    return error;
  });
}

TEST_F(CallFaultTest, ByChance) {
  const Pd pd;
  Ctl("fault ibv_create_cq=ENOMEM:chance=25% --seed 1 2>/dev/null");
  int failures = 0;

  for (int i = 0; i < 400; ++i) failures += CqError(pd) == ENOMEM ? 1 : 0;

  EXPECT_NEAR(failures, 100, 30);
}

}  // namespace
}  // namespace urxe::test
