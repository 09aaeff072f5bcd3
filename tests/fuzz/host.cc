#include "tests/fuzz/host.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "emulator/broker/broker.h"
#include "kabi/ucma.h"
#include "kabi/uverbs.h"
#include "tests/fuzz/arena.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/target.h"

// NOLINTNEXTLINE(readability-identifier-naming): a C symbol.
extern "C" const urxe::kernel::Emulator* urxe_attach(const urxe::kernel::Preloaded* preloaded);

namespace urxe::fuzz {
namespace {

std::array<kernel::Mark, kernel::kMostDescriptors> marks;
std::atomic<bool> any_pin;
const kernel::Emulator* emulator;
Mapping run_state;
std::unique_ptr<broker::Broker> the_broker;
Fd founder;  // A broker serves only while it has a member.

void EnterOwnNetwork() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  Require(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, "this target needs user namespaces");
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << fmt::format("0 {} 1", user);
  std::ofstream("/proc/self/gid_map") << fmt::format("0 {} 1", group);
  const Fd any(socket(AF_INET, SOCK_DGRAM, 0));
  const ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  Require(ioctl(*any, SIOCSIFFLAGS, &loopback) == 0, "loopback does not come up");
}

// The largest queues take a few megabytes.
Profile ModestProfile() {
  Profile profile = FullProfile();
  profile.max_cqe = profile.max_qp_wr = profile.max_srq_wr = 1000;
  profile.max_dm_size = 1 << 16;
  profile.max_qp = profile.max_srq = profile.max_mw = 16;
  profile.max_mcast_grp = profile.max_mcast_qp_attach = 2;
  return profile;
}

void Attach() {
  std::string path = std::filesystem::temp_directory_path() / "urxe-fuzz-XXXXXX";
  Require(mkdtemp(path.data()) != nullptr, "there is no room for the run's directory");
  const run::RunDirectory directory{path};
  Must(directory.CreateState(1));
  run_state = Must(directory.MapState());
  const wire::Address v4 = wire::Address::LoopbackV4();
  Run().first_host.netdev = {"lo"};
  Run().first_host.udp_port = kPlace.port;
  Run().first_host.device_count = 1;
  Device().name = {"urxe0"};
  Device().profile = ModestProfile();
  run::PortState& port = Device().ports[0];
  port.number = 1;
  port.netdev = {"lo"};
  port.netdev_index = 1;
  port.netdev_mtu = 65536;
  port.up = port.loopback = true;
  port.gids = {v4, v4, wire::Address::LoopbackV6()};
  port.pkeys[0] = wire::kDefaultPkey;
  const kernel::Preloaded preloaded{path.c_str(), marks.data(), &any_pin,
                                    [](const char* cause) { Fail(cause); }};
  emulator = urxe_attach(&preloaded);
  std::filesystem::remove_all(path);
}

int Open(dev_t number) {
  const long fd = emulator->open(number, O_RDWR | O_NONBLOCK);
  Require(fd >= 0, "the device does not open");
  return static_cast<int>(fd);
}

// An input is too short to open more than these.
std::vector<int> OpenDescriptors() {
  constexpr int kMost = 512;
  static constexpr std::array<std::byte, 64> kUnmarked{};
  std::vector<int> open;
  for (int block = 0; block < kMost; block += kUnmarked.size()) {
    if (std::memcmp(&marks[block], &kUnmarked, kUnmarked.size()) == 0) continue;
    for (int fd = block; fd < block + std::ssize(kUnmarked); ++fd) {
      if (marks[fd] != 0 && marks[fd] != kernel::kOwnMark) open.push_back(fd);
    }
  }
  return open;
}

void CountTraffic() {
  const run::Totals totals = Device().ports[0].counters.All();
  const uint64_t* total = totals.data();
  for (const std::string_view name : transport::kCounterNames) Count(name, *total++);
  total = &totals[static_cast<size_t>(transport::Counter::kFirstOfCm)];
  for (const std::string_view traffic : transport::kCmTrafficNames) {
    for (const std::string_view name : transport::kCmMessageNames)
      Count(fmt::format("{}/{}", traffic, name), *total++);
  }
}

wire::Address Parsed(const char* text) {
  wire::Address address;
  inet_pton(AF_INET6, text, address.bytes.data());
  return address;
}

}  // namespace

void StartHost() {
  EnterOwnNetwork();
  arena::Map();
  Attach();
  RestartBroker();
  std::atexit(CountTraffic);
}

void RestartBroker() {
  founder = Fd();
  the_broker.reset();
  the_broker = Must(broker::Broker::Open(kPlace));
  std::array<int, 2> pair{};
  Require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.data()) == 0, "there are no sockets");
  founder = Fd(pair[0]);
  SetBroker([member = pair[1]]() mutable { the_broker->Serve(Fd(std::exchange(member, -1))); });
  Settle();
}

// A listening id needs the engine, and its channel is never closed.
void StartEngine() {
  const int channel = OpenCm();
  const auto write = [&](uint32_t number, auto request) {
    const struct {
      rdma_ucm_cmd_hdr header;
      decltype(request) body;
    } command{{number, sizeof(request), sizeof(uint32_t)}, request};
    Require(emulator->write(channel, &command, sizeof(command)) > 0, "the engine does not start");
  };
  write(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, arena::kStart, RDMA_PS_TCP});
  write(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{});
  marks[channel] = 0;
}

const kernel::Emulator& Emulator() { return *emulator; }
run::RunState& Run() { return run_state.As<run::RunState>(); }

int OpenUverbs() { return Open(makedev(kabi::kUverbsMajor, kabi::kFirstUverbsMinor)); }
int OpenCm() { return Open(makedev(kabi::kMiscMajor, kabi::kRdmaCmMinor)); }

void Close(int fd) {
  emulator->closing(fd, fd);
  close(fd);
}

int PickDescriptor(Input& input, int usual) {
  if (!input.Rarely()) return usual;
  std::vector<int> choices = OpenDescriptors();
  choices.insert(choices.end(), {-1, -2, INT_MAX});
  return input.Among(choices);
}

wire::Address PickAddress(Input& input) {
  if (!input.Either()) return wire::Address::LoopbackV4();
  return input.Scribbled(
      Parsed(input.Pick({"::1", "::ffff:0.0.0.0", "::", "::ffff:127.0.0.2", "::ffff:239.1.1.1",
                         "ff0e::1", "fe80::1", "::ffff:192.0.2.1", "2001:db8::1"})));
}

void PassTime(Input& input) { Elapse(std::chrono::microseconds(1 << input.Below(27))); }

void PickFaults(Input& input, std::initializer_list<run::FaultType> choices) {
  std::vector<run::Fault> faults;
  while (faults.size() < choices.size() && input.Below(4) == 3)
    faults.push_back({.type = input.Pick(choices), .outcome = 1000, .chance = 0.25});
  if (!faults.empty()) Run().faults.Set(faults, input.Any<uint8_t>());
}

Episode::Episode() {
  Reseed();
  Device().profile = ModestProfile();
  std::memset(arena::Bytes().data(), 0, arena::kSize);
}

Episode::~Episode() {
  for (const int fd : OpenDescriptors()) Close(fd);
  Run().faults.Set({}, 0);
  Elapse(link::FaultQueue::kLongestWait);
}

}  // namespace urxe::fuzz
