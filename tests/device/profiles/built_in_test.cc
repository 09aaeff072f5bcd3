// The built-in profiles: each does what it advertises, and fails as its users have reported.
#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "tests/harness/profiles.h"

namespace urxe::test {
namespace {

using testing::FieldsAre;

// On every one.

struct BuiltIn {
  std::string name;
  std::vector<ibv_qp_type> transports;
};

void PrintTo(const BuiltIn& profile, std::ostream* out) { *out << profile.name; }

constexpr ibv_qp_type kRc = IBV_QPT_RC;
constexpr ibv_qp_type kUc = IBV_QPT_UC;
constexpr ibv_qp_type kUd = IBV_QPT_UD;
constexpr ibv_qp_type kXrc = IBV_QPT_XRC_SEND;

const std::vector<BuiltIn> kBuiltIns = {
    {"full", {kRc, kUc, kUd, kXrc}},
    {"minimal", {kRc}},
    {"connectx-3", {kRc, kUc, kUd, kXrc}},
    {"connectx-5", {kRc, kUc, kUd, kXrc}},
    {"connectx-6", {kRc, kUc, kUd, kXrc}},
    {"connectx-6-ib", {kRc, kUc, kUd, kXrc}},
    {"e810", {kRc, kUd}},
    {"efa", {kUd}},
    {"mana", {kRc}},
    {"hns", {kRc, kUd, kXrc}},
    {"hns-6.1", {kRc, kUd, kXrc}},
    {"siw", {kRc}},
    {"rxe-5.15", {kRc, kUc, kUd}},
    {"rxe-6.1", {kRc, kUc, kUd}},
    {"rxe-6.2", {kRc, kUc, kUd}},
    {"rxe-odp", {kRc, kUc, kUd}},
    {"unordered-only", {kRc, kUd}},
};

class BuiltInTest : public testing::TestWithParam<BuiltIn> {
 protected:
  static bool Has(ibv_qp_type type) {
    return std::ranges::count(GetParam().transports, type) != 0 &&
           !(type == kXrc && IsStockProvider());
  }

  static void CheckTransports(const Pd& pd) {
    EXPECT_EQ(pd.device().Has(IBV_DEVICE_XRC), Has(kXrc));
    for (const ibv_qp_type type : {kRc, kUc, kUd, kXrc}) {
      SCOPED_TRACE(NameOf(type));
      EXPECT_EQ(QpError(pd, kSmallQp, type), Has(type) ? 0 : EOPNOTSUPP);
      if (!Has(type)) continue;
      // InfiniBand does not reach RoCE.
      const Pd peer = pd.device().Port().link_layer == IBV_LINK_LAYER_ETHERNET ? FullPd() : pd;
      Pair out = ModestPair(pd, peer, type);
      Pair in = ModestPair(peer, pd, type);
      EXPECT_TRUE(Delivers(out));
      EXPECT_TRUE(Delivers(in));
    }
  }

  // One at a time: a QP with the most requests and the most SGEs would take a gigabyte.
  static void CheckSizes(const Pd& pd) {
    const ibv_qp_type type = GetParam().transports[0];
    const ibv_device_attr limits = pd.device().Limits();
    for (const int more : {0, 1}) {
      SCOPED_TRACE(more);
      const int error = more * EINVAL;
      const uint32_t requests = limits.max_qp_wr + more;
      // mlx5's limit counts blocks of 64 bytes, and such a request takes four.
      const bool in_blocks = limits.vendor_id == 0x2c9 && limits.vendor_part_id != 4099;
      const uint32_t sends = limits.max_qp_wr / (in_blocks ? 4 : 1) + more;
      // It also takes as many SGEs as fit a WQE.
      const uint32_t sges = limits.max_sge + more * (in_blocks ? 34 : 1);
      EXPECT_EQ(CqError(pd, limits.max_cqe + more), error);
      EXPECT_EQ(QpError(pd, {sends, 1, 1, 1}, type), error);
      EXPECT_EQ(QpError(pd, {1, requests, 1, 1}, type), error);
      EXPECT_EQ(QpError(pd, {1, 1, sges, 1}, type), error);
      EXPECT_EQ(QpError(pd, {1, 1, 1, sges}, type), error);
      if (limits.max_srq == 0) continue;
      EXPECT_EQ(SrqError(pd, limits.max_srq_wr + more), error);
      EXPECT_EQ(SrqError(pd, 1, limits.max_srq_sge + more), error);
    }
  }

  static void CheckMemory(const Pd& pd) {
    const Device& device = pd.device();
    const ibv_device_attr_ex said = device.Attributes();
    const auto registers = [&](int access) {
      const Mapping file(TemporaryFile(kPage), kPage);
      return CreationError(ibv_reg_mr_iova2(pd.get(), file.data(), kPage, AddressOf(file.data()),
                                            URXEDV_ACCESS_UNORDERED | access)) == 0;
    };
    EXPECT_EQ(registers(IBV_ACCESS_FLUSH_GLOBAL), device.Has(kCanFlushGlobal));
    EXPECT_EQ(registers(IBV_ACCESS_FLUSH_PERSISTENT), device.Has(kCanFlushPersistent));
    EXPECT_EQ(registers(IBV_ACCESS_ON_DEMAND), (said.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0);
    EXPECT_EQ(ImplicitMrError(pd) == 0,
              (said.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT) != 0);
    EXPECT_EQ(DmError(pd, said.max_dm_size), said.max_dm_size != 0 ? 0 : EOPNOTSUPP);
    EXPECT_EQ(SrqError(pd), said.orig_attr.max_srq != 0 ? 0 : EOPNOTSUPP);
    if (said.orig_attr.max_mw == 0) return;
    EXPECT_EQ(CreationError(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1)), 0);
  }

  // On a connection that takes the most of everything.
  static void CheckOperations(const Pd& pd) {
    const Device& device = pd.device();
    const ibv_device_attr limits = device.Limits();
    const bool flushes = device.Has(kCanFlushGlobal) && !ProviderLacksFlush();
    Options options = Modest(pd, kRc,
                             (flushes ? IBV_QP_EX_WITH_FLUSH : 0) |
                                 (device.Has(kCanAtomicWrite) ? IBV_QP_EX_WITH_ATOMIC_WRITE : 0));
    options.capacity.max_send_sge = limits.max_sge;
    options.mtu = device.Port().active_mtu;
    options.max_rd_atomic = limits.max_qp_init_rd_atom;
    options.max_dest_rd_atomic = limits.max_qp_rd_atom;
    Pair pair = ConnectedPair(options);
    const Region local = pair.client.RegisterFilled(8, kUnordered);
    const Region remote =
        pair.server.Register(kPage, kUnordered | (flushes ? IBV_ACCESS_FLUSH_GLOBAL : 0));
    const auto works = [&](ibv_wr_opcode opcode, int sges) {
      pair.client.Post({opcode, std::vector<Slice>(sges, local), remote});
      EXPECT_THAT(pair.client.NextCompletion(), Succeeded()) << NameOf(opcode);
    };

    works(IBV_WR_RDMA_WRITE, limits.max_sge);
    EXPECT_TRUE(SameBytes(remote.Part(8 * (limits.max_sge - 1), 8), local));
    works(IBV_WR_RDMA_READ, limits.max_sge_rd);
    if (flushes) works(IBV_WR_FLUSH, 0);
    if (device.Has(kCanAtomicWrite)) works(IBV_WR_ATOMIC_WRITE, 0);
    if (limits.atomic_cap != IBV_ATOMIC_NONE) return works(IBV_WR_ATOMIC_FETCH_AND_ADD, 1);
    ExpectRefusedWhenPosted(pair.client, {IBV_WR_ATOMIC_FETCH_AND_ADD, {local}, remote});
  }
};

TEST_P(BuiltInTest, DoesWhatItAdvertises) {
  On("--profile " + GetParam().name, [](const Pd& pd) {
    subject.Set(Ability::kAtomicAccess, pd.device().Limits().atomic_cap != IBV_ATOMIC_NONE);
    CheckTransports(pd);
    CheckSizes(pd);
    CheckMemory(pd);
    if (Has(kRc)) CheckOperations(pd);
  });
}

INSTANTIATE_TEST_SUITE_P(, BuiltInTest, testing::ValuesIn(kBuiltIns),
                         [](const auto& test) { return Identifier(test.param.name); });

TEST(TableTest, NamesEveryBuiltIn) {
  std::set<std::string> names;
  for (const BuiltIn& profile : kBuiltIns) names.insert(profile.name);
  EXPECT_EQ(names, FirstWordsOf("profile list"));
}

// The capabilities set some of the bits, so a wrong one shows here.
TEST(HardwareTest, HasTheFlagsOfItsListing) {
  const std::vector<std::pair<std::string, uint32_t>> listings = {{"connectx-3", 0x057e9c66},
                                                                  {"connectx-5", 0xed721c36},
                                                                  {"connectx-6", 0xed721c36},
                                                                  {"e810", 0x01221000},
                                                                  {"efa", 0}};
  for (const auto& listing : listings) {
    On("--profile " + listing.first, [&](const Pd& pd) {
      const uint32_t hidden = IsStockProvider() ? IBV_DEVICE_XRC : 0;
      EXPECT_EQ(pd.device().Limits().device_cap_flags, listing.second & ~hidden);
    });
  }
}

// ATOMIC_WRITE and FLUSH: pmem/rpma issue 2085.

TEST(AtomicWriteTest, HardwareRefusesTheQp) {
  for (const char* device : {"--profile connectx-5", "--without atomic-write"}) {
    On(device, [](const Pd& pd) {
      EXPECT_FALSE(pd.device().Has(kCanAtomicWrite));
      EXPECT_EQ(OperationsError(pd, IBV_QP_EX_WITH_RDMA_WRITE), 0);
      EXPECT_EQ(OperationsError(pd, IBV_QP_EX_WITH_ATOMIC_WRITE), RefusalOfOperations());
    });
  }
}

TEST(AtomicWriteTest, Rxe61FailsTheRequest) {
  On("--profile rxe-6.1", [](const Pd& pd) {
    EXPECT_FALSE(pd.device().Has(kCanAtomicWrite));
    auto [client, server] =
        ConnectedPair(Modest(pd, kRc, IBV_QP_EX_WITH_ATOMIC_WRITE), Modest(FullPd()));
    const Region target = server.Register(8);

    client.AtomicWrite(target, 1);

    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
    EXPECT_TRUE(target.IsZero());
  });
}

TEST(FlushTest, HardwareRefusesTheQpAndTheRegion) {
  SKIP_WITHOUT_FLUSH();
  for (const char* device : {"--profile connectx-5", "--without flush"}) {
    On(device, [](const Pd& pd) {
      EXPECT_EQ(OperationsError(pd, IBV_QP_EX_WITH_FLUSH), RefusalOfOperations());
      EXPECT_EQ(MrError(pd, IBV_ACCESS_FLUSH_GLOBAL), EOPNOTSUPP);
      EXPECT_EQ(MrError(pd, IBV_ACCESS_FLUSH_PERSISTENT), EOPNOTSUPP);
    });
  }
}

TEST(FlushTest, Rxe62RefusesPersistenceOfAnonymousMemory) {
  On("--profile rxe-6.2", [](const Pd& pd) {
    EXPECT_TRUE(pd.device().Has(kCanFlushGlobal | kCanFlushPersistent));
    EXPECT_EQ(MrError(pd, IBV_ACCESS_FLUSH_GLOBAL), 0);
    EXPECT_EQ(MrError(pd, IBV_ACCESS_FLUSH_PERSISTENT), EINVAL);
  });
}

// On-demand paging.

TEST(OdpTest, RxeChangedItsErrno) {
  On("--profile rxe-6.1", [](const Pd& pd) { EXPECT_EQ(MrError(pd, kOnDemand), EINVAL); });
  On("--profile rxe-6.2", [](const Pd& pd) { EXPECT_EQ(MrError(pd, kOnDemand), EOPNOTSUPP); });
  On("--profile rxe-odp", [](const Pd& pd) { EXPECT_EQ(MrError(pd, kOnDemand), 0); });
}

TEST(OdpTest, ConnectX6DoesMoreThanItReports) {
  On("--profile connectx-6", [](const Pd& pd) {
    const ibv_device_attr_ex said = pd.device().Attributes();
    EXPECT_THAT(said.odp_caps.per_transport_caps, FieldsAre(0x2f, 0, 0x1));
    EXPECT_EQ(said.xrc_odp_caps, IsStockProvider() ? 0 : 0x2d);
    auto [client, server] = ModestPair(pd, pd);
    const Region result = client.Register(8, kOnDemand);
    const Region target = server.Register(8, kOnDemand);

    client.FetchAdd(result, target, 5);
    client.CompareSwap(result, target, 5, 7);

    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_THAT(client.NextCompletion(), Succeeded());
    EXPECT_EQ(result.Word(), 5);
    EXPECT_EQ(target.Word(), 7);
  });
}

// Ordering: rdma-core issue 1780.

TEST(UnorderedOnlyTest, RefusesStronglyOrderedRegions) {
  On("--profile unordered-only", [](const Pd& pd) {
    EXPECT_EQ(MrError(pd, kReadWrite), EOPNOTSUPP);
    EXPECT_EQ(MrError(pd, kReadWrite | IBV_ACCESS_RELAXED_ORDERING), EOPNOTSUPP);
    EXPECT_EQ(MrError(pd, kUnordered), 0);
  });
}

// HiSilicon's WQEs.

Options WithWqe(const Pd& pd, uint32_t sges, uint32_t inline_bytes) {
  Options options = Modest(pd);
  options.capacity.max_send_sge = sges;
  options.capacity.max_inline_data = inline_bytes;
  return options;
}

TEST(HnsTest, SizesAWqeForTheLargerOfItsSgesAndItsInlineData) {
  On("--profile hns", [](const Pd& pd) {
    struct Row {
      uint32_t sges, inline_bytes, granted_inline, usable_sges;
    };
    for (const Row row : {Row{1, 32, 32, 2}, {1, 33, 64, 6}, {5, 0, 0, 6}, {16, 1024, 1024, 64}}) {
      SCOPED_TRACE(std::to_string(row.sges) + " SGEs, " + std::to_string(row.inline_bytes));
      Pair pair = ConnectedPair(WithWqe(pd, row.sges, row.inline_bytes));
      auto& [client, server] = pair;
      EXPECT_EQ(client.capacity().max_inline_data, row.granted_inline);
      EXPECT_EQ(client.capacity().max_send_sge, row.usable_sges);
      EXPECT_TRUE(row.granted_inline == 0 || Delivers(pair, row.granted_inline, IBV_SEND_INLINE));

      const Region source = client.RegisterFilled(1);
      const Region target = server.Register(kPage);
      Request write = {IBV_WR_RDMA_WRITE, std::vector<Slice>(row.usable_sges, source), target};
      client.Post(write);
      EXPECT_THAT(client.NextCompletion(), Succeeded());
      write.local.push_back(source);
      ExpectRefusedWhenPosted(client, write);
    }
  });
}

TEST(HnsTest, Linux61FailsTheLargeInlineSend) {
  On("--profile hns-6.1", [](const Pd& pd) {
    Pair pair = ConnectedPair(WithWqe(pd, 16, 1024));
    EXPECT_EQ(pair.client.capacity().max_inline_data, 1024);
    EXPECT_TRUE(Delivers(pair, 256, IBV_SEND_INLINE));
    const Region source = pair.client.RegisterFilled(1024);
    const Region target = pair.server.Register(1024);
    pair.server.Receive(target);

    ExpectRefusedWhenPosted(
        pair.client,
        {.opcode = IBV_WR_SEND, .local = {source}, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE});
  });
}

// What the providers grant.

ibv_qp_cap Granted(const Pd& pd, ibv_qp_cap asked, ibv_qp_type type = kRc,
                   uint64_t operations = 0) {
  Options options = Modest(pd, type, operations);
  options.capacity = asked;
  return Endpoint(options).capacity();
}

TEST(GrantTest, ConnectX5) {
  On("--profile connectx-5", [](const Pd& pd) {
    EXPECT_THAT(Granted(pd, {128, 128, 1, 1, 16}), FieldsAre(128, 128, 1, 1, 60));
    EXPECT_THAT(Granted(pd, {10, 1, 1, 1, 0}), FieldsAre(16, 4, 1, 1, 60));
    EXPECT_THAT(Granted(pd, {128, 10, 1, 3, 64}), FieldsAre(204, 16, 1, 4, 124));
    EXPECT_THAT(Granted(pd, {128, 128, 1, 1, 0}, kUd), FieldsAre(128, 128, 1, 1, 60));
    EXPECT_EQ(QpError(pd, {32768, 1, 1, 1}), EINVAL);
    EXPECT_EQ(QpError(pd, {1, 1, 1, 1, 828}), 0);
    EXPECT_EQ(QpError(pd, {1, 1, 1, 1, 829}), EINVAL);
    EXPECT_EQ(Cq(pd.device(), 128).get()->cqe, 255);
    if (IsStockProvider()) return;
    EXPECT_THAT(Granted(pd, {32768, 4, 1, 1, 0}, kRc, IBV_QP_EX_WITH_RDMA_WRITE),
                FieldsAre(32768, 4, 1, 1, 28));
  });
}

TEST(GrantTest, OtherDevices) {
  const std::pair<std::string, std::array<uint32_t, 5>> grants[] = {
      {"full", {128, 100, 1, 1, 16}},
      {"connectx-3", {223, 128, 2, 1, 28}},
      {"siw", {128, 128, 1, 1, 16}},
      {"rxe-6.2", {255, 127, 1, 1, 16}}};
  for (const auto& grant : grants) {
    On("--profile " + grant.first, [&](const Pd& pd) {
      const auto& got = grant.second;
      EXPECT_THAT(Granted(pd, {128, 100, 1, 1, 16}),
                  FieldsAre(got[0], got[1], got[2], got[3], got[4]));
    });
  }
}

// Completions.

TEST(CompletionTest, OnlyTheSoftwareDriversKeepThoseOfADestroyedQp) {
  for (const std::string name : {"rxe-6.2", "siw", "connectx-5"}) {
    On("--profile " + name, [&](const Pd& pd) {
      Options options = Modest(pd);
      options.cq = Cq(pd.device(), 4);
      {
        Pair pair = ConnectedPair(options);
        const Region inbox = pair.server.Register(8);
        pair.server.Receive(inbox);
        pair.server.MoveTo(IBV_QPS_ERR);
      }
      EXPECT_EQ(options.cq->Poll().has_value(), name != "connectx-5" || IsStockProvider());
    });
  }
}

uint32_t RawOpcode(const ibv_wc& completion) {
  uint32_t opcode = 0;
  std::memcpy(&opcode, &completion.opcode, sizeof(opcode));
  return opcode;
}

TEST(CompletionTest, HardwareHasJunkInUndefinedFields) {
  On("--profile connectx-5", [](const Pd& pd) {
    auto [client, server] = ModestPair(pd, pd);
    const Region source = client.Register(8);
    const Region target = server.Register(8);
    server.Receive(target, 1);
    client.Write(source, target);
    client.Read(source, target);
    EXPECT_GT(client.NextCompletion().byte_len, 8);
    EXPECT_THAT(client.NextCompletion(), Succeeded(IBV_WC_RDMA_READ, 8));

    client.Write(source, target.WithBadKey());

    const ibv_wc failed = client.NextCompletion();
    EXPECT_THAT(failed, HasStatus(IBV_WC_REM_ACCESS_ERR));
    EXPECT_EQ(failed.qp_num, client.qp()->qp_num);
    EXPECT_NE(RawOpcode(failed) & IBV_WC_RECV, 0);
    const ibv_wc flushed = server.NextCompletion();
    EXPECT_THAT(flushed, Completes(1, IBV_WC_WR_FLUSH_ERR));
    EXPECT_EQ(RawOpcode(flushed) & IBV_WC_RECV, 0);
    EXPECT_GT(flushed.byte_len, 8);
  });
}

TEST(CompletionTest, HardwareHasJunkInTheFieldsThatWereNotAskedFor) {
  SKIP_IF(IsStockProvider(), "the rxe provider does not pass wc_flags on");
  On("--profile connectx-5", [](const Pd& pd) {
    Options options = Modest(pd);
    options.cq = Cq(pd.device(), {.cqe = 4, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN});
    ibv_cq_ex* cq = options.cq->extended();
    auto [client, server] = ConnectedPair(Modest(pd), options);
    ASSERT_EQ(server.TryReceive({}), 0);
    ibv_poll_cq_attr attributes = {};

    client.Post({.opcode = IBV_WR_SEND_WITH_IMM, .immediate = 0});

    ASSERT_TRUE(Eventually([&] { return ibv_start_poll(cq, &attributes) == 0; }));
    EXPECT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
    EXPECT_EQ(ibv_wc_read_byte_len(cq), 0);
    EXPECT_NE(ibv_wc_read_imm_data(cq), 0);
    EXPECT_NE(ibv_wc_read_qp_num(cq), server.qp()->qp_num);
    ibv_end_poll(cq);

    ASSERT_EQ(server.TryReceive({}), 0);
    client.Post({.opcode = IBV_WR_SEND});
    EXPECT_EQ(server.NextCompletion().qp_num, server.qp()->qp_num) << "by ibv_poll_cq";
  });
}

// What one provider or driver refuses.

TEST(RefusalTest, AccessFlags) {
  for (const auto& device : {std::pair{"efa", EOPNOTSUPP}, {"mana", EINVAL}, {"e810", 0}}) {
    On(std::string("--profile ") + device.first, [&](const Pd& pd) {
      EXPECT_EQ(MrError(pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE), 0);
      EXPECT_EQ(MrError(pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC), device.second);
      EXPECT_EQ(MrError(pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND), device.second);
    });
  }
  On("--profile connectx-5",
     [](const Pd& pd) { EXPECT_EQ(MrError(pd, IBV_ACCESS_ZERO_BASED), EOPNOTSUPP); });
}

TEST(RefusalTest, EfaTakesOnlyPlainSends) {
  On("--profile efa", [](const Pd& pd) {
    for (const unsigned flags :
         {0, IBV_SEND_SIGNALED | IBV_SEND_SOLICITED, IBV_SEND_SIGNALED | IBV_SEND_FENCE}) {
      Pair pair = ModestPair(pd, pd, kUd);
      ExpectRefusedWhenPosted(pair.client, {.opcode = IBV_WR_SEND, .flags = flags});
    }
    Options options = Modest(pd, kUd);
    options.signal_all = true;
    Pair pair = ConnectedPair(options);
    pair.client.Post({.opcode = IBV_WR_SEND, .flags = 0});
    EXPECT_THAT(pair.client.NextCompletion(), Succeeded());
  });
}

TEST(RefusalTest, ManaTakesNothingOnceTheProgramHasMovedTheQpToErr) {
  On("--profile mana", [](const Pd& pd) {
    Pair pair = ModestPair(pd, pd);
    Endpoint& client = pair.client;
    // The provider does not know of an error that the device has found.
    client.Post({IBV_WR_SEND, {Slice{.size = 8}}});
    EXPECT_THAT(client.NextCompletion(), Failed());
    client.Post({IBV_WR_SEND});
    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_WR_FLUSH_ERR));

    client.MoveTo(IBV_QPS_ERR);

    EXPECT_EQ(client.TryPost({{IBV_WR_SEND}}), EINVAL);
    EXPECT_EQ(client.TryReceive({}), IsStockProvider() ? 0 : EINVAL);
  });
}

TEST(RefusalTest, Siw) {
  On("--profile siw", [](const Pd& pd) {
    Pair pair = ModestPair(pd, pd);
    if (IsStockProvider()) {
      ASSERT_EQ(pair.server.TryReceive({}), 0);
      pair.client.Post({IBV_WR_SEND});
      EXPECT_THAT(pair.server.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
    } else {
      EXPECT_EQ(pair.server.TryReceive({}), EINVAL);
    }
    Pair other = ModestPair(pd, pd);
    other.client.Post({.opcode = IBV_WR_RDMA_READ, .flags = IBV_SEND_FENCE});
    EXPECT_THAT(other.client.NextCompletion(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
    Pair third = ModestPair(pd, pd);
    ExpectRefusedWhenPosted(third.client, {IBV_WR_LOCAL_INV});
  });
}

TEST(RefusalTest, Hns) {
  On("--profile hns", [](const Pd& pd) {
    Options options = WithWqe(pd, 1, 512);
    options.mtu = IBV_MTU_256;
    const Region bytes(pd, Mapping(257));
    constexpr unsigned kInline = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
    for (const Request& request : {Request{IBV_WR_LOCAL_INV},
                                   {IBV_WR_RDMA_READ, {bytes.Part(0, 8)}, bytes, 0, kInline},
                                   {IBV_WR_RDMA_WRITE, {bytes}, bytes, 0, kInline}}) {
      Pair pair = ConnectedPair(options);
      ExpectRefusedWhenPosted(pair.client, request);
    }
    Pair pair = ConnectedPair(options);
    EXPECT_TRUE(Delivers(pair, 256, IBV_SEND_INLINE));
    EXPECT_EQ(OperationsError(pd, IBV_QP_EX_WITH_LOCAL_INV), RefusalOfOperations());
  });
}

// A path MTU of 4096, written into the program.

Options WithMtu4096(const Pd& pd) {
  Options options = Modest(pd);
  options.mtu = IBV_MTU_4096;
  options.timeout = 10;
  options.retry_count = 1;
  return options;
}

TEST(MtuTest, IsRefusedAboveTheActiveOneByHnsAndMinimal) {
  for (const char* device : {"--profile minimal", "--profile hns --set link_mtu=1500"}) {
    On(device, [](const Pd& pd) {
      EXPECT_EQ(pd.device().Port().active_mtu, IBV_MTU_1024);
      Endpoint endpoint(WithMtu4096(pd));
      endpoint.Modify(endpoint.ToInit());
      EXPECT_EQ(endpoint.TryModify(endpoint.ToRtr(endpoint.address())), EINVAL);
    });
  }
}

TEST(MtuTest, LosesFullPacketsOnTheLinkOfASoftwareDriver) {
  for (const char* device : {"--profile rxe-6.2", "--profile siw"}) {
    On(device, [](const Pd& pd) {
      EXPECT_EQ(pd.device().Port().active_mtu, IBV_MTU_1024);
      const Pd wide = FullPd();
      for (const auto& [from, to] : {std::pair{pd, wide}, {wide, pd}}) {
        Options receiver = WithMtu4096(to);
        Options sender = WithMtu4096(from);
        sender.gid_index = receiver.gid_index = 0;
        auto [client, server] = ConnectedPair(sender, receiver);
        const Region source = client.RegisterFilled(2048);
        const Region target = server.Register(2048);
        client.Write(source, target);
        EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
        EXPECT_TRUE(target.IsZero());
      }
    });
  }
}

// Other reports.

// Descriptors and shared mappings, which is what a QP's rings are.
std::pair<size_t, size_t> Holdings() {
  const std::string maps = ReadFile("/proc/self/maps");
  size_t shared = 0;
  for (size_t at = 0; (at = maps.find("rw-s", at + 1)) != std::string::npos;) ++shared;
  return {std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}), shared};
}

// linux-rdma/perftest issue 139. perftest finds the limit by trying.
TEST(ReportTest, E810RefusesInlineDataQuietlyAndLeaksNothing) {
  On("--profile e810 --set max_qp=1", [](const Pd& pd) {
    const CapturedStderr printed;
    EXPECT_EQ(QpError(pd, {1, 1, 1, 1, 101}), 0);
    const auto before = Holdings();

    EXPECT_EQ(QpError(pd, {1, 1, 1, 1, 102}), EINVAL);
    EXPECT_EQ(QpError(pd, {1, 1, 1, 1, 220}), EINVAL);

    EXPECT_EQ(Holdings(), before);
    EXPECT_EQ(QpError(pd, {1, 1, 1, 1, 101}), 0);
    EXPECT_EQ(printed.Text(), "");
  });
}

// openucx/ucx issue 9736.
TEST(ReportTest, QpsWorkAfterAnSrqIsRefused) {
  for (const char* device : {"--profile e810", "--without srq"}) {
    On(device, [](const Pd& pd) {
      EXPECT_EQ(SrqError(pd), EOPNOTSUPP);
      for (const ibv_qp_type type : {kRc, kUd}) {
        Pair pair = ModestPair(pd, pd, type);
        EXPECT_TRUE(Delivers(pair));
      }
    });
  }
}

// kvcache-ai/Mooncake issue 3977.
TEST(ReportTest, QpsShareTheReadBudget) {
  On("--set max_res_rd_atom=16", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Limits().max_res_rd_atom, 16);
    const Options options = {.pd = pd, .max_dest_rd_atomic = 16};
    Endpoint second(options);
    second.Modify(second.ToInit());
    const Transition to_rtr = second.ToRtr(second.address());
    {
      Endpoint first(options);
      first.Connect(second.address());
      EXPECT_EQ(second.TryModify(to_rtr), EINVAL);
    }
    EXPECT_EQ(second.TryModify(to_rtr), 0);
  });
}

// NVIDIA/nccl issue 622.
TEST(ReportTest, E810HasALidThatCannotBeUsed) {
  On("--profile e810", [](const Pd& pd) {
    EXPECT_EQ(pd.device().Port().lid, 1);
    EXPECT_EQ(pd.device().Port().link_layer, IBV_LINK_LAYER_ETHERNET);
    Endpoint endpoint(Modest(pd));
    endpoint.Modify(endpoint.ToInit());
    Transition by_gid = endpoint.ToRtr(endpoint.address());
    by_gid.attributes.ah_attr.dlid = 1;
    Transition by_lid = by_gid;
    by_lid.attributes.ah_attr.is_global = 0;

    EXPECT_EQ(endpoint.TryModify(by_lid), EINVAL);
    EXPECT_EQ(endpoint.TryModify(by_gid), 0);
  });
}

// deepseek-ai/3FS issue 192.
TEST(ReportTest, E810HasSmallLimitsAndNoAtomics) {
  On("--profile e810", [](const Pd& pd) {
    EXPECT_EQ(QpError(pd, {1, 1, 6, 6}), 0);
    EXPECT_EQ(QpError(pd, {1, 1, 7, 6}), EINVAL);
    EXPECT_EQ(QpError(pd, {1, 1, 6, 7}), EINVAL);

    Endpoint client(Modest(pd));
    Endpoint server(Modest(FullPd()));
    server.Connect(client.address());
    client.Modify(client.ToInit());
    client.Modify(client.ToRtr(server.address()));
    Transition to_rts = client.ToRts();
    to_rts.attributes.max_rd_atomic = 16;
    EXPECT_EQ(client.TryModify(to_rts), EINVAL);
    to_rts.attributes.max_rd_atomic = 8;
    EXPECT_EQ(client.TryModify(to_rts), 0);

    const Region result = client.Register(8);
    const Region target = server.Register(8);
    ExpectRefusedWhenPosted(
        client,
        {.opcode = IBV_WR_ATOMIC_CMP_AND_SWP, .local = {result}, .remote = target, .swap = 1});
    EXPECT_TRUE(target.IsZero());
  });
}

// rdma-core issue 1171: test suites skip on this errno alone.
TEST(ReportTest, WhatAQpLacksIsExactlyEopnotsupp) {
  On("--profile efa", [](const Pd& pd) {
    for (const ibv_qp_type type : {kRc, kUc, kXrc, IBV_QPT_RAW_PACKET})
      EXPECT_EQ(QpError(pd, kSmallQp, type), EOPNOTSUPP) << type;
    const Cq cq(pd.device(), 1);
    EXPECT_EQ(CreationError(CreateQpWith(pd, cq, IBV_QP_EX_WITH_SEND, kUd)), 0);
    EXPECT_EQ(CreationError(CreateQpWith(pd, cq, IBV_QP_EX_WITH_TSO, kUd)), EOPNOTSUPP);
    ibv_qp_init_attr_ex flagged = {.send_cq = cq.get(),
                                   .recv_cq = cq.get(),
                                   .qp_type = kUd,
                                   .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
                                   .pd = pd.get(),
                                   .create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB};
    EXPECT_EQ(CreationError(ibv_create_qp_ex(pd.device().get(), &flagged)), EOPNOTSUPP);
  });
}

// linux-rdma/perftest issue 286.
TEST(ReportTest, APlainCqWorksWithoutTheExtendedOne) {
  SKIP_IF(IsStockProvider(), "the rxe provider asks for both kinds of CQ alike");
  On("--without extended-cq", [](const Pd& pd) {
    EXPECT_EQ(ExtendedCqError(pd), EOPNOTSUPP);
    EXPECT_EQ(CqError(pd), 0);
  });
}

// kvcache-ai/Mooncake issue 3778.
TEST(ReportTest, OnlyTheChosenCallFails) {
  On("--fault ibv_create_cq=ENOMEM:nth=3", [](const Pd& pd) {
    for (const int error : {0, 0, ENOMEM, 0}) EXPECT_EQ(CqError(pd), error);
  });
  On("--fault ibv_reg_mr=EPERM", [](const Pd& pd) {
    for (int i = 0; i < 2; ++i) EXPECT_EQ(MrError(pd, 0), EPERM);
  });
}

TEST(ReportTest, OnlyTheChosenWorkRequestFails) {
  On("--fault completion=IBV_WC_REM_ACCESS_ERR:nth=2 --fault completion=LOC_PROT_ERR:nth=4",
     [](const Pd& pd) {
       for (const auto& [type, status] :
            {std::pair{kRc, IBV_WC_REM_ACCESS_ERR}, {kUd, IBV_WC_LOC_PROT_ERR}}) {
         auto [client, server] = ModestPair(pd, pd, type);
         const Region target = server.Register(kPage);
         server.Receive(target);

         client.PostAll({{.opcode = IBV_WR_SEND, .id = 1},
                         {.opcode = IBV_WR_SEND, .id = 2},
                         {.opcode = IBV_WR_SEND, .id = 3}});

         EXPECT_THAT(client.NextCompletion(), Completes(1));
         EXPECT_THAT(client.NextCompletion(), Completes(2, status));
         EXPECT_THAT(client.NextCompletion(), Completes(3, IBV_WC_WR_FLUSH_ERR));
       }
       Pair later = ModestPair(pd, pd);
       EXPECT_TRUE(Delivers(later));
     });
}

// apache/brpc issue 3300.
TEST(ReportTest, OptionalAccessFlagsAreIgnoredAndUnknownOnesRefused) {
  for (const char* device : {"--profile full", "--profile minimal", "--profile e810"}) {
    On(device, [](const Pd& pd) {
      EXPECT_EQ(MrError(pd, 1 << 20), 0);
      EXPECT_EQ(MrError(pd, 1 << 21), 0);
      EXPECT_EQ(MrError(pd, 1 << 15), EINVAL);
    });
  }
}

}  // namespace
}  // namespace urxe::test
