// Registered memory can vanish unseen, it is watched, and it is written back to files.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

using testing::AnyOf;

// What no pin helps against.
enum class Loss { kProtectedOnDemand, kTruncated };

// A region whose second half, or all of it, has been taken away after registration.
class Fragile {
 public:
  static constexpr size_t kSize = 4 * kPage;

  Fragile(const Endpoint& owner, Loss loss)
      : region_(owner.pd(), Mapping(file_, kSize),
                loss == Loss::kProtectedOnDemand ? kOnDemand : kReadWrite) {
    if (loss == Loss::kProtectedOnDemand) region_.mapping().Protect(PROT_NONE);
    if (loss == Loss::kTruncated) Check(ftruncate(file_.get(), kSize / 2) == 0, "ftruncate");
  }

  const Slice& slice() const { return region_; }

 private:
  Fd file_ = TemporaryFile(kSize);
  Region region_;
};

// Posts a request that ends at the last byte of both slices, and returns its completion.
ibv_wc Attempt(Pair& pair, ibv_wr_opcode opcode, const Slice& local, const Slice& remote) {
  const bool is_message =
      opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_READ;
  const size_t size = is_message ? local.size : 8;
  if (opcode == IBV_WR_SEND) pair.server.Receive(remote);
  pair.client.Post(
      {opcode, {local.Part(local.size - size, size)}, remote.Part(remote.size - size, size)});
  return pair.client.NextCompletion();
}

void ExpectLocalError(ibv_wr_opcode opcode, Loss loss) {
  Pair pair = ConnectedPair();
  const Fragile local(pair.client, loss);
  const Region remote = pair.server.Register(Fragile::kSize);

  EXPECT_THAT(Attempt(pair, opcode, local.slice(), remote), HasStatus(IBV_WC_LOC_PROT_ERR));
}

void ExpectRemoteError(ibv_wr_opcode opcode, Loss loss) {
  Pair pair = ConnectedPair();
  const Region local = pair.client.Register(Fragile::kSize);
  const Fragile remote(pair.server, loss);

  EXPECT_THAT(Attempt(pair, opcode, local, remote.slice()),
              AnyOf(HasStatus(IBV_WC_REM_ACCESS_ERR), HasStatus(IBV_WC_REM_OP_ERR)));
  EXPECT_TRUE(pair.server.Reaches(IBV_QPS_ERR));
}

void ExpectLossesAreSurvived() {
  for (const Loss loss : {Loss::kProtectedOnDemand, Loss::kTruncated}) {
    ExpectLocalError(IBV_WR_RDMA_WRITE, loss);
    ExpectRemoteError(IBV_WR_RDMA_WRITE, loss);
  }
}

class LostMemoryTest : public testing::TestWithParam<Loss> {};

std::string LossName(const testing::TestParamInfo<Loss>& test) {
  constexpr const char* kNames[] = {"ProtectedOnDemand", "Truncated"};
  return kNames[static_cast<int>(test.param)];
}

INSTANTIATE_TEST_SUITE_P(, LostMemoryTest,
                         testing::Values(Loss::kProtectedOnDemand, Loss::kTruncated), LossName);

TEST_P(LostMemoryTest, AtTheRequester) {
  for (const ibv_wr_opcode opcode :
       {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    SCOPED_TRACE(NameOf(opcode));
    ExpectLocalError(opcode, GetParam());
  }
}

TEST_P(LostMemoryTest, AtTheResponder) {
  for (const ibv_wr_opcode opcode :
       {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
        IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_WRITE}) {
    SCOPED_TRACE(NameOf(opcode));
    ExpectRemoteError(opcode, GetParam());
  }
}

TEST(FaultTest, AfterARawSystemCallIsSurvived) {
  Child child([](Channel&) {
    auto [client, server] = ConnectedPair();
    const Region source = client.Register(8);
    const Region target = server.Register(kPage);
    // From the second on, a request allocates nothing that could fill the hole.
    client.Write(source, target);
    ASSERT_THAT(client.NextCompletion(), Succeeded());
    ASSERT_EQ(syscall(SYS_munmap, target.data, kPage), 0);

    client.Write(source, target);

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
    _exit(testing::Test::HasFailure() ? 1 : 0);
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(FaultTest, OnTheEngineThreadIsSurvived) {
  Child target([](Channel& parent) {
    Endpoint server;
    const Fragile memory(server, Loss::kTruncated);
    parent.Connect(server);
    parent.Put(memory.slice().Part(Fragile::kSize - 8, 8));
    parent.Meet();
  });
  Endpoint client;
  const Region source = client.Register(8);
  target.Connect(client);

  client.Write(source, target.Get<Slice>());

  EXPECT_THAT(client.NextCompletion(),
              AnyOf(HasStatus(IBV_WC_REM_ACCESS_ERR), HasStatus(IBV_WC_REM_OP_ERR)));
  target.Meet();
  EXPECT_EQ(target.Wait(), 0);
}

TEST(FaultTest, InAThreadThatBlocksEverySignalIsSurvived) {
  Child child([](Channel&) {
    std::jthread([] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      ExpectLossesAreSurvived();
    }).join();
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(FaultTest, InAThreadThatBlocksEverySignalLaterIsSurvived) {
  Child child([](Channel&) {
    ExpectLossesAreSurvived();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    ExpectLossesAreSurvived();
  });

  EXPECT_EQ(child.Wait(), 0);
}

sigjmp_buf recovery;
std::atomic<void*> fault_address;

void OnFault(int /*signal*/, siginfo_t* details, void* /*context*/) {
  constexpr int kUnexpectedFault = 3;
  if (details->si_addr != fault_address) _exit(kUnexpectedFault);
  siglongjmp(recovery, 1);
}

// As a JVM does, with no thought for an earlier handler.
void InstallHandlers() {
  struct sigaction action = {};
  action.sa_sigaction = OnFault;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : {SIGSEGV, SIGBUS}) ASSERT_EQ(sigaction(signal, &action, nullptr), 0);
}

void Touch(uint8_t* byte) { *static_cast<volatile uint8_t*>(byte) = 1; }

bool HandlerCatches(uint8_t* byte) {
  fault_address = byte;
  if (sigsetjmp(recovery, 1) != 0) return true;
  Touch(byte);
  return false;
}

void ExpectEachSideGetsItsOwnFaults() {
  const Mapping forbidden(kPage);
  forbidden.Protect(PROT_NONE);
  const Mapping past_the_end(TemporaryFile(0), kPage);
  for (int round = 0; round < 2; ++round) {
    ExpectLossesAreSurvived();
    EXPECT_TRUE(HandlerCatches(forbidden.data()));
    EXPECT_TRUE(HandlerCatches(past_the_end.data()));
  }
}

TEST(FaultTest, AHandlerInstalledBeforeOpeningGetsOnlyTheProgramsFaults) {
  const int status = InFreshProcess([] {
    InstallHandlers();
    ExpectEachSideGetsItsOwnFaults();
  });
  EXPECT_EQ(status, 0);
}

TEST(FaultTest, AHandlerInstalledAfterOpeningGetsOnlyTheProgramsFaults) {
  Child child([](Channel&) {
    const Pair keeps_the_device_open = ConnectedPair();
    ExpectLossesAreSurvived();
    InstallHandlers();
    ExpectEachSideGetsItsOwnFaults();
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(FaultTest, RestoringTheDefaultActionKeepsTheGuard) {
  Child child([](Channel&) {
    const Pair keeps_the_device_open = ConnectedPair();
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    ExpectLossesAreSurvived();
  });

  EXPECT_EQ(child.Wait(), 0);
}

TEST(FaultTest, WithoutAHandlerTheProgramsOwnFaultKillsIt) {
  Child child([](Channel& parent) {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    ExpectLossesAreSurvived();
    Region region = Endpoint().Register(kPage);
    region.mapping().Protect(PROT_NONE);
    parent.Meet();
    Touch(region.data);
  });

  child.Meet();
  const int status = child.Wait();
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV) << status;
}

TEST(PlacementTest, TheLastByteOfAWriteLandsLast) {
  constexpr size_t kSizes[] = {2, 63, 1023, 1024, 1025, 2049, 100'000};
  constexpr int kRounds = 100;
  constexpr size_t kRoom = 100'000;
  Child target([&](Channel& parent) {
    Endpoint server;
    const Region inbox = server.Register(kRoom);
    const Region expected = server.Register(kRoom);
    parent.Connect(server);
    parent.Put<Slice>(inbox);
    for (const size_t size : kSizes) {
      const std::atomic_ref<uint8_t> last(inbox.data[size - 1]);
      for (int round = 0; round < kRounds; ++round) {
        expected.Part(0, size).Fill(round);
        last = 0;
        parent.Meet();
        for (int spins = 1; last == 0; ++spins) {
          if (spins % 10'000 == 0) std::this_thread::yield();
        }
        ASSERT_TRUE(SameBytes(inbox.Part(0, size), expected.Part(0, size)));
      }
    }
  });
  Endpoint client({.mtu = IBV_MTU_1024});
  const Region source = client.Register(kRoom);
  target.Connect(client);
  const auto inbox = target.Get<Slice>();

  for (const size_t size : kSizes) {
    for (int round = 0; round < kRounds; ++round) {
      source.Part(0, size).Fill(round);
      target.Meet();
      client.Write(source.Part(0, size), inbox);
      ASSERT_THAT(client.NextCompletion(), Succeeded());
    }
  }

  EXPECT_EQ(target.Wait(), 0);
}

// What the kernel has yet to write back of the mapping that starts at `start`.
size_t DirtyKilobytes(const void* start) {
  std::ostringstream heading;
  heading << '\n' << std::hex << reinterpret_cast<uintptr_t>(start) << '-';
  const std::string smaps = "\n" + ReadFile("/proc/self/smaps");
  const size_t entry = smaps.find(heading.str());
  size_t total = 0;
  for (const std::string label : {"Shared_Dirty:", "Private_Dirty:"}) {
    total += std::stoul(smaps.substr(smaps.find(label, entry) + label.size(), 32));
  }
  return total;
}

class PersistenceTest : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_FLUSH();
    const Mapping probe(TemporaryFile(kPage), kPage);
    Touch(probe.data());
    ASSERT_EQ(msync(probe.data(), kPage, MS_SYNC), 0);
    SKIP_IF(DirtyKilobytes(probe.data()) != 0, "the temporary directory is not on a disk");
  }

  Region RegisterFile(size_t size) const {
    // An iova unlike the address shows up a flush that confuses the two.
    Region file(server_.pd(), Mapping(TemporaryFile(size), size), kReadWrite | kFlushAccess,
                0x1000);
    // Registering for writing dirties the pages, as pinning does.
    Check(msync(file.data, size, MS_SYNC) == 0, "msync");
    return file;
  }

  Pair pair_ = ConnectedPair();
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
};

TEST_F(PersistenceTest, AnUnalignedRangeIsOnDiskWhenTheFlushCompletes) {
  const Region file = RegisterFile(8 * kMiB);
  const Slice range = file.Part(3 * kMiB - 1, 2 * kMiB + 2);
  const Region source = client_.RegisterFilled(range.size);

  client_.Post({.opcode = IBV_WR_RDMA_WRITE, .local = {source}, .remote = range, .flags = 0});
  client_.Flush(range, IBV_FLUSH_PERSISTENT);

  ASSERT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_FLUSH));
  EXPECT_EQ(DirtyKilobytes(file.data), 0);
  EXPECT_TRUE(SameBytes(range, source));
}

TEST_F(PersistenceTest, AWholeMrFlushReachesPastFourGigabytes) {
  // Only the first and the last page are of files. The rest is never written and costs nothing.
  Mapping memory(4 * kGiB + kPage);
  madvise(memory.data(), memory.size(), MADV_HUGEPAGE);  // Only for speed.
  uint8_t* const ends[] = {memory.data(), memory.data() + 4 * kGiB};
  for (uint8_t* page : ends) {
    ASSERT_EQ(mmap(page, kPage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                   TemporaryFile(kPage).get(), 0),
              page);
  }
  const Region region(server_.pd(), std::move(memory), kFlushAccess);
  for (uint8_t* page : ends) Touch(page);

  client_.Flush(region.Part(kGiB, 0), IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT, IBV_FLUSH_MR);

  ASSERT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_FLUSH));
  for (uint8_t* page : ends) EXPECT_EQ(DirtyKilobytes(page), 0);
}

TEST_F(PersistenceTest, AFlushReachesPagesThatHaveBeenUnmapped) {
  const Fd disk = TemporaryFile(kPage);
  Region file(server_.pd(), Mapping(disk, kPage), kReadWrite | kFlushAccess);
  const Mapping view(disk, kPage);
  Touch(view.data());
  file.mapping().Unmap();

  client_.Flush(file, IBV_FLUSH_PERSISTENT);

  ASSERT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_FLUSH));
  EXPECT_EQ(DirtyKilobytes(view.data()), 0);
}

TEST_F(PersistenceTest, AQueuedFlushOutlastsItsMrAndItsAddress) {
  Pair ahead = ConnectedPair({}, {.pd = server_.pd()});
  const Region slow = RegisterFile(32 * kMiB);
  const Fd disk = TemporaryFile(kPage);
  Region file(server_.pd(), Mapping(disk, kPage), kReadWrite | kFlushAccess);
  const Mapping view(disk, kPage);
  slow.Fill();
  Touch(view.data());
  const uint64_t received = server_.device().Counter("rcvd_pkts");

  ahead.client.Flush(slow, IBV_FLUSH_PERSISTENT);
  client_.Flush(file, IBV_FLUSH_PERSISTENT);
  ASSERT_TRUE(server_.device().CounterReaches("rcvd_pkts", received + 2));
  file.Deregister();
  ASSERT_EQ(mmap(file.data, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
            file.data);

  ASSERT_THAT(client_.NextCompletion(), Succeeded(IBV_WC_FLUSH));
  EXPECT_EQ(DirtyKilobytes(view.data()), 0);
  EXPECT_THAT(ahead.client.NextCompletion(), Succeeded(IBV_WC_FLUSH));
}

}  // namespace
}  // namespace urxe::test
