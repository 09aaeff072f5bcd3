// Devices, addresses, sysfs and explanations. Needs `--explain --add-device urxe1:full`.
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "tests/harness/harness.h"

namespace urxe::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

constexpr int kIpv6Index = 2;

bool HostHasIpv6() {
  const sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  const int fd = socket(AF_INET6, SOCK_DGRAM, 0);
  return fd >= 0 &&
         bind(Fd(fd).get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

void ExpectRoundTrip(const Options& client_options, const Options& server_options) {
  auto [client, server] = ConnectedPair(client_options, server_options);
  const Region source = client.RegisterFilled(kMiB);
  const Region target = server.Register(kMiB);
  const Region copy = client.Register(kMiB);

  client.Write(source, target);
  client.Read(copy, target);

  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(copy, source));
}

TEST(DevicesTest, OnlyThoseOfTheRunAreListedInOrder) {
  EXPECT_THAT(DeviceNames(), ElementsAre("urxe0", "urxe1"));
  EXPECT_NE(Device(0).Limits().node_guid, Device(1).Limits().node_guid);
}

TEST(DevicesTest, TheFullProfileCanFlushAndWriteAtomically) {
  EXPECT_TRUE(Device().Has(kCanFlushGlobal | kCanFlushPersistent | kCanAtomicWrite));
  EXPECT_EQ(Device().Port().active_mtu, IBV_MTU_4096);
}

TEST(DevicesTest, TwoTalkToEachOther) { ExpectRoundTrip({}, {.pd = Pd(Device(1))}); }

TEST(DevicesTest, ARefusedPacketIsCountedOnTheOneThatSentIt) {
  const Pair starts_the_engine = ConnectedPair();
  Endpoint client({.pd = Pd(Device(1)), .timeout = 1, .retry_count = 0});
  const uint64_t on_first = Device(0).Counter("send_err");
  const uint64_t on_second = Device(1).Counter("send_err");
  Address nobody = client.address();
  nobody.gid = GidOf("::ffff:127.255.255.255");  // The kernel refuses a broadcast.
  client.Connect(nobody);

  client.Post({IBV_WR_RDMA_WRITE});

  ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_EQ(Device(0).Counter("send_err"), on_first);
  EXPECT_EQ(Device(1).Counter("send_err"), on_second + 1);
}

TEST(DevicesTest, AKeyOfOneMeansNothingToTheOther) {
  auto [client, server] = ConnectedPair({}, {.pd = Pd(Device(1))});
  const Region source = client.RegisterFilled(8);
  const Region elsewhere = client.Register(8);

  client.Write(source, elsewhere);

  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_TRUE(elsewhere.IsZero());
}

TEST(DevicesTest, QpNumbersAndKeysAreNotInSequence) {
  const Pd pd;
  std::vector<Endpoint> endpoints;
  std::vector<Region> regions;
  std::set<uint32_t> qpn_steps;
  std::set<uint32_t> key_steps;
  for (size_t i = 0; i < 32; ++i) {
    endpoints.emplace_back(Options{.pd = pd});
    regions.emplace_back(pd, Mapping(8));
    if (i == 0) continue;
    qpn_steps.insert(endpoints[i].qp()->qp_num - endpoints[i - 1].qp()->qp_num);
    key_steps.insert((regions[i].rkey >> 8) - (regions[i - 1].rkey >> 8));
  }

  EXPECT_GT(qpn_steps.size(), 16);
  EXPECT_GT(key_steps.size(), 16);
}

TEST(AddressTest, TheFirstTwoGidsAreLoopbackAndInterchangeable) {
  EXPECT_EQ(Text(Device().Gid(0)), "::ffff:127.0.0.1");
  EXPECT_EQ(Text(Device().Gid(1)), "::ffff:127.0.0.1");
  ExpectRoundTrip({.gid_index = 0}, {.gid_index = 1});
}

TEST(AddressTest, Ipv6CarriesTraffic) {
  SKIP_IF(!HostHasIpv6(), "the loopback interface has no IPv6 address");

  EXPECT_EQ(Text(Device().Gid(kIpv6Index)), "::1");
  ExpectRoundTrip({.gid_index = kIpv6Index}, {.gid_index = kIpv6Index});
}

TEST(AddressTest, ARouteNeedsASourceOfTheDestinationsFamily) {
  Endpoint endpoint;
  endpoint.Modify(endpoint.ToInit());
  Transition mixed = endpoint.ToRtr(endpoint.address());
  mixed.attributes.ah_attr.grh.dgid = GidOf("::1");
  Transition empty_source = endpoint.ToRtr(endpoint.address());
  empty_source.attributes.ah_attr.grh.sgid_index = endpoint.device().Port().gid_tbl_len - 1;

  EXPECT_EQ(endpoint.TryModify(mixed), EINVAL);
  EXPECT_NE(endpoint.TryModify(empty_source), 0);
  EXPECT_EQ(endpoint.State(), IBV_QPS_INIT);
}

// Moves this process to a network of its own, with only a loopback interface.
bool EnterPrivateNetwork() {
  const std::string user = std::to_string(getuid());
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  std::ofstream map("/proc/self/uid_map");
  map << user + " " + user + " 1" << std::flush;
  ifreq loopback = {.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  return map.good() &&
         ioctl(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFFLAGS, &loopback) == 0;
}

TEST(AddressTest, LoopbackHasNoRouteToAnotherHost) {
  Child child([](Channel& parent) {
    const bool isolated = EnterPrivateNetwork();
    parent.Put(isolated);
    if (!isolated) return;
    Endpoint endpoint;
    endpoint.Modify(endpoint.ToInit());

    EXPECT_EQ(endpoint.TryModify(endpoint.ToRtr({GidOf("::ffff:198.51.100.1"), 2, 0})),
              ENETUNREACH);
  });

  SKIP_IF(!child.Get<bool>(), "this account cannot make a network namespace");
  EXPECT_EQ(child.Wait(), 0);
}

TEST(SysfsTest, EveryWayOfListingShowsTheDevices) {
  std::vector<std::string> listed;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/infiniband")) {
    listed.push_back(entry.path().filename());
  }
  EXPECT_THAT(listed, UnorderedElementsAre("urxe0", "urxe1"));

  dirent** entries = nullptr;
  const int count = scandir("/sys/class/infiniband", &entries, nullptr, alphasort);
  ASSERT_EQ(count, 4);
  EXPECT_STREQ(entries[2]->d_name, "urxe0");
  for (int i = 0; i < count; ++i) free(entries[i]);
  free(entries);

  glob_t found = {};
  ASSERT_EQ(glob("/sys/class/infiniband/*/node_type", 0, nullptr, &found), 0);
  EXPECT_THAT(std::vector<std::string>(found.gl_pathv, found.gl_pathv + found.gl_pathc),
              ElementsAre("/sys/class/infiniband/urxe0/node_type",
                          "/sys/class/infiniband/urxe1/node_type"));
  globfree(&found);
}

TEST(SysfsTest, EveryWayOfReadingShowsThePort) {
  const std::string path = "/sys/class/infiniband/urxe0/ports/1/state";
  std::string through_stdio;
  std::getline(std::ifstream(path), through_stdio);
  std::array<char, PATH_MAX> resolved = {};

  EXPECT_EQ(ReadFile(path), "4: ACTIVE\n");
  EXPECT_EQ(through_stdio, "4: ACTIVE");
  EXPECT_EQ(access(path.c_str(), R_OK), 0);
  ASSERT_NE(realpath(path.c_str(), resolved.data()), nullptr);
  EXPECT_EQ(ReadFile(resolved.data()), "4: ACTIVE\n");
}

TEST(SysfsTest, LsAndCatSeeItToo) {
  const CapturedStderr output;

  EXPECT_EQ(system("(ls /sys/class/infiniband; cat /sys/class/infiniband/*0/node_type) >&2"), 0);

  EXPECT_EQ(output.Text(), "urxe0\nurxe1\n1: CA\n");
}

TEST(SysfsTest, TheCharacterDeviceHasTheNumberThatSysfsGives) {
  const Device device(1);
  const std::string name = device.get()->device->dev_name;
  struct stat by_path = {};
  struct stat by_descriptor = {};

  ASSERT_EQ(stat(("/dev/infiniband/" + name).c_str(), &by_path), 0);
  ASSERT_EQ(fstat(device.get()->cmd_fd, &by_descriptor), 0);

  EXPECT_TRUE(S_ISCHR(by_path.st_mode));
  EXPECT_TRUE(S_ISCHR(by_descriptor.st_mode));
  EXPECT_EQ(by_descriptor.st_rdev, by_path.st_rdev);
  EXPECT_EQ(
      ReadFile("/sys/class/infiniband_verbs/" + name + "/dev"),
      std::to_string(major(by_path.st_rdev)) + ":" + std::to_string(minor(by_path.st_rdev)) + "\n");
}

TEST(SysfsTest, OtherBuildsCallsSeeTheCharacterDeviceToo) {
  const std::string path = "/dev/infiniband/" + std::string(Device().get()->device->dev_name);
  struct stat64 large = {};
  struct stat relative = {};
  struct statx extended = {};

  EXPECT_EQ(stat64(path.c_str(), &large), 0);
  EXPECT_EQ(fstatat(AT_FDCWD, path.c_str(), &relative, 0), 0);
  EXPECT_EQ(statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS, &extended), 0);

  EXPECT_TRUE(S_ISCHR(large.st_mode));
  EXPECT_TRUE(S_ISCHR(relative.st_mode));
  EXPECT_TRUE(S_ISCHR(extended.stx_mode));
  EXPECT_EQ(makedev(extended.stx_rdev_major, extended.stx_rdev_minor), large.st_rdev);
}

TEST(CounterTest, OutliveTheirProcessAndBelongToOneDevice) {
  const Device sender(0);
  const Device receiver(1);
  const uint64_t sent = sender.Counter("sent_atomic_writes");
  const uint64_t not_sent = receiver.Counter("sent_atomic_writes");
  const uint64_t received = receiver.Counter("rcvd_pkts");

  Child child([](Channel&) {
    auto [client, server] = ConnectedPair({}, {.pd = Pd(Device(1))});
    const Region target = server.Register(8);
    client.AtomicWrite(target, 1);
    EXPECT_THAT(client.NextCompletion(), Succeeded());
  });

  ASSERT_EQ(child.Wait(), 0);
  EXPECT_EQ(sender.Counter("sent_atomic_writes"), sent + 1);
  EXPECT_EQ(receiver.Counter("sent_atomic_writes"), not_sent);
  EXPECT_GT(receiver.Counter("rcvd_pkts"), received);
}

TEST(CounterTest, CountFlushes) {
  SKIP_WITHOUT_FLUSH();
  auto [client, server] = ConnectedPair();
  const Region target = server.Register(8, kFlushAccess);
  const uint64_t before = client.device().Counter("sent_flushes");

  client.Flush(target, IBV_FLUSH_GLOBAL);

  ASSERT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ(client.device().Counter("sent_flushes"), before + 1);
}

TEST(CounterTest, CountEachWayOfGivingUp) {
  auto [client, server] = ConnectedPair({.timeout = 1, .retry_count = 0, .rnr_retry = 2});
  const Device& device = client.device();
  const uint64_t naks = device.Counter("send_rnr_err");
  const uint64_t never_ready = device.Counter("retry_rnr_exceeded_err");
  const uint64_t silent = device.Counter("retry_exceeded_err");

  client.Post({IBV_WR_SEND});
  ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
  server.Post({IBV_WR_SEND});
  ASSERT_THAT(server.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));

  EXPECT_GE(device.Counter("send_rnr_err"), naks + 3);
  EXPECT_EQ(device.Counter("retry_rnr_exceeded_err"), never_ready + 1);
  EXPECT_EQ(device.Counter("retry_exceeded_err"), silent + 1);
}

std::string Hex(uint32_t number) {
  std::ostringstream text;
  text << "0x" << std::hex << number;
  return text.str();
}

std::string Subject(const Endpoint& endpoint) {
  return endpoint.device().Name() + " qp " + Hex(endpoint.qp()->qp_num) + ":";
}

class ExplainTest : public testing::Test {
 protected:
  std::vector<std::string> Lines() const {
    std::istringstream text(errors_.Text());
    std::vector<std::string> lines;
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  }

  // The first line that has `part`.
  std::string LineWith(const std::string& part) const {
    std::string found;
    const bool printed = Eventually([&] {
      for (const std::string& line : Lines()) {
        if (found.empty() && line.find(part) != std::string::npos) found = line;
      }
      return !found.empty();
    });
    return printed ? found : "not in: " + errors_.Text();
  }

  const CapturedStderr errors_;
};

TEST_F(ExplainTest, SuccessIsSilent) {
  ExpectRoundTrip({}, {});

  EXPECT_EQ(errors_.Text(), "");
}

TEST_F(ExplainTest, ARefusedFlushNamesTheMrAndTheFlag) {
  SKIP_WITHOUT_FLUSH();
  auto [client, server] = ConnectedPair({}, {.pd = Pd(Device(1))});
  const Region target = server.Register(kPage, IBV_ACCESS_FLUSH_GLOBAL);

  client.Flush(target, IBV_FLUSH_PERSISTENT);

  ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(LineWith(Subject(server)),
              AllOf(HasSubstr("FLUSH refused (REM_ACCESS_ERR)"), HasSubstr(Hex(target.rkey)),
                    HasSubstr("IBV_ACCESS_FLUSH_PERSISTENT")));
  EXPECT_THAT(LineWith(Subject(client)), HasSubstr("REM_ACCESS_ERR"));
}

TEST_F(ExplainTest, ASilentPeerIsNamed) {
  auto [client, server] = ConnectedPair({.timeout = 10, .retry_count = 2});
  server.MoveTo(IBV_QPS_RESET);

  client.PostAll(std::vector<Request>(3, {IBV_WR_RDMA_WRITE}));

  ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(LineWith("RETRY_EXC_ERR"),
              AllOf(HasSubstr(Subject(client)), HasSubstr("RDMA_WRITE"),
                    HasSubstr(Hex(server.qp()->qp_num)), HasSubstr("127.0.0.1")));
}

TEST_F(ExplainTest, ABadLkeyIsNamed) {
  auto [client, server] = ConnectedPair();
  const Slice source = client.Register(8).WithBadKey();

  client.Send(source);

  ASSERT_THAT(client.NextCompletion(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_THAT(LineWith(Subject(client)),
              AllOf(HasSubstr("LOC_PROT_ERR"), HasSubstr(Hex(source.lkey))));
}

TEST_F(ExplainTest, ADatagramThatIsDroppedInSilenceIsNamed) {
  auto [client, server] = ConnectedPair({.type = IBV_QPT_UD});

  client.Post({.opcode = IBV_WR_SEND, .to = {.qkey = 0x777}});
  client.Post({IBV_WR_SEND});

  EXPECT_THAT(LineWith("Q_Key"),
              AllOf(HasSubstr(Subject(server)), HasSubstr("0x777"), HasSubstr(Hex(kDefaultQkey))));
  EXPECT_THAT(LineWith("no receive"), HasSubstr(Subject(server)));
}

TEST_F(ExplainTest, ARefusedVerbGetsOneLineAndKeepsItsErrno) {
  const Pd pd;
  const Mapping page(kPage);

  constexpr int kWithoutLocalWrite = IBV_ACCESS_REMOTE_WRITE;
  EXPECT_EQ(CreationError(ibv_reg_mr(pd.get(), page.data(), kPage, kWithoutLocalWrite)), EINVAL);

  EXPECT_THAT(Lines(), ElementsAre(AllOf(HasSubstr("urxe0: ibv_reg_mr refused (EINVAL)"),
                                         HasSubstr("LOCAL_WRITE"))));
}

TEST_F(ExplainTest, AVerbThatTheDeviceLacksIsNamed) {
  const Pd pd;
  const Cq cq(pd.device(), 1);
  ibv_qp_init_attr attributes = {
      .send_cq = cq.get(), .recv_cq = cq.get(), .qp_type = IBV_QPT_RAW_PACKET};

  EXPECT_EQ(CreationError(ibv_create_qp(pd.get(), &attributes)), EOPNOTSUPP);

  EXPECT_THAT(Lines(), ElementsAre(HasSubstr("ibv_create_qp refused (EOPNOTSUPP)")));
}

TEST_F(ExplainTest, ARefusedTransitionNamesTheMissingAttribute) {
  Endpoint endpoint;
  Transition step = endpoint.ToInit();
  step.mask &= ~IBV_QP_PORT;

  EXPECT_EQ(endpoint.TryModify(step), EINVAL);

  EXPECT_THAT(Lines(), ElementsAre(AllOf(HasSubstr("ibv_modify_qp"), HasSubstr("IBV_QP_PORT"))));
}

}  // namespace
}  // namespace urxe::test
