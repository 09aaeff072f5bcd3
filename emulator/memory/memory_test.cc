#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <set>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/memory/fault_guard.h"
#include "emulator/memory/key_table.h"
#include "emulator/memory/local_buffer.h"
#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"
#include "kabi/verbs.h"

namespace urxe::memory {
namespace {

constexpr Domain kDomain{1};
constexpr uint32_t kWritable = kabi::kAccessLocalWrite;

// Two pages, of which a test may take the second away.
class MemoryTest : public testing::Test {
 protected:
  uintptr_t At(size_t offset) const {
    return reinterpret_cast<uintptr_t>(pages_.Bytes().data()) + offset;
  }
  void ProtectSecondPage(int protection) const {
    ASSERT_EQ(mprotect(&pages_.Bytes()[page_], page_, protection), 0);
  }
  // The errno, or 0.
  int Admitted(size_t size, uint32_t access, uint64_t iova = 0) const {
    const Result<> result = Admit({kDomain, {At(0), size}, iova, access}, profile_);
    return result ? 0 : result.error().error;
  }

  const size_t page_ = getpagesize();
  const Mapping pages_ = Mapping::Private(2 * page_).value();
  Profile profile_ = FullProfile();
  KeyTable keys_;
};

TEST_F(MemoryTest, RangeMustLieWithinTheRegionWithoutWrapping) {
  // The last of these ends where the address space does.
  for (const uint64_t iova : {uint64_t{0}, uint64_t{0x1000}, UINT64_MAX - 99}) {
    const Key key = keys_.Add({kDomain, {At(0), 100}, iova, 0});
    const auto resolve = [&](uint64_t offset, uint64_t length) {
      return keys_.Resolve(key, {kDomain}, 0, iova + offset, length);
    };
    EXPECT_EQ(resolve(0, 100).value().origin.size, 100);
    EXPECT_EQ(resolve(99, 1).value().origin.start, At(99));
    EXPECT_FALSE(resolve(0, 101));
    EXPECT_FALSE(resolve(100, 1));
    EXPECT_FALSE(resolve(101, 0));
    EXPECT_FALSE(resolve(-1, 2));
    EXPECT_FALSE(resolve(50, UINT64_MAX - 10));
  }
}

TEST_F(MemoryTest, KeyNeedsItsDomainAndEveryFlagUntilItIsRemoved) {
  const Key key = keys_.Add({kDomain, {At(0), 100}, 0, kabi::kAccessFlushGlobal});
  EXPECT_EQ(keys_.ResolveWhole(key, {kDomain}, kabi::kAccessFlushGlobal).value().origin.size, 100);
  EXPECT_FALSE(keys_.ResolveWhole(key, {Domain{2}}, 0));
  const Resolved denied =
      keys_.ResolveWhole(key, {kDomain}, kabi::kAccessFlushGlobal | kabi::kAccessFlushPersistent);
  ASSERT_FALSE(denied);
  EXPECT_TRUE(denied.error().ends_with("lacks IBV_ACCESS_FLUSH_PERSISTENT")) << denied.error();

  keys_.Remove(key);
  EXPECT_FALSE(keys_.ResolveWhole(key, {kDomain}, 0));
}

TEST_F(MemoryTest, AdmitFollowsTheKernelsRules) {
  EXPECT_EQ(Admitted(1, kWritable | kabi::kAccessRemoteWrite | kabi::kAccessOptional), 0);
  EXPECT_EQ(Admitted(1, kabi::kAccessRemoteWrite), EINVAL);
  EXPECT_EQ(Admitted(1, kabi::kAccessRemoteAtomic), EINVAL);
  EXPECT_EQ(Admitted(1, 1 << 10), EINVAL);
  EXPECT_EQ(Admitted(0, 0), EINVAL);
  EXPECT_EQ(Admitted(1, 0, /*iova=*/1), EINVAL);
  EXPECT_EQ(Admitted(2 * page_, 0, /*iova=*/-page_), EINVAL);
  EXPECT_EQ(Admitted(SIZE_MAX, 0), EINVAL);

  ProtectSecondPage(PROT_READ);
  EXPECT_EQ(Admitted(page_ + 1, 0), 0);
  EXPECT_EQ(Admitted(page_, kWritable), 0);
  EXPECT_EQ(Admitted(page_ + 1, kWritable), EFAULT);
}

TEST_F(MemoryTest, AdmitReadsItsLimitsFromTheProfile) {
  ASSERT_EQ(Admitted(101, kabi::kAccessFlushPersistent), 0);
  profile_.max_mr_size = 100;
  profile_.Remove(Capability::kFlushPersistent);

  EXPECT_EQ(Admitted(100, kabi::kAccessFlushGlobal), 0);
  EXPECT_EQ(Admitted(101, 0), EINVAL);
  EXPECT_EQ(Admitted(100, kabi::kAccessFlushPersistent), EOPNOTSUPP);
}

TEST_F(MemoryTest, ListIsOneRunOfBytes) {
  const auto key = static_cast<uint32_t>(keys_.Add({kDomain, {At(0), 100}, 0, kWritable}));
  // The key of an empty SGE counts for nothing.
  const std::array<rxe_sge, 3> sges = {{{10, 2, key}, {0, 0, 0}, {0, 3, key}}};
  const LocalBuffer buffer(keys_, kDomain, {}, sges);
  const std::array bytes = {std::byte{1}, std::byte{2}, std::byte{3}};
  std::array<std::byte, 3> back{};

  EXPECT_TRUE(buffer.CheckReadable());
  EXPECT_TRUE(buffer.Scatter(1, bytes));
  EXPECT_EQ(pages_.Bytes()[11], std::byte{1});
  EXPECT_EQ(pages_.Bytes()[1], std::byte{3});
  EXPECT_TRUE(buffer.Gather(1, back));
  EXPECT_EQ(back, bytes);
  EXPECT_FALSE(buffer.Gather(3, back));
}

TEST_F(MemoryTest, AccessesToProtectedPagesFailAndLeaveTheGuardReady) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer does atomics under a lock, which a fault leaves held";
#endif
  std::array<std::byte, 16> bytes{};
  ProtectSecondPage(PROT_READ);
  EXPECT_TRUE(Load(At(page_ - 8), bytes));
  EXPECT_FALSE(Store(At(page_ - 8), bytes));
  EXPECT_FALSE(FetchAdd(At(page_), 1));
  EXPECT_FALSE(CompareSwap(At(page_), 0, 1));
  ProtectSecondPage(PROT_NONE);
  EXPECT_FALSE(Load(At(page_ - 8), bytes));
  EXPECT_FALSE(Load(0, bytes));

  EXPECT_EQ(FetchAdd(At(0), 5), 0);
  EXPECT_EQ(CompareSwap(At(0), 4, 9), 5);
  EXPECT_EQ(CompareSwap(At(0), 5, 9), 5);
  EXPECT_EQ(pages_.As<uint64_t>(), 9);
}

TEST_F(MemoryTest, TruncatedFileFailsEvenOnAThreadThatBlocksEverySignal) {
  const Fd file(memfd_create("truncated", MFD_CLOEXEC));
  const Mapping beyond_the_end = Mapping::Shared(*file, 0, page_).value();
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::array<std::byte, 1> byte{};
    EXPECT_FALSE(Load(reinterpret_cast<uintptr_t>(beyond_the_end.Bytes().data()), byte));
  }).join();
}

TEST_F(MemoryTest, ProgramsOwnFaultsReachItsHandlerAndOursDoNot) {
  ProtectSecondPage(PROT_NONE);
  const auto program = [this] {
    std::array<std::byte, 1> byte{};
    static bool survived = false;
    struct sigaction action {};
    action.sa_handler = [](int) { _exit(survived ? 42 : 1); };
    ProgramSigaction(SIGSEGV, &action, nullptr);
    survived = !Load(At(page_), byte);
    *reinterpret_cast<volatile char*>(At(page_)) = 1;
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(42), "");
}

TEST_F(MemoryTest, StoreWritesExactlyItsBytesAtAnyAlignment) {
  const std::span area = pages_.Bytes().first(40);
  std::array<std::byte, 24> source{};
  std::ranges::generate(source, [next = 0]() mutable { return static_cast<std::byte>(++next); });
  for (size_t offset = 0; offset < 8; ++offset) {
    for (size_t size = 0; size <= source.size(); ++size) {
      std::ranges::fill(area, std::byte{0});
      std::vector<std::byte> expected(area.size());
      std::copy_n(source.begin(), size, &expected[offset]);

      ASSERT_TRUE(Store(At(offset), std::span(source).first(size)));

      ASSERT_TRUE(std::ranges::equal(area, expected)) << size << " bytes at " << offset;
    }
  }
}

TEST_F(MemoryTest, WhoeverSeesTheLastByteSeesThemAll) {
  const std::vector<std::byte> ones(page_ + 3, std::byte{1});
  std::thread writer([&] { EXPECT_TRUE(Store(At(0), ones)); });
  const auto* last = reinterpret_cast<uint8_t*>(At(ones.size() - 1));
  while (__atomic_load_n(last, __ATOMIC_ACQUIRE) == 0) std::this_thread::yield();

  EXPECT_TRUE(std::ranges::equal(pages_.Bytes().first(ones.size()), ones));
  writer.join();
}

TEST_F(MemoryTest, PersistTakesAnyAlignmentButNoHole) {
  EXPECT_EQ(Persist({At(3), page_}), Persisted::kYes);
  EXPECT_EQ(Persist({/*start=*/1, /*size=*/1}), Persisted::kNotMapped);
}

TEST(KeyTableTest, AKeyIsNotUsedAgainSoon) {
  KeyTable keys;
  std::set<uint32_t> indexes;
  // Chance alone would repeat a dozen.
  for (int i = 0; i < 20'000; ++i) {
    const Key key = keys.Add({kDomain});
    ASSERT_TRUE(indexes.insert(Value(key) >> 8).second);
    keys.Remove(key);
  }
}

TEST(KeyTableTest, KeysSurviveGrowthAndRemovedOnesFindNothing) {
  KeyTable keys;
  std::vector<Key> all;
  for (uint64_t i = 0; i < 5000; ++i) {
    all.push_back(keys.Add({Domain{1}, {0x1000, 1}, i, 0}));
    if (i % 3 == 2) keys.Remove(all[i - 2]);
  }

  for (uint64_t i = 0; i + 2 < all.size(); ++i) {
    ASSERT_EQ(keys.Resolve(all[i], {Domain{1}}, 0, i, 1).has_value(), i % 3 != 0) << i;
  }
  EXPECT_FALSE(keys.Resolve(Key{}, {Domain{}}, 0, 0, 0));
}

}  // namespace
}  // namespace urxe::memory
