// Completion queues, completion channels and asynchronous events.
#include <arpa/inet.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

// Returns once everything that `endpoint` has posted is complete, without touching its CQ.
void AwaitEarlierRequests(Endpoint& endpoint, const Endpoint& peer) {
  // The fenced WRITE waits for the READ, which completes after all the others.
  const Region flag = peer.Register(8);
  const Region one = endpoint.RegisterFilled(8);
  endpoint.PostAll(
      {{.opcode = IBV_WR_RDMA_READ, .flags = 0},
       {.opcode = IBV_WR_RDMA_WRITE, .local = {one}, .remote = flag, .flags = IBV_SEND_FENCE}});
  ASSERT_TRUE(Eventually([&] { return flag.Word() == one.Word(); }));
}

CASE(CqTest, PollTakesNoMoreThanItIsAskedFor, "ibv_poll_cq(3)",
     "A poll removes the oldest completions, and no more than it has room for.") {
  auto [client, server] = ConnectedPair();
  for (uint64_t id = 0; id < 5; ++id) client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = id});
  AwaitEarlierRequests(client, server);
  std::array<ibv_wc, 3> batch = {};

  ASSERT_EQ(ibv_poll_cq(client.cq().get(), 3, batch.data()), 3);
  EXPECT_THAT(batch, testing::ElementsAre(Completes(0), Completes(1), Completes(2)));
  ASSERT_EQ(ibv_poll_cq(client.cq().get(), 3, batch.data()), 2);
  EXPECT_THAT(batch[1], Completes(4));
  EXPECT_EQ(ibv_poll_cq(client.cq().get(), 3, batch.data()), 0);
}

CASE(CqTest, ASmallQueueIsUsedRoundAndRound, "ibv_poll_cq(3)",
     "A polled completion frees its entry.") {
  const Pd pd;
  auto [client, server] = ConnectedPair({.pd = pd, .cq = Cq(pd.device(), 1)}, {});

  for (uint64_t id = 0; id < 300; ++id) {
    client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = id});
    ASSERT_THAT(client.NextCompletion(), Completes(id));
  }
}

CASE(CqTest, ASharedQueueTellsItsQpsApart, "ibv_poll_cq(3)",
     "A completion names the local QP of its request.") {
  const Pd pd;
  const Cq cq(pd.device(), 4);
  auto [client, server] = ConnectedPair({.pd = pd, .cq = cq});
  ASSERT_EQ(server.TryReceive({}), 0);

  client.Post({IBV_WR_SEND});

  for (const ibv_wc& completion : {cq.Next(), cq.Next()}) {
    ASSERT_THAT(completion, Succeeded());
    EXPECT_EQ(completion.qp_num, (completion.opcode == IBV_WC_SEND ? client : server).qp()->qp_num);
  }
}

CASE(CqTest, OverrunIsFatalToTheQp, "IBTA: CQ errors",
     "An overrun raises CQ_ERR, and then QP_FATAL for the QP, which goes to ERR.") {
  const Pd pd;
  const Cq cq(pd.device(), 2);
  auto [client, server] = ConnectedPair({.pd = pd, .cq = cq}, {});

  client.PostAll(std::vector<Request>(cq.get()->cqe + 1, {IBV_WR_RDMA_WRITE}));

  EXPECT_THAT(client.device().NextEvent(), IsEvent(IBV_EVENT_CQ_ERR, cq));
  ASSERT_TRUE(client.Reaches(IBV_QPS_ERR));
  EXPECT_THAT(client.device().NextEvent(), IsEvent(IBV_EVENT_QP_FATAL, client));
}

CASE(CqTest, OverrunByReceivesIsFatalToo, "IBTA: CQ errors",
     "An overrun by receives raises CQ_ERR and QP_FATAL as well.") {
  const Pd pd;
  const Cq cq(pd.device(), 2);
  auto [client, server] =
      ConnectedPair({.type = IBV_QPT_UC}, {.type = IBV_QPT_UC, .pd = pd, .cq = cq});
  for (int i = 0; i <= cq.get()->cqe; ++i) ASSERT_EQ(server.TryReceive({}), 0);

  client.PostAll(std::vector<Request>(cq.get()->cqe + 1, {IBV_WR_SEND}));

  EXPECT_THAT(pd.device().NextEvent(), IsEvent(IBV_EVENT_CQ_ERR, cq));
  ASSERT_TRUE(server.Reaches(IBV_QPS_ERR));
  EXPECT_THAT(pd.device().NextEvent(), IsEvent(IBV_EVENT_QP_FATAL, server));
}

CASE(CqTest, OverrunCanBeIgnored, "ibv_create_cq_ex(3)",
     "A CQ with IGNORE_OVERRUN survives an overrun, and so does its QP.") {
  Needs(Ability::kIgnoreOverrun);
  const Pd pd;
  const Cq cq(pd.device(), {.cqe = 2,
                            .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                            .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN});
  auto [client, server] = ConnectedPair({.pd = pd, .cq = cq}, {});

  client.PostAll(std::vector<Request>(3 * cq.get()->cqe, {IBV_WR_RDMA_WRITE}));
  AwaitEarlierRequests(client, server);

  EXPECT_FALSE(pd.device().HasEvent());
  EXPECT_EQ(client.State(), IBV_QPS_RTS);
  while (const std::optional<ibv_wc> survivor = cq.Poll()) EXPECT_THAT(*survivor, Succeeded());
  client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 1});
  EXPECT_THAT(cq.Next(), Completes(1));
}

class ResizeTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kResizeCq); }

  // Leaves their completions in the CQ.
  void Complete(int count) {
    for (int i = 0; i < count; ++i)
      pair_.client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = posted_++});
    AwaitEarlierRequests(pair_.client, pair_.server);
  }

  void ExpectInOrder(int count) {
    for (int i = 0; i < count; ++i) ASSERT_THAT(cq_.Next(), Completes(polled_++));
  }

  const Pd pd_;
  const Cq cq_{pd_.device(), 7};
  Pair pair_ = ConnectedPair({.pd = pd_, .cq = cq_}, {});
  uint64_t posted_ = 0;
  uint64_t polled_ = 0;
};

CASE_F(ResizeTest, KeepsTheCompletionsInOrder, "ibv_resize_cq(3)",
       "A resized CQ has the size asked for, and keeps its completions in order.") {
  // Those that are left wrap round the end of a ring.
  Complete(5);
  ExpectInOrder(5);
  Complete(7);

  ASSERT_EQ(ibv_resize_cq(cq_.get(), 50), 0);
  EXPECT_GE(cq_.get()->cqe, 50);
  Complete(43);
  ExpectInOrder(47);

  ASSERT_EQ(ibv_resize_cq(cq_.get(), 3), 0);
  EXPECT_GE(cq_.get()->cqe, 3);
  ExpectInOrder(3);
  Complete(3);
  ExpectInOrder(3);
  EXPECT_FALSE(pd_.device().HasEvent());
}

CASE_F(ResizeTest, ARefusedSizeChangesNothing, "ibv_resize_cq(3)",
       "A size below the unpolled entries or above max_cqe is refused.") {
  const int before = cq_.get()->cqe;
  Complete(7);

  for (const int entries : {0, -1, 6, pd_.device().Limits().max_cqe + 1}) {
    EXPECT_EQ(ibv_resize_cq(cq_.get(), entries), EINVAL) << entries;
  }

  EXPECT_EQ(cq_.get()->cqe, before);
  ExpectInOrder(7);
}

CASE_F(ResizeTest, LosesNothingWhileAnotherThreadPolls, "IBTA: resizing a CQ",
       "A CQ may be resized while it is in use, and loses no completion.") {
  const std::jthread resizer([&](const std::stop_token& stop) {
    for (int round = 0; !stop.stop_requested(); ++round) {
      ASSERT_EQ(ibv_resize_cq(cq_.get(), round % 2 == 0 ? 200 : 7), 0);
      usleep(10);  // Gives the poller a chance at the lock.
    }
  });

  for (int round = 0; round < 200; ++round) {
    for (int i = 0; i < 7; ++i) pair_.client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = posted_++});
    ASSERT_NO_FATAL_FAILURE(ExpectInOrder(7));
  }
}

class TimestampTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kTimestamps); }

  // Has a SEND completed at both ends, with a reading of the clock before and after.
  void ExpectStampedInBetween(uint64_t flag, const std::function<uint64_t()>& now,
                              uint64_t (*stamp)(ibv_cq_ex*)) {
    const Pd pd(device_);
    const Cq cq(device_, {.cqe = 4, .wc_flags = flag});
    auto [client, server] = ConnectedPair({.pd = pd, .cq = cq});
    ASSERT_EQ(server.TryReceive({}), 0);
    uint64_t before = now();

    client.Post({IBV_WR_SEND});
    AwaitEarlierRequests(client, server);

    const uint64_t after = now();
    for (int i = 0; i < 2; ++i) {
      ibv_poll_cq_attr attributes = {};
      ASSERT_EQ(ibv_start_poll(cq.extended(), &attributes), 0);
      const uint64_t stamped = stamp(cq.extended());
      ibv_end_poll(cq.extended());
      EXPECT_GE(stamped, std::exchange(before, stamped));
      EXPECT_LE(stamped, after);
    }
  }

  uint64_t Ticks() const {
    ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
    CheckError(ibv_query_rt_values_ex(device_.get(), &values), "ibv_query_rt_values_ex");
    EXPECT_EQ(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
    return (values.raw_clock.tv_sec * 1'000'000'000 + values.raw_clock.tv_nsec) &
           attributes_.completion_timestamp_mask;
  }

  const Device device_;
  const ibv_device_attr_ex attributes_ = device_.Attributes();
};

template <typename Clock>
uint64_t Nanoseconds() {
  return Clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

CASE_F(TimestampTest, OnTheDevicesClock, "ibv_create_cq_ex(3)",
       "A timestamp is the device's clock at the time of the completion.") {
  ExpectStampedInBetween(
      IBV_WC_EX_WITH_COMPLETION_TIMESTAMP, [&] { return Ticks(); }, ibv_wc_read_completion_ts);
}

CASE_F(TimestampTest, OnTheWallClock, "ibv_create_cq_ex(3)",
       "A wall-clock timestamp is the real time of the completion.") {
  Needs(Ability::kWallClock);
  ExpectStampedInBetween(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
                         Nanoseconds<std::chrono::system_clock>,
                         ibv_wc_read_completion_wallclock_ns);
}

CASE_F(TimestampTest, TheDevicesClockRunsAtItsAdvertisedRate, "ibv_query_device_ex(3)",
       "The device's clock ticks at hca_core_clock, in kHz.") {
  const auto now = Nanoseconds<std::chrono::steady_clock>;
  const uint64_t outer_start = now();
  const uint64_t start = Ticks();
  const uint64_t inner_start = now();

  ASSERT_TRUE(Eventually([&] { return now() > inner_start + 2'000'000; }));

  const uint64_t inner = now() - inner_start;
  const double elapsed =
      1e6 * static_cast<double>(Ticks() - start) / attributes_.hca_core_clock;  // In kHz.
  const uint64_t outer = now() - outer_start;
  EXPECT_GE(elapsed, 0.99 * inner);
  EXPECT_LE(elapsed, 1.01 * outer);
}

class ExtendedCqTest : public testing::Test {
 protected:
  bool StartPoll() {
    ibv_poll_cq_attr attributes = {};
    return ibv_start_poll(cq_.extended(), &attributes) == 0;
  }

  const Pd pd_;
  const Cq cq_{pd_.device(),
               {.cqe = 16,
                .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM}};
};

CASE_F(ExtendedCqTest, AnEmptyQueueIsEnoent, "ibv_create_cq_ex(3)",
       "ibv_start_poll gives ENOENT on an empty CQ, which stays valid.") {
  ibv_poll_cq_attr attributes = {};

  EXPECT_EQ(ibv_start_poll(cq_.extended(), &attributes), ENOENT);
  EXPECT_EQ(ibv_start_poll(cq_.extended(), &attributes), ENOENT);
}

CASE_F(ExtendedCqTest, ReadsEachField, "ibv_create_cq_ex(3)",
       "Each field that wc_flags asked for can be read from the current completion.") {
  auto [client, server] = ConnectedPair({}, {.pd = pd_, .cq = cq_});
  const Region source = client.Register(100);
  const Region target = server.Register(kPage);
  server.Receive(target, 42);

  client.Post({.opcode = IBV_WR_SEND_WITH_IMM, .local = {source}, .immediate = 0xdeadbeef});

  ASSERT_TRUE(Eventually([&] { return StartPoll(); }));
  ibv_cq_ex* current = cq_.extended();
  EXPECT_EQ(current->status, IBV_WC_SUCCESS);
  EXPECT_EQ(current->wr_id, 42);
  EXPECT_EQ(ibv_wc_read_opcode(current), IBV_WC_RECV);
  EXPECT_EQ(ibv_wc_read_byte_len(current), 100);
  EXPECT_EQ(ibv_wc_read_qp_num(current), server.qp()->qp_num);
  EXPECT_NE(ibv_wc_read_wc_flags(current) & IBV_WC_WITH_IMM, 0);
  EXPECT_EQ(ntohl(ibv_wc_read_imm_data(current)), 0xdeadbeef);
  ibv_end_poll(current);
  EXPECT_FALSE(server.HasCompletion());
}

CASE(DatagramCqTest, ReadsTheSender, "ibv_create_cq_ex(3)",
     "The completion of a datagram gives the source QP and says that a GRH is there.") {
  const Pd pd;
  const Cq cq(pd.device(), {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_SLID});
  auto [client, server] =
      ConnectedPair({.type = IBV_QPT_UD}, {.type = IBV_QPT_UD, .pd = pd, .cq = cq});
  const Region header = server.Register(kGrh);
  server.Receive(header);
  ibv_poll_cq_attr attributes = {};

  client.Post({IBV_WR_SEND});

  ASSERT_TRUE(Eventually([&] { return ibv_start_poll(cq.extended(), &attributes) == 0; }));
  EXPECT_EQ(ibv_wc_read_src_qp(cq.extended()), client.qp()->qp_num);
  EXPECT_EQ(ibv_wc_read_slid(cq.extended()), 0);
  EXPECT_NE(ibv_wc_read_wc_flags(cq.extended()) & IBV_WC_GRH, 0);
  ibv_end_poll(cq.extended());
}

CASE_F(ExtendedCqTest, ABatchYieldsEachCompletionOnce, "ibv_create_cq_ex(3)",
       "A batch yields each completion once, and ends with ENOENT.") {
  auto [client, server] = ConnectedPair({.pd = pd_, .cq = cq_}, {});
  for (uint64_t id = 0; id < 4; ++id) client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = id});
  AwaitEarlierRequests(client, server);
  ibv_cq_ex* current = cq_.extended();

  ASSERT_TRUE(StartPoll());
  EXPECT_EQ(current->wr_id, 0);
  EXPECT_EQ(ibv_next_poll(current), 0);
  EXPECT_EQ(current->wr_id, 1);
  ibv_end_poll(current);
  ASSERT_TRUE(StartPoll());
  EXPECT_EQ(current->wr_id, 2);
  EXPECT_EQ(ibv_next_poll(current), 0);
  EXPECT_EQ(current->wr_id, 3);
  EXPECT_EQ(ibv_next_poll(current), ENOENT);
  ibv_end_poll(current);

  EXPECT_FALSE(client.HasCompletion());
}

CASE_F(ExtendedCqTest, ASlotIsFreeBeforeTheBatchEnds, "ibv_create_cq_ex(3)",
       "A request has left its queue once its completion is the current one.") {
  auto [client, server] = ConnectedPair({.pd = pd_, .cq = cq_, .capacity = {4, 1, 1, 1}}, {});
  std::vector<Request> all(client.capacity().max_send_wr,
                           {.opcode = IBV_WR_RDMA_WRITE, .flags = 0});
  all.back().flags = IBV_SEND_SIGNALED;
  client.PostAll(all);
  ASSERT_TRUE(Eventually([&] { return StartPoll(); }));

  const int error = client.TryPost(all);

  ibv_end_poll(cq_.extended());
  ASSERT_EQ(error, 0);
  EXPECT_THAT(client.NextCompletion(), Succeeded());
}

// The server's CQ reports to a channel.
class ChannelTest : public testing::Test {
 protected:
  Pair NewPair() {
    return ConnectedPair({}, {.pd = pd_, .cq = Cq(pd_.device(), 16, channel_.get(), this)});
  }

  static void Arm(const Pair& pair, bool solicited_only = false) {
    ASSERT_EQ(ibv_req_notify_cq(pair.server.cq().get(), solicited_only), 0);
  }

  // Gives the server a completion, which it leaves in its CQ.
  static void Deliver(Pair& pair, unsigned flags = 0) {
    ASSERT_EQ(pair.server.TryReceive({}), 0);
    pair.client.Post({.opcode = IBV_WR_SEND, .flags = IBV_SEND_SIGNALED | flags});
    ASSERT_THAT(pair.client.NextCompletion(), Succeeded());
  }

  // Blocks unless the channel is non-blocking. Null, with errno, if there is no event.
  ibv_cq* TakeEvent() {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (ibv_get_cq_event(channel_.get(), &cq, &context) != 0) return nullptr;
    EXPECT_EQ(context, this);
    ibv_ack_cq_events(cq, 1);
    return cq;
  }

  ibv_cq* NextEvent() { return BecomesReadable(channel_->fd) ? TakeEvent() : nullptr; }

  const Pd pd_;
  const Owned<ibv_comp_channel> channel_{
      CheckCreated(ibv_create_comp_channel(pd_.device().get()), "ibv_create_comp_channel")};
  Pair pair_ = NewPair();
  ibv_cq* const cq_ = pair_.server.cq().get();
};

CASE_F(ChannelTest, TheCompletionIsThereWhenTheEventIs, "ibv_req_notify_cq(3)",
       "An armed CQ raises an event once a completion has been added.") {
  Arm(pair_);
  EXPECT_FALSE(IsReadable(channel_->fd));

  Deliver(pair_);

  EXPECT_EQ(NextEvent(), cq_);
  EXPECT_TRUE(pair_.server.HasCompletion());
  EXPECT_FALSE(IsReadable(channel_->fd));
}

CASE_F(ChannelTest, EachArmingGivesOneEvent, "ibv_req_notify_cq(3)",
       "There is one event for each arming, and none without.") {
  Deliver(pair_);
  EXPECT_THAT(pair_.server.NextCompletion(), Succeeded());
  EXPECT_FALSE(IsReadable(channel_->fd));

  Arm(pair_);
  for (int i = 0; i < 3; ++i) {
    Deliver(pair_);
    EXPECT_THAT(pair_.server.NextCompletion(), Succeeded());
  }

  EXPECT_EQ(NextEvent(), cq_);
  EXPECT_FALSE(IsReadable(channel_->fd));
}

CASE_F(ChannelTest, ABlockedThreadMissesNoEvent, "ibv_get_cq_event(3)",
       "A thread that waits for an event is woken by each.") {
  constexpr int kRounds = 500;
  ASSERT_EQ(pair_.server.TryReceive({}), 0);
  Arm(pair_);
  const std::jthread waiter([&] {
    for (int i = 0; i < kRounds; ++i) {
      EXPECT_EQ(TakeEvent(), cq_);
      EXPECT_TRUE(pair_.server.HasCompletion());
      Arm(pair_);
      EXPECT_EQ(pair_.server.TryReceive({}), 0);
    }
  });

  for (int i = 0; i < kRounds; ++i) {
    pair_.client.Post({IBV_WR_SEND});
    EXPECT_THAT(pair_.client.NextCompletion(), Succeeded());
  }
}

CASE_F(ChannelTest, NonBlockingIsEagain, "Linux: ib_uverbs_event_read",
       "A non-blocking channel without an event gives EAGAIN.") {
  SetNonBlocking(channel_->fd);
  Arm(pair_);

  EXPECT_EQ(TakeEvent(), nullptr);
  EXPECT_EQ(errno, EAGAIN);
  Deliver(pair_);
  EXPECT_TRUE(Eventually([&] { return TakeEvent() == cq_; }));
}

CASE_F(ChannelTest, EdgeTriggeredEpollSeesEachEvent, "Linux: ib_uverbs_comp_handler",
       "Each event wakes those who poll the channel.") {
  const Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event = {.events = EPOLLIN | EPOLLET};
  ASSERT_EQ(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, channel_->fd, &event), 0);

  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(epoll_wait(epoll.get(), &event, 1, 0), 0);
    Arm(pair_);
    Deliver(pair_);
    ASSERT_TRUE(Eventually([&] { return epoll_wait(epoll.get(), &event, 1, 0) == 1; }));
    EXPECT_EQ(TakeEvent(), cq_);
  }
}

CASE_F(ChannelTest, ADuplicateOutlivesTheOriginalDescriptor, "Linux: uverbs_uobject_fd_release",
       "A channel lives until its last descriptor is closed.") {
  const int duplicate = dup(channel_->fd);
  ASSERT_EQ(close(std::exchange(channel_->fd, duplicate)), 0);
  Arm(pair_);

  Deliver(pair_);

  EXPECT_EQ(NextEvent(), cq_);
}

CASE_F(ChannelTest, SolicitedOnlyWaitsForASolicitedMessage, "ibv_req_notify_cq(3)",
       "With solicited_only, a successful receive raises an event only if it was solicited.") {
  Arm(pair_, /*solicited_only=*/true);

  Deliver(pair_);
  EXPECT_THAT(pair_.server.NextCompletion(), Succeeded());
  EXPECT_FALSE(IsReadable(channel_->fd));
  Deliver(pair_, IBV_SEND_SOLICITED);
  EXPECT_EQ(NextEvent(), cq_);
}

CASE_F(ChannelTest, SolicitedOnlyDoesNotNarrowAnEarlierArming, "IBTA: completion notification",
       "An arming for any completion outranks one for solicited ones.") {
  Arm(pair_);
  Arm(pair_, /*solicited_only=*/true);

  Deliver(pair_);

  EXPECT_EQ(NextEvent(), cq_);
}

CASE_F(ChannelTest, TheArmingSurvivesAResize, "Linux: rxe_cq_resize_queue",
       "Resizing a CQ leaves it armed.") {
  Needs(Ability::kResizeCq);
  Arm(pair_);

  ASSERT_EQ(ibv_resize_cq(cq_, 100), 0);

  Deliver(pair_);
  EXPECT_EQ(NextEvent(), cq_);
}

CASE_F(ChannelTest, AnErrorCountsAsSolicited, "ibv_req_notify_cq(3)",
       "A completion that is not successful counts as solicited.") {
  Arm(pair_, /*solicited_only=*/true);
  ASSERT_EQ(pair_.server.TryReceive({}), 0);

  pair_.server.MoveTo(IBV_QPS_ERR);

  EXPECT_EQ(NextEvent(), cq_);
}

CASE_F(ChannelTest, UndeliveredEventsVanishWithTheirCq, "Linux: ib_uverbs_release_ucq",
       "Destroying a CQ takes its unread events off the channel, and no others.") {
  std::optional<Pair> doomed = NewPair();
  Arm(*doomed);
  Deliver(*doomed);
  ASSERT_TRUE(BecomesReadable(channel_->fd));
  Arm(pair_);
  Deliver(pair_);

  doomed.reset();

  EXPECT_EQ(NextEvent(), cq_);
  EXPECT_FALSE(IsReadable(channel_->fd));
}

// Makes the server refuse a request, which gives it an event.
void Provoke(Pair& pair) {
  const Region source = pair.client.Register(8);
  const Region target = pair.server.Register(8);
  pair.client.Write(source, target.WithBadKey());
  ASSERT_THAT(pair.client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

CASE(AsyncEventTest, NonBlockingIsEagain, "Linux: ib_uverbs_event_read",
     "A non-blocking async_fd without an event gives EAGAIN.") {
  const Device device;
  SetNonBlocking(device.get()->async_fd);
  ibv_async_event event = {};

  EXPECT_EQ(ibv_get_async_event(device.get(), &event), -1);
  EXPECT_EQ(errno, EAGAIN);
}

CASE(AsyncEventTest, ReachesEpollThroughADuplicateAndOnlyItsOwnContext,
     "Linux: ib_uverbs_async_handler",
     "An event of a QP wakes the async_fd of its own context, and no other.") {
  Pair pair = ConnectedPair();
  const Fd duplicate(dup(pair.server.device().get()->async_fd));
  const Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event = {.events = EPOLLIN};
  ASSERT_EQ(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, duplicate.get(), &event), 0);

  Provoke(pair);

  ASSERT_TRUE(BecomesReadable(epoll.get()));
  EXPECT_THAT(pair.server.device().NextEvent(), IsEvent(IBV_EVENT_QP_ACCESS_ERR, pair.server));
  EXPECT_FALSE(IsReadable(epoll.get()));
  EXPECT_FALSE(pair.client.device().HasEvent());
}

CASE(AsyncEventTest, UndeliveredEventsVanishWithTheirQp, "Linux: ib_uverbs_release_uevent",
     "Destroying a QP discards its unread events.") {
  const Pd pd;
  std::optional<Pair> pair = ConnectedPair({.pd = pd});
  Provoke(*pair);
  ASSERT_TRUE(BecomesReadable(pd.device().get()->async_fd));

  pair.reset();

  EXPECT_FALSE(pd.device().HasEvent());
}

CASE(AsyncEventTest, OnlyTheFirstPacketInRtrEstablishesCommunication,
     "IBTA: affiliated asynchronous events",
     "The first packet that a QP gets in RTR raises COMM_EST.") {
  Endpoint client;
  Endpoint server;
  client.Connect(server.address());
  server.Modify(server.ToInit());
  server.Modify(server.ToRtr(client.address()));

  for (int i = 0; i < 2; ++i) {
    client.Post({IBV_WR_RDMA_WRITE});
    ASSERT_THAT(client.NextCompletion(), Succeeded());
  }

  EXPECT_THAT(server.device().NextEvent(), IsEvent(IBV_EVENT_COMM_EST, server));
  EXPECT_FALSE(server.device().HasEvent());
  EXPECT_EQ(server.State(), IBV_QPS_RTR);
}

}  // namespace
}  // namespace urxe::conform
