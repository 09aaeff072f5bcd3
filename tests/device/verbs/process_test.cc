// The device lives inside the program: it must bear with fork, exit and signals, and stay out of
// the program's way.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

void ExpectTrafficFlows(Pair& pair) {
  const Region source = pair.client.RegisterFilled(16 * kPage);
  const Region target = pair.server.Register(16 * kPage);
  pair.client.Write(source, target);
  ASSERT_THAT(pair.client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(target, source));
}

void ExpectANewPairWorks() {
  Pair pair = ConnectedPair();
  ExpectTrafficFlows(pair);
}

// A process that offers a page, and then sleeps until its parent meets it again.
class Target : public Child {
 public:
  explicit Target(Endpoint& client) : Child(Serve) {
    Connect(client);
    page_ = Get<Slice>();
  }

  const Slice& page() const { return page_; }

 private:
  static void Serve(Channel& parent) {
    Endpoint server;
    const Region page = server.Register(kPage);
    parent.Connect(server);
    parent.Put<Slice>(page);
    parent.Meet();
  }

  Slice page_;
};

TEST(ForkTest, TheChildOpensAfreshAndTheParentGoesOn) {
  Pair pair = ConnectedPair();
  ExpectTrafficFlows(pair);

  Child child([](Channel& parent) {
    ExpectANewPairWorks();
    parent.Meet();
  });

  ExpectTrafficFlows(pair);
  child.Meet();
  EXPECT_EQ(child.Wait(), 0);
  ExpectTrafficFlows(pair);
}

TEST(ForkTest, TheChildAllocatesOnAnInheritedContext) {
  Pair pair = ConnectedPair();

  Child child([&](Channel&) {
    Pair own = ConnectedPair({.pd = Pd(pair.client.device())}, {.pd = pair.server.pd()});
    ExpectTrafficFlows(own);
  });

  EXPECT_EQ(child.Wait(), 0);
  ExpectTrafficFlows(pair);
}

TEST(ForkTest, TheChildTakesNoneOfTheParentsCompletionsOrEvents) {
  const Pd pd;
  const Owned<ibv_comp_channel> channel(ibv_create_comp_channel(pd.device().get()));
  Pair pair = ConnectedPair({.pd = pd, .cq = Cq(pd.device(), 4, channel.get())}, {});
  ASSERT_EQ(ibv_req_notify_cq(pair.client.cq().get(), 0), 0);
  pair.client.Post({.opcode = IBV_WR_RDMA_WRITE, .id = 1});
  ASSERT_TRUE(BecomesReadable(channel->fd));

  Child child([](Channel&) { ExpectANewPairWorks(); });

  ASSERT_EQ(child.Wait(), 0);
  EXPECT_TRUE(IsReadable(channel->fd));
  EXPECT_THAT(pair.client.NextCompletion(), Completes(1));
}

TEST(ForkTest, InTheMiddleOfTrafficLeavesNoLockHeld) {
  Pair pair = ConnectedPair();
  const std::jthread traffic([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ExpectTrafficFlows(pair);
  });

  for (int i = 0; i < 20; ++i) {
    ASSERT_EQ(Child([](Channel&) { ExpectANewPairWorks(); }).Wait(), 0);
  }
}

TEST(ForkTest, AChildUsesACqOfItsParent) {
  const Pd pd((Device()));
  const Pair of_parent = ConnectedPair({.pd = pd});
  Child child([&](Channel&) {
    Pair pair = ConnectedPair({.pd = pd, .cq = of_parent.server.cq()}, {.pd = pd});
    ExpectTrafficFlows(pair);
  });
  EXPECT_EQ(child.Wait(), 0);
}

TEST(ThreadsTest, WithTheirOwnCqsMoveDataWhileOthersRegisterMemory) {
  std::vector<Pair> pairs;
  while (pairs.size() < 6) pairs.push_back(ConnectedPair());
  std::vector<std::jthread> threads;
  threads.reserve(pairs.size());
  for (Pair& pair : pairs) {
    threads.emplace_back([&] {
      for (int i = 0; i < 100; ++i) ExpectTrafficFlows(pair);
    });
  }
}

// The receiver calls `leave` as soon as it has its message. From round to round, its QP is in each
// of the first `shards`.
void ExpectTheLastSendSucceeds(void (*leave)(), int shards = 1) {
  for (int round = 0; round < 25; ++round) {
    Child receiver([&](Channel& parent) {
      const std::vector<Endpoint> others(round % shards);
      Endpoint server;
      parent.Connect(server);
      ASSERT_EQ(server.TryReceive({}), 0);
      parent.Meet();
      while (!server.HasCompletion()) continue;
      leave();
    });
    Endpoint client;
    receiver.Connect(client);
    receiver.Meet();

    client.Post({IBV_WR_SEND});

    ASSERT_THAT(client.NextCompletion(), Succeeded()) << "round " << round;
  }
}

TEST(ExitTest, AReceiverThatExitsAtOnceHasAcknowledged) {
  ExpectTheLastSendSucceeds([] { _exit(0); });
}

TEST(ExitTest, AReceiverThatIsKilledAtOnceHasAcknowledged) {
  ExpectTheLastSendSucceeds([] { raise(SIGKILL); });
}

TEST(ExitTest, AReceiverThatIsKilledHasAcknowledgedOnAnyCq) {
  ExpectTheLastSendSucceeds([] { raise(SIGKILL); }, /*shards=*/4);
}

TEST(ExitTest, AProgramMayExitInTheMiddleOfTraffic) {
  Child child([](Channel&) {
    auto [client, server] = ConnectedPair();
    const Region source = client.Register(64 * kMiB);
    const Region target = server.Register(64 * kMiB);
    client.Write(source, target);
    exit(0);
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(ExitTest, AKilledPeerFailsOnlyItsOwnConnection) {
  Endpoint unlucky({.timeout = 10, .retry_count = 1});
  Endpoint lucky;
  Target victim(unlucky);
  const Target survivor(lucky);

  victim.Signal(SIGKILL);
  ASSERT_TRUE(WIFSIGNALED(victim.Wait()));
  Endpoint late;
  const Target successor(late);

  for (Endpoint* client : {&unlucky, &lucky, &late}) client->Post({IBV_WR_RDMA_WRITE});
  EXPECT_THAT(unlucky.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(lucky.NextCompletion(), Succeeded());
  EXPECT_THAT(late.NextCompletion(), Succeeded());
}

TEST(SleepTest, ATargetThatCallsNoVerbAnswers) {
  Endpoint client;
  const Target target(client);
  const Region source = client.RegisterFilled(kPage);
  const Region copy = client.Register(kPage);

  client.Write(source, target.page());
  client.Read(copy, target.page());

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(copy, source));
}

TEST(SleepTest, ATargetThatStopsPollingStillAnswers) {
  Child target([](Channel& parent) {
    Endpoint server;
    parent.Connect(server);
    for (int i = 0; i < 10'000; ++i) ASSERT_FALSE(server.HasCompletion());
    parent.Meet();
    parent.Meet();
  });
  Endpoint client;
  target.Connect(client);
  target.Meet();

  client.Post({IBV_WR_RDMA_READ});

  EXPECT_THAT(client.NextCompletion(), Succeeded());
}

TEST(SleepTest, ARequesterThatStopsPollingStillRetries) {
  Child receiver([](Channel& parent) {
    Endpoint server;
    parent.Connect(server);
    ASSERT_TRUE(server.device().CounterReaches("send_rnr_err", 1));
    parent.Meet();
    ASSERT_EQ(server.TryReceive({}), 0);
    EXPECT_THAT(server.NextCompletion(), Succeeded());
  });
  Endpoint client;
  receiver.Connect(client);
  for (int i = 0; i < 10'000; ++i) ASSERT_FALSE(client.HasCompletion());
  client.Post({IBV_WR_SEND});
  for (int i = 0; i < 10'000; ++i) ASSERT_FALSE(client.HasCompletion());

  receiver.Meet();

  EXPECT_EQ(receiver.Wait(), 0);
}

TEST(SleepTest, AStoppedPeerIsNotDead) {
  // Taken literally, this one try would be over in 8 microseconds.
  Endpoint client({.timeout = 1, .retry_count = 0});
  Target target(client);
  const Region old_value = client.Register(8);
  Endpoint clock({.timeout = 17, .retry_count = 0});
  clock.Connect(Endpoint().address());

  target.Stop();
  client.FetchAdd(old_value, target.page(), 1);
  clock.Post({IBV_WR_RDMA_WRITE});
  ASSERT_THAT(clock.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  target.Signal(SIGCONT);

  ASSERT_THAT(client.NextCompletion(), Succeeded());
  client.FetchAdd(old_value, target.page(), 1);
  ASSERT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(old_value.Word(), 1);
}

TEST(SleepTest, AStoppedPeerThatIsKilledIsDead) {
  Endpoint client({.timeout = 1, .retry_count = 0});
  Target target(client);
  target.Stop();
  client.Post({IBV_WR_RDMA_WRITE});
  target.Signal(SIGKILL);
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
}

TEST(ExitTest, AProcessEndsWithItsLastThread) {
  Child child([](Channel& parent) {
    // The first thread's stack is overwritten as it ends.
    static auto* line = new Channel(std::move(parent));
    static Pair* pair = new Pair(ConnectedPair());
    std::thread([] {
      line->Meet();
      ExpectTrafficFlows(*pair);
      std::atexit([] { _exit(testing::Test::HasFailure() ? 1 : 42); });
    }).detach();
    // Unwinding would close the channel, and be caught by GoogleTest.
    static ucontext_t bare;
    static std::array<char, 1 << 18> stack;
    getcontext(&bare);
    bare.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
    makecontext(
        &bare, [] { pthread_exit(nullptr); }, 0);
    setcontext(&bare);
  });
  child.Meet();
  EXPECT_EQ(child.Wait(), W_EXITCODE(42, 0));
}

TEST(PrivilegeTest, MayBeDroppedOnceTheDeviceIsOpen) {
  Child child([](Channel& parent) {
    const Pd pd;
    constexpr uid_t kNobody = 65534;
    const bool dropped = setuid(kNobody) == 0;
    parent.Put(dropped);
    if (!dropped) return;
    Endpoint server({.pd = pd});
    Region page = server.Register(kPage);
    page.mapping().Protect(PROT_READ);
    parent.Connect(server);
    parent.Put<Slice>(page);
    ExpectANewPairWorks();
    parent.Meet();
  });
  SKIP_IF(!child.Get<bool>(), "this process cannot become another user");
  Endpoint client;
  const Region result = client.Register(8);
  child.Connect(client);

  client.FetchAdd(result, child.Get<Slice>(), 1);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  child.Meet();
  EXPECT_EQ(child.Wait(), 0);
}

TEST(NumbersTest, ThoseOfAProcessThatHasEndedAreNotUsedAgainSoon) {
  std::set<uint32_t> used;
  for (int generation = 0; generation < 4; ++generation) {
    Child child([](Channel& parent) {
      const Pd pd;
      const Cq cq(pd.device(), 1);
      for (int i = 0; i < 500; ++i) parent.Put(CreateQpWith(pd, cq, IBV_QP_EX_WITH_SEND)->qp_num);
      raise(SIGKILL);
    });
    for (int i = 0; i < 500; ++i) EXPECT_TRUE(used.insert(child.Get<uint32_t>()).second);
    EXPECT_NE(child.Wait(), 0);
  }
}

uint64_t BlockedSignals(const std::filesystem::path& thread) {
  const std::string status = ReadFile(thread / "status");
  const std::string label = "SigBlk:";
  return std::stoull(status.substr(status.find(label) + label.size()), nullptr, 16);
}

TEST(SignalTest, TheEngineBlocksEverySignalButFaults) {
  const uint64_t before = BlockedSignals("/proc/thread-self");
  Pair pair = ConnectedPair();
  ExpectTrafficFlows(pair);

  int engines = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    if (thread.path().filename() == std::to_string(gettid())) continue;
    ++engines;
    // libc starts a thread with every signal blocked. One that has named itself is past that.
    ASSERT_TRUE(Eventually([&] { return ReadFile(thread.path() / "comm").starts_with("urxe-"); }));
    const uint64_t blocked = BlockedSignals(thread.path());
    for (int signal = 1; signal <= SIGRTMAX; ++signal) {
      const bool reserved = signal > SIGSYS && signal < SIGRTMIN;
      if (reserved || signal == SIGKILL || signal == SIGSTOP) continue;
      EXPECT_EQ((blocked >> (signal - 1) & 1) == 0, signal == SIGSEGV || signal == SIGBUS)
          << "signal " << signal;
    }
  }
  EXPECT_GE(engines, 1);
  EXPECT_EQ(BlockedSignals("/proc/thread-self"), before);
}

std::atomic<int> handled_signals;
int null_device = -1;

TEST(SignalTest, AHandlerMayWriteAndCloseWhileAVerbRuns) {
  Child child([](Channel&) {
    null_device = open("/dev/null", O_WRONLY);
    signal(SIGUSR1, [](int) {
      if (write(null_device, "x", 1) == 1 && close(dup(null_device)) == 0) ++handled_signals;
    });
    const std::jthread interrupter([victim = pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        pthread_kill(victim, SIGUSR1);
        usleep(20);
      }
    });

    while (handled_signals < 2000 && !testing::Test::HasFailure()) ExpectANewPairWorks();
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(HostTest, AProcessThatDoesNotUseRdmaGainsNoThreadOrDescriptor) {
  const auto inventory = [](const std::string& launcher) {
    const std::string shell = " sh -c 'cd /proc/$$; set -- task/*; echo $# threads, fd/* >&2'";
    const CapturedStderr output;
    EXPECT_EQ(system((launcher + shell).c_str()), 0);
    return output.Text();
  };

  EXPECT_EQ(inventory("env"), inventory("env -u LD_PRELOAD"));
}

TEST(HostTest, CallsThatSucceedKeepErrno) {
  Pair pair = ConnectedPair();
  const Fd null(open("/dev/null", O_WRONLY));

  errno = EDOM;
  const ssize_t written = write(null.get(), "x", 1);
  const int closed = close(dup(null.get()));
  const int closed_sysfs = close(open("/sys/class/infiniband", O_RDONLY));
  pair.client.Post({IBV_WR_RDMA_WRITE});
  while (!pair.client.HasCompletion()) continue;
  const bool idle = !pair.client.HasCompletion();
  const int after = errno;

  EXPECT_EQ(after, EDOM);
  EXPECT_TRUE(written == 1 && closed == 0 && closed_sysfs == 0 && idle);
}

TEST(HostTest, TheNumberOfAClosedContextIsAnOrdinaryDescriptorAgain) {
  const Fd file = TemporaryFile(0);
  const int number = Device().get()->cmd_fd;

  const Fd reused(fcntl(file.get(), F_DUPFD, number));

  ASSERT_EQ(reused.get(), number);
  EXPECT_EQ(write(number, "hello", 5), 5);
  EXPECT_EQ(lseek(file.get(), 0, SEEK_END), 5);
}

TEST(HostTest, FailuresAreQuietWithoutExplain) {
  const CapturedStderr errors;
  auto [client, server] = ConnectedPair();
  const Region page = client.Register(kPage);

  EXPECT_EQ(client.TryModify(client.ToInit()), EINVAL);
  client.Write(page, page.WithBadKey());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));

  EXPECT_EQ(errors.Text(), "");
}

TEST(ForkTest, TheProgramsOwnHandlersMayCallVerbs) {
  const int status = InFreshProcess([] {
    static ibv_context* context;
    constexpr auto kCallVerb = [] { EXPECT_EQ(CreationError(ibv_alloc_pd(context)), 0); };
    // Before the first use of RDMA, as a library's initialisation would.
    ASSERT_EQ(pthread_atfork(kCallVerb, kCallVerb, kCallVerb), 0);
    const Device device;
    context = device.get();

    EXPECT_EQ(Child([](Channel&) {}).Wait(), 0);
  });

  EXPECT_EQ(status, 0);
}

TEST(ForkTest, AChildThatClosesEverythingKeepsItsOwnDescriptors) {
  const Pair pair = ConnectedPair();

  Child child([](Channel&) {
    closefrom(STDERR_FILENO + 1);
    std::array<int, 32> own{};
    for (int& fd : own) fd = open("/dev/null", O_RDONLY);
    for (const int fd : own) EXPECT_EQ(close(fd), 0) << fd;
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(CancellationTest, WaitsUntilTheVerbHasReturned) {
  bool closed = false;

  std::thread([&] {
    ibv_device** devices = ibv_get_device_list(nullptr);
    ibv_context* context = ibv_open_device(devices[0]);
    ibv_cq* cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
    ibv_qp_init_attr attributes = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC};
    ibv_qp* qp = ibv_create_qp(ibv_alloc_pd(context), &attributes);
    pthread_cancel(pthread_self());
    closed = ibv_destroy_qp(qp) == 0;
    // The close of its descriptor stops the engine, and is itself a cancellation point.
    ibv_close_device(context);
  }).join();

  EXPECT_TRUE(closed);
  ExpectANewPairWorks();
}

TEST(SignalHandlerTest, AVerbThatInterruptsAPollDoesNotHang) {
  Child child([](Channel&) {
    const Pair pair = ConnectedPair();
    static ibv_context* context;
    static volatile sig_atomic_t calls;
    static volatile sig_atomic_t unexpected;
    context = pair.client.device().get();
    signal(SIGALRM, [](int) {
      ibv_port_attr port;
      const int error = ibv_query_port(context, kPort, &port);
      if (error != 0 && error != EDEADLK) unexpected = error;
      calls = calls + 1;
    });
    ualarm(500, 500);

    while (calls < 100) EXPECT_FALSE(pair.client.cq().Poll());

    ualarm(0, 0);
    EXPECT_EQ(unexpected, 0);
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(ResponderResourcesTest, OneReadTooManyFailsEveryTime) {
  auto [client, server] = ConnectedPair({.max_rd_atomic = 4}, {.max_dest_rd_atomic = 2});
  const Region local = client.Register(kMiB);
  const Region remote = server.Register(kMiB);
  const Request read{IBV_WR_RDMA_READ, {local.Part(0, 8)}, remote};

  client.PostAll({{IBV_WR_RDMA_READ, {local}, remote}, read});
  for (int i = 0; i < 2; ++i) ASSERT_THAT(client.NextCompletion(), Succeeded());
  client.PostAll({read, read, read});

  for (int i = 0; i < 2; ++i) ASSERT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
}

TEST(AckTest, ARequestCompletesBeforeItsAnswerArrives) {
  auto [client, server] = ConnectedPair();
  const Region question = client.RegisterFilled(8);
  const Region answer = server.RegisterFilled(8);

  for (int i = 0; i < 500; ++i) {
    client.Receive(question);
    server.Receive(answer);
    client.Send(question);
    ASSERT_EQ(server.NextCompletion().opcode, IBV_WC_RECV);
    server.Send(answer);

    ASSERT_EQ(client.NextCompletion().opcode, IBV_WC_SEND);
    ASSERT_EQ(client.NextCompletion().opcode, IBV_WC_RECV);
    ASSERT_THAT(server.NextCompletion(), Succeeded());
  }
}

}  // namespace
}  // namespace urxe::test
