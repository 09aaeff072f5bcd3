#include "tests/harness/profiles.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdio>
#include <cstdlib>

namespace urxe::test {
namespace {

constexpr const char* kUrxe = "tools/dist/bin/urxe ";
// Tells the new process which call of On it is for.
constexpr const char* kCallVariable = "URXE_TEST_CALL";
// Not 0, with which a process would end that never came to its body.
constexpr int kBodyPassed = 77;

Pd PdOf(const std::string& device) {
  const std::vector<std::string> names = DeviceNames();
  return Pd(Device(std::ranges::find(names, device) - names.begin()));
}

uint8_t GidIndexOf(const Pd& pd) {
  const ibv_port_attr port = pd.device().Port();
  return port.gid_tbl_len > 1 && port.link_layer == IBV_LINK_LAYER_ETHERNET ? kGidIndex : 0;
}

const testing::TestInfo* CurrentTest() {
  return testing::UnitTest::GetInstance()->current_test_info();
}

std::string NumberThisCall() {
  static const testing::TestInfo* test = nullptr;
  static int calls = 0;
  if (std::exchange(test, CurrentTest()) != CurrentTest()) calls = 0;
  return std::to_string(++calls);
}

void ExecCurrentTest(const std::string& options) {
  std::string self(PATH_MAX, '\0');
  Check(readlink("/proc/self/exe", self.data(), self.size() - 1) > 0, "readlink");
  const std::string filter = std::string("--gtest_filter=") + CurrentTest()->test_suite_name() +
                             "." + CurrentTest()->name();
  // The reports and the sharding belong to the outer run.
  for (const char* name : {"XML_OUTPUT_FILE", "GTEST_OUTPUT", "TEST_PREMATURE_EXIT_FILE",
                           "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"}) {
    unsetenv(name);
  }
  const std::string command = std::string("exec ") + kUrxe +
                              "run --provider $URXE_TEST_PROVIDER --add-device peer:full " +
                              options + R"( -- "$0" --gtest_brief=1 "$1")";
  Check(execlp("sh", "sh", "-c", command.c_str(), self.c_str(), filter.c_str(), nullptr) == 0,
        "exec");
}

}  // namespace

void On(const std::string& options, const std::function<void(const Pd&)>& body) {
  const std::string call = NumberThisCall();
  const char* wanted = getenv(kCallVariable);
  if (wanted == nullptr) {
    Child run([&](Channel&) {
      setenv(kCallVariable, call.c_str(), 1);
      ExecCurrentTest(options);
    });
    EXPECT_EQ(run.Wait(), W_EXITCODE(kBodyPassed, 0)) << "under urxe run " << options;
  } else if (call == wanted) {
    body(PdOf("urxe0"));
    if (testing::Test::HasFailure()) fflush(nullptr);
    _exit(testing::Test::HasFailure() ? EXIT_FAILURE : kBodyPassed);
  }
}

std::set<std::string> FirstWordsOf(const std::string& arguments) {
  FILE* output = CheckCreated(popen((kUrxe + arguments).c_str(), "r"), "popen");
  std::set<std::string> words;
  for (std::array<char, 64> word; fscanf(output, "%63s%*[^\n]", word.data()) == 1;)
    words.emplace(word.data());
  EXPECT_EQ(pclose(output), 0);
  return words;
}

Pd FullPd() { return PdOf("peer"); }

Options Modest(const Pd& pd, ibv_qp_type type, uint64_t operations) {
  const ibv_device_attr limits = pd.device().Limits();
  return {.type = type,
          .pd = pd,
          .capacity = kSmallQp,
          .gid_index = GidIndexOf(pd),
          .max_rd_atomic = static_cast<uint8_t>(std::min(limits.max_qp_init_rd_atom, 1)),
          .max_dest_rd_atomic = static_cast<uint8_t>(std::min(limits.max_qp_rd_atom, 1)),
          .operations = operations};
}

Pair ModestPair(const Pd& client, const Pd& server, ibv_qp_type type) {
  if (type != IBV_QPT_XRC_SEND) return ConnectedPair(Modest(client, type), Modest(server, type));
  return XrcPair(Srq(Xrcd(server.device())), Modest(client));
}

ibv_ah* CreateAh(const Pd& pd) {
  ibv_ah_attr route = {.grh = {.dgid = pd.device().Gid(0), .sgid_index = GidIndexOf(pd)},
                       .is_global = 1,
                       .port_num = kPort};
  return ibv_create_ah(pd.get(), &route);
}

ibv_qp* CreateQp(const Pd& pd, const Cq& cq, ibv_qp_cap capacity, ibv_qp_type type) {
  ibv_qp_init_attr attributes = {
      .send_cq = cq.get(), .recv_cq = cq.get(), .cap = capacity, .qp_type = type};
  return ibv_create_qp(pd.get(), &attributes);
}

ibv_srq* CreateSrq(const Pd& pd, uint32_t entries, uint32_t sges) {
  ibv_srq_init_attr attributes = {.attr = {.max_wr = entries, .max_sge = sges}};
  return ibv_create_srq(pd.get(), &attributes);
}

int QpError(const Pd& pd, ibv_qp_cap capacity, ibv_qp_type type) {
  const Cq cq(pd.device(), 1);
  return CreationError(CreateQp(pd, cq, capacity, type));
}

int OperationsError(const Pd& pd, uint64_t operations) {
  const Cq cq(pd.device(), 1);
  return CreationError(CreateQpWith(pd, cq, operations));
}

int MrError(const Pd& pd, int access, size_t size) {
  const Mapping memory(size);
  return CreationError(
      ibv_reg_mr_iova2(pd.get(), memory.data(), size, AddressOf(memory.data()), access));
}

int ImplicitMrError(const Pd& pd) {
  return CreationError(ibv_reg_mr_iova2(pd.get(), nullptr, SIZE_MAX, 0,
                                        IBV_ACCESS_ON_DEMAND | URXEDV_ACCESS_UNORDERED));
}

int CqError(const Pd& pd, int entries) {
  return CreationError(ibv_create_cq(pd.device().get(), entries, nullptr, nullptr, 0));
}

int ExtendedCqError(const Pd& pd, uint64_t wc_flags) {
  ibv_cq_init_attr_ex attributes = {.cqe = 1, .wc_flags = wc_flags};
  return CreationError(ibv_cq_ex_to_cq(ibv_create_cq_ex(pd.device().get(), &attributes)));
}

int SrqError(const Pd& pd, uint32_t entries, uint32_t sges) {
  return CreationError(CreateSrq(pd, entries, sges));
}

int DmError(const Pd& pd, size_t size) {
  ibv_alloc_dm_attr attributes = {.length = size};
  return CreationError(ibv_alloc_dm(pd.device().get(), &attributes));
}

testing::AssertionResult Delivers(Pair& pair, size_t size, unsigned flags) {
  auto& [client, server] = pair;
  const size_t header = client.qp()->qp_type == IBV_QPT_UD ? kGrh : 0;
  const Region source = client.RegisterFilled(size, kUnordered);
  const Region target = server.Register(header + size, kUnordered);
  server.Receive(target);
  client.Post({.opcode = IBV_WR_SEND, .local = {source}, .flags = IBV_SEND_SIGNALED | flags});
  for (const Endpoint* side : {&client, &server}) {
    if (const ibv_wc completion = side->NextCompletion(); completion.status != IBV_WC_SUCCESS)
      return testing::AssertionFailure() << testing::PrintToString(completion);
  }
  return SameBytes(target.Part(header, size), source);
}

void ExpectRefusedWhenPosted(Endpoint& endpoint, const Request& request) {
  const int error = endpoint.TryPost({request});
  if (IsStockProvider()) return ExpectRefusedOrFailed(error, endpoint, IBV_WC_LOC_QP_OP_ERR);
  EXPECT_EQ(error, EINVAL);
  EXPECT_FALSE(endpoint.HasCompletion());
}

std::string Identifier(std::string name) {
  std::ranges::replace_if(
      name, [](char letter) { return isalnum(letter) == 0; }, '_');
  return name;
}

}  // namespace urxe::test
