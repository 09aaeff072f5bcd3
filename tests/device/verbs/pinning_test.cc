// Pinned pages, where that rests on glibc or on how urxe keeps them. The conformance suite has the
// rules.
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/device/verbs/bystander.h"
#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

constexpr size_t kAlwaysMapped = 64 * kMiB;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

size_t MappedPages() { return std::stoul(ReadFile("/proc/self/statm")); }

class PinningTest : public testing::Test {
 protected:
  Slice Pin(void* start, size_t size) {
    mrs_.emplace_back(CheckCreated(ibv_reg_mr(server_.pd().get(), start, size, kReadWrite), "pin"));
    return SliceOf(mrs_.back().get(), AddressOf(start));
  }

  uint64_t Add(const Slice& word, uint64_t addend) {
    client_.FetchAdd(result_, word.Part(0, 8), addend);
    EXPECT_THAT(client_.NextCompletion(), Succeeded());
    return result_.Word();
  }

  // Frees registered memory at the top of a heap, and allocates it again.
  void ExpectTrimmedPagesAreNotReached() {
    constexpr size_t kSize = 4 * kMiB;
    mallopt(M_MMAP_THRESHOLD, 2 * kSize);
    mallopt(M_TRIM_THRESHOLD, kMiB);
    // Else what libibverbs allocates would lie above the block.
    void* volatile room_below = malloc(16 * kPage);
    auto* block = static_cast<uint8_t*>(malloc(kSize));
    free(room_below);
    const Slice pinned = Pin(block + kSize / 2, kPage);
    free(block);
    block = static_cast<uint8_t*>(calloc(1, kSize));
    const bool reused = block <= pinned.data && pinned.data < block + kSize;

    Add(pinned, 7);

    EXPECT_TRUE(reused);
    EXPECT_EQ(Add(pinned, 0), 7);
    EXPECT_EQ(std::count(block, block + kSize, 0), kSize);
    free(block);
  }

  Pair pair_ = ConnectedPair();
  Endpoint& client_ = pair_.client;
  Endpoint& server_ = pair_.server;
  const Region result_ = client_.Register(8);
  std::vector<Owned<ibv_mr>> mrs_;
};

TEST_F(PinningTest, PagesGoBackWithTheLastMr) {
  Mapping memory(kAlwaysMapped);
  Pin(memory.data(), memory.size());
  const Slice half = Pin(memory.data(), memory.size() / 2);
  half.SetWord(5);
  const auto before = static_cast<double>(MappedPages());
  constexpr double kHalf = kAlwaysMapped / 2.0 / kPage;

  memory.Unmap();
  EXPECT_NEAR(MappedPages(), before, kHalf / 4);
  mrs_.front().reset();
  EXPECT_NEAR(MappedPages(), before - kHalf, kHalf / 4);
  EXPECT_EQ(Add(half, 0), 5);
  mrs_.clear();
  EXPECT_NEAR(MappedPages(), before - 2 * kHalf, kHalf / 4);
}

TEST_F(PinningTest, ReallocMovesThemOrLeavesThemBehind) {
  auto* block = static_cast<uint64_t*>(malloc(2 * kAlwaysMapped));
  const Slice head = Pin(block, 8);
  const Slice tail = Pin(block + kAlwaysMapped / 8 * 3 / 2, 8);
  head.SetWord(1);
  tail.SetWord(2);

  block = static_cast<uint64_t*>(realloc(block, kAlwaysMapped));
  block = static_cast<uint64_t*>(realloc(block, 16 * kAlwaysMapped));

  EXPECT_EQ(Add(head, 10), 1);
  EXPECT_EQ(Add(tail, 10), 2);
  EXPECT_EQ(block[0], 11);
  EXPECT_EQ(block[kAlwaysMapped / 8 * 3 / 2], 0);
  free(block);
}

TEST_F(PinningTest, ReallocThatCopiesLeavesThemBehind) {
  auto* block = static_cast<uint64_t*>(aligned_alloc(kPage, kAlwaysMapped));
  const Slice head = Pin(block, 8);
  head.SetWord(1);
  EXPECT_EQ(madvise(block, kPage, MADV_DONTFORK), 0);

  block = static_cast<uint64_t*>(realloc(block, 2 * kAlwaysMapped));

  EXPECT_EQ(Add(head, 10), 1);
  EXPECT_EQ(block[0], 1);
  free(block);
}

TEST_F(PinningTest, TheMainHeapShrinks) {
  EXPECT_EQ(InFreshProcess([&] { ExpectTrimmedPagesAreNotReached(); }), 0);
}

TEST_F(PinningTest, AThreadsHeapShrinks) {
  EXPECT_EQ(
      InFreshProcess([&] { std::jthread([&] { ExpectTrimmedPagesAreNotReached(); }).join(); }), 0);
}

// The last free deletes the arena's third heap and its second, and shrinks the first.
TEST_F(PinningTest, AThreadsEarlierHeapsShrink) {
  const int status = InFreshProcess([&] {
    // Whole pages with its header. Else glibc may cache a scrap at a heap's end, and keep the heap.
    constexpr size_t kSize = 15 * kPage - 16;
    std::vector<uint8_t*> blocks(160 * kMiB / kSize);
    std::barrier meet(2);
    std::jthread owner([&] {
      for (uint8_t*& block : blocks) block = static_cast<uint8_t*>(malloc(kSize));
      meet.arrive_and_wait();
      meet.arrive_and_wait();
      for (uint8_t* block : blocks) free(block);
      for (uint8_t*& block : blocks) block = static_cast<uint8_t*>(calloc(1, kSize));
    });
    meet.arrive_and_wait();
    // On this thread, so that libibverbs allocates nothing above the blocks.
    const std::vector pinned = {Pin(blocks[blocks.size() / 3] + 2 * kPage, 8),
                                Pin(blocks[blocks.size() * 2 / 3] + 2 * kPage, 8)};
    meet.arrive_and_wait();
    owner.join();

    for (const Slice& word : pinned) Add(word, 7);

    for (const Slice& word : pinned) EXPECT_EQ(Add(word, 0), 7);
    for (const uint8_t* block : blocks) EXPECT_EQ(memchr(block, 7, kSize), nullptr);
  });
  EXPECT_EQ(status, 0);
}

TEST_F(PinningTest, TheDeviceLeavesTheProgramsHolesAlone) {
  const Mapping memory(64 * kMiB);
  uint8_t* const hole = memory.data() + kPage;
  ASSERT_EQ(munmap(hole, memory.size() - kPage), 0);
  for (int i = 0; i < 4000; ++i) Pin(memory.data(), 8);
  EXPECT_EQ(mmap(hole, memory.size() - kPage, PROT_NONE, kAnonymous | MAP_FIXED_NOREPLACE, -1, 0),
            hole);
}

TEST_F(PinningTest, ABreakBelowTheHeapChangesNothing) {
  const std::vector<uint64_t> words(kPage, 1);
  const Slice word = Pin(const_cast<uint64_t*>(&words[kPage / 2]), 8);
  brk(reinterpret_cast<void*>(kPage));
  EXPECT_EQ(Add(word, 1), 1);
  EXPECT_EQ(word.Word(), 2);
}

TEST_F(PinningTest, AdviceThatFailsHalfWayHasTakenPages) {
  const Mapping memory(2 * kPage);
  const Slice word = Pin(memory.data(), 8);
  word.SetWord(1);
  ASSERT_EQ(mlock(memory.data() + kPage, kPage), 0);
  EXPECT_EQ(madvise(memory.data(), 2 * kPage, MADV_DONTNEED), -1);
  EXPECT_EQ(Add(word, 1), 1);
  EXPECT_EQ(word.Word(), 0);
}

TEST_F(PinningTest, PagesThatLeaveOneByOneDoNotUseUpTheMappings) {
  constexpr size_t kPages = 1000;
  const auto mappings = [] { return std::ranges::count(ReadFile("/proc/self/maps"), '\n'); };
  const Mapping memory(kPages * kPage);
  Pin(memory.data(), memory.size());
  const auto before = mappings();
  for (size_t page = 0; page < kPages; ++page)
    ASSERT_EQ(madvise(memory.data() + page * kPage, kPage, MADV_DONTNEED), 0);
  EXPECT_LT(mappings() - before, kPages / 10);
}

TEST_F(PinningTest, AForkHandlerMayUnmap) {
  Mapping first(kPage);
  Mapping second(kPage);
  Pin(first.data(), 8);
  TheBystander().before_fork = [&] { std::jthread([&] { first.Unmap(); }).join(); };
  TheBystander().in_child = [&] { second.Unmap(); };
  EXPECT_EQ(Child([](Channel&) { EXPECT_FALSE(TheBystander().in_child); }).Wait(), 0);
  EXPECT_FALSE(TheBystander().before_fork);
  TheBystander() = {};
}

TEST_F(PinningTest, AMemoryHookMayCallVerbs) {
  auto* start =
      static_cast<uint8_t*>(mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, kAnonymous, -1, 0));
  const Slice word = Pin(start, 8);
  Pin(start + kPage, 8);
  TheBystander().before_mremap = [&] {
    EXPECT_EQ(ibv_dereg_mr(mrs_.back().release()), 0);
    std::jthread([&] { server_.Register(8); }).join();
  };

  auto* moved = static_cast<uint64_t*>(mremap(start, 2 * kPage, kAlwaysMapped, MREMAP_MAYMOVE));

  EXPECT_FALSE(TheBystander().before_mremap);
  Add(word, 7);
  EXPECT_EQ(*moved, 7);
  munmap(moved, kAlwaysMapped);
}

TEST_F(PinningTest, ACallThatFailsChangesNothing) {
  const Mapping memory(2 * kPage);
  const Slice word = Pin(memory.data(), 8);
  word.SetWord(1);

  EXPECT_EQ(mmap(memory.data(), kPage, PROT_READ, MAP_SHARED | MAP_FIXED, -1, 0), MAP_FAILED);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(mremap(memory.data(), 2 * kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, memory.data()),
            MAP_FAILED);
  EXPECT_EQ(munmap(memory.data() + 1, kPage), -1);
  EXPECT_EQ(madvise(memory.data(), kPage, MADV_REMOVE), -1);
  ASSERT_EQ(mlock(memory.data(), kPage), 0);
  EXPECT_EQ(madvise(memory.data(), kPage, MADV_DONTNEED), -1);

  EXPECT_EQ(Add(word, 1), 1);
  EXPECT_EQ(word.Word(), 2);
}

TEST_F(PinningTest, LazilyFreedPagesAreNeverReclaimed) {
  const Mapping memory(kPage);
  const Slice word = Pin(memory.data(), 8);
  word.SetWord(1);
  ASSERT_EQ(madvise(memory.data(), kPage, MADV_FREE), 0);
  madvise(memory.data(), kPage, MADV_PAGEOUT);
  EXPECT_EQ(Add(word, 0), 1);
}

TEST_F(PinningTest, AHoleInTheFileTakesNothingFromTheMr) {
  const Fd file(memfd_create("test", 0));
  ASSERT_EQ(ftruncate(file.get(), kPage), 0);
  const Mapping memory(file, kPage);
  const Slice word = Pin(memory.data(), 8);
  word.SetWord(1);
  ASSERT_EQ(madvise(memory.data(), kPage, MADV_REMOVE), 0);
  EXPECT_EQ(Add(word, 1), 1);
  EXPECT_EQ(word.Word(), 0);
}

TEST_F(PinningTest, AnOnDemandMrFollowsTheAddress) {
  const Region region = server_.Register(kPage, kOnDemand);
  const Slice pinned = Pin(region.data, 8);
  pinned.SetWord(1);
  ASSERT_EQ(madvise(region.data, kPage, MADV_DONTNEED), 0);
  EXPECT_EQ(Add(region, 5), 0);
  EXPECT_EQ(Add(pinned, 0), 1);
  EXPECT_EQ(region.Word(), 5);
}

TEST_F(PinningTest, ANewAccessKeepsThePagesAndANewRangeTakesNewOnes) {
  SKIP_IF(IsStockProvider(), "the rxe provider has no ibv_rereg_mr");
  const Mapping memory(kPage);
  Pin(memory.data(), 8).SetWord(1);
  ibv_mr* mr = mrs_.back().get();
  ASSERT_EQ(madvise(memory.data(), kPage, MADV_DONTNEED), 0);

  ASSERT_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kReadWrite), 0);
  EXPECT_EQ(Add(SliceOf(mr, AddressOf(mr->addr)), 0), 1);
  ASSERT_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, memory.data(), 8, 0), 0);
  EXPECT_EQ(Add(SliceOf(mr, AddressOf(mr->addr)), 0), 0);
}

// The model is a counter for each page that has ever been mapped.
TEST_F(PinningTest, EachMrKeepsItsOwnPagesThroughAnyMixOfCalls) {
  constexpr size_t kPages = 12;
  const Mapping memory(kPages * kPage);
  std::mt19937 random(1);
  std::vector<uint64_t> counters(kPages);
  std::vector<size_t> mapped(kPages);
  std::ranges::generate(mapped, [page = size_t{0}]() mutable { return page++; });
  std::vector<std::pair<Slice, std::vector<size_t>>> pins;

  for (int step = 0; step < 1500; ++step) {
    const size_t first = random() % kPages;
    const size_t count = 1 + random() % (kPages - first);
    uint8_t* start = memory.data() + first * kPage;
    const size_t size = count * kPage;
    const auto renew = [&](int flags) {
      ASSERT_EQ(mmap(start, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                start);
      for (size_t page = first; page < first + count; ++page) {
        mapped[page] = counters.size();
        counters.push_back(0);
      }
    };
    const unsigned choice = random() % 6;
    if (choice == 0 || pins.empty()) {
      ASSERT_EQ(mprotect(start, size, PROT_READ | PROT_WRITE), 0);
      pins.push_back({Pin(start, size), {&mapped[first], &mapped[first] + count}});
    } else if (choice == 1) {
      const auto gone = static_cast<ptrdiff_t>(random() % pins.size());
      pins.erase(pins.begin() + gone);
      mrs_.erase(mrs_.begin() + gone);
    } else if (choice == 2) {
      renew(random() % 2 == 0 ? MAP_SHARED : MAP_PRIVATE);
    } else if (choice == 3) {
      ASSERT_EQ(mprotect(start, size, PROT_READ), 0);
    } else {
      const auto& [slice, pages] = pins[random() % pins.size()];
      const size_t page = random() % pages.size();
      ASSERT_EQ(Add(slice.Part(page * kPage, 8), 1), counters[pages[page]]++) << step;
    }
    for (size_t page = 0; page < kPages; ++page)
      ASSERT_EQ((Slice{.data = memory.data() + page * kPage}.Word()), counters[mapped[page]])
          << step;
  }
}

TEST_F(PinningTest, NoAccessIsLostWhilePagesLeave) {
  constexpr size_t kPages = 200;
  const Mapping memory(kPages * kPage);
  const Slice all = Pin(memory.data(), memory.size());
  std::atomic<size_t> under_fire = 0;
  std::atomic<size_t> replaced = 0;
  const std::jthread replacer([&] {
    for (; replaced < kPages; ++replaced) {
      while (under_fire <= replaced) std::this_thread::yield();
      std::ignore =
          mmap(all.data + replaced * kPage, kPage, PROT_READ, kAnonymous | MAP_FIXED, -1, 0);
    }
  });

  for (size_t page = 0; page < kPages; ++page) {
    ++under_fire;
    uint64_t added = 0;
    for (bool last = false; !last; ++added) {
      last = replaced > page;
      EXPECT_EQ(Add(all.Part(page * kPage, 8), 1), added);
    }
  }
  EXPECT_TRUE(all.IsZero());
}

TEST(ForkInitTest, TheChildLosesRegisteredPagesAndNothingElse) {
  const int status = InFreshProcess([] {
    ASSERT_EQ(ibv_fork_init(), 0);
    auto [client, server] = ConnectedPair();
    const Region source = client.RegisterFilled(kPage / 2);
    const Region target = server.Register(kPage / 2);

    Child child([&](Channel&) {
      EXPECT_EQ(msync(target.data, kPage, MS_ASYNC), -1);
      EXPECT_EQ(errno, ENOMEM);
    });

    EXPECT_EQ(child.Wait(), 0);
    client.Write(source, target);
    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target, source));
  });
  EXPECT_EQ(status, 0);
}

// Small buffers share their pages with whatever is allocated around them.
TEST(ForkInitTest, AChildThatOnlyExitsSurvivesBuffersFromMalloc) {
  const int status = InFreshProcess([] {
    ASSERT_EQ(ibv_fork_init(), 0);
    std::vector<Pair> pairs;
    std::vector<std::vector<uint8_t>> buffers;
    std::vector<Owned<ibv_mr>> mrs;
    for (int i = 0; i < 20; ++i) {
      const Pd& pd = pairs.emplace_back(ConnectedPair()).client.pd();
      mrs.emplace_back(ibv_reg_mr(pd.get(), buffers.emplace_back(2000).data(), 2000, kReadWrite));
    }
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int ended = 0;
    waitpid(child, &ended, 0);
    EXPECT_EQ(ended, 0);
  });
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace urxe::test
