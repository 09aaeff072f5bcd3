// Connecting, rejecting and disconnecting: the events on both sides, and what the QPs become.
#include <utility>
#include <vector>

#include <rdma/rdma_verbs.h>

#include "tools/conform/cases/common.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

class ConnectionTest : public testing::Test {
 protected:
  Id listener_ = Listener();
};

CASE_F(ConnectionTest, BothEndsAgree, "rdma_cm(7)",
       "After ESTABLISHED, both QPs are in RTS and connected to each other.") {
  auto [client, server] = Complete(Connecting(listener_.local()), listener_);

  EXPECT_EQ(server.local(), listener_.local());
  EXPECT_EQ(server.peer(), client.local());
  EXPECT_EQ(server->verbs, client->verbs);
  EXPECT_EQ(server->port_num, kPort);
  ASSERT_EQ(server->route.num_paths, 1);
  EXPECT_EQ(HostOf(server->route.path_rec->dgid), client.local().host());
  for (const auto& [one, other] : {std::pair(&client, &server), std::pair(&server, &client)}) {
    const ibv_qp_attr qp = one->QueryQp();
    EXPECT_EQ(qp.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(qp.dest_qp_num, (*other)->qp->qp_num);
    EXPECT_EQ(qp.rq_psn, other->QueryQp().sq_psn);
    EXPECT_EQ(qp.path_mtu, Device().Port().active_mtu);
    EXPECT_EQ(HostOf(qp.ah_attr.grh.dgid), one->peer().host());
    EXPECT_FALSE(one->channel().HasEvent());
  }
  EXPECT_TRUE(CarriesData(client, server));
}

CASE_F(ConnectionTest, ParametersAreSeenFromTheOtherSide, "rdma_get_cm_event(3)",
       "An event gives the peer's parameters, with the two depths exchanged.") {
  const Id client = Connecting(listener_.local(), {.responder_resources = 2,
                                                   .initiator_depth = 8,
                                                   .flow_control = 1,
                                                   .retry_count = 5,
                                                   .rnr_retry_count = 3});
  Id server = listener_.NextRequest();
  server.Accept({.responder_resources = 4, .initiator_depth = 1, .rnr_retry_count = 6});
  const Event established = client.Next();

  const rdma_conn_param& request = server.request().parameters;
  EXPECT_EQ(request.responder_resources, 8);
  EXPECT_EQ(request.initiator_depth, 2);
  EXPECT_EQ(request.flow_control, 1);
  EXPECT_EQ(request.retry_count, 5);
  EXPECT_EQ(request.rnr_retry_count, 3);
  EXPECT_EQ(request.srq, 0);
  EXPECT_EQ(request.qp_num, client->qp->qp_num);
  ASSERT_THAT(established, Established());
  const rdma_conn_param& reply = established.parameters;
  EXPECT_EQ(reply.responder_resources, 1);
  EXPECT_EQ(reply.initiator_depth, 4);
  EXPECT_EQ(reply.flow_control, 0);
  EXPECT_EQ(reply.rnr_retry_count, 6);
  EXPECT_EQ(reply.qp_num, server->qp->qp_num);
}

CASE(NegotiationTest, TheReplyDecidesTheDepths, "rdma_accept(3)",
     "Both QPs get the READ depths of the reply.") {
  const auto [client, server] = Connected({.responder_resources = 2, .initiator_depth = 8},
                                          {.responder_resources = 4, .initiator_depth = 1});

  EXPECT_EQ(client.QueryQp().max_rd_atomic, 4);
  EXPECT_EQ(server.QueryQp().max_dest_rd_atomic, 4);
  EXPECT_EQ(server.QueryQp().max_rd_atomic, 1);
  EXPECT_EQ(client.QueryQp().max_dest_rd_atomic, 1);
}

CASE(NegotiationTest, AServerWithoutWishesGrantsTheRequest, "rdma-core: rdma_accept",
     "RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH accept the depths of the request.") {
  const auto [client, server] =
      Connected({.responder_resources = 2, .initiator_depth = 8},
                {.responder_resources = RDMA_MAX_RESP_RES, .initiator_depth = RDMA_MAX_INIT_DEPTH});

  EXPECT_EQ(client.QueryQp().max_rd_atomic, 8);
  EXPECT_EQ(client.QueryQp().max_dest_rd_atomic, 2);
}

CASE(NegotiationTest, TheClientChoosesTheRetriesAndEachReceiverTheRnrRetries,
     "Linux: cm_init_qp_rts_attr",
     "Both QPs get the client's retry_count, and each the peer's rnr_retry_count.") {
  const auto [client, server] =
      Connected({.retry_count = 5, .rnr_retry_count = 3}, {.retry_count = 1, .rnr_retry_count = 6});

  EXPECT_EQ(client.QueryQp().retry_cnt, 5);
  EXPECT_EQ(server.QueryQp().retry_cnt, 5);
  EXPECT_EQ(client.QueryQp().rnr_retry, 6);
  EXPECT_EQ(server.QueryQp().rnr_retry, 3);
}

CASE(NegotiationTest, RetriesStopAtSeven, "Linux: cma_connect_ib",
     "Retry counts above 7 count as 7.") {
  const auto [client, server] =
      Connected({.retry_count = 8, .rnr_retry_count = 9}, {.rnr_retry_count = 10});

  EXPECT_EQ(server.QueryQp().retry_cnt, 7);
  EXPECT_EQ(server.QueryQp().rnr_retry, 7);
  EXPECT_EQ(client.QueryQp().rnr_retry, 7);
}

CASE(NegotiationTest, AllButWriteAccessNeedsResponderResources, "Linux: cm_init_qp_init_attr",
     "A QP gets REMOTE_WRITE, and with responder resources also READ, atomics and FLUSH.") {
  const Device device;
  const unsigned all = kRemoteAccess | (device.Has(kCanFlushGlobal) ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
                       (device.Has(kCanFlushPersistent) ? IBV_ACCESS_FLUSH_PERSISTENT : 0);
  const Parameters asks = {.responder_resources = 0, .initiator_depth = 1};
  const Parameters answers = {.responder_resources = 1, .initiator_depth = 0};

  const Connection forward = Connected(asks, answers);
  const Connection backward = Connected(answers, asks);

  EXPECT_EQ(forward.client.QueryQp().qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
  EXPECT_EQ(forward.server.QueryQp().qp_access_flags, all);
  EXPECT_EQ(backward.client.QueryQp().qp_access_flags, all);
  EXPECT_EQ(backward.server.QueryQp().qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
}

CASE_F(ConnectionTest, TheClientsTosIsTheTrafficClassOfBoth, "Linux: cma_resolve_iboe_route",
       "The client's type of service is the traffic class of both QPs.") {
  Id id;
  id.Set<uint8_t>(RDMA_OPTION_ID_TOS, 0x68);
  id.Resolve(listener_.local());
  id.Connect();

  auto [client, server] = Complete(std::move(id), listener_);

  EXPECT_EQ(client->route.path_rec->traffic_class, 0x68);
  EXPECT_EQ(client.QueryQp().ah_attr.grh.traffic_class, 0x68);
  EXPECT_EQ(server.QueryQp().ah_attr.grh.traffic_class, 0x68);
  EXPECT_TRUE(CarriesData(client, server));
}

CASE_F(ConnectionTest, ATosThatIsSetAfterTheRouteIsIgnored, "Linux: cma_resolve_iboe_route",
       "The type of service is read when the route is resolved, and not later.") {
  Id id;
  id.Set<uint8_t>(RDMA_OPTION_ID_TOS, 0x20);
  id.Resolve(listener_.local());
  id.Set<uint8_t>(RDMA_OPTION_ID_TOS, 0x68);
  id.Connect();

  const auto [client, server] = Complete(std::move(id), listener_);

  EXPECT_EQ(client.QueryQp().ah_attr.grh.traffic_class, 0x20);
  EXPECT_EQ(server.QueryQp().ah_attr.grh.traffic_class, 0x20);
}

CASE_F(ConnectionTest, EceIsCarriedBothWays, "rdma_get_remote_ece(3)",
       "Each end learns the ECE vendor and options that the other has set.") {
  constexpr uint32_t kVendor = 0x12'34'56;
  const Endpoint requester;
  const Endpoint responder;
  const auto offer = [](const Id& id, uint32_t options) {
    ibv_ece ece = {.vendor_id = kVendor, .options = options};
    Check(rdma_set_local_ece(id.get(), &ece) == 0, "rdma_set_local_ece");
  };
  const auto offered_to = [](const Id& id) {
    ibv_ece ece = {};
    Check(rdma_get_remote_ece(id.get(), &ece) == 0, "rdma_get_remote_ece");
    return std::pair(ece.vendor_id, ece.options);
  };
  Id client;
  client.Resolve(listener_.local());

  offer(client, 0x8765'4321);
  client.Connect({.qp_num = requester.qp()->qp_num});
  Id server = listener_.NextRequest();
  offer(server, 0x0102'0304);
  server.Accept({.qp_num = responder.qp()->qp_num});
  client.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);

  EXPECT_THAT(offered_to(server), testing::Pair(kVendor, 0x8765'4321U));
  EXPECT_THAT(offered_to(client), testing::Pair(kVendor, 0x0102'0304U));
}

CASE_F(ConnectionTest, EachSideMaySetItsAckTimeout, "rdma_set_option(3)",
       "ACK_TIMEOUT sets the timeout of the id's own QP.") {
  Id client;
  client.Set<uint8_t>(RDMA_OPTION_ID_ACK_TIMEOUT, 21);
  client.Resolve(listener_.local());
  client.Connect();
  Id server = listener_.NextRequest();
  server.Set<uint8_t>(RDMA_OPTION_ID_ACK_TIMEOUT, 12);

  server.Accept();

  ASSERT_THAT(client.Next(), Established());
  EXPECT_EQ(client.QueryQp().timeout, 21);
  EXPECT_EQ(server.QueryQp().timeout, 12);
}

CASE_F(ConnectionTest, PrivateDataArrivesPaddedToItsFullLength, "rdma_get_cm_event(3)",
       "Private data arrives padded with zeros: to 56 bytes in a request, and 196 in a reply.") {
  for (const auto& [there, back] : {std::pair(kConnectData, kAcceptData), {3, 5}, {0, 0}}) {
    const Id client = Connecting(listener_.local(), {.data = Counting(there)});
    Id server = listener_.NextRequest();

    server.Accept({.data = Counting(back)});

    EXPECT_EQ(server.request().data, Padded(Counting(there), kConnectData));
    EXPECT_EQ(client.Next().data, Padded(Counting(back), kAcceptData));
    EXPECT_THAT(server.Next().data, testing::IsEmpty());
    server.Destroy();  // Before the client, whose end would be an event on the listener's channel.
  }
}

CASE_F(ConnectionTest, ARejectionCarriesPrivateData, "rdma_reject(3)",
       "A rejection carries private data, padded with zeros.") {
  for (const size_t size : {kRejectData, size_t{4}, size_t{0}}) {
    const Id client = Connecting(listener_.local());

    listener_.NextRequest().Reject(Counting(size));

    const Event event = client.Next();
    EXPECT_THAT(event, Rejected(kByConsumer));
    EXPECT_EQ(event.data, Padded(Counting(size), kRejectData));
  }
}

CASE_F(ConnectionTest, ARequestWithTooMuchDataCanBeMadeAgain, "Linux: cm_validate_req_param",
       "A request with over 56 bytes gives EINVAL, and the id can still connect.") {
  Id client;
  client.Resolve(listener_.local());
  client.CreateQp();

  EXPECT_EQ(client.TryConnect({.data = Counting(kConnectData + 1)}), EINVAL);
  EXPECT_EQ(client.TryConnect({.data = Counting(UINT8_MAX)}), EINVAL);

  client.Connect({.data = {42}});
  EXPECT_EQ(listener_.NextRequest().request().data, Padded({42}, kConnectData));
}

CASE_F(ConnectionTest, AcceptingWithTooMuchDataRejects, "Linux: rdma_accept",
       "An accept that fails rejects the request.") {
  const Id client = Connecting(listener_.local());
  Id server = listener_.NextRequest();
  server.CreateQp();

  EXPECT_EQ(server.TryAccept({.data = Counting(kAcceptData + 1)}), EINVAL);

  EXPECT_THAT(client.Next(), Rejected(kByConsumer));
}

CASE_F(ConnectionTest, RejectingWithTooMuchDataLeavesTheRequestOpen, "Linux: cm_send_rej_locked",
       "A rejection with over 148 bytes gives EINVAL, and changes nothing.") {
  const Id client = Connecting(listener_.local());
  Id server = listener_.NextRequest();

  EXPECT_EQ(server.TryReject(Counting(kRejectData + 1)), EINVAL);

  server.Accept();
  EXPECT_THAT(client.Next(), Established());
}

CASE(RejectTest, APortWithoutAListenerSaysSo, "Linux: cm_match_req",
     "A port without a listener rejects with reason 8.") {
  Id bound;
  bound.Bind(DeviceAddress());

  EXPECT_THAT(Connecting(DeviceAddress(FreePort())).Next(), Rejected(kNoListener));
  EXPECT_THAT(Connecting(bound.local()).Next(), Rejected(kNoListener));
}

CASE(RejectTest, ARejectionMayCrossTheClientsConfirmation, "Linux: cm_rej_handler",
     "A server that leaves after accepting gives REJECTED, even if the client is established.") {
  const Endpoint requester;
  const Endpoint responder;
  // In some rounds the client is established before the rejection arrives.
  for (int round = 0; round < 20; ++round) {
    const Id listener = Listener();
    const Id client = Connecting(listener.local(), {.qp_num = requester.qp()->qp_num});
    Id server = listener.NextRequest();
    server.Accept({.qp_num = responder.qp()->qp_num});
    client.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);

    // After rdma_reject, Linux would go on repeating its reply, and make the id's destruction wait.
    server.Destroy();
    rdma_establish(client.get());

    ASSERT_THAT(client.Next(), Rejected(kByConsumer));
  }
}

// A connection whose QPs are offered for another.
class StaleTest : public testing::Test {
 protected:
  // `told` gets a DREQ, and the other end its answer.
  static void ExpectEnded(Id& told, const Id& other) {
    EXPECT_THAT(told.Next(), Disconnected());
    told.Disconnect();
    EXPECT_THAT(other.Next(), Disconnected());
  }

  Connection old_ = Connected();
  const Parameters clients_qp_ = {.qp_num = old_.client->qp->qp_num};
  const Id listener_ = Listener();
};

CASE_F(StaleTest, ARequestForAConnectedQpEndsItsConnection, "Linux: cm_match_req",
       "A request from a QP that is still connected is rejected with reason 10, and the old "
       "connection is disconnected.") {
  EXPECT_THAT(Connecting(listener_.local(), clients_qp_).Next(), Rejected(kStaleConnection));

  EXPECT_FALSE(listener_.channel().HasEvent());
  ExpectEnded(old_.client, old_.server);
}

CASE_F(StaleTest, NeedsNoListener, "Linux: cm_match_req",
       "A request is found stale before its listener is looked for.") {
  EXPECT_THAT(Connecting(DeviceAddress(FreePort()), clients_qp_).Next(),
              Rejected(kStaleConnection));

  ExpectEnded(old_.client, old_.server);
}

CASE_F(StaleTest, IsFoundAcrossProcesses, "Linux: cm_insert_remote_qpn",
       "A request is stale whichever process of the host has the old connection.") {
  Child child([](Channel& parent) {
    const Id listener = Listener();
    parent.Put(listener.local());
    parent.Meet();
    EXPECT_FALSE(listener.channel().HasEvent());
  });

  EXPECT_THAT(Connecting(child.Get<SocketAddress>(), clients_qp_).Next(),
              Rejected(kStaleConnection));

  ExpectEnded(old_.client, old_.server);
  child.Meet();
  EXPECT_EQ(child.Wait(), 0);
}

CASE_F(StaleTest, AReplyWithAConnectedQpEndsItsConnection, "Linux: cm_rep_handler",
       "A reply with a QP that is still connected is rejected with reason 10, and the old "
       "connection is disconnected.") {
  const Id client = Connecting(listener_.local());
  Id server = listener_.NextRequest();

  server.Accept({.qp_num = old_.server->qp->qp_num});

  EXPECT_THAT(server.Next(), Rejected(kStaleConnection));
  ExpectEnded(old_.server, old_.client);
}

CASE_F(StaleTest, AQpMayConnectAgainOnceDisconnected, "Linux: cm_enter_timewait",
       "Once both ends have disconnected, their QPs are no longer stale.") {
  old_.client.Disconnect();
  ExpectEnded(old_.server, old_.client);

  const Id client = Connecting(listener_.local(), clients_qp_);
  Id server = listener_.NextRequest();
  server.Accept({.qp_num = old_.server->qp->qp_num});

  EXPECT_THAT(client.Next(), Is(RDMA_CM_EVENT_CONNECT_RESPONSE));
}

class BacklogTest : public testing::Test {
 protected:
  static constexpr int kBacklog = 3;
  static constexpr int kClients = 8;

  BacklogTest() {
    for (int i = 0; i < kClients; ++i) clients_.push_back(Connecting(listener_.local()));
    // Once a later request has arrived, those have too.
    const Id marker = Listener();
    Complete(Connecting(marker.local()), marker);
  }

  Id listener_ = Listener(DeviceAddress(), kBacklog);
  std::vector<Id> clients_;
};

CASE_F(BacklogTest, HoldsNoMoreRequestsThanItsSize, "Linux: ucma_connect_event_handler",
       "A listener holds no more unread requests than its backlog.") {
  listener_.Destroy();

  // Unread requests are refused. The others come again, and find nobody.
  int held = 0;
  for (const Id& client : clients_) {
    const Event event = client.Next();
    EXPECT_THAT(event, testing::AnyOf(Rejected(kByConsumer), Rejected(kNoListener)));
    if (event.status == kByConsumer) ++held;
  }
  EXPECT_EQ(held, kBacklog);
}

CASE_F(BacklogTest, TheRestGetInOnceRequestsAreRead, "Linux: ucma_connect_event_handler",
       "A request beyond the backlog is dropped, and gets in when it is sent again.") {
  std::vector<Id> servers;
  servers.reserve(kClients);

  for (int i = 0; i < kClients; ++i) servers.push_back(listener_.NextRequest());
  for (Id& server : servers) server.Accept();

  for (const Id& client : clients_) EXPECT_THAT(client.Next(), Established());
}

CASE(DisconnectTest, EitherSideMayStart, "rdma_get_cm_event(3)",
     "A disconnect moves the caller's QP to ERR, and both ends get DISCONNECTED and "
     "TIMEWAIT_EXIT.") {
  for (const bool client_starts : {true, false}) {
    auto [client, server] = Connected();
    Id& first = client_starts ? client : server;
    Id& second = client_starts ? server : client;

    first.Disconnect();

    EXPECT_THAT(second.Next(), Disconnected());
    EXPECT_EQ(first.QueryQp().qp_state, IBV_QPS_ERR);
    EXPECT_EQ(second.QueryQp().qp_state, IBV_QPS_RTS);

    second.Disconnect();

    EXPECT_THAT(first.Next(), Disconnected());
    EXPECT_THAT(first.Next(), Is(RDMA_CM_EVENT_TIMEWAIT_EXIT));
    EXPECT_THAT(second.Next(), Is(RDMA_CM_EVENT_TIMEWAIT_EXIT));
  }
}

CASE(DisconnectTest, BothAtOnceGetOneEventEach, "Linux: cm_dreq_handler",
     "Disconnects that cross give each end one DISCONNECTED.") {
  // In some rounds the two requests cross.
  std::vector<Connection> connections;
  for (int round = 0; round < 20; ++round) {
    auto& [client, server] = connections.emplace_back(Connected());
    client.Disconnect();
    server.Disconnect();
  }

  for (auto& [client, server] : connections) {
    for (Id* id : {&client, &server}) {
      EXPECT_THAT(id->Next(), Disconnected());
      id->Disconnect();  // Linux does not take a request that crossed as the answer.
    }
  }

  for (const auto& [client, server] : connections) {
    EXPECT_THAT(client.Next(), Is(RDMA_CM_EVENT_TIMEWAIT_EXIT));
    EXPECT_THAT(server.Next(), Is(RDMA_CM_EVENT_TIMEWAIT_EXIT));
  }
}

CASE(DisconnectTest, EndsTheQpAttributes, "Linux: cm_init_qp_rtr_attr",
     "After DISCONNECTED, rdma_init_qp_attr gives EINVAL.") {
  auto [client, server] = Connected();
  ASSERT_EQ(server.TryQpAttributes(IBV_QPS_RTR), 0);

  client.Disconnect();
  server.Await(RDMA_CM_EVENT_DISCONNECTED);

  EXPECT_EQ(client.TryQpAttributes(IBV_QPS_RTR), EINVAL);
  EXPECT_EQ(server.TryQpAttributes(IBV_QPS_RTR), EINVAL);
}

CASE(DisconnectTest, ASecondTimeDoesNothing, "Linux: rdma_disconnect",
     "Disconnecting again succeeds, and gives no event.") {
  auto [client, server] = Connected();
  client.Disconnect();
  server.Await(RDMA_CM_EVENT_DISCONNECTED);
  server.Disconnect();
  client.Await(RDMA_CM_EVENT_DISCONNECTED);

  EXPECT_EQ(client.TryDisconnect(), 0);

  EXPECT_THAT(client.Next(), Is(RDMA_CM_EVENT_TIMEWAIT_EXIT));
}

// The program makes the QPs and moves them as rdma_init_qp_attr says.
class ExternalQpTest : public testing::Test {
 protected:
  static void MakeReady(Endpoint& endpoint, const Id& id) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      Transition step = {{.qp_state = state}};
      Check(rdma_init_qp_attr(id.get(), &step.attributes, &step.mask) == 0, "rdma_init_qp_attr");
      endpoint.Modify(step);
    }
  }

  ExternalQpTest() {
    MakeReady(responder_, server_);
    server_.Accept({.qp_num = responder_.qp()->qp_num});
    client_.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);
    MakeReady(requester_, client_);
  }

  int Notify(ibv_event_type event) { return ErrorOf(rdma_notify(server_.get(), event)); }

  Endpoint requester_;
  Endpoint responder_;
  const Id listener_ = Listener();
  Id client_ = Connecting(listener_.local(), {.qp_num = requester_.qp()->qp_num});
  Id server_ = listener_.NextRequest();
};

CASE_F(ExternalQpTest, TheServerWaitsForEstablish, "rdma_establish(3)",
       "Without a QP on the client's id, the server is established only by rdma_establish.") {
  EXPECT_FALSE(server_.channel().HasEvent());

  client_.Establish();

  EXPECT_THAT(server_.Next(), Established());
  EXPECT_FALSE(client_.channel().HasEvent());
}

CASE_F(ExternalQpTest, TheClientMayStillReject, "Linux: cm_send_rej_locked",
       "A client may reject a reply.") {
  client_.Reject({42});

  const Event event = server_.Next();
  EXPECT_THAT(event, Rejected(kByConsumer));
  EXPECT_EQ(event.data, Padded({42}, kRejectData));
}

CASE_F(ExternalQpTest, NotifyStandsInForEstablishOnce, "rdma_notify(3)",
       "COMM_EST establishes the server's side, and then gives EISCONN.") {
  EXPECT_EQ(Notify(IBV_EVENT_SQ_DRAINED), EINVAL);
  EXPECT_EQ(Notify(IBV_EVENT_COMM_EST), 0);
  EXPECT_THAT(server_.Next(), Established());
  EXPECT_EQ(Notify(IBV_EVENT_COMM_EST), EISCONN);

  client_.Establish();
  client_.Disconnect();

  EXPECT_THAT(server_.Next(), Disconnected());
}

CASE_F(ExternalQpTest, CarriesAReadAndAnAtomicWrite, "rdma_init_qp_attr(3)",
       "A QP that is set up as rdma_init_qp_attr says serves READ and ATOMIC_WRITE.") {
  const Region target = responder_.Register(8);
  const Region copy = requester_.Register(8);
  client_.Establish();

  requester_.AtomicWrite(target, 0x1122'3344'5566'7788);
  EXPECT_THAT(requester_.NextCompletion(), Succeeded(IBV_WC_ATOMIC_WRITE));
  requester_.Read(copy, target);
  EXPECT_THAT(requester_.NextCompletion(), Succeeded(IBV_WC_RDMA_READ));

  EXPECT_EQ(copy.Word(), 0x1122'3344'5566'7788);
}

CASE_F(ExternalQpTest, CarriesAFlush, "Linux: cm_init_qp_init_attr",
       "A QP that is set up as rdma_init_qp_attr says serves FLUSH.") {
  const Region target = responder_.Register(kPage, kReadWrite | IBV_ACCESS_FLUSH_GLOBAL);
  client_.Establish();

  requester_.Flush(target, IBV_FLUSH_GLOBAL);

  EXPECT_THAT(requester_.NextCompletion(), Succeeded(IBV_WC_FLUSH));
}

CASE(QpTypeTest, AnRcQpMayHaveASharedReceiveQueue, "rdma_create_srq(3)",
     "The QP of an id uses its SRQ, and the peer is told so.") {
  Needs(Ability::kSrq);
  const Id listener = Listener();
  const Id client = Connecting(listener.local());
  Id server = listener.NextRequest();
  ibv_srq_init_attr attributes = {.attr = {.max_wr = 1, .max_sge = 1}};
  ASSERT_EQ(ErrorOf(rdma_create_srq(server.get(), nullptr, &attributes)), 0);

  server.Accept();

  const Inbox inbox(server);
  EXPECT_EQ(client.Next().parameters.srq, 1);
  EXPECT_EQ(client.Post({.opcode = IBV_WR_SEND}, 42), IBV_WC_SUCCESS);
  EXPECT_EQ(inbox.Next(), 42);
}

CASE(QpTypeTest, UcConnects, "Linux: ucma_get_qp_type", "RDMA_PS_IB connects UC QPs.") {
  const Id listener = Id::ListeningFor(IBV_QPT_UC);
  Id caller = Id::Resolved(IBV_QPT_UC, listener.local());
  caller.Connect();

  auto [client, server] = Complete(std::move(caller), listener);

  const Inbox inbox(server);
  EXPECT_EQ(server->qp->qp_type, IBV_QPT_UC);
  EXPECT_EQ(client.Post({.opcode = IBV_WR_SEND}, 42), IBV_WC_SUCCESS);
  EXPECT_EQ(inbox.Next(), 42);
}

CASE(QpTypeTest, XrcGoesOneWay, "Linux: cm_init_qp_rts_attr",
     "An XRC connection has one requester and one responder, each with its own attributes.") {
  Needs(Ability::kXrc);
  const Id listener = Id::ListeningFor(IBV_QPT_XRC_RECV);
  Id client = Id::Resolved(IBV_QPT_XRC_SEND, listener.local());
  EXPECT_EQ(Id::Resolved(IBV_QPT_XRC_RECV, listener.local()).TryConnect({.qp_num = 1}), EINVAL);
  const auto mask = [](const Id& id, ibv_qp_state state) {
    ibv_qp_attr attributes = {.qp_state = state};
    int bits = 0;
    EXPECT_EQ(rdma_init_qp_attr(id.get(), &attributes, &bits), 0);
    return bits & (IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT);
  };

  client.Connect({.qp_num = 11});
  Id server = listener.NextRequest();
  server.Accept({.qp_num = 22});

  const rdma_conn_param reply = client.Next().parameters;
  EXPECT_EQ(server.request().parameters.qp_num, 11);
  EXPECT_EQ(server.request().parameters.initiator_depth, 0);
  EXPECT_EQ(reply.qp_num, 22);
  EXPECT_EQ(reply.srq, 1);
  EXPECT_EQ(reply.responder_resources, 0);
  EXPECT_EQ(mask(client, IBV_QPS_RTR), 0);
  EXPECT_EQ(mask(client, IBV_QPS_RTS), IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT);
  EXPECT_EQ(mask(server, IBV_QPS_RTR), IBV_QP_MIN_RNR_TIMER);
  EXPECT_EQ(mask(server, IBV_QPS_RTS), IBV_QP_TIMEOUT);
}

CASE(QpTypeTest, AnXrcTargetOutlivesItsId, "Linux: cm_destroy_id",
     "Destroying the id of an XRC target disconnects nothing.") {
  Needs(Ability::kXrc);
  const Id listener = Id::ListeningFor(IBV_QPT_XRC_RECV);
  Id client = Id::Resolved(IBV_QPT_XRC_SEND, listener.local());
  client.Connect({.qp_num = 33});
  Id server = listener.NextRequest();
  server.Accept({.qp_num = 44});
  client.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);
  client.Establish();
  server.Await(RDMA_CM_EVENT_ESTABLISHED);

  server.Destroy();

  Connected();  // Once later messages have arrived, a DREQ would have too.
  EXPECT_FALSE(client.channel().HasEvent());
}

CASE(QpTypeTest, AListenerForAnotherTypeRejects, "Linux: cma_ib_check_req_qp_type",
     "A listener rejects a request for another type of QP.") {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD, IBV_QPT_XRC_RECV}) {
    const Id listener = Id::ListeningFor(type);
    Id client = Id::Resolved(IBV_QPT_UC, listener.local());

    client.Connect({.qp_num = 1});

    EXPECT_THAT(client.Next(), Rejected(kByConsumer)) << type;
  }
}

}  // namespace
}  // namespace urxe::conform
