// Calls that come in the wrong state fail with EINVAL, and change nothing.
#include "tools/conform/cases/common.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

int TryNotify(const Id& id) { return ErrorOf(rdma_notify(id.get(), IBV_EVENT_COMM_EST)); }

class IdTest : public testing::Test {
 protected:
  void ExpectNoNewAddress(Id& id) const {
    EXPECT_EQ(id.TryBind(DeviceAddress()), EINVAL);
    EXPECT_EQ(id.TryListen(), EINVAL);
    EXPECT_EQ(id.TryResolveAddress(listener_.local()), EINVAL);
    EXPECT_EQ(id.TrySet(RDMA_OPTION_ID_AFONLY, 1), EINVAL);
    EXPECT_EQ(id.TrySet(RDMA_OPTION_ID_REUSEADDR, 0), EINVAL);
  }

  void ExpectNoConnection(Id& id) const {
    EXPECT_EQ(id.TryAccept(external_), EINVAL);
    EXPECT_EQ(id.TryReject(), EINVAL);
    EXPECT_EQ(id.TryDisconnect(), EINVAL);
    EXPECT_EQ(ErrorOf(rdma_establish(id.get())), EINVAL);
    EXPECT_EQ(TryNotify(id), EINVAL);
  }

  const Endpoint endpoint_;
  const Parameters external_ = {.qp_num = endpoint_.qp()->qp_num};
  Id listener_ = Listener();
};

CASE_F(IdTest, New, "Linux: ucma_get_ctx_dev",
       "An id without a device cannot reject, be notified or give QP attributes.") {
  Id id;

  EXPECT_EQ(id.TryReject(), EINVAL);
  EXPECT_EQ(TryNotify(id), EINVAL);
  EXPECT_EQ(id.TryQpAttributes(IBV_QPS_INIT), EINVAL);

  EXPECT_EQ(id.TryBind(DeviceAddress()), 0);
}

CASE_F(IdTest, Bound, "Linux: cma_comp_exch",
       "A bound id can listen, but not bind again, find a route, connect or answer.") {
  Id id;
  id.Bind(DeviceAddress());

  EXPECT_EQ(id.TryBind(DeviceAddress()), EINVAL);
  EXPECT_EQ(id.TryResolveRoute(), EINVAL);
  EXPECT_EQ(id.TryConnect(external_), EINVAL);
  ExpectNoConnection(id);

  EXPECT_EQ(id.TryQpAttributes(IBV_QPS_INIT), 0);
  EXPECT_EQ(id.TryListen(), 0);
}

CASE_F(IdTest, Listening, "Linux: cma_comp_exch",
       "A listener takes no new address or option, and cannot connect.") {
  ExpectNoNewAddress(listener_);
  EXPECT_EQ(listener_.TrySet(RDMA_OPTION_ID_REUSEADDR, 1), EINVAL);
  EXPECT_EQ(listener_.TryResolveRoute(), EINVAL);
  EXPECT_EQ(listener_.TryConnect(external_), EINVAL);
  EXPECT_EQ(listener_.TryReject(), EINVAL);

  auto [client, server] = Complete(Connecting(listener_.local()), listener_);
  EXPECT_TRUE(CarriesData(client, server));
}

CASE_F(IdTest, AddressResolved, "Linux: cma_comp_exch",
       "An id with a resolved address can find its route, but not connect yet.") {
  Id id;
  ASSERT_EQ(id.TryResolveAddress(listener_.local()), 0);
  id.Await(RDMA_CM_EVENT_ADDR_RESOLVED);

  ExpectNoNewAddress(id);
  EXPECT_EQ(id.TryConnect(external_), EINVAL);
  ExpectNoConnection(id);

  EXPECT_EQ(id.TryResolveRoute(), 0);
}

CASE_F(IdTest, RouteResolved, "Linux: cma_comp_exch",
       "An id with a route can connect, but not resolve again.") {
  Id id;
  id.Resolve(listener_.local());

  ExpectNoNewAddress(id);
  EXPECT_EQ(id.TryResolveRoute(), EINVAL);
  ExpectNoConnection(id);

  EXPECT_EQ(id.TryConnect(external_), 0);
}

CASE_F(
    IdTest, Requested, "Linux: cm_init_qp_rtr_attr",
    "While a request is open, neither end can connect, and the client has no attributes for RTR.") {
  Id client = Connecting(listener_.local());
  Id server = listener_.NextRequest();

  for (Id* id : {&client, &server}) {
    ExpectNoNewAddress(*id);
    EXPECT_EQ(id->TryConnect(external_), EINVAL);
    EXPECT_EQ(TryNotify(*id), EINVAL);
  }
  EXPECT_EQ(client.TryQpAttributes(IBV_QPS_RTR), EINVAL);
  EXPECT_EQ(client.TryQpAttributes(IBV_QPS_RTS), EINVAL);

  server.Accept();
  EXPECT_THAT(client.Next(), Established());
}

CASE_F(IdTest, Established, "Linux: cma_comp_exch",
       "An established id refuses to connect, resolve or reject, and goes on working.") {
  auto [client, server] = Connected();

  for (Id* id : {&client, &server}) {
    ExpectNoNewAddress(*id);
    EXPECT_EQ(id->TryResolveRoute(), EINVAL);
    EXPECT_EQ(id->TryConnect(), EINVAL);
    EXPECT_EQ(id->TryReject(), EINVAL);
    EXPECT_EQ(id->TryQpAttributes(IBV_QPS_SQD), EINVAL);
  }

  EXPECT_TRUE(CarriesData(client, server));
  client.Disconnect();
  EXPECT_THAT(server.Next(), Disconnected());
}

CASE_F(IdTest, Rejected, "Linux: cm_send_rej_locked",
       "A rejected request cannot be answered or made again.") {
  Id client = Connecting(listener_.local());
  Id server = listener_.NextRequest();
  server.Reject();
  ASSERT_THAT(client.Next(), Rejected(kByConsumer));

  EXPECT_EQ(server.TryReject(), EINVAL);
  EXPECT_EQ(server.TryAccept(external_), EINVAL);
  EXPECT_EQ(client.TryConnect(), EINVAL);
}

CASE(OptionTest, MustBeKnownAndOfTheRightSize, "Linux: ucma_set_option_id",
     "An unknown option gives ENOSYS, and one of another size EINVAL.") {
  Id id;
  int value = 0;

  EXPECT_EQ(id.TrySet(RDMA_OPTION_ID_TOS, 0), EINVAL);
  EXPECT_EQ(id.TrySet(RDMA_OPTION_ID_ACK_TIMEOUT, 14), EINVAL);
  EXPECT_EQ(id.TrySet<uint8_t>(RDMA_OPTION_ID_REUSEADDR, 1), EINVAL);
  EXPECT_EQ(id.TrySet<uint8_t>(RDMA_OPTION_ID_AFONLY, 1), EINVAL);
  EXPECT_EQ(id.TrySet(99, 0), ENOSYS);
  EXPECT_EQ(ErrorOf(rdma_set_option(id.get(), 99, 0, &value, sizeof(value))), ENOSYS);
  EXPECT_EQ(ErrorOf(rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, nullptr, 1)),
            EFAULT);
}

}  // namespace
}  // namespace urxe::conform
