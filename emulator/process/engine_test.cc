// Verbs, the connection manager and the engine together, between processes that share a fabric in
// memory.
#include <poll.h>

#include <array>
#include <future>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/cma/cm_channel.h"
#include "emulator/net/memory_fabric.h"
#include "emulator/verbs/context.h"

namespace urxe::process {
namespace {

using kabi::CmEvent;
using kabi::QpState;
using kabi::WcStatus;
using kabi::WrOpcode;

constexpr uint32_t kAccess = kabi::kAccessLocalWrite | kabi::kAccessRemoteWrite |
                             kabi::kAccessRemoteRead | kabi::kAccessRemoteAtomic |
                             kabi::kAccessFlushPersistent;

// One program: a process with a context, an MR and a CM channel.
class Program {
 public:
  Program(run::RunState& run, net::Fabric& fabric) : process_({}, run, run.first_host, fabric) {
    key_ = Command([&] {
      pd_ = context_.AllocateDomain().value();
      return context_
          .Register(pd_,
                    {.memory = {Address(), sizeof(words)}, .iova = Address(), .access = kAccess})
          .value()
          .object->Lkey();
    });
  }

  struct Qp {
    uint32_t handle;
    verbs::QueuePair& qp;
    verbs::CompletionQueue& cq;
  };

  // As the kernel's side makes a call that is not on the data path.
  template <typename Call>
  auto Command(Call call) -> decltype(call()) {
    const ProcessLock::Held held(process_.Lock(), ProcessLock::Purpose::kSetUp);
    auto result = call();
    process_.SyncBindings();
    return result;
  }

  verbs::Created<verbs::CompletionQueue> CreateCq(std::shared_ptr<EventQueue> channel = nullptr) {
    return Command([&] {
      verbs::QueueResources setting;
      return context_.CreateCq({.cqe = 16}, {}, channel, setting).value();
    });
  }

  Qp CreateQp() {
    const auto cq = CreateCq();
    return CreateQp(cq, cq.handle);
  }

  Qp CreateQp(const verbs::Created<verbs::CompletionQueue>& cq, uint32_t receive_cq) {
    return Command([&] {
      verbs::QueueResources setting;
      const auto qp = context_
                          .CreateQp({.pd_handle = pd_,
                                     .send_cq_handle = cq.handle,
                                     .recv_cq_handle = receive_cq,
                                     .max_send_wr = 4,
                                     .max_recv_wr = 4,
                                     .max_send_sge = 1,
                                     .max_recv_sge = 1,
                                     .qp_type = static_cast<uint8_t>(kabi::QpType::kRc)},
                                    {}, setting)
                          .value();
      return Qp{qp.handle, qp.object->Qp(), *cq.object};
    });
  }

  void Destroy(const Qp& qp) {
    EXPECT_TRUE(
        Command([&] { return context_.Objects().Remove<verbs::QpHandle>(qp.handle).has_value(); }));
  }

  void Connect(const Qp& own, const Qp& peer, uint8_t timeout) {
    ib_uverbs_modify_qp request{.dest = {.is_global = 1, .port_num = 1},
                                .dest_qp_num = Value(peer.qp.Number()),
                                .qp_access_flags = kAccess,
                                .path_mtu = kabi::kMtu256,
                                .max_rd_atomic = 1,
                                .max_dest_rd_atomic = 1,
                                .min_rnr_timer = 1,
                                .port_num = 1,
                                .timeout = timeout,
                                .retry_cnt = 7,
                                .rnr_retry = 7};
    std::ranges::copy(wire::Address::LoopbackV4().bytes, request.dest.dgid);
    const auto move_to = [&](QpState state, uint32_t attributes) {
      request.qp_state = static_cast<uint8_t>(state);
      request.attr_mask = kabi::kQpState | attributes;
      EXPECT_TRUE(Command([&] { return own.qp.Modify(request); }));
    };
    move_to(QpState::kInit, kabi::kQpPkeyIndex | kabi::kQpPort | kabi::kQpAccessFlags);
    move_to(QpState::kRtr, kabi::kQpAv | kabi::kQpPathMtu | kabi::kQpDestQpn | kabi::kQpRqPsn |
                               kabi::kQpMaxDestRdAtomic | kabi::kQpMinRnrTimer);
    move_to(QpState::kRts, kabi::kQpTimeout | kabi::kQpRetryCount | kabi::kQpRnrRetry |
                               kabi::kQpSqPsn | kabi::kQpMaxRdAtomic);
  }

  // Between our words from `first` on and the same of the peer's. An atomic adds 1 to its first.
  void Post(const Qp& own, WrOpcode opcode, const Program& peer, size_t first = 0,
            uint32_t count = 1) {
    const rxe_sge sge{Address() + 8 * first, 8 * count, key_};
    const kabi::SendRequest request{
        .sges = &sge,
        .remote_addr = peer.Address() + (opcode == WrOpcode::kFetchAdd ? 0 : 8 * first),
        .compare_add = 1,
        .length = sge.length,
        .num_sge = 1,
        .opcode = opcode,
        .flags = kabi::kSendSignaled,
        .rkey = peer.key_,
        .placement = wire::kPlacePersistent};
    EXPECT_EQ(own.qp.PostSend({&request, 1}, kabi::PostApi::kBuilder, kabi::ListPart::kFirst).error,
              0);
  }

  cma::CmId& CreateId() {
    return *Command([&] {
      return channel_
          .Find(channel_.Add(
              std::make_unique<cma::CmId>(process_, RDMA_PS_TCP, kabi::QpType::kRc, 1)))
          .value();
    });
  }

  // Sleeps, so that the engine's thread does the work. Returns the event's id.
  cma::CmId& Await(CmEvent expected) {
    pollfd readable{channel_.Ready().Socket(), POLLIN};
    poll(&readable, 1, -1);
    return *Command([&] {
      const rdma_ucm_event_resp event = channel_.Pop().value_or(rdma_ucm_event_resp{});
      EXPECT_EQ(CmEvent{event.event}, expected);
      return channel_.Find(event.id).value();
    });
  }

  bool IsMerged() {
    return Command([&] { return process_.Lock().IsMerged(); });
  }

  std::array<uint64_t, 512> words{};

 private:
  uintptr_t Address() const { return reinterpret_cast<uintptr_t>(words.data()); }

  Process process_;
  verbs::Context context_{{process_, *process_.DeviceBehind(0)}, /*unreachable=*/{}};
  cma::CmChannel channel_{process_, EventSocket::Create().value()};
  uint32_t pd_ = 0;
  uint32_t key_ = 0;
};

WcStatus NextStatus(const Program::Qp& qp, Duration skip = {}) {
  ib_uverbs_wc completion{};
  while (qp.cq.Poll(std::span(&completion, 1)) == 0) net::MemoryFabric::Skip(skip);
  return WcStatus{completion.status};
}

class EngineTest : public testing::Test {
 protected:
  // The client's end comes first.
  std::pair<Program::Qp, Program::Qp> Connected(uint8_t timeout = 14) {
    return Connected(client_.CreateQp(), timeout);
  }
  std::pair<Program::Qp, Program::Qp> Connected(const Program::Qp& near, uint8_t timeout = 14) {
    const std::pair ends{near, server_.CreateQp()};
    client_.Connect(ends.first, ends.second, timeout);
    server_.Connect(ends.second, ends.first, timeout);
    return ends;
  }

  WcStatus Run(const Program::Qp& qp, WrOpcode opcode, size_t first = 0, uint32_t count = 1) {
    client_.Post(qp, opcode, server_, first, count);
    return NextStatus(qp);
  }

  // Each QP adds to the server's first word, on a thread of its own.
  void AddTogether(
      const std::vector<Program::Qp>& qps,
      const std::function<void(const Program::Qp&)>& before = [](auto&) {}) {
    constexpr size_t kRounds = 100;
    {
      std::vector<std::jthread> threads;
      threads.reserve(qps.size());
      for (const Program::Qp& qp : qps) {
        threads.emplace_back([&, word = threads.size() + 1] {
          for (size_t round = 0; round < kRounds; ++round) {
            before(qp);
            EXPECT_EQ(Run(qp, WrOpcode::kFetchAdd, word), WcStatus::kSuccess);
          }
        });
      }
    }
    EXPECT_EQ(server_.words[0], qps.size() * kRounds);
  }

  std::unique_ptr<run::RunState> run_ = net::MemoryFabric::MakeRun();
  net::MemoryFabric fabric_;
  Program client_{*run_, fabric_};
  Program server_{*run_, fabric_};
};

TEST_F(EngineTest, ATargetThatCallsNoVerbTakesAWriteAndPersistsIt) {
  const Program::Qp qp = Connected().first;
  std::iota(client_.words.begin(), client_.words.end(), 1);

  EXPECT_EQ(Run(qp, WrOpcode::kWrite, 0, 512), WcStatus::kSuccess);
  EXPECT_EQ(Run(qp, WrOpcode::kFlush, 0, 512), WcStatus::kSuccess);

  EXPECT_EQ(server_.words, client_.words);
}

TEST_F(EngineTest, ThreadsPostAndPollWhileQpsComeAndGo) {
  constexpr size_t kThreads = 3;
  constexpr size_t kRounds = 100;
  {
    std::vector<std::jthread> threads;
    for (size_t word = 1; word <= kThreads; ++word) {
      threads.emplace_back([&, word] {
        for (size_t round = 0; round < kRounds; round += 10) {
          const auto [near, far] = Connected();
          for (int i = 0; i < 10; ++i)
            EXPECT_EQ(Run(near, WrOpcode::kFetchAdd, word), WcStatus::kSuccess);
          client_.Destroy(near);
          server_.Destroy(far);
        }
      });
    }
  }
  EXPECT_EQ(server_.words[0], kThreads * kRounds);
}

TEST_F(EngineTest, ACqGetsAShardOfItsOwnAndKeepsItsQpsThere) {
  const auto shard_of = [](const Program::Qp& qp) { return link::RangeOf(qp.qp.Number()); };
  const auto cq = client_.CreateCq();
  const Program::Qp first = client_.CreateQp(cq, cq.handle);
  const Program::Qp apart = client_.CreateQp();

  EXPECT_NE(shard_of(apart), shard_of(first));
  EXPECT_EQ(shard_of(client_.CreateQp(client_.CreateCq(), cq.handle)), shard_of(first));
  EXPECT_FALSE(client_.IsMerged());

  const uint32_t vacated = shard_of(apart);
  client_.Destroy(apart);
  EXPECT_EQ(shard_of(client_.CreateQp()), vacated);
}

TEST_F(EngineTest, AQpWithTheCqsOfTwoShardsMergesThem) {
  const auto one = client_.CreateCq();
  const auto other = client_.CreateCq();
  const std::vector qps{Connected(client_.CreateQp(one, one.handle)).first,
                        Connected(client_.CreateQp(other, other.handle)).first};
  const std::jthread joiner([&] {
    client_.CreateQp(one, other.handle);
    EXPECT_TRUE(client_.IsMerged());
  });

  AddTogether(qps);
}

TEST_F(EngineTest, ShardsShareACompletionChannel) {
  const auto channel = EventQueue::Create(EventQueue::Kind::kCompletions).value();
  std::vector<Program::Qp> qps;
  for (int i = 0; i < 3; ++i) {
    const auto cq = client_.CreateCq(channel);
    qps.push_back(Connected(client_.CreateQp(cq, cq.handle)).first);
  }

  AddTogether(qps, [&](const Program::Qp& qp) {
    client_.Command([&] {
      qp.cq.Arm(/*solicited_only=*/false);
      return true;
    });
  });

  uint64_t events = 0;
  while (client_.Command([&] { return channel->Pop(); })) ++events;
  EXPECT_EQ(events, server_.words[0]);
}

TEST_F(EngineTest, ALostPacketIsSentAgain) {
  const Program::Qp qp = Connected(/*timeout=*/8).first;
  const run::Fault third{.type = run::FaultType::kDrop, .nth = 3};
  run_->faults.Set({&third, 1}, /*seed=*/1);
  std::iota(server_.words.begin(), server_.words.end(), 1);

  EXPECT_EQ(Run(qp, WrOpcode::kRead, 0, 512), WcStatus::kSuccess);

  EXPECT_EQ(client_.words, server_.words);
  EXPECT_EQ(run_->faults.Scores().front().strikes, 1);
}

TEST_F(EngineTest, AQpThatHasGoneIsGivenUpAfterEightTimeouts) {
  constexpr uint8_t kTimeout = 25;  // Over two minutes.
  const auto [near, far] = Connected(kTimeout);
  server_.Destroy(far);
  const Time start = fabric_.GetClock()();

  client_.Post(near, WrOpcode::kWrite, server_);

  EXPECT_EQ(NextStatus(near, std::chrono::seconds(1)), WcStatus::kRetryExceeded);
  EXPECT_GE(fabric_.GetClock()() - start, 8 * Duration(int64_t{4096} << kTimeout));
}

TEST_F(EngineTest, PostsAndPollsGoOnWhileAnotherThreadWaitsForTheBroker) {
  const Program::Qp qp = Connected().first;
  cma::CmId& id = client_.CreateId();
  fabric_.PauseBroker(true);
  auto bound = std::async(
      [&] { return client_.Command([&] { return id.Bind({wire::Address::LoopbackV4()}); }); });
  fabric_.AwaitQuestion();

  EXPECT_EQ(Run(qp, WrOpcode::kWrite), WcStatus::kSuccess);

  fabric_.PauseBroker(false);
  EXPECT_TRUE(bound.get());
}

TEST_F(EngineTest, TheConnectionManagerConnectsAndDisconnects) {
  const cma::CmAddress address{wire::Address::LoopbackV4(), 7471};
  cma::CmId& listener = server_.CreateId();
  ASSERT_TRUE(server_.Command(
      [&] { return listener.Bind(address).and_then([&] { return listener.Listen(1); }); }));
  cma::CmId& active = client_.CreateId();
  ASSERT_TRUE(client_.Command([&] { return active.ResolveAddress({}, address, {}); }));
  client_.Await(CmEvent::kAddressResolved);
  ASSERT_TRUE(client_.Command([&] { return active.ResolveRoute(); }));
  client_.Await(CmEvent::kRouteResolved);

  ASSERT_TRUE(client_.Command([&] { return active.Connect({.qp_num = 1, .valid = 1}, {}); }));
  cma::CmId& passive = server_.Await(CmEvent::kConnectRequest);
  ASSERT_TRUE(server_.Command([&] { return passive.Accept({.qp_num = 2, .valid = 1}, {}, 1); }));
  client_.Await(CmEvent::kConnectResponse);
  ASSERT_TRUE(client_.Command([&] { return active.Confirm(); }));
  server_.Await(CmEvent::kEstablished);

  ASSERT_TRUE(client_.Command([&] { return active.Disconnect(); }));
  EXPECT_EQ(&server_.Await(CmEvent::kDisconnected), &passive);
}

}  // namespace
}  // namespace urxe::process
