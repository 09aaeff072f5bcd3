// Memory windows, and invalidation.
#include <utility>

#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

constexpr int kBindable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;

// Its keys and its address are those that the last Bind gave it.
class Window : public Slice {
 public:
  Window(Pd pd, ibv_mw_type type) : pd_(std::move(pd)) {
    Needs(type == IBV_MW_TYPE_1 ? Ability::kWindowType1 : Ability::kWindowType2);
    mw_.reset(CheckCreated(ibv_alloc_mw(pd_.get(), type), "ibv_alloc_mw"));
    lkey = rkey = mw_->rkey;
  }

  ibv_mw* get() const { return mw_.get(); }
  void Deallocate() { mw_.reset(); }

  // Posts the request, as the window's type wants it.
  [[nodiscard]] int TryPostBind(Endpoint& owner, const Region& region, size_t offset, size_t length,
                                unsigned access = kRemoteAccess) {
    const ibv_mw_bind_info binding = {region.mr(), region.address + offset, length, access};
    const uint32_t next_key = ibv_inc_rkey(rkey);
    static_cast<Slice&>(*this) = region.Part(offset, length);
    if ((access & IBV_ACCESS_ZERO_BASED) != 0) address = 0;
    if (mw_->type == IBV_MW_TYPE_1) {
      ibv_mw_bind request = {.send_flags = IBV_SEND_SIGNALED, .bind_info = binding};
      const int error = ibv_bind_mw(owner.qp(), get(), &request);
      lkey = rkey = mw_->rkey;
      return error;
    }
    lkey = rkey = next_key;
    const int error = owner.TryPost(
        {{.opcode = IBV_WR_BIND_MW, .remote = *this, .window = get(), .binding = binding}});
    mw_->rkey = rkey;  // For type 2 that is the program's duty.
    return error;
  }

  ibv_wc TryBind(Endpoint& owner, const Region& region, size_t offset, size_t length,
                 unsigned access = kRemoteAccess) {
    CheckError(TryPostBind(owner, region, offset, length, access), "posting a bind");
    return owner.NextCompletion();
  }

  void Bind(Endpoint& owner, const Region& region, size_t offset, size_t length,
            unsigned access = kRemoteAccess) {
    EXPECT_THAT(TryBind(owner, region, offset, length, access), Succeeded(IBV_WC_BIND_MW));
  }

 private:
  Pd pd_;
  Owned<ibv_mw> mw_;
};

// The server has a window, and a region that nobody else can reach without one.
struct Scene {
  explicit Scene(ibv_mw_type type, const Options& options = {})
      : pair(ConnectedPair(options)), window(server.pd(), type) {}

  // Each of these waits for the completion. An atomic takes the first word of `remote`.
  ibv_wc Access(const Slice& remote, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
    const bool is_message = opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_READ;
    client.Post({.opcode = opcode,
                 .local = {local.Part(0, is_message ? remote.size : 8)},
                 .remote = remote,
                 .operand = 1});
    return client.NextCompletion();
  }
  ibv_wc Invalidate(const Slice& key) {
    server.Post({.opcode = IBV_WR_LOCAL_INV, .remote = key});
    return server.NextCompletion();
  }

  Pair pair;
  Endpoint& client = pair.client;
  Endpoint& server = pair.server;
  Region local = client.RegisterFilled(4 * kPage);
  Region region = server.Register(4 * kPage, kBindable);
  Window window;
};

testing::Matcher<const ibv_wc&> IsRefused() { return HasStatus(IBV_WC_REM_ACCESS_ERR); }
testing::Matcher<const ibv_wc&> IsBindError() { return HasStatus(IBV_WC_MW_BIND_ERR); }

class WindowTest : public testing::TestWithParam<ibv_mw_type> {};

INSTANTIATE_TEST_SUITE_P(, WindowTest, testing::Values(IBV_MW_TYPE_1, IBV_MW_TYPE_2),
                         [](const auto& p) {
                           return p.param == IBV_MW_TYPE_1 ? "Type1" : "Type2";
                         });

CASE_P(WindowTest, OpensPartOfAnMrThatIsClosedItself, "ibv_alloc_mw(3)",
       "A window gives remote access to part of an MR that gives none itself.") {
  Scene s(GetParam());

  s.window.Bind(s.server, s.region, 100, 2 * kPage);

  EXPECT_THAT(s.Access(s.window), Succeeded());
  EXPECT_TRUE(SameBytes(s.window, s.local.Part(0, 2 * kPage)));
  EXPECT_TRUE(s.region.Part(0, 100).IsZero());
  EXPECT_TRUE(s.region.Part(100 + 2 * kPage, kPage).IsZero());
  EXPECT_THAT(s.Access(s.region.Part(100, 8)), IsRefused());
}

void CheckGrants(ibv_mw_type type, ibv_wr_opcode opcode, int needed) {
  for (const int access : SubsetsOf(kRemoteAccess)) {
    SCOPED_TRACE("the window has " + NameOfAccess(access));
    const bool granted = (access & needed) != 0;
    Scene s(type);
    const Region open = s.server.Register(kPage, kBindable | kRemoteAccess);
    s.window.Bind(s.server, open, 8, 8, access);
    ASSERT_EQ(s.server.TryReceive({}), 0);

    s.client.Post({.opcode = opcode,
                   .local = {s.local.Part(0, 8)},
                   .remote = s.window,
                   .operand = opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? 0U : 1U,
                   .swap = 1});

    EXPECT_THAT(s.client.NextCompletion(), granted ? Succeeded() : IsRefused());
    EXPECT_EQ(!s.window.IsZero(), granted && opcode != IBV_WR_RDMA_READ);
    s.window.Deallocate();
  }
}

[[maybe_unused]] const bool kGrantsAdded = [] {
  for (const ibv_mw_type type : {IBV_MW_TYPE_1, IBV_MW_TYPE_2}) {
    for (const auto& [opcode, needed] : kRemoteOperations) {
      AddCase("Grants", NameOf(opcode) + std::string("/Type") + std::to_string(type),
              {"ibv_bind_mw(3)", "A window grants what it was bound with, whatever its MR grants."},
              [type, opcode = opcode, needed = needed] { CheckGrants(type, opcode, needed); });
    }
  }
  return true;
}();

CASE_P(WindowTest, EndsBeforeTheMrDoes, "ibv_alloc_mw(3)",
       "An access through a window must stay inside the window.") {
  for (const size_t start : {kPage - 1, kPage + 1}) {
    for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
      Scene s(GetParam());
      s.window.Bind(s.server, s.region, kPage, 2 * kPage);
      Slice shifted = s.region.Part(start, 2 * kPage);
      shifted.rkey = s.window.rkey;

      EXPECT_THAT(s.Access(shifted, opcode), IsRefused());
      EXPECT_TRUE(s.region.IsZero());
    }
  }
}

CASE_P(WindowTest, FollowsTheIovaOfItsMr, "Linux: rxe_check_bind_mw",
       "A window is bound and reached by the IOVA of its MR.") {
  Scene s(GetParam());
  const Region moved(s.server.pd(), Mapping(2 * kPage), kBindable, 0x7000);
  s.window.Bind(s.server, moved, kPage, 64);

  EXPECT_THAT(s.Access(s.window), Succeeded());

  EXPECT_TRUE(SameBytes(moved.Part(kPage, 64), s.local.Part(0, 64)));
  s.window.Deallocate();
}

CASE_P(WindowTest, IsClosedUntilItIsBound, "ibv_alloc_mw(3)",
       "A window that is not bound gives no access.") {
  Scene s(GetParam());
  Slice target = s.region.Part(0, 8);
  target.rkey = s.window.rkey;

  EXPECT_THAT(s.Access(target), IsRefused());
}

CASE_P(WindowTest, ItsKeyIsNoLkey, "IBTA: memory windows", "The key of a window is no lkey.") {
  Scene s(GetParam());
  s.window.Bind(s.server, s.region, 0, 8);

  s.server.Write(s.window, s.local);

  EXPECT_THAT(s.server.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
}

CASE_P(WindowTest, IsBoundBeforeTheSendBehindItLeaves, "ibv_bind_mw(3)",
       "A SEND behind a bind leaves only once the window is bound.") {
  Scene s(GetParam());
  ASSERT_EQ(s.client.TryReceive({}), 0);

  ASSERT_EQ(s.window.TryPostBind(s.server, s.region, 0, 8), 0);
  s.server.Post({IBV_WR_SEND});

  ASSERT_THAT(s.client.NextCompletion(), Succeeded(IBV_WC_RECV));
  EXPECT_THAT(s.Access(s.window), Succeeded());
  EXPECT_THAT(s.server.NextCompletion(), Succeeded(IBV_WC_BIND_MW));
  EXPECT_THAT(s.server.NextCompletion(), Succeeded(IBV_WC_SEND));
}

CASE_P(WindowTest, ABindCompletesAfterTheRequestsBeforeIt, "IBTA: completion ordering",
       "A bind completes in its place in the send queue.") {
  Scene s(GetParam());
  s.server.Post({IBV_WR_SEND});  // Waits for a receive.

  ASSERT_EQ(s.window.TryPostBind(s.server, s.region, 0, 8), 0);

  EXPECT_FALSE(s.server.HasCompletion());
  ASSERT_EQ(s.client.TryReceive({}), 0);
  EXPECT_THAT(s.server.NextCompletion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(s.server.NextCompletion(), Succeeded(IBV_WC_BIND_MW));
  ASSERT_THAT(s.client.NextCompletion(), Succeeded(IBV_WC_RECV));
  EXPECT_THAT(s.Access(s.window), Succeeded());
}

CASE_P(WindowTest, WorksOnUc, "ibv_bind_mw(3)",
       "A UC QP can bind a window, and serve a WRITE through it.") {
  Scene s(GetParam(), {.type = IBV_QPT_UC});
  s.window.Bind(s.server, s.region, 8, 8, IBV_ACCESS_REMOTE_WRITE);

  s.client.Write(s.local.Part(0, 8), s.window);

  EXPECT_TRUE(Eventually([&] { return s.window.Word() == s.local.Word(); }));
}

CASE_P(WindowTest, CanBeFlushedByRangeButNotWhole, "Linux: check_rkey",
       "A range of a window can be flushed, but not the whole MR behind it.") {
  Scene s(GetParam());
  const Region flushable = s.server.Register(kPage, kBindable | IBV_ACCESS_FLUSH_GLOBAL);
  s.window.Bind(s.server, flushable, 0, 64, IBV_ACCESS_FLUSH_GLOBAL);

  s.client.Flush(s.window, IBV_FLUSH_GLOBAL);
  s.client.Flush(s.window, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR);

  EXPECT_THAT(s.client.NextCompletion(), Succeeded());
  EXPECT_THAT(s.client.NextCompletion(), IsRefused());
  s.window.Deallocate();
}

CASE_P(WindowTest, ABindMustFitItsMr, "Linux: rxe_check_bind_mw",
       "A bind outside the MR's range or rights gives MW_BIND_ERR.") {
  const struct {
    const char* fault;
    int mr_access;
    size_t offset;
    size_t length;
    unsigned access;
  } cases[] = {
      {"no MW_BIND", kReadWrite, 0, 8, IBV_ACCESS_REMOTE_READ},
      {"a WRITE without LOCAL_WRITE", IBV_ACCESS_MW_BIND, 0, 8, IBV_ACCESS_REMOTE_WRITE},
      {"an atomic without LOCAL_WRITE", IBV_ACCESS_MW_BIND, 0, 8, IBV_ACCESS_REMOTE_ATOMIC},
      {"a zero-based MR", kBindable | IBV_ACCESS_ZERO_BASED, 0, 8, IBV_ACCESS_REMOTE_READ},
      {"past the end", kBindable, 1, kPage, IBV_ACCESS_REMOTE_READ},
      {"before the start", kBindable, SIZE_MAX, 8, IBV_ACCESS_REMOTE_READ},
  };
  for (const auto& row : cases) {
    if ((row.mr_access & IBV_ACCESS_ZERO_BASED) != 0 && !subject.Has(Ability::kZeroBased)) continue;
    SCOPED_TRACE(row.fault);
    Scene s(GetParam());
    Region region = s.server.Register(kPage, row.mr_access);

    EXPECT_THAT(s.window.TryBind(s.server, region, row.offset, row.length, row.access),
                IsBindError());

    EXPECT_TRUE(s.server.Reaches(IBV_QPS_ERR));
    region.Deregister();  // Nothing holds it.
  }
}

CASE_P(WindowTest, ReadingNeedsNoLocalWrite, "ibv_bind_mw(3)",
       "A window for READs needs no LOCAL_WRITE on its MR.") {
  Scene s(GetParam());
  const Region constant = s.server.RegisterFilled(kPage, IBV_ACCESS_MW_BIND);
  s.window.Bind(s.server, constant, 0, kPage, IBV_ACCESS_REMOTE_READ);

  EXPECT_THAT(s.Access(s.window, IBV_WR_RDMA_READ), Succeeded());

  EXPECT_TRUE(SameBytes(s.local.Part(0, kPage), constant));
  s.window.Deallocate();
}

CASE_P(WindowTest, TheQpThatBindsItIsOfItsPd, "IBTA: memory windows",
       "A bind through a QP of another PD gives MW_BIND_ERR.") {
  Scene s(GetParam());
  auto [stranger, peer] = ConnectedPair({.pd = Pd(s.server.device())}, {});

  EXPECT_THAT(s.window.TryBind(stranger, s.region, 0, 8), IsBindError());
}

CASE_P(WindowTest, KeepsItsMrBusyUntilItIsDeallocated, "ibv_alloc_mw(3)",
       "An MR cannot be deregistered while a window is bound to it.") {
  Scene s(GetParam());
  s.window.Bind(s.server, s.region, 0, 8);

  ASSERT_NE(ibv_dereg_mr(s.region.mr()), 0);
  EXPECT_THAT(s.Access(s.window), Succeeded());
  s.window.Deallocate();

  EXPECT_THAT(s.Access(s.window), IsRefused());
  s.region.Deregister();
}

CASE_P(WindowTest, KeepsItsPdBusy, "ibv_alloc_pd(3)",
       "A PD cannot be freed while it has a window.") {
  const Pd pd;
  const Window window(pd, GetParam());

  EXPECT_EQ(window.get()->type, GetParam());
  EXPECT_EQ(ibv_dealloc_pd(pd.get()), EBUSY);
}

CASE(WindowTypeTest, ThereAreTwo, "Linux: ib_uverbs_alloc_mw", "A window is of type 1 or 2.") {
  Needs(Ability::kWindowType1);
  for (const int type : {0, 3}) {
    EXPECT_EQ(CreationError(ibv_alloc_mw(Pd().get(), static_cast<ibv_mw_type>(type))), EINVAL);
  }
}

CASE(TypeOneTest, BindingAgainMovesItAndRetiresTheOldKey, "ibv_bind_mw(3)",
     "Binding a type 1 window again moves it, and gives it a new key.") {
  Scene s(IBV_MW_TYPE_1);
  Region first = s.server.Register(kPage, kBindable);
  s.window.Bind(s.server, first, 0, 8);
  const uint32_t old_key = s.window.rkey;

  s.window.Bind(s.server, s.region, 16, 8);

  first.Deregister();
  EXPECT_THAT(s.Access(s.window), Succeeded());
  EXPECT_EQ(s.region.Word(2), s.local.Word());
  Slice stale = s.window;
  stale.rkey = old_key;
  EXPECT_THAT(s.Access(stale), IsRefused());
}

CASE(TypeOneTest, ABindOfNoBytesClosesIt, "ibv_alloc_mw(3)",
     "A bind of length 0 invalidates a type 1 window.") {
  Scene s(IBV_MW_TYPE_1);
  s.window.Bind(s.server, s.region, 0, 8);

  s.window.Bind(s.server, s.region, 0, 0);

  s.region.Deregister();
  EXPECT_THAT(s.Access(s.window.Part(0, 8)), IsRefused());
}

CASE(TypeOneTest, ABindOfNoBytesNeedsNoMr, "rdma-core: ibv_bind_mw",
     "A bind of length 0 needs no MR.") {
  Scene s(IBV_MW_TYPE_1);
  s.window.Bind(s.server, s.region, 0, 8);
  ibv_mw_bind nothing = {.wr_id = 5, .send_flags = IBV_SEND_SIGNALED};

  ASSERT_EQ(ibv_bind_mw(s.server.qp(), s.window.get(), &nothing), 0);

  EXPECT_THAT(s.server.NextCompletion(), Completes(5));
  s.region.Deregister();
}

CASE(TypeOneTest, ServesXrcThroughThePdOfTheSrq, "ibv_bind_mw(3)",
     "An XRC_SEND QP can bind a window, which serves the SRQs of its PD.") {
  const Srq srq{Xrcd()};
  auto [client, server] = XrcPair(srq, {.pd = srq.pd()});
  const Region source = client.RegisterFilled(8);
  const Region region = server.Register(kPage, kBindable);
  Window window(srq.pd(), IBV_MW_TYPE_1);
  window.Bind(client, region, 8, 8);

  client.Write(source, window);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(window, source));
}

CASE(TypeOneTest, ServesEveryQpOfItsPdAndNoOther, "Linux: rxe_lookup_mw",
     "A type 1 window serves every QP of its PD.") {
  Scene s(IBV_MW_TYPE_1);
  s.window.Bind(s.server, s.region, 0, 8);
  Pair sibling = ConnectedPair({.pd = s.client.pd()}, {.pd = s.server.pd()});
  Pair stranger = ConnectedPair({.pd = s.client.pd()}, {.pd = Pd(s.server.device())});

  sibling.client.Write(s.local.Part(0, 8), s.window);
  stranger.client.Write(s.local.Part(0, 8), s.window);

  EXPECT_THAT(sibling.client.NextCompletion(), Succeeded());
  EXPECT_THAT(stranger.client.NextCompletion(), IsRefused());
}

CASE(TypeOneTest, CannotBeZeroBased, "Linux: rxe_check_bind_mw",
     "A type 1 window cannot be zero-based.") {
  Scene s(IBV_MW_TYPE_1);

  const int error =
      s.window.TryPostBind(s.server, s.region, 0, 8, kRemoteAccess | IBV_ACCESS_ZERO_BASED);

  ExpectRefusedOrFailed(error, s.server, IBV_WC_MW_BIND_ERR);
}

CASE(TypeOneTest, CannotBeInvalidated, "Linux: rxe_check_invalidate_mw",
     "LOCAL_INV of a type 1 window fails, and leaves it bound.") {
  Scene s(IBV_MW_TYPE_1);
  s.window.Bind(s.server, s.region, 0, 8);

  EXPECT_THAT(s.Invalidate(s.window), Failed());

  EXPECT_TRUE(s.server.Reaches(IBV_QPS_ERR));
  EXPECT_NE(ibv_dereg_mr(s.region.mr()), 0);
}

class TypeTwoTest : public testing::TestWithParam<Api> {
 protected:
  TypeTwoTest() { s_.window.Bind(s_.server, s_.region, kPage, kPage); }

  void SendWithInvalidate(const Slice& key) {
    s_.server.Receive(s_.region.Part(2 * kPage, 2 * kPage));
    s_.client.Post({IBV_WR_SEND_WITH_INV, {s_.local.Part(0, 2 * kPage)}, key});
  }

  Scene s_{IBV_MW_TYPE_2, {.api = GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(, TypeTwoTest, testing::Values(Api::kPostSend, Api::kWr), ApiName);

CASE_P(TypeTwoTest, ServesOnlyTheQpThatBoundIt, "Linux: rxe_lookup_mw",
       "A type 2 window serves only the QP that bound it.") {
  Pair sibling = ConnectedPair({.pd = s_.client.pd()}, {.pd = s_.server.pd()});

  sibling.client.Write(s_.local.Part(0, 8), s_.window);

  EXPECT_THAT(sibling.client.NextCompletion(), IsRefused());
  EXPECT_THAT(s_.Access(s_.window), Succeeded());
}

CASE_P(TypeTwoTest, LocalInvalidationClosesItAndFreesItsMr, "ibv_alloc_mw(3)",
       "LOCAL_INV closes a type 2 window, and frees its MR.") {
  EXPECT_THAT(s_.Invalidate(s_.window), Succeeded(IBV_WC_LOCAL_INV));

  EXPECT_THAT(s_.Access(s_.window), IsRefused());
  s_.region.Deregister();
}

CASE_P(TypeTwoTest, IsBoundAgainAfterEachInvalidation, "ibv_inc_rkey(3)",
       "An invalidated window can be bound again, and only its newest key works.") {
  // More rounds than the key has values.
  for (size_t round = 0; round < 300; ++round) {
    ASSERT_THAT(s_.Invalidate(s_.window), Succeeded());
    s_.window.Bind(s_.server, s_.region, 8 * round, 8);
    ASSERT_THAT(s_.Access(s_.window), Succeeded());
    ASSERT_EQ(s_.region.Word(round), s_.local.Word());
  }

  Slice stale = s_.window;
  stale.rkey ^= 1;
  EXPECT_THAT(s_.Access(stale), IsRefused());
}

CASE_P(TypeTwoTest, IsNotBoundAgainWithoutOne, "Linux: rxe_check_bind_mw",
       "A type 2 window that is bound cannot be bound again.") {
  EXPECT_THAT(s_.window.TryBind(s_.server, s_.region, 0, 8), IsBindError());
}

CASE_P(TypeTwoTest, IsNotBoundToNoBytes, "Linux: rxe_check_bind_mw",
       "A type 2 window cannot be bound with length 0.") {
  Window other(s_.server.pd(), IBV_MW_TYPE_2);

  const int error = other.TryPostBind(s_.server, s_.region, 0, 0);

  ExpectRefusedOrFailed(error, s_.server, IBV_WC_MW_BIND_ERR);
}

CASE_P(TypeTwoTest, ItsMrIsOfItsPd, "IBTA: memory windows",
       "A window cannot be bound to an MR of another PD.") {
  const Region foreign(Pd(s_.server.device()), Mapping(kPage), kBindable);
  Window other(s_.server.pd(), IBV_MW_TYPE_2);

  const int error = other.TryPostBind(s_.server, foreign, 0, 8);

  ExpectRefusedOrFailed(error, s_.server, IBV_WC_MW_BIND_ERR);
}

CASE_P(TypeTwoTest, AZeroBasedOneCountsFromItsOwnStart, "ibv_bind_mw(3)",
       "A zero-based window is addressed by offsets from its own start.") {
  Window other(s_.server.pd(), IBV_MW_TYPE_2);
  other.Bind(s_.server, s_.region, 200, 100, kRemoteAccess | IBV_ACCESS_ZERO_BASED);

  EXPECT_THAT(s_.Access(other.Part(10, 90)), Succeeded());

  EXPECT_TRUE(SameBytes(s_.region.Part(210, 90), s_.local.Part(0, 90)));
  EXPECT_TRUE(s_.region.Part(0, 210).IsZero());
  EXPECT_THAT(s_.Access(other.Part(11, 90)), IsRefused());
}

CASE_P(TypeTwoTest, InvalidationNeedsItsCurrentKey, "Linux: rxe_invalidate_mw",
       "LOCAL_INV with an old key fails, and leaves the window bound.") {
  Slice stale = s_.window;
  stale.rkey ^= 1;

  EXPECT_THAT(s_.Invalidate(stale), Failed());

  EXPECT_TRUE(s_.server.Reaches(IBV_QPS_ERR));
  EXPECT_NE(ibv_dereg_mr(s_.region.mr()), 0);
}

CASE_P(TypeTwoTest, AQpOfAnotherPdCannotInvalidateIt, "IBTA: memory windows",
       "LOCAL_INV through a QP of another PD fails, and leaves the window open.") {
  auto [stranger, peer] = ConnectedPair({.pd = Pd(s_.server.device())}, {});

  stranger.Post({.opcode = IBV_WR_LOCAL_INV, .remote = s_.window});

  EXPECT_THAT(stranger.NextCompletion(), Failed());
  EXPECT_THAT(s_.Access(s_.window), Succeeded());
}

CASE_P(TypeTwoTest, ASendInvalidatesItAndSaysSo, "ibv_poll_cq(3)",
       "SEND_WITH_INV closes the window, and the receive's completion names the key.") {
  s_.client.Write(s_.local.Part(0, kPage), s_.window);

  SendWithInvalidate(s_.window);

  EXPECT_THAT(s_.client.NextCompletion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_THAT(s_.client.NextCompletion(), Succeeded(IBV_WC_SEND));
  const ibv_wc received = s_.server.NextCompletion();
  ASSERT_THAT(received, Succeeded(IBV_WC_RECV, 2 * kPage));
  EXPECT_EQ(received.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
  EXPECT_EQ(received.invalidated_rkey, s_.window.rkey);
  EXPECT_TRUE(SameBytes(s_.region.Part(2 * kPage, 2 * kPage), s_.local.Part(0, 2 * kPage)));
  EXPECT_THAT(s_.Access(s_.window), IsRefused());
  s_.region.Deregister();
}

CASE_P(TypeTwoTest, ASendThatHasToWaitInvalidatesOnlyWhenItArrives, "Linux: execute",
       "SEND_WITH_INV invalidates nothing until it has a receive.") {
  s_.client.Post({.opcode = IBV_WR_SEND_WITH_INV, .remote = s_.window});
  WaitForRetries();
  ASSERT_NE(ibv_dereg_mr(s_.region.mr()), 0);

  ASSERT_EQ(s_.server.TryReceive({}), 0);

  EXPECT_THAT(s_.client.NextCompletion(), Succeeded());
  EXPECT_THAT(s_.server.NextCompletion(), Succeeded());
  s_.region.Deregister();
}

// The SEND may be acknowledged before its key is looked at, so its sender may succeed.
CASE_P(TypeTwoTest, ASendWithAnUnknownKeyFailsItsReceiver, "IBTA: SEND with invalidate",
       "SEND_WITH_INV of an unknown key fails the receive and its QP.") {
  SendWithInvalidate(s_.window.WithBadKey());

  EXPECT_THAT(s_.server.NextCompletion(), testing::Not(Succeeded()));
  EXPECT_TRUE(s_.server.Reaches(IBV_QPS_ERR));
}

CASE_P(TypeTwoTest, ASendCannotInvalidateAnMr, "IBTA: SEND with invalidate",
       "SEND_WITH_INV of an ordinary MR fails, and leaves it valid.") {
  const Region ordinary = s_.server.Register(kPage);
  Pair sibling = ConnectedPair({.pd = s_.client.pd()}, {.pd = s_.server.pd()});

  SendWithInvalidate(ordinary);

  EXPECT_THAT(s_.server.NextCompletion(), testing::Not(Succeeded()));
  sibling.client.Write(s_.local.Part(0, 8), ordinary);
  EXPECT_THAT(sibling.client.NextCompletion(), Succeeded());
}

CASE_P(TypeTwoTest, ASendToAnotherQpCannotInvalidateIt, "IBTA: SEND with invalidate",
       "SEND_WITH_INV closes a window only through the QP that bound it.") {
  Pair sibling = ConnectedPair({}, {.pd = s_.server.pd()});
  ASSERT_EQ(sibling.server.TryReceive({}), 0);

  sibling.client.Post({.opcode = IBV_WR_SEND_WITH_INV, .remote = s_.window});

  EXPECT_THAT(sibling.server.NextCompletion(), testing::Not(Succeeded()));
  EXPECT_THAT(s_.Access(s_.window), Succeeded());
}

CASE_P(TypeTwoTest, OutlivesTheQpThatBoundItAndServesNoSuccessor, "IBTA: memory windows",
       "A QP may be destroyed before its type 2B window, which then serves no other.") {
  Window other(s_.server.pd(), IBV_MW_TYPE_2);
  {
    Pair passing = ConnectedPair({}, {.pd = s_.server.pd()});
    other.Bind(passing.server, s_.region, 0, 8);
  }
  Pair successor = ConnectedPair({.pd = s_.client.pd()}, {.pd = s_.server.pd()});

  successor.client.Write(s_.local.Part(0, 8), other);

  EXPECT_THAT(successor.client.NextCompletion(), IsRefused());
}

}  // namespace
}  // namespace urxe::conform
