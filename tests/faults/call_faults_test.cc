#include "tests/faults/ctl.h"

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
