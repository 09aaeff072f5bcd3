// A missing capability is missing everywhere, and takes nothing with it but what needs it.
//
// Each row of the tables names all that it needs. Every row is tried without every capability.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "tests/harness/profiles.h"

namespace urxe::test {
namespace {

using Names = std::set<std::string>;

// What ibv_query_device_ex gives as 0 if something is missing.
struct Query {
  const char* text;
  uint64_t (*value)(const ibv_device_attr_ex&);
  Names needs;
};

// What gives EOPNOTSUPP then.
struct Verb {
  const char* text;
  int (*error)(const Pd&);
  Names needs;
};

// What an RC QP then cannot ask for, post or receive.
struct Operation {
  const char* text;
  ibv_wr_opcode opcode;
  uint64_t flag;
  Names needs;
  uint8_t placement = 0;
};

int Rereg(const Pd& pd) {
  const Region region(pd, Mapping(kPage));
  const int result = ibv_rereg_mr(region.mr(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
                                  IBV_ACCESS_REMOTE_READ);
  return result == 0 ? 0 : errno;
}

int DmaBufError(const Pd& pd) {
  const int fd = memfd_create("dmabuf", MFD_CLOEXEC);
  EXPECT_EQ(ftruncate(fd, kPage), 0);
  ibv_mr* mr = ibv_reg_dmabuf_mr(pd.get(), 0, kPage, 0, fd, IBV_ACCESS_LOCAL_WRITE);
  const int error = mr != nullptr ? ibv_dereg_mr(mr) : errno;
  close(fd);
  return error;
}

int Moderate(const Pd& pd) {
  ibv_modify_cq_attr change = {IBV_CQ_ATTR_MODERATE, {1, 1}};
  return ibv_modify_cq(Cq(pd.device(), 1).get(), &change);
}

int QueryQp(const Pd& pd) {
  ibv_qp_attr attributes;
  ibv_qp_init_attr initial;
  return ibv_query_qp(Endpoint(Modest(pd)).qp(), &attributes, IBV_QP_STATE, &initial);
}

int Drain(const Pd& pd) {
  return ModestPair(pd, pd).client.TryModify({.attributes = {.qp_state = IBV_QPS_SQD}});
}

int Attach(const Pd& pd) {
  const Endpoint member(Modest(pd, IBV_QPT_UD));
  const ibv_gid group = GidOf("::ffff:239.47.91.5");
  const int error = member.TryAttach(group);
  return error != 0 ? error : member.TryDetach(group);
}

int AllocThreadDomain(const Pd& pd) {
  ibv_td_init_attr attributes = {};
  return CreationError(ibv_alloc_td(pd.device().get(), &attributes));
}

int AllocParentDomain(const Pd& pd) {
  ibv_parent_domain_init_attr attributes = {.pd = pd.get()};
  return CreationError(ibv_alloc_parent_domain(pd.device().get(), &attributes));
}

int Converse(const Pd& pd, ibv_qp_type type) {
  Pair pair = ModestPair(pd, pd, type);
  EXPECT_TRUE(Delivers(pair));
  return 0;
}

// clang-format off
#define QUERY(text) #text, [](const ibv_device_attr_ex& device) -> uint64_t { return device.text; }
#define VERB(text) #text, [](const Pd& pd) { return (text); }
#define OPERATION(name) #name, IBV_WR_##name, IBV_QP_EX_WITH_##name
#define RC_ODP(operation) QUERY(odp_caps.per_transport_caps.rc_odp_caps & (operation))

const std::vector<Query> kQueries = {
    {QUERY(device_cap_flags_ex & kCanAtomicWrite),                      {"atomic-write"}},
    {QUERY(device_cap_flags_ex & kCanFlushGlobal),                      {"flush", "flush-global"}},
    {QUERY(device_cap_flags_ex & kCanFlushPersistent),                  {"flush", "flush-persistent"}},
    {QUERY(device_cap_flags_ex & IBV_DEVICE_XRC),                       {"srq", "xrc"}},
    {QUERY(orig_attr.device_cap_flags & IBV_DEVICE_XRC),                {"srq", "xrc"}},
    {QUERY(orig_attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE),         {"srq", "srq-resize"}},
    {QUERY(orig_attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW),         {"windows"}},
    {QUERY(orig_attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B), {"windows"}},
    {QUERY(orig_attr.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS), {"invalidate"}},
    {QUERY(orig_attr.atomic_cap),                                       {"atomics"}},
    {QUERY(orig_attr.max_mw),                                           {"windows"}},
    {QUERY(orig_attr.max_ah),                                           {"ud"}},
    {QUERY(orig_attr.max_srq),                                          {"srq"}},
    {QUERY(orig_attr.max_srq_wr),                                       {"srq"}},
    {QUERY(orig_attr.max_srq_sge),                                      {"srq"}},
    {QUERY(orig_attr.max_mcast_grp),                                    {"ud", "multicast"}},
    {QUERY(orig_attr.max_mcast_qp_attach),                              {"ud", "multicast"}},
    {QUERY(orig_attr.max_total_mcast_qp_attach),                        {"ud", "multicast"}},
    {QUERY(cq_mod_caps.max_cq_count),                                   {"modify-cq"}},
    {QUERY(cq_mod_caps.max_cq_period),                                  {"modify-cq"}},
    {QUERY(max_dm_size),                                                {"device-memory"}},
    {QUERY(completion_timestamp_mask),                                  {"extended-cq", "timestamps"}},
    {QUERY(hca_core_clock),                                             {"extended-cq", "timestamps"}},
    {QUERY(odp_caps.general_caps & IBV_ODP_SUPPORT),                    {"odp"}},
    {QUERY(odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT),           {"odp", "implicit-odp"}},
    {QUERY(odp_caps.per_transport_caps.rc_odp_caps),                    {"odp", "rc"}},
    {QUERY(odp_caps.per_transport_caps.uc_odp_caps),                    {"odp", "uc"}},
    {QUERY(odp_caps.per_transport_caps.ud_odp_caps),                    {"odp", "ud"}},
    {QUERY(xrc_odp_caps),                                               {"odp", "srq", "xrc"}},
    {RC_ODP(IBV_ODP_SUPPORT_WRITE),                                     {"odp", "rc", "write"}},
    {RC_ODP(IBV_ODP_SUPPORT_READ),                                      {"odp", "rc", "read"}},
    {RC_ODP(IBV_ODP_SUPPORT_ATOMIC),                                    {"odp", "rc", "atomics"}},
    {RC_ODP(IBV_ODP_SUPPORT_SRQ_RECV),                                  {"odp", "rc", "srq"}},
    {RC_ODP(URXEDV_ODP_SUPPORT_FLUSH),                                  {"odp", "rc", "flush"}},
    {RC_ODP(URXEDV_ODP_SUPPORT_ATOMIC_WRITE),                           {"odp", "rc", "atomic-write"}},
};

const std::vector<Verb> kVerbs = {
    {VERB(Converse(pd, IBV_QPT_RC)),                               {"rc"}},
    {VERB(Converse(pd, IBV_QPT_UC)),                               {"uc"}},
    {VERB(Converse(pd, IBV_QPT_UD)),                               {"ud"}},
    {VERB(Converse(pd, IBV_QPT_XRC_SEND)),                         {"srq", "xrc"}},
    {VERB(QpError(pd, kSmallQp, IBV_QPT_UD)),                      {"ud"}},
    {VERB(QpError(pd, kSmallQp, IBV_QPT_XRC_SEND)),                {"srq", "xrc"}},
    {VERB(CreationError(OpenXrcd(pd.device()))),                   {"srq", "xrc"}},
    {VERB(CreationError(CreateAh(pd))),                            {"ud"}},
    {VERB(Attach(pd)),                                             {"ud", "multicast"}},
    {VERB(OperationsError(pd, IBV_QP_EX_WITH_SEND)),               {"rc", "wr-api"}},
    {VERB(QueryQp(pd)),                                            {"rc", "query-qp"}},
    {VERB(Drain(pd)),                                              {"rc", "sqd"}},
    {VERB(SrqError(pd)),                                           {"srq"}},
    {VERB(Srq(pd).TryModify({.srq_limit = 1}, IBV_SRQ_LIMIT)),     {"srq"}},
    {VERB(Srq(pd).TryModify({.max_wr = 200}, IBV_SRQ_MAX_WR)),     {"srq", "srq-resize"}},
    {VERB(ibv_resize_cq(Cq(pd.device(), 1).get(), 200)),           {"resize-cq"}},
    {VERB(Moderate(pd)),                                           {"modify-cq"}},
    {VERB(ExtendedCqError(pd)),                                    {"extended-cq"}},
    {VERB(ExtendedCqError(pd, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)), {"extended-cq", "timestamps"}},
    {VERB(MrError(pd, IBV_ACCESS_FLUSH_GLOBAL)),                   {"flush", "flush-global"}},
    {VERB(MrError(pd, IBV_ACCESS_FLUSH_PERSISTENT)),               {"flush", "flush-persistent"}},
    {VERB(MrError(pd, IBV_ACCESS_ZERO_BASED)),                     {"zero-based"}},
    {VERB(MrError(pd, IBV_ACCESS_HUGETLB)),                        {"hugetlb"}},
    {VERB(MrError(pd, IBV_ACCESS_ON_DEMAND)),                      {"odp"}},
    {VERB(ImplicitMrError(pd)),                                    {"odp", "implicit-odp"}},
    {VERB(Rereg(pd)),                                              {"rereg-mr"}},
    {VERB(CreationError(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_1))),   {"windows"}},
    {VERB(CreationError(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_2))),   {"windows"}},
    {VERB(DmError(pd)),                                            {"device-memory"}},
    {VERB(DmaBufError(pd)),                                        {"dmabuf"}},
    {VERB(AllocThreadDomain(pd)),                                  {"parent-domains"}},
    {VERB(AllocParentDomain(pd)),                                  {"parent-domains"}},
};

const std::vector<Operation> kOperations = {
    {OPERATION(SEND),                 {}},
    {OPERATION(SEND_WITH_IMM),        {"immediate"}},
    {OPERATION(RDMA_WRITE),           {"write"}},
    {OPERATION(RDMA_WRITE_WITH_IMM),  {"write", "immediate"}},
    {OPERATION(RDMA_READ),            {"read"}},
    {OPERATION(ATOMIC_CMP_AND_SWP),   {"atomics"}},
    {OPERATION(ATOMIC_FETCH_AND_ADD), {"atomics"}},
    {OPERATION(ATOMIC_WRITE),         {"atomic-write"}},
    {OPERATION(FLUSH),                {"flush"}, IBV_FLUSH_GLOBAL},
    {OPERATION(FLUSH),                {"flush"}, IBV_FLUSH_PERSISTENT},
    {OPERATION(BIND_MW),              {"windows"}},
    {OPERATION(LOCAL_INV),            {"invalidate"}},
    {OPERATION(SEND_WITH_INV),        {"invalidate"}},
};
// clang-format on

Names AllNames() {
  Names names;
  for (const Query& query : kQueries) names.insert(query.needs.begin(), query.needs.end());
  for (const Verb& verb : kVerbs) names.insert(verb.needs.begin(), verb.needs.end());
  for (const Operation& operation : kOperations)
    names.insert(operation.needs.begin(), operation.needs.end());
  return names;
}

int ErrorOf(const Verb& verb, const Pd& pd) {
  try {
    return verb.error(pd);
  } catch (const std::system_error& refusal) {
    return refusal.code().value();
  }
}

bool IsLocal(const Operation& operation) {
  return operation.opcode == IBV_WR_BIND_MW || operation.opcode == IBV_WR_LOCAL_INV;
}

bool Invalidates(const Operation& operation) { return operation.needs.contains("invalidate"); }

// The others can be posted with ibv_post_send, which a QP need not have asked for.
bool NeedsWrApi(const Operation& operation) {
  return operation.opcode == IBV_WR_FLUSH || operation.opcode == IBV_WR_ATOMIC_WRITE;
}

int FlushAccessOf(const Device& device) {
  return (device.Has(kCanFlushGlobal) ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
         (device.Has(kCanFlushPersistent) ? IBV_ACCESS_FLUSH_PERSISTENT : 0);
}

// A connection with all that an operation takes, as far as the two devices have it.
class Stage {
 public:
  Stage(const Operation& operation, const Pd& from, const Pd& to)
      : pair_(ConnectedPair(Modest(from, IBV_QPT_RC, NeedsWrApi(operation) ? operation.flag : 0),
                            Modest(to))),
        local_(pair_.client.RegisterFilled(8, kAccess)),
        remote_(pair_.server.Register(8, kAccess | FlushAccessOf(to.device()))),
        request_{.opcode = operation.opcode,
                 .local = {local_},
                 .remote = remote_,
                 .operand = 1,
                 .placement = operation.placement} {
    pair_.server.Receive(remote_);
    if (!IsLocal(operation) && !Invalidates(operation)) return;
    Endpoint& owner = IsLocal(operation) ? pair_.client : pair_.server;
    const Region& region = IsLocal(operation) ? local_ : remote_;
    const bool has_windows = owner.device().Has(IBV_DEVICE_MEM_WINDOW);
    window_.reset(CheckCreated(ibv_alloc_mw((has_windows ? owner.pd() : to).get(), IBV_MW_TYPE_2),
                               "ibv_alloc_mw"));
    const Request bind = {
        .opcode = IBV_WR_BIND_MW,
        .remote = {.rkey = ibv_inc_rkey(window_->rkey)},
        .window = window_.get(),
        .binding = {region.mr(), region.address, region.size, IBV_ACCESS_REMOTE_READ}};
    request_.remote.rkey = bind.remote.rkey;
    if (IsLocal(operation)) request_.local.clear();
    if (!Invalidates(operation)) {
      request_ = bind;
      return;
    }
    owner.Post(bind);
    EXPECT_THAT(owner.NextCompletion(), Succeeded());
  }

  void ExpectRefusal() { ExpectRefusedWhenPosted(pair_.client, request_); }

  void ExpectCompletion(ibv_wc_status status) {
    pair_.client.Post(request_);
    EXPECT_THAT(pair_.client.NextCompletion(), HasStatus(status));
    EXPECT_TRUE(status == IBV_WC_SUCCESS || remote_.IsZero());
  }

 private:
  static constexpr int kAccess = kReadWrite | IBV_ACCESS_MW_BIND;

  Pair pair_;
  Region local_;
  Region remote_;
  Owned<ibv_mw> window_;
  Request request_;
};

class WithoutTest : public testing::TestWithParam<std::string> {
 protected:
  static std::string Without() { return "--without " + GetParam(); }

  static bool Lacks(const Names& needs) {
    const Names not_in_stock = {
        "xrc", "device-memory", "timestamps", "rereg-mr", "parent-domains", "modify-cq", "dmabuf"};
    return std::ranges::any_of(needs, [&](const std::string& name) {
      return name == GetParam() || (IsStockProvider() && not_in_stock.contains(name));
    });
  }

  // Calls `check` for each operation that RC can be asked for here.
  static void ForEachOperation(const std::function<void(const Operation&)>& check) {
    if (Lacks({"rc"})) return;
    for (const Operation& operation : kOperations) {
      if (operation.opcode == IBV_WR_FLUSH && ProviderLacksFlush()) continue;
      SCOPED_TRACE(operation.text);
      check(operation);
    }
  }

  static void CheckQueries(const Pd& pd) {
    const ibv_device_attr_ex device = pd.device().Attributes();
    for (const Query& query : kQueries)
      EXPECT_EQ(query.value(device) == 0, Lacks(query.needs)) << query.text;
  }

  static void CheckVerbs(const Pd& pd) {
    for (const Verb& verb : kVerbs) {
      SCOPED_TRACE(verb.text);
      // The stock provider has these two without asking the device.
      const bool unasked = GetParam() == "wr-api" || GetParam() == "extended-cq";
      if (IsStockProvider() && unasked && verb.needs.contains(GetParam())) continue;
      EXPECT_EQ(ErrorOf(verb, pd), Lacks(verb.needs) ? EOPNOTSUPP : 0);
    }
    ForEachOperation([&](const Operation& operation) {
      EXPECT_EQ(OperationsError(pd, operation.flag),
                Lacks(operation.needs) || Lacks({"wr-api"}) ? RefusalOfOperations() : 0);
    });
  }

  static bool LacksItOrItsPlacement(const Operation& operation) {
    return Lacks(operation.needs) ||
           (operation.placement == IBV_FLUSH_GLOBAL && Lacks({"flush-global"})) ||
           (operation.placement == IBV_FLUSH_PERSISTENT && Lacks({"flush-persistent"}));
  }

  static void CheckPosting(const Pd& pd, bool late) {
    ForEachOperation([&](const Operation& operation) {
      const bool lacks = LacksItOrItsPlacement(operation);
      if (NeedsWrApi(operation) && !IsStockProvider() &&
          (Lacks({"wr-api"}) || (Lacks(operation.needs) && !late)))
        return;  // There is no such QP.
      if (operation.opcode == IBV_WR_LOCAL_INV && Lacks({"windows"})) return;
      Stage stage(operation, pd, FullPd());
      if (lacks && !late) return stage.ExpectRefusal();
      stage.ExpectCompletion(lacks ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_SUCCESS);
    });
  }

  static void CheckReceiving(const Pd& pd) {
    ForEachOperation([&](const Operation& operation) {
      if (IsLocal(operation) || (Invalidates(operation) && Lacks({"windows"}))) return;
      const bool lacks = LacksItOrItsPlacement(operation);
      Stage(operation, FullPd(), pd)
          .ExpectCompletion(lacks ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_SUCCESS);
    });
  }
};

TEST_P(WithoutTest, OnlyWhatNeedsItIsMissing) {
  On(Without(), [](const Pd& pd) {
    CheckQueries(pd);
    CheckVerbs(pd);
    CheckPosting(pd, /*late=*/false);
    CheckReceiving(pd);
  });
  if (std::ranges::none_of(kOperations, Lacks, &Operation::needs)) return;
  On(Without() + " --set late-operation-check=true", [](const Pd& pd) {
    CheckQueries(pd);
    ForEachOperation(
        [&](const Operation& operation) { EXPECT_EQ(OperationsError(pd, operation.flag), 0); });
    CheckPosting(pd, /*late=*/true);
    CheckReceiving(pd);
  });
}

INSTANTIATE_TEST_SUITE_P(, WithoutTest, testing::ValuesIn(AllNames()),
                         [](const auto& test) { return Identifier(test.param); });

TEST(TablesTest, NameEveryCapability) {
  EXPECT_EQ(AllNames(), FirstWordsOf(R"(profile show full | sed '1,/^.capabilities/d; /^$/,$d')"));
}

TEST(FlushTest, GoesWithItsLastPlacementType) {
  SKIP_ON_STOCK_PROVIDER("way to show send_ops_flags");
  On("--without flush-global --without flush-persistent",
     [](const Pd& pd) { EXPECT_EQ(OperationsError(pd, IBV_QP_EX_WITH_FLUSH), EOPNOTSUPP); });
}

}  // namespace
}  // namespace urxe::test
