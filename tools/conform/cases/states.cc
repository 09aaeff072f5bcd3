// The QP state machine, and what may be posted in each state.
#include <functional>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

// The next step on the way to RTS, for a QP that talks to itself.
Transition NextStep(const Endpoint& endpoint) {
  switch (endpoint.qp()->state) {
    case IBV_QPS_RESET:
      return endpoint.ToInit();
    case IBV_QPS_INIT:
      return endpoint.ToRtr(endpoint.address());
    default:
      return endpoint.ToRts();
  }
}

Endpoint EndpointIn(ibv_qp_state state, const Options& options = {}) {
  Endpoint endpoint(options);
  const int steps = state == IBV_QPS_ERR ? IBV_QPS_RTS : state;
  for (int i = 0; i < steps; ++i) endpoint.Modify(NextStep(endpoint));
  if (state == IBV_QPS_ERR) endpoint.MoveTo(IBV_QPS_ERR);
  return endpoint;
}

// The errno of the step out of `state`, after `change` has altered it.
int ErrorOfStep(ibv_qp_state state, const std::function<void(Transition&)>& change) {
  Endpoint endpoint = EndpointIn(state);
  Transition step = NextStep(endpoint);
  change(step);
  const int error = endpoint.TryModify(step);
  EXPECT_EQ(endpoint.State(), error == 0 ? step.attributes.qp_state : state);
  return error;
}

CASE(StateTest, EachStepNeedsAllItsAttributes, "ibv_modify_qp(3)",
     "Each step to RTS needs all its required attributes, and changes nothing without them.") {
  for (const ibv_qp_state state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR}) {
    const int required = NextStep(EndpointIn(state)).mask & ~IBV_QP_STATE;
    for (int bit = 1; bit <= required; bit <<= 1) {
      if ((required & bit) == 0) continue;
      EXPECT_EQ(ErrorOfStep(state, [&](Transition& step) { step.mask &= ~bit; }), EINVAL)
          << "from state " << state << " without " << bit;
    }
  }
}

CASE(StateTest, EachStepTakesOnlyItsOptionalAttributes, "Linux: ib_modify_qp_is_ok",
     "Each step takes its optional attributes, and refuses others.") {
  const struct {
    ibv_qp_state from;
    int attribute;
    int error;
  } cases[] = {
      {IBV_QPS_RESET, IBV_QP_QKEY, EINVAL},      {IBV_QPS_RESET, IBV_QP_SQ_PSN, EINVAL},
      {IBV_QPS_RESET, IBV_QP_RNR_RETRY, EINVAL}, {IBV_QPS_INIT, IBV_QP_ACCESS_FLAGS, 0},
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX, 0},      {IBV_QPS_INIT, IBV_QP_SQ_PSN, EINVAL},
      {IBV_QPS_INIT, IBV_QP_TIMEOUT, EINVAL},    {IBV_QPS_RTR, IBV_QP_ACCESS_FLAGS, 0},
      {IBV_QPS_RTR, IBV_QP_MIN_RNR_TIMER, 0},    {IBV_QPS_RTR, IBV_QP_CUR_STATE, 0},
      {IBV_QPS_RTR, IBV_QP_RQ_PSN, EINVAL},      {IBV_QPS_RTR, IBV_QP_DEST_QPN, EINVAL},
  };
  for (const auto& row : cases) {
    const auto add = [&](Transition& step) {
      step.mask |= row.attribute;
      step.attributes.cur_qp_state = row.from;
    };
    EXPECT_EQ(ErrorOfStep(row.from, add), row.error)
        << "from state " << row.from << " with " << row.attribute;
  }
}

CASE(StateTest, NoStepCanBeSkippedOrRetraced, "Linux: ib_modify_qp_is_ok",
     "The way to RTS leads through INIT and RTR, and never back.") {
  Endpoint endpoint;
  const Transition to_rtr = endpoint.ToRtr(endpoint.address());

  EXPECT_EQ(endpoint.TryModify(to_rtr), EINVAL);
  EXPECT_EQ(endpoint.TryModify(endpoint.ToRts()), EINVAL);
  endpoint.Modify(endpoint.ToInit());
  EXPECT_EQ(endpoint.TryModify(endpoint.ToRts()), EINVAL);
  endpoint.Modify(to_rtr);
  EXPECT_EQ(endpoint.TryModify(to_rtr), EINVAL);
  EXPECT_EQ(endpoint.TryModify(endpoint.ToInit()), EINVAL);
  endpoint.Modify(endpoint.ToRts());
  EXPECT_EQ(endpoint.TryModify(to_rtr), EINVAL);
  endpoint.MoveTo(IBV_QPS_ERR);
  EXPECT_EQ(endpoint.TryModify(endpoint.ToInit()), EINVAL);
  EXPECT_EQ(endpoint.TryModify({{.qp_state = IBV_QPS_RTS}}), EINVAL);
}

CASE(StateTest, ResetAndErrAreOneStepAway, "Linux: ib_modify_qp_is_ok",
     "RESET and ERR can be reached from INIT, RTR, RTS and ERR.") {
  for (const ibv_qp_state from : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_ERR}) {
    for (const ibv_qp_state to : {IBV_QPS_RESET, IBV_QPS_ERR}) {
      Endpoint endpoint = EndpointIn(from);
      EXPECT_EQ(endpoint.TryModify({{.qp_state = to}}), 0) << from << " to " << to;
      EXPECT_EQ(endpoint.State(), to);
    }
  }
}

CASE(StateTest, ResetLeadsToResetButNotToErr, "Linux: ib_modify_qp_is_ok",
     "RESET leads to itself, but not to ERR.") {
  Endpoint endpoint;

  EXPECT_EQ(endpoint.TryModify({{.qp_state = IBV_QPS_RESET}}), 0);
  EXPECT_EQ(endpoint.TryModify({{.qp_state = IBV_QPS_ERR}}), EINVAL);
}

CASE(StateTest, AttributesChangeInPlaceInInitAndRts, "Linux: ib_modify_qp_is_ok",
     "The access flags can change in INIT and in RTS.") {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTS}) {
    Endpoint endpoint = EndpointIn(state);

    endpoint.Modify({{.qp_access_flags = IBV_ACCESS_REMOTE_READ}, IBV_QP_ACCESS_FLAGS});

    EXPECT_EQ(endpoint.Query().qp_access_flags, IBV_ACCESS_REMOTE_READ);
    EXPECT_EQ(endpoint.State(), state);
  }
}

CASE(StateTest, ValuesOutOfRangeAreInvalid, "Linux: rxe_qp_chk_attr",
     "A port, MTU, timeout or READ depth out of range gives EINVAL.") {
  const ibv_device_attr limits = Device().Limits();

  EXPECT_EQ(ErrorOfStep(IBV_QPS_RESET, [](Transition& t) { t.attributes.port_num = 0; }), EINVAL);
  EXPECT_EQ(ErrorOfStep(IBV_QPS_RESET,
                        [&](Transition& t) { t.attributes.port_num = limits.phys_port_cnt + 1; }),
            EINVAL);
  EXPECT_EQ(ErrorOfStep(IBV_QPS_INIT,
                        [](Transition& t) { t.attributes.path_mtu = static_cast<ibv_mtu>(6); }),
            EINVAL);
  EXPECT_EQ(ErrorOfStep(IBV_QPS_RTR, [](Transition& t) { t.attributes.timeout = 32; }), EINVAL);
  EXPECT_EQ(ErrorOfStep(IBV_QPS_RTR,
                        [&](Transition& t) {
                          t.attributes.max_rd_atomic = limits.max_qp_init_rd_atom + 1;
                        }),
            EINVAL);
}

CASE(StateTest, RoceNeedsAGlobalRouteWhateverTheLid, "Linux: rdma_check_ah_attr",
     "An address on RoCE needs is_global.") {
  Endpoint endpoint = EndpointIn(IBV_QPS_INIT);
  Transition step = NextStep(endpoint);
  step.attributes.ah_attr.dlid = 1;

  step.attributes.ah_attr.is_global = 0;
  EXPECT_EQ(endpoint.TryModify(step), EINVAL);
  step.attributes.ah_attr.is_global = 1;
  EXPECT_EQ(endpoint.TryModify(step), 0);
}

CASE(StateTest, TheRouteNeedsADestination, "Linux: ib_resolve_eth_dmac",
     "A destination GID of zero gives EINVAL.") {
  EXPECT_EQ(ErrorOfStep(IBV_QPS_INIT, [](Transition& t) { t.attributes.ah_attr.grh.dgid = {}; }),
            EINVAL);
}

CASE(QueryTest, ReturnsWhatWasSet, "ibv_query_qp(3)",
     "A query gives the attributes that were set.") {
  auto [client, server] = ConnectedPair({.signal_all = true,
                                         .access = IBV_ACCESS_REMOTE_WRITE,
                                         .mtu = IBV_MTU_512,
                                         .first_psn = 0xabcdef,
                                         .timeout = 19,
                                         .retry_count = 5,
                                         .rnr_retry = 3,
                                         .min_rnr_timer = 9,
                                         .max_rd_atomic = 1,
                                         .max_dest_rd_atomic = subject.rd_atomic},
                                        {});
  const Address peer = server.address();

  const ibv_qp_attr got = client.Query();

  EXPECT_EQ(got.qp_state, IBV_QPS_RTS);
  EXPECT_EQ(got.qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
  EXPECT_EQ(got.path_mtu, IBV_MTU_512);
  EXPECT_EQ(got.sq_psn, 0xabcdef);
  EXPECT_EQ(got.rq_psn, peer.psn);
  EXPECT_EQ(got.dest_qp_num, peer.qpn);
  EXPECT_EQ(got.timeout, 19);
  EXPECT_EQ(got.retry_cnt, 5);
  EXPECT_EQ(got.rnr_retry, 3);
  EXPECT_EQ(got.min_rnr_timer, 9);
  EXPECT_EQ(got.max_rd_atomic, 1);
  EXPECT_EQ(got.max_dest_rd_atomic, subject.rd_atomic);
  EXPECT_EQ(got.port_num, kPort);
  EXPECT_EQ(got.ah_attr.is_global, 1);
  EXPECT_EQ(got.ah_attr.grh.sgid_index, subject.gid_index);
  EXPECT_THAT(got.ah_attr.grh.dgid.raw, testing::ElementsAreArray(peer.gid.raw));
}

CASE(QueryTest, ReturnsWhatTheQpWasCreatedWith, "ibv_query_qp(3)",
     "A query gives the attributes with which the QP was created.") {
  Needs(Ability::kQueryQp);
  const Endpoint endpoint({.signal_all = true});
  ibv_qp_attr current = {};
  ibv_qp_init_attr initial = {};

  ASSERT_EQ(ibv_query_qp(endpoint.qp(), &current, IBV_QP_STATE | IBV_QP_CAP, &initial), 0);

  EXPECT_EQ(current.qp_state, IBV_QPS_RESET);
  EXPECT_EQ(initial.qp_type, IBV_QPT_RC);
  EXPECT_EQ(initial.send_cq, endpoint.cq().get());
  EXPECT_EQ(initial.sq_sig_all, 1);
  EXPECT_EQ(initial.cap.max_send_wr, endpoint.capacity().max_send_wr);
  EXPECT_EQ(initial.cap.max_recv_wr, endpoint.capacity().max_recv_wr);
  EXPECT_EQ(initial.cap.max_inline_data, endpoint.capacity().max_inline_data);
}

CASE(ResetTest, AFailedPairCanBeUsedAgain, "IBTA: the reset state",
     "A QP that has failed works again after RESET.") {
  auto [client, server] = ConnectedPair();
  const Region source = client.RegisterFilled(3 * kPage);
  const Region target = server.Register(3 * kPage);

  for (int round = 0; round < 3; ++round) {
    source.Fill(round);
    client.Write(source, target);
    ASSERT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target, source));
    client.Write(source, target.WithBadKey());
    ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));

    client.MoveTo(IBV_QPS_RESET);
    server.MoveTo(IBV_QPS_RESET);
    Connect(client, server);
  }
}

CASE(ResetTest, DiscardsRequestsWithoutCompletions, "IBTA: the reset state",
     "RESET empties both queues, and completes nothing.") {
  auto [client, server] = ConnectedPair();
  ASSERT_EQ(client.TryReceive({}, 1), 0);
  client.Post({.opcode = IBV_WR_SEND, .id = 2});  // Waits for a receive that never comes.

  client.MoveTo(IBV_QPS_RESET);
  Endpoint other;
  Connect(client, other);

  ASSERT_EQ(client.TryReceive({}, 3), 0);
  other.Post({IBV_WR_SEND});
  EXPECT_THAT(client.NextCompletion(), Completes(3));
  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 4});
  EXPECT_THAT(client.NextCompletion(), Completes(4));
}

constexpr Transition kDrain = {{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                               IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY};

void Drain(Endpoint& endpoint) {
  endpoint.Modify(kDrain);
  ASSERT_THAT(endpoint.device().NextEvent(), IsEvent(IBV_EVENT_SQ_DRAINED, endpoint));
}

class SqdTest : public testing::TestWithParam<ibv_qp_type> {
 protected:
  Pair pair_ = ConnectedPair({.type = GetParam()});
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region ours_ = client_.Register(kGrh);
  const Region theirs_ = server_.Register(kGrh);
};

INSTANTIATE_TEST_SUITE_P(, SqdTest, testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD), TypeName);

CASE_P(SqdTest, AnIdleQueueDrainsAtOnceAndSaysSoIfAsked, "IBTA: the SQD state",
       "An idle send queue drains at once, and raises SQ_DRAINED only if asked to.") {
  client_.MoveTo(IBV_QPS_SQD);
  ASSERT_TRUE(Eventually([&] { return client_.Query().sq_draining == 0; }));
  EXPECT_EQ(client_.State(), IBV_QPS_SQD);
  EXPECT_FALSE(client_.device().HasEvent());
  client_.MoveTo(IBV_QPS_RTS);

  Drain(client_);

  EXPECT_EQ(client_.Query().sq_draining, 0);
  EXPECT_FALSE(client_.device().HasEvent());
}

CASE_P(SqdTest, RequestsWaitForRtsWhileReceivingGoesOn, "IBTA: the SQD state",
       "In SQD, new requests wait for RTS, and receiving goes on.") {
  client_.Receive(ours_, 9);
  server_.Receive(theirs_);
  server_.Receive(theirs_);
  Drain(client_);

  client_.PostAll({{.opcode = IBV_WR_SEND, .id = 1}, {.opcode = IBV_WR_SEND, .id = 2}});
  server_.Post({IBV_WR_SEND});

  EXPECT_THAT(client_.NextCompletion(), Completes(9));
  EXPECT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_SEND));
  EXPECT_FALSE(server_.HasCompletion());
  client_.MoveTo(IBV_QPS_RTS);
  for (const uint64_t id : {1, 2}) {
    EXPECT_THAT(client_.NextCompletion(), Completes(id));
    EXPECT_THAT(server_.NextCompletion(), Succeeded(IBV_WC_RECV));
  }
}

CASE_P(SqdTest, ErrFlushesWhatWaits, "IBTA: the SQD state",
       "Moving from SQD to ERR flushes the requests that wait.") {
  Drain(client_);
  client_.Post({.opcode = IBV_WR_SEND, .id = 1});

  client_.MoveTo(IBV_QPS_ERR);

  EXPECT_THAT(client_.NextCompletion(), Completes(1, IBV_WC_WR_FLUSH_ERR));
}

CASE_P(SqdTest, IsReachedOnlyFromRts, "Linux: ib_modify_qp_is_ok",
       "SQD is entered only from RTS.") {
  for (const ibv_qp_state state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_ERR}) {
    EXPECT_EQ(EndpointIn(state, {.type = GetParam()}).TryModify(kDrain), EINVAL) << state;
  }
}

// The client drains, with a request under way until the server posts a receive.
class DrainingTest : public testing::Test {
 protected:
  void SetUp() override {
    // Only its last packet needs the receive, so the first shows that it has begun.
    client_.Post({IBV_WR_RDMA_WRITE_WITH_IMM, {source_}, target_, 1});
    ASSERT_TRUE(Eventually([&] { return target_.Word() != 0; }));
    client_.Modify(kDrain);
  }

  Pair pair_ = ConnectedPair();
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region source_ = client_.RegisterFilled(kPage);
  const Region target_ = server_.Register(kPage);
};

CASE_F(DrainingTest, WaitsForTheRequestThatIsUnderWayAndStartsNoOther, "IBTA: the SQD state",
       "SQ_DRAINED comes after the request under way has completed, and no other starts.") {
  client_.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 2});
  EXPECT_EQ(client_.Query().sq_draining, 1);
  EXPECT_FALSE(client_.device().HasEvent());

  ASSERT_EQ(server_.TryReceive({}), 0);

  EXPECT_THAT(client_.device().NextEvent(), IsEvent(IBV_EVENT_SQ_DRAINED, client_));
  EXPECT_THAT(client_.cq().Poll(), testing::Optional(Completes(1)));
  EXPECT_FALSE(client_.HasCompletion());
  EXPECT_EQ(client_.Query().sq_draining, 0);
  client_.MoveTo(IBV_QPS_RTS);
  EXPECT_THAT(client_.NextCompletion(), Completes(2));
}

CASE(DrainTest, ALongMessageIsFinishedOrNotBegun, "IBTA: the SQD state",
     "A queue drains at the end of a message, never within one.") {
  auto [client, server] = ConnectedPair();
  const Region source = client.RegisterFilled(4 * kMiB);
  const Region target = server.Register(4 * kMiB);
  client.Write(source, target);

  Drain(client);

  const bool finished = client.HasCompletion();
  EXPECT_TRUE(finished || target.IsZero());
  client.MoveTo(IBV_QPS_RTS);
  if (!finished) {
    EXPECT_THAT(client.NextCompletion(), Succeeded());
  }
  EXPECT_TRUE(SameBytes(target, source));
}

CASE(DrainTest, ADrainedQpTakesAttributesThatRtsRefuses, "Linux: ib_modify_qp_is_ok",
     "Timeouts, retries and depths can change in SQD, but not in RTS.") {
  auto [client, server] = ConnectedPair();
  const Transition change = {
      {.qp_state = IBV_QPS_SQD, .max_rd_atomic = 2, .timeout = 18, .retry_cnt = 3, .rnr_retry = 0},
      IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY};
  EXPECT_EQ(client.TryModify(change), EINVAL);
  Drain(client);

  EXPECT_EQ(client.TryModify({{.sq_psn = 1}, IBV_QP_SQ_PSN}), EINVAL);
  client.Modify({change.attributes, change.mask | IBV_QP_STATE});

  client.MoveTo(IBV_QPS_RTS);
  const ibv_qp_attr now = client.Query();
  EXPECT_EQ(now.max_rd_atomic, 2);
  EXPECT_EQ(now.timeout, 18);
  EXPECT_EQ(now.retry_cnt, 3);
  client.Post({IBV_WR_RDMA_READ});
  client.Post({IBV_WR_SEND});
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
}

CASE_F(DrainingTest, AQpThatStillDrainsTakesNoAttributes, "Linux: rxe_qp_chk_attr",
       "A QP that still drains takes no attributes, but can go to ERR.") {
  EXPECT_EQ(
      client_.TryModify({{.qp_state = IBV_QPS_SQD, .timeout = 18}, IBV_QP_STATE | IBV_QP_TIMEOUT}),
      EINVAL);

  client_.MoveTo(IBV_QPS_ERR);
  EXPECT_THAT(client_.NextCompletion(), Completes(1, IBV_WC_WR_FLUSH_ERR));
}

class PostTest : public testing::TestWithParam<Api> {};

INSTANTIATE_TEST_SUITE_P(, PostTest, testing::Values(Api::kPostSend, Api::kWr), ApiName);

CASE_P(PostTest, SendingBeforeRtsIsInvalidAndQueuesNothing, "IBTA: QP states",
       "Posting a send before RTS is an immediate error, and the request never runs.") {
  Endpoint endpoint({.api = GetParam()});
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(endpoint.TryPost({{.opcode = IBV_WR_RDMA_WRITE, .id = 1}}), EINVAL);
    endpoint.Modify(NextStep(endpoint));
  }

  endpoint.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 2});

  EXPECT_THAT(endpoint.NextCompletion(), Completes(2));
}

CASE_P(PostTest, SendingInErrFlushes, "IBTA: the error state",
       "A send that is posted in ERR is flushed, signalled or not.") {
  Endpoint endpoint = EndpointIn(IBV_QPS_RTS, {.api = GetParam()});
  // The move to ERR may flush late, which would take the later sends along. This one finds no
  // receive, and waits for that flush.
  endpoint.Post({.opcode = IBV_WR_SEND, .id = 6});
  endpoint.MoveTo(IBV_QPS_ERR);
  ASSERT_THAT(endpoint.NextCompletion(), Completes(6, IBV_WC_WR_FLUSH_ERR));

  for (const unsigned flags : {0U, unsigned{IBV_SEND_SIGNALED}}) {
    endpoint.Post({.opcode = IBV_WR_SEND, .id = 7 + flags, .flags = flags});

    EXPECT_THAT(endpoint.NextCompletion(), Completes(7 + flags, IBV_WC_WR_FLUSH_ERR));
  }
}

CASE_P(PostTest, APolledCompletionFreesTheSlotsUpToItsOwn, "IBTA: unsignalled completions",
       "Once a completion has been polled, its request and all before it have left the queue.") {
  auto [client, server] = ConnectedPair({.api = GetParam(), .capacity = {8, 1, 1, 1}});
  std::vector<Request> all(client.capacity().max_send_wr,
                           {.opcode = IBV_WR_RDMA_WRITE, .flags = 0});
  all.back().flags = IBV_SEND_SIGNALED;

  for (int round = 0; round < 3; ++round) {
    ASSERT_EQ(client.TryPost(all), 0) << "in round " << round;
    ASSERT_THAT(client.NextCompletion(), Succeeded());
  }
}

void ExpectNotInline(ibv_wr_opcode opcode) {
  auto [client, server] = ConnectedPair();
  const Region local = client.Register(8);
  const Region remote = server.RegisterFilled(8);

  const int error =
      client.TryPost({{opcode, {local}, remote, 0, IBV_SEND_SIGNALED | IBV_SEND_INLINE}});

  if (error == 0) {
    EXPECT_THAT(client.NextCompletion(), Failed());
  }
  EXPECT_TRUE(local.IsZero());
}

CASE(InlineFlagTest, FailsARead, "ibv_post_send(3)",
     "A READ with IBV_SEND_INLINE is refused or fails.") {
  ExpectNotInline(IBV_WR_RDMA_READ);
}

CASE(InlineFlagTest, FailsAnAtomic, "ibv_post_send(3)",
     "An atomic with IBV_SEND_INLINE is refused or fails.") {
  ExpectNotInline(IBV_WR_ATOMIC_FETCH_AND_ADD);
}

CASE_P(PostTest, AFullSendQueueRefusesUntilItDrains, "ibv_create_qp(3)",
       "A send queue holds max_send_wr requests, and refuses more until they complete.") {
  auto [client, server] = ConnectedPair({.api = GetParam(), .capacity = {5, 64, 1, 1}});
  const uint64_t room = client.capacity().max_send_wr;
  for (uint64_t id = 0; id < room; ++id) client.Post({.opcode = IBV_WR_SEND, .id = id});

  const int error = client.TryPost({{IBV_WR_SEND}});

  // Providers disagree on the errno of ibv_wr_complete.
  EXPECT_THAT(error, testing::AnyOf(ENOMEM, GetParam() == Api::kWr ? ENOSPC : ENOMEM));
  for (uint64_t id = 0; id < room; ++id) {
    ASSERT_EQ(server.TryReceive({}), 0);
    ASSERT_THAT(client.NextCompletion(), Completes(id));
  }
  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 99});
  EXPECT_THAT(client.NextCompletion(), Completes(99));
}

CASE_P(PostTest, TooManySgesOrInlineBytesAreRefused, "ibv_create_qp(3)",
       "A request with more SGEs or inline bytes than the QP has is refused.") {
  auto [client, server] = ConnectedPair({.api = GetParam()});
  const Region source = client.Register(client.capacity().max_inline_data + 1);
  const std::vector<Slice> pieces(client.capacity().max_send_sge + 1, source.Part(0, 1));

  EXPECT_NE(client.TryPost({{IBV_WR_SEND, pieces}}), 0);
  EXPECT_NE(client.TryPost({{.opcode = IBV_WR_SEND, .local = {source}, .flags = IBV_SEND_INLINE}}),
            0);

  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 1});
  EXPECT_THAT(client.NextCompletion(), Completes(1));
}

CASE(PostListTest, StopsAtTheBadRequest, "ibv_post_send(3)",
     "A list is posted up to its first bad request, which bad_wr names.") {
  auto [client, server] = ConnectedPair();
  std::vector<ibv_sge> too_many(client.capacity().max_send_sge + 1);
  std::vector<ibv_send_wr> list(3, {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED});
  list[0].next = &list[1];
  list[1].next = &list[2];
  list[1].sg_list = too_many.data();
  list[1].num_sge = static_cast<int>(too_many.size());
  ibv_send_wr* refused = nullptr;

  EXPECT_THAT(ibv_post_send(client.qp(), list.data(), &refused), testing::AnyOf(EINVAL, ENOMEM));

  EXPECT_EQ(refused, &list[1]);
  EXPECT_THAT(client.NextCompletion(), Completes(0));
  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 1});
  EXPECT_THAT(client.NextCompletion(), Completes(1));
}

CASE(PostListTest, AnAbortedBatchIsForgotten, "ibv_wr_post(3)",
     "ibv_wr_abort discards the requests since ibv_wr_start.") {
  auto [client, server] = ConnectedPair({.api = Api::kWr, .signal_all = true});
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(client.qp());

  ibv_wr_start(qp);
  qp->wr_id = 1;
  ibv_wr_rdma_write(qp, 0, 0);
  ibv_wr_set_sge_list(qp, 0, nullptr);
  ibv_wr_abort(qp);

  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 2});
  EXPECT_THAT(client.NextCompletion(), Completes(2));
}

CASE(ReceiveTest, IsInvalidInResetAndWaitsFromInitOn, "IBTA: QP states",
     "A receive is refused in RESET, and kept from INIT on.") {
  Endpoint endpoint;
  EXPECT_EQ(endpoint.TryReceive({}, 1), EINVAL);
  endpoint.Modify(NextStep(endpoint));
  EXPECT_EQ(endpoint.TryReceive({}, 2), 0);
  endpoint.Modify(NextStep(endpoint));
  endpoint.Modify(NextStep(endpoint));

  endpoint.Post({.opcode = IBV_WR_SEND, .flags = 0});

  EXPECT_THAT(endpoint.NextCompletion(), Completes(2));
}

CASE(ReceiveTest, InErrFlushes, "IBTA: the error state",
     "A receive that is posted in ERR is flushed.") {
  Endpoint endpoint = EndpointIn(IBV_QPS_RTS);
  // The move to ERR may flush late, which would take the second receive along.
  ASSERT_EQ(endpoint.TryReceive({}, 6), 0);
  endpoint.MoveTo(IBV_QPS_ERR);
  ASSERT_THAT(endpoint.NextCompletion(), Completes(6, IBV_WC_WR_FLUSH_ERR));

  ASSERT_EQ(endpoint.TryReceive({}, 7), 0);

  EXPECT_THAT(endpoint.NextCompletion(), Completes(7, IBV_WC_WR_FLUSH_ERR));
}

CASE(ReceiveTest, KeepsToTheCapacity, "ibv_create_qp(3)",
     "A receive queue holds max_recv_wr requests of max_recv_sge SGEs, and refuses more.") {
  Endpoint endpoint = EndpointIn(IBV_QPS_INIT);

  EXPECT_EQ(endpoint.TryReceive(std::vector<Slice>(endpoint.capacity().max_recv_sge + 1)), EINVAL);
  for (uint32_t i = 0; i < endpoint.capacity().max_recv_wr; ++i) {
    ASSERT_EQ(endpoint.TryReceive({}), 0);
  }
  EXPECT_EQ(endpoint.TryReceive({}), ENOMEM);
}

}  // namespace
}  // namespace urxe::conform
