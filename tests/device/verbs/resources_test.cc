// What the device costs, and how it does under the limits of an ordinary account.
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <set>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr ibv_qp_cap kTiny = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1};

std::vector<int> NumbersIn(const char* directory) {
  std::vector<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  return numbers;
}

size_t Descriptors() { return NumbersIn("/proc/self/fd").size(); }

size_t Threads() { return NumbersIn("/proc/self/task").size(); }

size_t Mappings() {
  const std::string maps = ReadFile("/proc/self/maps");
  return std::count(maps.begin(), maps.end(), '\n');
}

size_t ResidentBytes() {
  const std::string pages = ReadFile("/proc/self/statm");
  return std::stoul(pages.substr(pages.find(' '))) * getpagesize();
}

void SetLimit(int resource, rlim_t value) {
  rlimit limit = {};
  Check(getrlimit(resource, &limit) == 0, "getrlimit");
  limit.rlim_cur = limit.rlim_max = std::min(value, limit.rlim_max);
  Check(setrlimit(resource, &limit) == 0, "setrlimit");
}

void ConnectWriteAndDisconnect(const Options& options) {
  auto [client, server] = ConnectedPair(options);
  const Region source = client.RegisterFilled(8);
  const Region target = server.Register(8);
  client.Write(source, target);
  ASSERT_THAT(client.NextCompletion(), Succeeded());
  ASSERT_EQ(target.Word(), source.Word());
}

void ExpectNoGrowth(int rounds, const Options& options) {
  // The allocator may take a few mappings at any time. A leak takes one in each round.
  constexpr size_t kSpareMappings = 8;
  for (int i = 0; i < 10; ++i) ConnectWriteAndDisconnect(options);
  const size_t descriptors = Descriptors();
  const size_t threads = Threads();
  const size_t mappings = Mappings();
  const size_t resident = ResidentBytes();

  for (int i = 0; i < rounds; ++i) ASSERT_NO_FATAL_FAILURE(ConnectWriteAndDisconnect(options));

  EXPECT_TRUE(Eventually([&] { return Descriptors() <= descriptors; })) << Descriptors();
  EXPECT_TRUE(Eventually([&] { return Threads() <= threads; })) << Threads();
  EXPECT_LE(Mappings(), mappings + kSpareMappings);
  EXPECT_LE(ResidentBytes(), resident + 4 * kMiB);
}

TEST(GrowthTest, NoneInFiveThousandConnections) { ExpectNoGrowth(5000, {.pd = Pd()}); }

TEST(GrowthTest, NoneFromOpeningAndClosingTheDevice) { ExpectNoGrowth(300, {}); }

// Leaves an object of each further kind in a context, each held by another.
void AbandonObjects() {
  const Device device;
  ibv_pd* pd = CheckCreated(ibv_alloc_pd(device.get()), "ibv_alloc_pd");
  ibv_cq* cq = CheckCreated(ibv_create_cq(device.get(), 1, nullptr, nullptr, 0), "ibv_create_cq");
  ibv_srq_init_attr queue = {.attr = {.max_wr = 1, .max_sge = 1}};
  ibv_qp_init_attr attributes = {.send_cq = cq,
                                 .recv_cq = cq,
                                 .srq = CheckCreated(ibv_create_srq(pd, &queue), "ibv_create_srq"),
                                 .qp_type = IBV_QPT_UD};
  ibv_qp* qp = CheckCreated(ibv_create_qp(pd, &attributes), "ibv_create_qp");
  const ibv_gid group = GidOf("::ffff:239.7.0.0");
  CheckError(ibv_attach_mcast(qp, &group, 0), "ibv_attach_mcast");
  CheckCreated(ibv_alloc_mw(pd, IBV_MW_TYPE_1), "ibv_alloc_mw");
  if (IsStockProvider()) return;
  ibv_alloc_dm_attr all = {.length = device.Attributes().max_dm_size};
  ibv_dm* dm = CheckCreated(ibv_alloc_dm(device.get(), &all), "ibv_alloc_dm");
  CheckCreated(ibv_reg_dm_mr(pd, dm, 0, 8, IBV_ACCESS_ZERO_BASED), "ibv_reg_dm_mr");
}

TEST(GrowthTest, ClosingAContextGivesBackItsGroupsAndItsDeviceMemory) {
  const Device staying;
  AbandonObjects();
  const size_t descriptors = Descriptors();

  for (int i = 0; i <= staying.Limits().max_mcast_qp_attach; ++i) AbandonObjects();

  EXPECT_TRUE(Eventually([&] { return Descriptors() <= descriptors; })) << Descriptors();
}

TEST(GrowthTest, ClosingAContextFreesWhatWasLeftInIt) {
  Endpoint client({.timeout = 10, .retry_count = 2});
  {
    const Device device;
    ibv_pd* pd = CheckCreated(ibv_alloc_pd(device.get()), "ibv_alloc_pd");
    ibv_cq* cq = CheckCreated(ibv_create_cq(device.get(), 1, nullptr, nullptr, 0), "ibv_create_cq");
    ibv_qp_init_attr attributes = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC};
    ibv_qp* qp = CheckCreated(ibv_create_qp(pd, &attributes), "ibv_create_qp");
    for (Transition step : {client.ToInit(), client.ToRtr(client.address())}) {
      ASSERT_EQ(ibv_modify_qp(qp, &step.attributes, step.mask), 0);
    }
    client.Connect({device.Gid(), qp->qp_num, 0});
    client.Post({IBV_WR_RDMA_WRITE});
    ASSERT_THAT(client.NextCompletion(), Succeeded());
  }

  client.Post({IBV_WR_RDMA_WRITE});

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
}

// `create` must succeed `limit` times, however often it has failed, and again after a destruction.
template <typename Create>
void ExpectLimit(int limit, const Create& create) {
  std::vector<Owned<std::remove_pointer_t<decltype(create())>>> objects;
  objects.reserve(limit);
  for (int i = 0; i < limit; ++i) objects.emplace_back(CheckCreated(create(), "below the limit"));

  EXPECT_EQ(CreationError(create()), ENOMEM);
  EXPECT_EQ(CreationError(create()), ENOMEM);
  objects.pop_back();
  EXPECT_EQ(CreationError(create()), 0);
}

// These take seconds, and no provider has a part in them.
class LargeCountTest : public testing::Test {
 protected:
  void SetUp() override { SKIP_IF(IsStockProvider(), "one provider is enough"); }
};

TEST_F(LargeCountTest, AddressHandles) {
  const Endpoint endpoint;
  ibv_ah_attr route = endpoint.RouteTo(endpoint.address().gid);
  ibv_ah_attr invalid = endpoint.RouteTo(ibv_gid{});
  ASSERT_EQ(CreationError(ibv_create_ah(endpoint.pd().get(), &invalid)), EINVAL);

  ExpectLimit(endpoint.device().Limits().max_ah,
              [&] { return ibv_create_ah(endpoint.pd().get(), &route); });
}

TEST_F(LargeCountTest, Windows) {
  const Pd pd;
  ASSERT_EQ(CreationError(ibv_alloc_mw(pd.get(), static_cast<ibv_mw_type>(3))), EINVAL);

  ExpectLimit(pd.device().Limits().max_mw, [&] { return ibv_alloc_mw(pd.get(), IBV_MW_TYPE_2); });
}

TEST_F(LargeCountTest, SharedReceiveQueues) {
  const Pd pd;
  ibv_srq_init_attr invalid = {};
  ASSERT_EQ(CreationError(ibv_create_srq(pd.get(), &invalid)), EINVAL);

  ExpectLimit(pd.device().Limits().max_srq, [&] {
    ibv_srq_init_attr attributes = {.attr = {.max_wr = 1, .max_sge = 1}};
    return ibv_create_srq(pd.get(), &attributes);
  });
}

ibv_gid Group(int number) {
  ibv_gid gid = GidOf("::ffff:239.7.0.0");
  gid.raw[14] = number >> 8;
  gid.raw[15] = number;
  return gid;
}

TEST(CountTest, MulticastGroups) {
  const Endpoint member({.type = IBV_QPT_UD});
  const int limit = member.device().Limits().max_mcast_grp;
  const size_t descriptors = Descriptors();
  for (int i = 0; i < limit; ++i) ASSERT_EQ(member.TryAttach(Group(i)), 0) << i;

  EXPECT_EQ(member.TryAttach(Group(limit)), ENOMEM);
  EXPECT_EQ(member.TryAttach(Group(0)), 0) << "it is a member already";
  EXPECT_EQ(member.TryDetach(Group(0)), 0);
  EXPECT_EQ(member.TryAttach(Group(limit)), 0);

  for (int i = 1; i <= limit; ++i) ASSERT_EQ(member.TryDetach(Group(i)), 0) << i;
  // The first group may bring a few descriptors that stay.
  EXPECT_TRUE(Eventually([&] { return Descriptors() <= descriptors + 2; })) << Descriptors();
}

TEST(CountTest, MembersOfAGroup) {
  const Pd pd;
  const int limit = pd.device().Limits().max_mcast_qp_attach;
  std::vector<Endpoint> members;
  for (int i = 0; i <= limit; ++i)
    members.emplace_back(Options{.type = IBV_QPT_UD, .pd = pd, .capacity = kTiny});
  for (int i = 0; i < limit; ++i) ASSERT_EQ(members[i].TryAttach(Group(0)), 0) << i;

  EXPECT_EQ(members[limit].TryAttach(Group(0)), ENOMEM);
  EXPECT_EQ(members[0].TryDetach(Group(0)), 0);
  EXPECT_EQ(members[limit].TryAttach(Group(0)), 0);

  for (int i = 1; i <= limit; ++i) ASSERT_EQ(members[i].TryDetach(Group(0)), 0) << i;
}

// Connects them all, then has each carry a WRITE.
void ExpectAllWorkAtOnce(size_t connections) {
  const Pd pd;
  const Cq cq(pd.device(), static_cast<int>(connections));
  const Region source(pd, Mapping(8 * connections));
  const Region target(pd, Mapping(8 * connections));
  source.Fill();
  std::vector<Pair> pairs;
  std::set<uint32_t> numbers;
  for (size_t i = 0; i < connections; ++i) {
    pairs.push_back(ConnectedPair({.pd = pd, .cq = cq, .capacity = kTiny}));
    numbers.insert({pairs[i].client.qp()->qp_num, pairs[i].server.qp()->qp_num});
  }

  for (size_t i = 0; i < connections; ++i) {
    pairs[i].client.Write(source.Part(8 * i, 8), target.Part(8 * i, 8));
  }

  for (size_t i = 0; i < connections; ++i) ASSERT_THAT(cq.Next(), Succeeded());
  EXPECT_TRUE(SameBytes(target, source));
  EXPECT_EQ(numbers.size(), 2 * connections);
}

TEST(ScaleTest, AThousandConnectionsFitInTheUsualDescriptorLimit) {
  Child child([](Channel&) {
    SetLimit(RLIMIT_NOFILE, 1024);
    ExpectAllWorkAtOnce(1000);
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(ScaleTest, MoreQpsThanOneRangeOfNumbersHolds) { ExpectAllWorkAtOnce(16'384 / 2 + 100); }

TEST(ScaleTest, NoneOfAThousandBusyQpsStarves) {
  constexpr size_t kQps = 1000;
  constexpr size_t kFairShare = 10;
  const Pd pd;
  const Cq cq(pd.device(), 2 * kQps);
  std::vector<Pair> pairs;
  pairs.reserve(kQps);
  for (size_t i = 0; i < kQps; ++i) pairs.push_back(ConnectedPair({.pd = pd, .cq = cq}));
  const Region memory = pairs.front().client.Register(kMiB / 8);
  const auto write = [&](size_t qp) {
    pairs[qp].client.Post(
        {IBV_WR_RDMA_WRITE, {memory.Part(0, kMiB / 16)}, memory.Part(kMiB / 16, kMiB / 16), qp});
  };
  for (size_t i = 0; i < 2 * kQps; ++i) write(i / 2);

  std::vector<size_t> completed(kQps);
  for (size_t i = 0; i < kFairShare * kQps; ++i) {
    const ibv_wc completion = cq.Next();
    ASSERT_THAT(completion, Succeeded());
    ++completed.at(completion.wr_id);
    write(completion.wr_id);
  }

  EXPECT_GE(std::ranges::min(completed), kFairShare / 2);
  for (size_t i = 0; i < 2 * kQps; ++i) ASSERT_THAT(cq.Next(), Succeeded());
}

TEST(ScaleTest, RegistrationLocksNoMemory) {
  Child child([](Channel&) {
    SetLimit(RLIMIT_MEMLOCK, 64 * 1024);
    auto [client, server] = ConnectedPair();
    const Region source = client.RegisterFilled(200'016);
    const Region target = server.Register(200'016);

    client.Write(source, target);

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    // The limit does not bind root, so ask what counts against it.
    EXPECT_THAT(ReadFile("/proc/self/status"), testing::ContainsRegex("VmLck:\\s+0 kB"));
  });

  EXPECT_EQ(child.Wait(), 0);
}

// The usual net.core.rmem_max.
void ShrinkSocketBuffers() {
  constexpr int kBytes = 212'992;
  int shrunk = 0;
  for (const int fd : NumbersIn("/proc/self/fd")) {
    int protocol = 0;
    socklen_t size = sizeof(protocol);
    if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_UDP &&
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &kBytes, sizeof(kBytes)) == 0) {
      ++shrunk;
    }
  }
  EXPECT_GT(shrunk, 0);
}

// Both processes run this: on each of several QPs, write to the other and read it back.
void ExchangeThroughSmallBuffers(Channel& other, ibv_mtu mtu) {
  constexpr size_t kQps = 8;
  constexpr size_t kSize = 2 * kMiB;
  constexpr size_t kRounds = 4;
  const Pd pd;
  const Region source(pd, Mapping(kQps * kSize));
  const Region copy(pd, Mapping(kQps * kSize));
  const Region offered(pd, Mapping(kQps * kSize));
  source.Fill(getpid());
  std::vector<Endpoint> endpoints;
  endpoints.reserve(kQps);
  for (size_t i = 0; i < kQps; ++i) endpoints.emplace_back(Options{.pd = pd, .mtu = mtu});
  ShrinkSocketBuffers();
  for (Endpoint& endpoint : endpoints) other.Connect(endpoint);
  other.Put<Slice>(offered);
  const auto target = other.Get<Slice>();

  for (size_t i = 0; i < kQps * kRounds; ++i) {
    const size_t offset = i % kQps * kSize;
    endpoints[i % kQps].Write(source.Part(offset, kSize), target.Part(offset, kSize));
    endpoints[i % kQps].Read(copy.Part(offset, kSize), target.Part(offset, kSize));
  }

  for (size_t i = 0; i < 2 * kQps * kRounds; ++i) {
    ASSERT_THAT(endpoints[i % kQps].NextCompletion(), Succeeded());
  }
  EXPECT_TRUE(SameBytes(copy, source));
  other.Meet();
}

TEST(ScaleTest, BulkTrafficFitsThroughASmallSocketBuffer) {
  for (const ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_4096}) {
    Child peer([&](Channel& parent) { ExchangeThroughSmallBuffers(parent, mtu); });

    ExchangeThroughSmallBuffers(peer, mtu);

    EXPECT_EQ(peer.Wait(), 0);
  }
}

// Nothing repeats a lost message here, so the sender must not outrun the receiver's socket.
class BurstTest : public testing::TestWithParam<ibv_qp_type> {
 protected:
  static constexpr uint32_t kMessages = 4000;

  // UD's are one packet each.
  static size_t MessageSize() { return GetParam() == IBV_QPT_UD ? kPage : 3 * kPage; }

  static Endpoint NewEndpoint() {
    return Endpoint(
        {.type = GetParam(), .capacity = {kMessages, kMessages, 1, 1}, .mtu = IBV_MTU_4096});
  }

  static void PostBurst(Endpoint& sender, const Slice& source) {
    std::vector<Request> burst(kMessages, {IBV_WR_SEND_WITH_IMM, {source}});
    for (uint32_t i = 0; i < kMessages; ++i) burst[i].immediate = i;
    sender.PostAll(burst);
  }

  static void ExpectBurstCompletes(const Endpoint& sender) {
    for (uint32_t i = 0; i < kMessages; ++i) ASSERT_THAT(sender.NextCompletion(), Succeeded());
  }

  static void ReceiveBurst(Channel& parent) {
    Endpoint receiver = NewEndpoint();
    const Region buffer = receiver.Register(kGrh + MessageSize());
    ShrinkSocketBuffers();
    parent.Connect(receiver);
    for (uint32_t i = 0; i < kMessages; ++i) receiver.Receive(buffer);
    parent.Meet();
    for (uint32_t i = 0; i < kMessages; ++i) {
      const ibv_wc received = receiver.NextCompletion();
      ASSERT_THAT(received, Succeeded());
      ASSERT_EQ(ntohl(received.imm_data), i);
    }
  }

  BurstTest() {
    receiver_.Connect(sender_);
    receiver_.Meet();
  }

  Child receiver_{ReceiveBurst};
  Endpoint sender_ = NewEndpoint();
  const Region source_ = sender_.Register(MessageSize());
};

INSTANTIATE_TEST_SUITE_P(, BurstTest, testing::Values(IBV_QPT_UC, IBV_QPT_UD), TypeName);

TEST_P(BurstTest, ArrivesWhole) {
  PostBurst(sender_, source_);

  ExpectBurstCompletes(sender_);
  EXPECT_EQ(receiver_.Wait(), 0);
}

TEST_P(BurstTest, GoesOnWhileTheSenderCallsNoVerb) {
  PostBurst(sender_, source_);

  EXPECT_EQ(receiver_.Wait(), 0);
}

TEST_P(BurstTest, AStoppedReceiverDoesNotHoldTheSenderForEver) {
  receiver_.Stop();

  PostBurst(sender_, source_);

  ExpectBurstCompletes(sender_);
}

TEST_P(BurstTest, NorDoesADeadOne) {
  receiver_.Signal(SIGKILL);
  ASSERT_NE(receiver_.Wait(), 0);

  PostBurst(sender_, source_);

  ExpectBurstCompletes(sender_);
}

// As on a kernel or in a sandbox without UDP_SEGMENT and UDP_GRO.
void RefuseUdpOptions() {
  std::array<sock_filter, 7> rules = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsockopt, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setsockopt, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_UDP, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOPROTOOPT),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {rules.size(), rules.data()};
  Check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
        "installing a seccomp filter");
}

TEST(ScaleTest, BulkTrafficNeedsNoSegmentationOffload) {
  Child peer([](Channel& parent) {
    RefuseUdpOptions();
    ExchangeThroughSmallBuffers(parent, IBV_MTU_4096);
  });

  ExchangeThroughSmallBuffers(peer, IBV_MTU_4096);

  EXPECT_EQ(peer.Wait(), 0);
}

// The state and the context switches of every other thread.
std::string ActivityOfOtherThreads() {
  std::string activity;
  for (const int thread : NumbersIn("/proc/self/task")) {
    if (thread == gettid()) continue;
    const std::string status = ReadFile("/proc/self/task/" + std::to_string(thread) + "/status");
    activity += status.substr(status.find("State:"), 16);
    activity += status.substr(status.find("voluntary_ctxt_switches"));
  }
  return activity;
}

TEST(IdleTest, TheEngineFallsAsleepAndStaysSo) {
  auto [client, server] = ConnectedPair();
  ASSERT_EQ(server.TryReceive({}), 0);
  client.Post({IBV_WR_RDMA_WRITE});
  ASSERT_THAT(client.NextCompletion(), Succeeded());

  EXPECT_TRUE(Eventually([] {
    const std::string before = ActivityOfOtherThreads();
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    return ActivityOfOtherThreads() == before && before.find("running") == std::string::npos;
  }));
}

TEST(IdleTest, TheDeviceAddsUnderTenMegabytes) {
  const int status = InFreshProcess([] {
    const size_t before = ResidentBytes();

    auto [client, server] = ConnectedPair();
    client.Post({IBV_WR_RDMA_WRITE});
    ASSERT_THAT(client.NextCompletion(), Succeeded());

    EXPECT_LT(ResidentBytes(), before + 10 * kMiB);
  });
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace urxe::test
