// An MR holds the pages that it was given, whatever the program does to their addresses.
#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

constexpr size_t kPinnedSize = 4 * kPage;
constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

void MapZerosAt(void* start, size_t size) {
  Check(mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            start,
        "mmap");
}

class PinningTest : public testing::Test {
 protected:
  // Registers the bytes at the server, and fills them.
  Slice Pin(void* start, size_t size = kPinnedSize) {
    mr_.reset(
        CheckCreated(RegisterMemory(pair_.server.pd().get(), start, size, kAccess), "ibv_reg_mr"));
    const Slice pinned = SliceOf(mr_.get(), AddressOf(start));
    pinned.Fill();
    return pinned;
  }

  // Whether a peer reads what Fill(seed) has written.
  bool Shows(const Slice& pinned, uint32_t seed) {
    const Region expected = pair_.client.Register(pinned.size);
    const Region copy = pair_.client.Register(pinned.size);
    expected.Fill(seed);
    pair_.client.Read(copy, pinned);
    EXPECT_THAT(pair_.client.NextCompletion(), Succeeded());
    return SameBytes(copy, expected);
  }

  // The MR must still have its bytes, and take new ones.
  void ExpectHeld(const Slice& pinned) {
    EXPECT_TRUE(Shows(pinned, 1));
    const Region source = pair_.client.Register(pinned.size);
    source.Fill(2);
    pair_.client.Write(source, pinned);
    ASSERT_THAT(pair_.client.NextCompletion(), Succeeded());
    EXPECT_TRUE(Shows(pinned, 2));
  }

  // `replace` puts new pages in place of the middle two.
  void ExpectNewPagesAreUntouched(const std::function<void(void* start, size_t size)>& replace) {
    const Slice pinned = Pin(memory_.data());
    const Slice middle = pinned.Part(kPage, 2 * kPage);
    replace(middle.data, middle.size);
    ExpectHeld(pinned);
    EXPECT_TRUE(middle.IsZero());
  }

  Pair pair_ = ConnectedPair();
  const Mapping memory_{kPinnedSize};
  Owned<ibv_mr> mr_;
};

CASE_F(PinningTest, OutlastsMunmap, "Linux: ib_umem_get",
       "After munmap an MR has its old pages, and never reaches the address's next owner.") {
  ExpectNewPagesAreUntouched([](void* start, size_t size) {
    Check(munmap(start, size) == 0, "munmap");
    MapZerosAt(start, size);
  });
}

CASE_F(PinningTest, OutlastsMapFixed, "Linux: ib_umem_get",
       "Pages that are mapped over an MR are no part of it.") {
  ExpectNewPagesAreUntouched(MapZerosAt);
}

CASE_F(PinningTest, OutlastsMadvDontneed, "Linux: ib_umem_get",
       "After MADV_DONTNEED the program has new pages, and the MR the old ones.") {
  ExpectNewPagesAreUntouched(
      [](void* start, size_t size) { Check(madvise(start, size, MADV_DONTNEED) == 0, "madvise"); });
}

CASE_F(PinningTest, OutlastsMremapOverIt, "Linux: ib_umem_get",
       "Pages that are moved over an MR are no part of it.") {
  ExpectNewPagesAreUntouched([](void* start, size_t size) {
    void* other = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Check(mremap(other, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start, "mremap");
  });
}

CASE_F(PinningTest, FollowsPagesThatMove, "Linux: ib_umem_get",
       "After mremap a peer's WRITE shows at the pages' new address, and not at the old one.") {
  const Slice pinned = Pin(memory_.data());
  const Mapping elsewhere(kPinnedSize);
  ASSERT_EQ(mremap(pinned.data, kPinnedSize, kPinnedSize, MREMAP_MAYMOVE | MREMAP_FIXED,
                   elsewhere.data()),
            elsewhere.data());
  MapZerosAt(pinned.data, kPinnedSize);

  ExpectHeld(pinned);

  EXPECT_TRUE(pinned.IsZero());
  Slice{.data = elsewhere.data(), .size = kPinnedSize}.Fill(3);
  EXPECT_TRUE(Shows(pinned, 3));
}

CASE_F(PinningTest, OutlastsFree, "Linux: ib_umem_get",
       "An MR keeps the pages of a block that free has given back to the system.") {
  constexpr size_t kAlwaysMapped = 64 * kMiB;
  void* block = CheckCreated(malloc(kAlwaysMapped), "malloc");
  const Slice pinned = Pin(block);

  free(block);
  const Mapping successor(kAlwaysMapped + kPage);

  ExpectHeld(pinned);
  EXPECT_TRUE((Slice{.data = successor.data(), .size = 2 * kPinnedSize}.IsZero()));
}

CASE_F(PinningTest, OutlastsShmdt, "Linux: ib_umem_get",
       "An MR keeps a segment's pages, which its other attachments go on sharing.") {
  const int id = shmget(IPC_PRIVATE, kPinnedSize, 0600);
  if (id < 0) Skip("the host has no System V shared memory");
  void* first = shmat(id, nullptr, 0);
  void* second = shmat(id, nullptr, 0);
  shmctl(id, IPC_RMID, nullptr);
  const Slice pinned = Pin(first);

  ASSERT_EQ(shmdt(first), 0);

  ExpectHeld(pinned);
  Slice{.data = static_cast<uint8_t*>(second), .size = kPinnedSize}.Fill(3);
  EXPECT_TRUE(Shows(pinned, 3));
  shmdt(second);
}

CASE_F(PinningTest, IgnoresProtection, "Linux: ib_umem_get",
       "mprotect does not stop the device, in private memory or in shared.") {
  const Fd file(memfd_create("conform", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(file.get(), kPinnedSize), 0);
  const Mapping shared(file, kPinnedSize);
  for (const Mapping* memory : {&memory_, &shared}) {
    for (const int protection : {PROT_READ, PROT_NONE}) {
      const Slice pinned = Pin(memory->data());
      memory->Protect(protection);
      ExpectHeld(pinned);
      memory->Protect(PROT_READ | PROT_WRITE);
      const std::vector<uint8_t> seen(pinned.data, pinned.data + kPinnedSize);
      pinned.Fill(2);
      EXPECT_TRUE(std::equal(seen.begin(), seen.end(), pinned.data));
    }
  }
}

CASE_F(PinningTest, AStaleLkeySendsTheOldBytes, "Linux: ib_umem_get",
       "A registration that a cache has kept past munmap sends what was there before.") {
  const Slice pinned = Pin(memory_.data());
  const Region target = pair_.client.Register(kPinnedSize);
  const Region expected = pair_.client.Register(kPinnedSize);
  expected.Fill();
  MapZerosAt(pinned.data, kPinnedSize);

  pair_.server.Write(pinned, target);

  ASSERT_THAT(pair_.server.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(target, expected));
}

CASE_F(PinningTest, NoBytesRegisterOnlyInsideAPage, "Linux: ib_umem_get",
       "Linux counts pages, so a length of 0 is refused only at the start of one.") {
  ibv_pd* pd = pair_.server.pd().get();
  EXPECT_EQ(CreationError(RegisterMemory(pd, memory_.data() + 16, 0, kAccess)), 0);
  EXPECT_NE(CreationError(RegisterMemory(pd, memory_.data(), 0, kAccess)), 0);
}

}  // namespace
}  // namespace urxe::conform
