// The further kinds of MR and PD: changed, zero-based, on demand, in the device, imported, and
// with a parent. objects.cc has the plain ones.
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

using testing::AnyOf;

// The status of a WRITE of known bytes over all of `target`, through a new QP of `pd`. When it
// succeeds, the bytes must be at `target.data`.
ibv_wc_status StatusOfWrite(const Pd& pd, const Slice& target) {
  auto [client, server] = ConnectedPair({}, {.pd = pd});
  const Region source = client.RegisterFilled(target.size);
  client.Write(source, target);
  const ibv_wc_status status = client.NextCompletion().status;
  if (status == IBV_WC_SUCCESS) {
    EXPECT_TRUE(SameBytes(target, source));
  }
  return status;
}

class ReregistrationTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kReregistration); }

  // The errno, or 0.
  int Change(int flags, const Pd* pd, void* start, size_t size, int access) {
    return ibv_rereg_mr(region_.mr(), flags, pd != nullptr ? pd->get() : nullptr, start, size,
                        access) == 0
               ? 0
               : errno;
  }

  Slice Current() const { return SliceOf(region_.mr(), AddressOf(region_.mr()->addr)); }

  const Pd pd_;
  const Pd other_pd_{pd_.device()};
  const Mapping elsewhere_{2 * kPage};
  Region region_{pd_, Mapping(kPage)};
};

CASE_F(ReregistrationTest, ChangesTheAccess, "ibv_rereg_mr(3)",
       "CHANGE_ACCESS takes rights away and gives them.") {
  ASSERT_EQ(Change(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_LOCAL_WRITE), 0);
  EXPECT_EQ(StatusOfWrite(pd_, Current()), IBV_WC_REM_ACCESS_ERR);

  ASSERT_EQ(Change(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kReadWrite), 0);
  EXPECT_EQ(StatusOfWrite(pd_, Current()), IBV_WC_SUCCESS);
}

CASE_F(ReregistrationTest, ChangesTheRangeAndKeepsTheAccess, "ibv_rereg_mr(3)",
       "CHANGE_TRANSLATION moves the MR, and leaves its rights.") {
  ASSERT_EQ(Change(IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, elsewhere_.data() + 1, kPage + 7, 0),
            0);

  EXPECT_EQ(StatusOfWrite(pd_, Current()), IBV_WC_SUCCESS);
  EXPECT_EQ(StatusOfWrite(pd_, Current().Part(1, kPage + 7)), IBV_WC_REM_ACCESS_ERR);
  Slice old_range = region_;
  old_range.rkey = Current().rkey;
  EXPECT_EQ(StatusOfWrite(pd_, old_range), IBV_WC_REM_ACCESS_ERR);
}

CASE_F(ReregistrationTest, ChangesThePdAndWhichOneIsBusy, "ibv_rereg_mr(3)",
       "CHANGE_PD moves the MR to another PD, and frees the old one.") {
  {
    const Pd passing(pd_.device());
    ASSERT_EQ(Change(IBV_REREG_MR_CHANGE_PD, &passing, nullptr, 0, 0), 0);
    ASSERT_EQ(ibv_dealloc_pd(passing.get()), EBUSY);
    ASSERT_EQ(Change(IBV_REREG_MR_CHANGE_PD, &other_pd_, nullptr, 0, 0), 0);
  }

  EXPECT_EQ(StatusOfWrite(other_pd_, Current()), IBV_WC_SUCCESS);
  EXPECT_EQ(StatusOfWrite(pd_, Current()), IBV_WC_REM_ACCESS_ERR);
}

CASE_F(ReregistrationTest, ChangesEverythingAtOnce, "ibv_rereg_mr(3)",
       "The three changes can be made together.") {
  constexpr int kEverything =
      IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS;

  ASSERT_EQ(Change(kEverything, &other_pd_, elsewhere_.data(), 2 * kPage, IBV_ACCESS_LOCAL_WRITE),
            0);

  auto [client, server] = ConnectedPair({.pd = other_pd_}, {});
  const Region source = server.RegisterFilled(2 * kPage);
  client.Read(Current(), source);
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(Current(), source));
  EXPECT_EQ(StatusOfWrite(other_pd_, Current()), IBV_WC_REM_ACCESS_ERR);
}

CASE_F(ReregistrationTest, HasTheRulesOfRegistration, "Linux: ib_uverbs_rereg_mr",
       "New flags and new pages are checked as at registration.") {
  elsewhere_.Protect(PROT_READ);

  EXPECT_EQ(Change(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_REMOTE_WRITE),
            EINVAL);
  EXPECT_EQ(Change(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 1 << 15), EINVAL);
  EXPECT_EQ(Change(IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, elsewhere_.data(), kPage, 0), EFAULT);
}

CASE_F(ReregistrationTest, GainingLocalWriteNeedsWritablePages, "Linux: mlx5_ib_rereg_user_mr",
       "An MR that becomes writable needs writable pages.") {
  ASSERT_EQ(Change(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_REMOTE_READ), 0);
  region_.mapping().Protect(PROT_READ);

  EXPECT_EQ(Change(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kReadWrite), EFAULT);
}

CASE(ZeroBasedTest, BothKeysCountFromTheStart, "ibv_reg_mr(3)",
     "A zero-based MR is addressed by offsets from its start.") {
  auto [client, server] = ConnectedPair();
  const Mapping pages(2 * kPage);
  const Owned<ibv_mr> mr(CheckCreated(RegisterMemory(server.pd().get(), pages.data() + 24, kPage,
                                                     kReadWrite | IBV_ACCESS_ZERO_BASED),
                                      "ibv_reg_mr"));
  const Slice all = SliceOf(mr.get(), 0);
  const Region copy = client.Register(kPage);

  EXPECT_EQ(StatusOfWrite(server.pd(), all.Part(8, kPage - 8)), IBV_WC_SUCCESS);
  server.Write(all, copy);

  EXPECT_THAT(server.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(copy, all));
  EXPECT_EQ(StatusOfWrite(server.pd(), all.Part(8, kPage - 7)), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(StatusOfWrite(server.pd(), SliceOf(mr.get(), AddressOf(mr->addr))),
            IBV_WC_REM_ACCESS_ERR);
}

CASE(OrderingTest, ACompletionStillCoversAllThatCameBefore, "ibv_reg_mr(3)",
     "With relaxed ordering, a completion still means that all earlier data is visible.") {
  for (const int flags : {int{IBV_ACCESS_RELAXED_ORDERING}, kUnorderedAccess,
                          kUnorderedAccess | IBV_ACCESS_ON_DEMAND}) {
    auto [client, server] = ConnectedPair();
    if ((flags & IBV_ACCESS_ON_DEMAND) != 0 && !subject.Has(Ability::kOdp)) continue;
    const Region source = client.RegisterFilled(16 * kPage, flags);
    const Region target = server.Register(16 * kPage, kReadWrite | flags);
    ASSERT_EQ(server.TryReceive({}), 0);

    for (size_t i = 0; i < 16; ++i)
      client.Write(source.Part(i * kPage, kPage), target.Part(i * kPage, kPage));
    client.Post({IBV_WR_SEND});

    ASSERT_THAT(server.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target, source));
  }
}

class OdpTest : public testing::Test {
 protected:
  void SetUp() override {
    Needs(Ability::kOdp);
    constexpr uint32_t kUsed = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
    if ((pd_.device().Attributes().odp_caps.per_transport_caps.rc_odp_caps & kUsed) != kUsed)
      Skip("the device does not advertise SEND, WRITE and READ on demand for RC");
  }

  // Puts fresh pages, or a hole that nothing else can fill, in the place of `part`.
  static void Replace(const Slice& part, int protection = PROT_READ | PROT_WRITE) {
    Check(mmap(part.data, part.size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
              MAP_FAILED,
          "mmap");
  }

  const Pd pd_;
};

CASE_F(OdpTest, MemoryMayComeAfterTheRegistration, "Linux: ib_umem_odp_get",
       "An ODP MR may cover pages that are not mapped yet.") {
  Mapping pages(2 * kPage);
  uint8_t* const start = pages.data();
  ASSERT_EQ(munmap(start + kPage, kPage), 0);
  const Region region(pd_, std::move(pages), kOnDemand);

  Replace(region.Part(kPage, kPage));

  EXPECT_EQ(StatusOfWrite(pd_, region), IBV_WC_SUCCESS);
}

CASE_F(OdpTest, TheMrFollowsWhatIsMappedBeneathIt, "Linux: mlx5_ib_invalidate_range",
       "An ODP MR reaches whatever is mapped at the time of the access.") {
  const Region region(pd_, Mapping(3 * kPage), kOnDemand);
  ASSERT_EQ(StatusOfWrite(pd_, region), IBV_WC_SUCCESS);

  Replace(region.Part(kPage, kPage), PROT_NONE);
  EXPECT_EQ(StatusOfWrite(pd_, region), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(StatusOfWrite(pd_, region.Part(2 * kPage, kPage)), IBV_WC_SUCCESS);

  Replace(region.Part(kPage, kPage));
  EXPECT_EQ(StatusOfWrite(pd_, region), IBV_WC_SUCCESS);
}

CASE_F(OdpTest, APageThatCannotBeHadFailsTheRequest, "Linux: mlx5_ib_page_fault_resume",
       "A page fault that cannot be served fails the request as a bad key would.") {
  for (const ibv_wr_opcode opcode :
       {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    for (const bool at_requester : {true, false}) {
      auto [client, server] = ConnectedPair();
      Region local = client.Register(8, kOnDemand);
      Region remote = server.Register(8, kOnDemand);
      (at_requester ? local : remote).mapping().Unmap();

      client.Post({opcode, {local}, remote});

      EXPECT_THAT(client.NextCompletion(),
                  HasStatus(at_requester ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR))
          << NameOf(opcode);
    }
  }
}

CASE_F(OdpTest, AReadOnlyPageServesOnlyReads, "Linux: pagefault_real_mr",
       "An ODP MR gives no more access than its pages allow.") {
  auto [client, server] = ConnectedPair();
  const Region local = client.Register(kPage);
  Region remote = server.RegisterFilled(kPage, kOnDemand);
  remote.mapping().Protect(PROT_READ);

  client.Read(local, remote);
  client.Write(local, remote);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(SameBytes(local, remote));
}

CASE_F(OdpTest, TheBoundsAndTheFlagsStillHold, "ibv_reg_mr(3)",
       "An ODP MR has bounds and access flags like any other.") {
  const Mapping pages(2 * kPage);
  const Owned<ibv_mr> mr(
      CheckCreated(RegisterMemory(pd_.get(), pages.data(), kPage, kOnDemand), "ibv_reg_mr"));
  const Region closed(pd_, Mapping(kPage), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND);

  EXPECT_EQ(StatusOfWrite(pd_, SliceOf(mr.get(), AddressOf(mr->addr)).Part(1, kPage)),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(StatusOfWrite(pd_, closed), IBV_WC_REM_ACCESS_ERR);
}

CASE_F(OdpTest, AnImplicitMrCoversEveryAddress, "ibv_reg_mr(3)",
       "An ODP MR at address 0 of length SIZE_MAX covers all that is mapped.") {
  Needs(Ability::kImplicitOdp);
  const Owned<ibv_mr> mr(
      CheckCreated(RegisterMemory(pd_.get(), nullptr, SIZE_MAX, kOnDemand), "ibv_reg_mr"));
  const auto at = [&](uint8_t* start, size_t size) {
    return Slice{start, AddressOf(start), size, mr->lkey, mr->rkey};
  };
  const Mapping later(kPage);
  std::array<uint8_t, 100> on_the_stack = {};

  EXPECT_EQ(StatusOfWrite(pd_, at(later.data(), kPage)), IBV_WC_SUCCESS);
  auto [client, server] = ConnectedPair({.pd = pd_});
  client.Write(at(later.data(), 100), at(on_the_stack.data(), 100));
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(at(on_the_stack.data(), 100), at(later.data(), 100)));

  for (const uint64_t nowhere : {uint64_t{0}, uint64_t{1} << 63, UINT64_MAX - 8, UINT64_MAX - 3}) {
    EXPECT_EQ(StatusOfWrite(pd_, at(reinterpret_cast<uint8_t*>(nowhere), 8)), IBV_WC_REM_ACCESS_ERR)
        << nowhere;
  }
  EXPECT_NE(CreationError(RegisterMemory(pd_.get(), nullptr, SIZE_MAX, kReadWrite)), 0);
}

class AdviceTest : public OdpTest {
 protected:
  void SetUp() override {
    Needs(Ability::kAdvice);
    OdpTest::SetUp();
  }
};

CASE_F(AdviceTest, ChangesNoByte, "ibv_advise_mr(3)",
       "Each advice is accepted, and changes no byte.") {
  const Region region(pd_, Mapping(4 * kPage), kOnDemand);
  const Region copy(pd_, Mapping(4 * kPage));
  region.Fill();
  copy.Fill();

  for (const auto advice : {IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                            IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT}) {
    EXPECT_EQ(Advise(pd_, {region.Part(1, kPage), region.Part(3 * kPage, kPage)}, advice), 0);
    EXPECT_EQ(Advise(pd_, {region}, advice, /*flags=*/0), 0);
  }

  EXPECT_TRUE(SameBytes(region, copy));
}

CASE_F(AdviceTest, NeedsAnOdpMrOfItsPdThatAllowsTheAccess, "ibv_advise_mr(3)",
       "Advice needs an ODP MR of the same PD that allows the access.") {
  const Region region(pd_, Mapping(kPage), kOnDemand);
  const Region pinned(pd_, Mapping(kPage));
  const Region constant(pd_, Mapping(kPage), IBV_ACCESS_ON_DEMAND);

  EXPECT_THAT(Advise(pd_, {region, region.WithBadKey()}), AnyOf(ENOENT, EFAULT));
  EXPECT_EQ(Advise(pd_, {pinned}), EINVAL);
  EXPECT_EQ(Advise(Pd(pd_.device()), {region}), EPERM);
  EXPECT_EQ(Advise(pd_, {constant}), 0);
  EXPECT_EQ(Advise(pd_, {constant}, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE), EPERM);
}

CASE_F(AdviceTest, TheRangeMustBeInTheMrAndMapped, "ibv_advise_mr(3)",
       "Advice on a range that is outside the MR or unmapped gives EFAULT.") {
  Region region(pd_, Mapping(2 * kPage), kOnDemand);

  EXPECT_EQ(Advise(pd_, {region.Part(1, 2 * kPage)}), EFAULT);
  region.mapping().Unmap();
  EXPECT_EQ(Advise(pd_, {region}), EFAULT);
}

CASE_F(AdviceTest, UnknownAdviceAndFlags, "ibv_advise_mr(3)",
       "Unknown advice is unsupported, and unknown flags are invalid.") {
  const Region region(pd_, Mapping(kPage), kOnDemand);

  EXPECT_EQ(Advise(pd_, {region}, static_cast<ibv_advise_mr_advice>(3)), EOPNOTSUPP);
  EXPECT_EQ(Advise(pd_, {region}, IBV_ADVISE_MR_ADVICE_PREFETCH, /*flags=*/2), EINVAL);
  EXPECT_EQ(Advise(pd_, {}), EINVAL);
}

ibv_dm* AllocateDm(const Device& device, size_t size, uint32_t log_alignment = 0) {
  ibv_alloc_dm_attr attributes = {.length = size, .log_align_req = log_alignment};
  return ibv_alloc_dm(device.get(), &attributes);
}

class DeviceMemoryTest : public testing::Test {
 protected:
  static constexpr int kAccess = kReadWrite | IBV_ACCESS_ZERO_BASED;

  void SetUp() override {
    Needs(Ability::kDeviceMemory);
    dm_.reset(CheckCreated(AllocateDm(device_, kPage, /*log_alignment=*/3), "ibv_alloc_dm"));
  }

  ibv_mr* Register(size_t offset, size_t size, int access = kAccess) const {
    return ibv_reg_dm_mr(pd_.get(), dm_.get(), offset, size, access);
  }

  const Device device_;
  const Pd pd_{device_};
  Owned<ibv_dm> dm_;
  const Region pattern_ = Endpoint().RegisterFilled(kPage);
  const Region copy_{Pd(), Mapping(kPage)};
};

CASE_F(DeviceMemoryTest, KeepsWhatIsCopiedIntoIt, "ibv_alloc_dm(3)",
       "Device memory keeps what is copied into it.") {
  const Owned<ibv_dm> other(CheckCreated(AllocateDm(device_, kPage), "ibv_alloc_dm"));

  ASSERT_EQ(ibv_memcpy_to_dm(dm_.get(), 0, pattern_.data, kPage), 0);
  ASSERT_EQ(ibv_memcpy_to_dm(other.get(), 0, copy_.data, kPage), 0);
  ASSERT_EQ(ibv_memcpy_from_dm(copy_.data, dm_.get(), 64, kPage - 64), 0);

  EXPECT_TRUE(SameBytes(copy_.Part(0, kPage - 64), pattern_.Part(64, kPage - 64)));
}

CASE_F(DeviceMemoryTest, ACopyStaysInsideIt, "rdma-core: mlx5_memcpy_to_dm",
       "A copy that leaves the device memory gives EFAULT.") {
  EXPECT_EQ(ibv_memcpy_to_dm(dm_.get(), kPage - 4, pattern_.data, 8), EFAULT);
  EXPECT_EQ(ibv_memcpy_from_dm(copy_.data, dm_.get(), kPage - 4, 8), EFAULT);
}

CASE_F(DeviceMemoryTest, AnMrOfItServesBothEndsFromItsOwnStart, "ibv_alloc_dm(3)",
       "An MR of device memory serves local and remote access, by offsets from its start.") {
  const Owned<ibv_mr> mr(CheckCreated(Register(1024, 2048), "ibv_reg_dm_mr"));
  const Slice all = {.size = 2048, .lkey = mr->lkey, .rkey = mr->rkey};
  Slice word = all;
  word.address = 2040;
  auto [client, server] = ConnectedPair({}, {.pd = pd_});
  const Region source = client.RegisterFilled(2048);
  const Region back = client.Register(2048);

  client.Write(source, all);
  client.FetchAdd(back.Part(0, 8), word, 1);
  ASSERT_THAT(client.NextCompletion(), Succeeded());
  ASSERT_THAT(client.NextCompletion(), Succeeded());
  server.Write(all, back);
  ASSERT_THAT(server.NextCompletion(), Succeeded());

  source.SetWord(source.Word(255) + 1, 255);
  EXPECT_TRUE(SameBytes(back, source));
  ASSERT_EQ(ibv_memcpy_from_dm(copy_.data, dm_.get(), 1024, 2048), 0);
  EXPECT_TRUE(SameBytes(copy_.Part(0, 2048), source));
  client.Write(source.Part(0, 9), word);
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

CASE_F(DeviceMemoryTest, AnMrIsZeroBasedAndInsideIt, "ibv_alloc_dm(3)",
       "An MR of device memory is zero-based, and lies inside it.") {
  EXPECT_EQ(CreationError(Register(0, kPage)), 0);
  EXPECT_EQ(CreationError(Register(0, kPage, kReadWrite)), EINVAL);
  EXPECT_EQ(CreationError(Register(0, kPage, IBV_ACCESS_ZERO_BASED | IBV_ACCESS_REMOTE_WRITE)),
            EINVAL);
  EXPECT_EQ(CreationError(Register(4, kPage)), EINVAL);
  EXPECT_EQ(CreationError(Register(SIZE_MAX - 3, 8)), EINVAL);
}

CASE_F(DeviceMemoryTest, IsBusyWithAnMr, "ibv_alloc_dm(3)",
       "Device memory cannot be freed while it has an MR.") {
  const Owned<ibv_mr> mr(CheckCreated(Register(0, kPage), "ibv_reg_dm_mr"));

  EXPECT_EQ(ibv_free_dm(dm_.get()), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(pd_.get()), EBUSY);
}

CASE_F(DeviceMemoryTest, ThereIsOnlySoMuch, "ibv_alloc_dm(3)",
       "No more than max_dm_size bytes can be allocated.") {
  const size_t limit = device_.Attributes().max_dm_size;

  EXPECT_NE(CreationError(AllocateDm(device_, limit + 1)), 0);
  EXPECT_NE(CreationError(AllocateDm(device_, limit)), 0);
  dm_.reset();
  EXPECT_EQ(CreationError(AllocateDm(device_, limit)), 0);
}

CASE_F(DeviceMemoryTest, AnImportedOneHasTheSameBytes, "ibv_import_dm(3)",
       "Imported device memory is the same memory.") {
  const Device imported = device_.Import();
  ibv_dm* same = CheckCreated(ibv_import_dm(imported.get(), dm_->handle), "ibv_import_dm");

  EXPECT_EQ(ibv_memcpy_to_dm(same, 0, pattern_.data, kPage), 0);
  EXPECT_EQ(ibv_memcpy_to_dm(same, 4, pattern_.data, kPage), EFAULT);
  ibv_unimport_dm(same);

  ASSERT_EQ(ibv_memcpy_from_dm(copy_.data, dm_.get(), 0, kPage), 0);
  EXPECT_TRUE(SameBytes(copy_, pattern_));
  EXPECT_EQ(ibv_import_dm(imported.get(), pd_.get()->handle), nullptr);
}

class ImportTest : public testing::Test {
 protected:
  void SetUp() override {
    Needs(Ability::kImport);
    imported_ = pd_.device().Import();
  }

  ibv_pd* ImportPd(uint32_t handle) const { return ibv_import_pd(imported_.value().get(), handle); }

  const Pd pd_;
  const Region region_{pd_, Mapping(kPage)};
  std::optional<Device> imported_;
};

CASE_F(ImportTest, AnMrKeepsItsKeysAndOutlivesTheImport, "ibv_import_mr(3)",
       "An imported MR has the same keys and no address, and unimporting leaves it alive.") {
  ibv_pd* pd = CheckCreated(ImportPd(pd_.get()->handle), "ibv_import_pd");
  ibv_mr* mr = CheckCreated(ibv_import_mr(pd, region_.mr()->handle), "ibv_import_mr");

  EXPECT_EQ(mr->lkey, region_.lkey);
  EXPECT_EQ(mr->rkey, region_.rkey);
  EXPECT_EQ(mr->length, kPage);
  EXPECT_EQ(mr->addr, nullptr);
  EXPECT_EQ(mr->pd, pd);
  ibv_unimport_mr(mr);
  ibv_unimport_pd(pd);
  imported_.reset();

  EXPECT_EQ(StatusOfWrite(pd_, region_), IBV_WC_SUCCESS);
}

CASE_F(ImportTest, AnImportedPdIsTheSameDomain, "ibv_import_pd(3)",
       "An imported PD is the same domain.") {
  ibv_pd* pd = CheckCreated(ImportPd(pd_.get()->handle), "ibv_import_pd");
  const Mapping page(kPage);
  Owned<ibv_mr> mr(CheckCreated(RegisterMemory(pd, page.data(), kPage, kReadWrite), "ibv_reg_mr"));

  EXPECT_EQ(StatusOfWrite(pd_, SliceOf(mr.get(), AddressOf(page.data()))), IBV_WC_SUCCESS);

  mr.reset();
  ASSERT_EQ(ibv_dealloc_pd(pd), EBUSY);
  ibv_unimport_pd(pd);
}

CASE_F(ImportTest, EitherSideMayDestroyAnObject, "ibv_import_mr(3)",
       "Deregistering an imported MR destroys it for all.") {
  const Mapping page(kPage);
  ibv_mr* original =
      CheckCreated(RegisterMemory(pd_.get(), page.data(), kPage, kReadWrite), "ibv_reg_mr");
  const Slice target = SliceOf(original, AddressOf(page.data()));
  ibv_pd* pd = CheckCreated(ImportPd(pd_.get()->handle), "ibv_import_pd");

  EXPECT_EQ(ibv_dereg_mr(CheckCreated(ibv_import_mr(pd, original->handle), "ibv_import_mr")), 0);

  EXPECT_EQ(StatusOfWrite(pd_, target), IBV_WC_REM_ACCESS_ERR);
  ibv_unimport_mr(original);
  ibv_unimport_pd(pd);
}

CASE_F(ImportTest, AHandleMustExistAndBeOfTheRightKind, "Linux: rdma_lookup_get_uobject",
       "An unknown handle gives ENOENT, and one of another kind EINVAL.") {
  constexpr uint32_t kUnknown = 0x7654321;

  EXPECT_EQ(CreationError(ImportPd(kUnknown)), ENOENT);
  EXPECT_EQ(CreationError(ImportPd(region_.mr()->handle)), EINVAL);
  EXPECT_EQ(CreationError(ibv_import_mr(pd_.get(), kUnknown)), ENOENT);
  EXPECT_EQ(CreationError(ibv_import_mr(pd_.get(), pd_.get()->handle)), EINVAL);
}

CASE_F(ImportTest, AnImportedContextOutlivesTheOriginalAndHasItsOwnEvents, "ibv_import_device(3)",
       "An imported context works by itself, events included.") {
  const Pd pd(Device().Import());
  auto [client, server] = ConnectedPair({}, {.pd = pd});
  const Region source = client.RegisterFilled(8);
  const Region target = server.Register(8);

  client.Write(source, target);
  client.Write(source, target.WithBadKey());

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(pd.device().NextEvent(), IsEvent(IBV_EVENT_QP_ACCESS_ERR, server));
}

CASE_F(ImportTest, OnlyADescriptorOfTheDeviceCanBeImported, "ibv_import_device(3)",
       "Only the cmd_fd of a context can be imported.") {
  EXPECT_EQ(CreationError(ibv_import_device(TemporaryFile(0).get())), EINVAL);
}

// A custom allocator that remembers what it has handed out.
struct Allocator {
  static void* Allocate(ibv_pd* pd, void* context, size_t size, size_t alignment, uint64_t type) {
    Allocator& allocator = *static_cast<Allocator*>(context);
    allocator.asker = pd;
    if (allocator.answer) return *allocator.answer;
    void* block = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
    allocator.types[block] = type;
    return memset(block, 0, size);
  }

  static void Free(ibv_pd* pd, void* context, void* block, uint64_t type) {
    Allocator& allocator = *static_cast<Allocator*>(context);
    EXPECT_EQ(pd, allocator.asker);
    ASSERT_THAT(allocator.types, testing::Contains(testing::Pair(block, type)));
    allocator.types.erase(block);
    free(block);
  }

  std::optional<void*> answer;  // Given instead of memory.
  ibv_pd* asker = nullptr;
  std::map<void*, uint64_t> types;
};

class ParentDomainTest : public testing::Test {
 protected:
  void SetUp() override { Needs(Ability::kParentDomains); }

  Owned<ibv_td> NewThreadDomain() const {
    ibv_td_init_attr attributes = {};
    return Owned<ibv_td>(CheckCreated(ibv_alloc_td(device_.get(), &attributes), "ibv_alloc_td"));
  }

  Pd WithAllocator() {
    return {device_,
            {.pd = pd_.get(),
             .comp_mask =
                 IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
             .alloc = Allocator::Allocate,
             .free = Allocator::Free,
             .pd_context = &allocator_}};
  }

  const Device device_;
  const Pd pd_{device_};
  Allocator allocator_;
};

CASE_F(ParentDomainTest, IsInterchangeableWithItsPd, "ibv_alloc_parent_domain(3)",
       "A parent domain and its PD are one protection domain.") {
  const Owned<ibv_td> td = NewThreadDomain();
  const Pd parent(device_, {.pd = pd_.get(), .td = td.get()});

  EXPECT_EQ(StatusOfWrite(parent, Region(pd_, Mapping(kPage))), IBV_WC_SUCCESS);
  EXPECT_EQ(StatusOfWrite(pd_, Region(parent, Mapping(kPage))), IBV_WC_SUCCESS);
  EXPECT_EQ(StatusOfWrite(parent, Region(Pd(device_), Mapping(kPage))), IBV_WC_REM_ACCESS_ERR);
}

CASE_F(ParentDomainTest, KeepsItsDomainsBusyAndIsBusyWithAQp, "ibv_alloc_parent_domain(3)",
       "A parent domain holds its PD and its thread domain, and is held by its QPs.") {
  const Owned<ibv_td> td = NewThreadDomain();
  const Pd parent(device_, {.pd = pd_.get(), .td = td.get()});

  ASSERT_EQ(ibv_dealloc_pd(pd_.get()), EBUSY);
  ASSERT_EQ(ibv_dealloc_td(td.get()), EBUSY);
  const Endpoint endpoint({.pd = parent});
  ASSERT_EQ(ibv_dealloc_pd(parent.get()), EBUSY);
}

CASE_F(ParentDomainTest, NeedsAPdAndKnownAttributes, "ibv_alloc_parent_domain(3)",
       "A parent domain needs a PD, and a comp_mask that is known.") {
  ibv_parent_domain_init_attr without_pd = {};
  ibv_parent_domain_init_attr unknown = {.pd = pd_.get(), .comp_mask = 1 << 20};
  ibv_td_init_attr unknown_of_td = {.comp_mask = 1 << 20};

  EXPECT_EQ(CreationError(ibv_alloc_parent_domain(device_.get(), &without_pd)), EINVAL);
  EXPECT_THAT(CreationError(ibv_alloc_parent_domain(device_.get(), &unknown)),
              AnyOf(EINVAL, EOPNOTSUPP));
  EXPECT_THAT(CreationError(ibv_alloc_td(device_.get(), &unknown_of_td)),
              AnyOf(EINVAL, EOPNOTSUPP));
}

CASE_F(ParentDomainTest, ItsAllocatorGetsBackAllThatItGave, "ibv_alloc_parent_domain(3)",
       "Queues come from the custom allocator, and go back to it.") {
  const Pd parent = WithAllocator();
  {
    const Cq cq(device_,
                {.cqe = 8, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent.get()});
    auto [client, server] = ConnectedPair({.pd = parent}, {.cq = cq, .srq = Srq(parent)});
    ASSERT_EQ(server.TryReceive({}), 0);

    client.Post({IBV_WR_SEND});

    EXPECT_THAT(server.NextCompletion(), Succeeded());
    EXPECT_EQ(allocator_.asker, parent.get());
    EXPECT_THAT(allocator_.types, testing::Not(testing::IsEmpty()));
  }
  EXPECT_THAT(allocator_.types, testing::IsEmpty());
}

CASE_F(ParentDomainTest, ItsAllocatorMayDeclineOrFail, "ibv_alloc_parent_domain(3)",
       "An allocator may answer IBV_ALLOCATOR_USE_DEFAULT, or fail the creation with null.") {
  const Pd parent = WithAllocator();
  const Cq cq(device_, 1);

  allocator_.answer = IBV_ALLOCATOR_USE_DEFAULT;
  EXPECT_EQ(StatusOfWrite(parent, Region(parent, Mapping(kPage))), IBV_WC_SUCCESS);
  allocator_.answer = nullptr;
  EXPECT_EQ(CreationError(CreateQpWith(parent, cq, IBV_QP_EX_WITH_SEND)), ENOMEM);
}

}  // namespace
}  // namespace urxe::conform
