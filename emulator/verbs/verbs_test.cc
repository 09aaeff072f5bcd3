// The device's rules and limits, and its queues. Nothing here starts an engine.
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <deque>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <linux/capability.h>

#include "emulator/net/memory_fabric.h"
#include "emulator/os/privilege.h"
#include "emulator/verbs/context.h"
#include "emulator/verbs/qp_transitions.h"

namespace urxe::verbs {
namespace {

using kabi::QpState;

template <typename T>
int ErrorOf(const Result<T>& result) {
  return result ? 0 : result.error().error;
}

bool Readable(const process::EventQueue& queue) {
  pollfd watched{queue.Socket(), POLLIN};
  return poll(&watched, 1, 0) == 1;
}

// Tests reduce the profile as they go: each limit is read when it is enforced.
class DeviceTest : public testing::Test {
 protected:
  Result<Created<CompletionQueue>> CreateCq(ib_uverbs_ex_create_cq request,
                                            kabi::CreateCqCommand extension = {}) {
    return context_.CreateCq(request, extension, channel_, setting_);
  }

  Result<QpCapacities> Creation(ib_uverbs_ex_create_qp request,
                                kabi::CreateQpCommand extension = {}) const {
    request.qp_type = static_cast<uint8_t>(kabi::QpType::kRc);
    return CheckCreation(request, extension, profile_, std::nullopt);
  }

  // A valid step to INIT, RTR or RTS, with no more attributes than it needs.
  static ib_uverbs_modify_qp StepTo(QpState state) {
    constexpr std::array<uint32_t, 4> kNeeded = {
        0, kabi::kQpPkeyIndex | kabi::kQpPort | kabi::kQpAccessFlags,
        kabi::kQpAv | kabi::kQpPathMtu | kabi::kQpDestQpn | kabi::kQpRqPsn |
            kabi::kQpMaxDestRdAtomic | kabi::kQpMinRnrTimer,
        kabi::kQpTimeout | kabi::kQpRetryCount | kabi::kQpRnrRetry | kabi::kQpSqPsn |
            kabi::kQpMaxRdAtomic};
    ib_uverbs_modify_qp request{.dest = {.is_global = 1, .port_num = 1},
                                .attr_mask = kabi::kQpState | kNeeded.at(static_cast<int>(state)),
                                .qp_state = static_cast<uint8_t>(state),
                                .path_mtu = kabi::kMtu256,
                                .port_num = 1};
    std::ranges::copy(wire::Address::LoopbackV4().bytes, request.dest.dgid);
    return request;
  }

  int Modify(QpState from, const ib_uverbs_modify_qp& request) const {
    return ErrorOf(CheckModification(request, kabi::QpType::kRc, from, device_.Port(1), device_));
  }

  std::unique_ptr<run::RunState> run_ = net::MemoryFabric::MakeRun();
  Profile& profile_ = run_->first_host.devices[0].profile;
  net::MemoryFabric fabric_;
  process::Process process_{run::RunDirectory{}, *run_, run_->first_host, fabric_};
  process::Device& device_ = *process_.DeviceBehind(0);
  std::shared_ptr<process::EventQueue> events_ =
      process::EventQueue::Create(process::EventQueue::Kind::kAsync).value();
  std::shared_ptr<process::EventQueue> channel_ =
      process::EventQueue::Create(process::EventQueue::Kind::kCompletions).value();
  QueueResources setting_{.async_events = events_};
  Context context_{{process_, device_}, /*unreachable=*/{}};
};

TEST_F(DeviceTest, ObjectsAreCountedAgainstTheProfile) {
  profile_.max_pd = profile_.max_mr = profile_.max_cq = 1;
  profile_.max_qp = 0;
  const uint32_t pd = context_.AllocateDomain().value();
  const uint32_t mr = context_.Register(pd, {}).value().handle;
  const uint32_t cq = CreateCq({.cqe = 1}).value().handle;

  EXPECT_EQ(ErrorOf(context_.AllocateDomain()), ENOMEM);
  EXPECT_EQ(ErrorOf(context_.Register(pd, {})), ENOMEM);
  EXPECT_EQ(ErrorOf(CreateCq({.cqe = 1})), ENOMEM);
  const ib_uverbs_ex_create_qp qp{.pd_handle = pd,
                                  .send_cq_handle = cq,
                                  .recv_cq_handle = cq,
                                  .qp_type = static_cast<uint8_t>(kabi::QpType::kRc)};
  EXPECT_EQ(ErrorOf(context_.CreateQp(qp, {}, setting_)), ENOMEM);

  EXPECT_EQ(ErrorOf(context_.Objects().Remove<ProtectionDomain>(pd)), EBUSY);
  EXPECT_EQ(ErrorOf(context_.Objects().Remove<MemoryRegion>(mr)), 0);
  EXPECT_EQ(ErrorOf(context_.Register(pd, {})), 0);
}

TEST_F(DeviceTest, CqsAreLimitedByTheProfile) {
  ASSERT_EQ(ErrorOf(CreateCq({.cqe = 11, .comp_vector = 2}, {.extended = 1})), 0);
  profile_.max_cqe = 10;
  profile_.num_comp_vectors = 2;
  profile_.Remove(Capability::kExtendedCq);
  // A context keeps the profile that it was opened with.
  Context later({process_, device_}, /*unreachable=*/{});
  const auto error_for = [&](ib_uverbs_ex_create_cq request, kabi::CreateCqCommand extension = {}) {
    return ErrorOf(later.CreateCq(request, extension, channel_, setting_));
  };

  EXPECT_EQ(error_for({.cqe = 10, .comp_vector = 1}), 0);
  EXPECT_EQ(error_for({.cqe = 11}), EINVAL);
  EXPECT_EQ(error_for({.cqe = 0}), EINVAL);
  EXPECT_EQ(error_for({.cqe = 1, .comp_vector = 2}), EINVAL);
  EXPECT_EQ(error_for({.cqe = 1}, {.extended = 1}), EOPNOTSUPP);
}

TEST_F(DeviceTest, QpCapacitiesReachTheProfilesLimitsAndNoFurther) {
  profile_.max_qp_wr = 100;
  profile_.max_sge = 3;
  profile_.max_inline_data = 200;

  const QpCapacities granted = Creation({.max_send_wr = 100,
                                         .max_recv_wr = 100,
                                         .max_send_sge = 3,
                                         .max_recv_sge = 3,
                                         .max_inline_data = 200})
                                   .value();
  EXPECT_EQ((std::array{granted.max_send_wr, granted.max_recv_wr, granted.max_send_sge,
                        granted.max_recv_sge, granted.max_inline_data}),
            (std::array{100U, 100U, 3U, 3U, 200U}));
  EXPECT_EQ(ErrorOf(Creation({.max_send_wr = 101})), EINVAL);
  EXPECT_EQ(ErrorOf(Creation({.max_recv_wr = 101})), EINVAL);
  EXPECT_EQ(ErrorOf(Creation({.max_send_sge = 4})), EINVAL);
  EXPECT_EQ(ErrorOf(Creation({.max_recv_sge = 4})), EINVAL);
  EXPECT_EQ(ErrorOf(Creation({.max_inline_data = 201})), EINVAL);
}

TEST_F(DeviceTest, CapabilityThatTheProfileLacksIsNeitherReportedNorGranted) {
  const auto with = [&](uint64_t operations) {
    return ErrorOf(Creation({}, {{.init_mask = kabi::kQpInitSendOps}, operations}));
  };
  constexpr uint64_t kFlags =
      kabi::kDeviceAtomicWrite | kabi::kDeviceFlushGlobal | kabi::kDeviceFlushPersistent;
  ASSERT_EQ(with(kabi::kOpFlush | kabi::kOpAtomicWrite), 0);
  ASSERT_EQ(device_.Query().device_cap_flags_ex & kFlags, kFlags);
  ASSERT_EQ(device_.Query().base.atomic_cap, kabi::kAtomicHca);

  profile_.Remove(Capability::kAtomicWrite | Capability::kAtomics | Capability::kFlushPersistent);
  EXPECT_EQ(with(kabi::kOpFlush), 0);
  EXPECT_EQ(with(kabi::kOpFlush | kabi::kOpAtomicWrite), EOPNOTSUPP);
  EXPECT_EQ(device_.Query().device_cap_flags_ex & kFlags, kabi::kDeviceFlushGlobal);
  EXPECT_EQ(device_.Query().base.atomic_cap, kabi::kAtomicNone);

  profile_.Remove(Capability::kWrApi);
  EXPECT_EQ(with(0), EOPNOTSUPP);
}

TEST_F(DeviceTest, QpAttributesAreLimitedByTheProfile) {
  profile_.max_mtu = 3;
  profile_.max_qp_rd_atom = 4;
  profile_.max_qp_init_rd_atom = 2;
  const auto to_rtr = [&](uint8_t mtu, uint8_t credits) {
    ib_uverbs_modify_qp request = StepTo(QpState::kRtr);
    request.path_mtu = mtu;
    request.max_dest_rd_atomic = credits;
    return Modify(QpState::kInit, request);
  };
  const auto to_rts = [&](uint8_t credits) {
    ib_uverbs_modify_qp request = StepTo(QpState::kRts);
    request.max_rd_atomic = credits;
    return Modify(QpState::kRtr, request);
  };

  EXPECT_EQ(to_rtr(3, 4), 0);
  EXPECT_EQ(to_rtr(4, 4), EINVAL);
  EXPECT_EQ(to_rtr(3, 5), EINVAL);
  EXPECT_EQ(to_rts(2), 0);
  EXPECT_EQ(to_rts(3), EINVAL);
  EXPECT_EQ(device_.QueryPort(1).value().active_mtu, 3);
}

TEST_F(DeviceTest, EachStepNeedsAllItsAttributesAndTheStateBeforeIt) {
  for (const auto& [from, to] : {std::pair{QpState::kReset, QpState::kInit},
                                 {QpState::kInit, QpState::kRtr},
                                 {QpState::kRtr, QpState::kRts}}) {
    ib_uverbs_modify_qp request = StepTo(to);
    EXPECT_EQ(Modify(from, request), 0);
    EXPECT_EQ(Modify(QpState::kError, request), EINVAL);
    const uint32_t mask = request.attr_mask;
    for (uint32_t bit = 1; bit <= mask; bit <<= 1) {
      request.attr_mask = mask & ~bit;
      EXPECT_EQ(Modify(from, request), (mask & bit) != 0 ? EINVAL : 0) << bit;
    }
    request.attr_mask = mask | kabi::kQpQkey;
    EXPECT_EQ(Modify(from, request), EINVAL);
  }
}

TEST_F(DeviceTest, ControlledQkeyNeedsPrivilege) {
  const auto give = [&](uint32_t qkey) {
    return ErrorOf(CheckModification({.attr_mask = kabi::kQpQkey, .qkey = qkey}, kabi::QpType::kUd,
                                     QpState::kInit, device_.Port(1), device_));
  };
  EXPECT_EQ(give(0x80000000), HasPrivilege(CAP_NET_RAW) ? 0 : EPERM);

  // Privileges are a thread's own.
  std::thread([&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
    const std::array<__user_cap_data_struct, 2> none{};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    EXPECT_EQ(give(0x7fffffff), 0);
    EXPECT_EQ(give(0x80000000), EPERM);
  }).join();
}

TEST_F(DeviceTest, EventQueueIsReadableWhileItHoldsEventsHoweverMany) {
  process::EventQueue::Source kept{1};
  process::EventQueue::Source destroyed{2};
  constexpr uint32_t kEvents = 2000;  // More than its socket takes.
  for (uint32_t i = 0; i < kEvents; ++i) {
    events_->Push({&destroyed, i});
    events_->Push({&kept, i});
  }
  events_->Forget(destroyed);

  for (uint32_t i = 0; i < kEvents; ++i) {
    ASSERT_TRUE(Readable(*events_));
    ASSERT_EQ(events_->Pop().value().type, i);
  }
  EXPECT_FALSE(Readable(*events_));
  EXPECT_FALSE(events_->Pop());
  EXPECT_EQ(kept.reported, kEvents);
  EXPECT_EQ(destroyed.reported, 0);
}

TEST_F(DeviceTest, EventQueueForgetsEventsInItsSocketAndBehindIt) {
  std::vector<process::EventQueue::Source> sources(3000);
  for (uint32_t i = 0; i < sources.size(); ++i) events_->Push({&sources[i], i});

  for (size_t i = sources.size(); i-- > 0;) {
    if (i % 3 != 0) events_->Forget(sources[i]);
  }

  for (uint32_t i = 0; i < sources.size(); i += 3) {
    ASSERT_TRUE(Readable(*events_));
    ASSERT_EQ(events_->Pop().value().type, i);
  }
  EXPECT_FALSE(events_->Pop());
}

TEST_F(DeviceTest, LockThatAPollerHeldAtTheForkIsFreeInTheChild) {
  std::mutex polling;
  process_.FreeInChild(polling);
  polling.lock();

  const pid_t child = fork();
  if (child == 0) {
    process_.AfterForkInChild();
    _exit(polling.try_lock() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  polling.unlock();
  process_.Forget(polling);

  EXPECT_EQ(status, 0);
}

TEST_F(DeviceTest, ACqDropsJustTheCompletionsOfTheQpsThatLeave) {
  struct Qp {
    QueueSlots slots{"send queue"};
    CompletionQueue::Chain chain;
  };
  std::array<Qp, 5> qps;
  CompletionQueue& cq = *CreateCq({.cqe = 15}).value().object;
  std::deque<std::pair<uint64_t, Qp*>> waiting;
  std::mt19937 random(1);
  for (uint64_t step = 0; step < 20'000; ++step) {
    Qp& qp = qps.at(random() % qps.size());
    const auto is_its = [&](const auto& each) { return each.second == &qp; };
    const uint32_t choice = random() % 20;
    if (choice == 0) {
      ASSERT_TRUE(cq.Resize(15 + random() % 20, setting_.rings));
    } else if (choice < 4) {
      cq.Forget(qp.chain);
      std::erase_if(waiting, is_its);
    } else if (choice < 6) {
      std::array<ib_uverbs_wc, 3> polled{};
      const uint32_t count = cq.Poll<ib_uverbs_wc>(polled);
      ASSERT_EQ(count, std::min(waiting.size(), polled.size()));
      for (uint32_t i = 0; i < count; ++i, waiting.pop_front())
        ASSERT_EQ(polled.at(i).wr_id, waiting.front().first);
    } else if (waiting.size() < 15) {
      qp.slots.Take(1);
      ASSERT_TRUE(cq.Push({.wr_id = step}, {&qp.slots, &qp.chain, 1}, /*solicited=*/false));
      waiting.emplace_back(step, &qp);
    }
    ASSERT_EQ(cq.Waiting(), waiting.size());
    ASSERT_EQ(qp.slots.InUse(), std::ranges::count_if(waiting, is_its));
  }
}

TEST_F(DeviceTest, CompletionsCrossThreadsOnceAndInOrder) {
  constexpr uint64_t kCompletions = 5000;
  CompletionQueue& cq = *CreateCq({.cqe = kCompletions}).value().object;
  QueueSlots slots("send queue");
  std::thread producer([&] {
    for (uint64_t id = 0; id < kCompletions; ++id) {
      const process::ProcessLock::Held held(process_.Lock());
      EXPECT_TRUE(cq.Push({.wr_id = id}, {&slots, nullptr, 1}, /*solicited=*/false));
    }
  });
  for (uint64_t next = 0; next < kCompletions;) {
    std::array<ib_uverbs_wc, 7> polled{};
    for (const auto& one : std::span(polled).first(cq.Poll<ib_uverbs_wc>(polled)))
      EXPECT_EQ(one.wr_id, next++);
  }
  producer.join();
}

}  // namespace
}  // namespace urxe::verbs
