// What is particular to `--link shm`. The conformance suite runs on it too.

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <random>
#include <sstream>

#include "tests/harness/profiles.h"
#include "tests/harness/rings.h"

namespace urxe::test {
namespace {

std::vector<std::span<char>> MappingsOf(const std::string& name) {
  std::vector<std::span<char>> mappings;
  std::istringstream maps(ReadFile("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    char* start = nullptr;
    char* end = nullptr;
    if (line.find("/memfd:" + name) != line.npos &&
        sscanf(line.c_str(), "%p-%p", &start, &end) == 2)
      mappings.emplace_back(start, end);
  }
  return mappings;
}

// A process that is connected to us, and does as `then` says once we meet it.
struct Peer {
  explicit Peer(const std::function<void(Endpoint&, Channel&)>& then = [](auto&...) {})
      : child([then](Channel& parent) {
          Endpoint endpoint;
          parent.Connect(endpoint);
          parent.Meet();
          then(endpoint, parent);
          parent.Meet();
        }) {
    child.Connect(near);
    AwaitRings(near);
  }

  Child child;
  Endpoint near{{.timeout = 10, .retry_count = 2}};
};

TEST(ShmTest, PacketsAreCountedOnTheDeviceThatSendsThem) {
  On("--link shm --add-device other:full", [](const Pd& first) {
    const Pair starts_the_engine = ConnectedPair({.pd = first}, {.pd = first});
    const Pd second(Device(1));
    Pair pair = ConnectedPair({.pd = second}, {.pd = second});

    AwaitRings(pair.client);

    EXPECT_EQ(first.device().Counter(kThroughRings), 0);
  });
}

TEST(ShmTest, CarriesEveryPacketOnceTheRingsAreThere) {
  Peer peer([](Endpoint& far, Channel& parent) {
    const Region target = far.Register(4 * kMiB);
    parent.Put<Slice>(target);
    parent.Meet();
  });
  const Region source = peer.near.RegisterFilled(4 * kMiB);
  const Region copy = peer.near.Register(4 * kMiB);
  peer.child.Meet();
  const auto target = peer.child.Get<Slice>();
  const uint64_t before = peer.near.device().Counter(kThroughRings);

  peer.near.Write(source, target);
  peer.near.Read(copy, target);

  EXPECT_THAT(peer.near.NextCompletion(), Succeeded());
  EXPECT_THAT(peer.near.NextCompletion(), Succeeded());
  EXPECT_TRUE(SameBytes(copy, source));
  EXPECT_TRUE(peer.near.device().CounterReaches(kThroughRings, before + 2 * 4 * kMiB / 1024));
}

TEST(ShmTest, CountsEachPacketOfALongMessage) {
  constexpr uint64_t kPackets = 100;
  On("", [&](const Pd& pd) {
    Pair pair = ConnectedPair({.pd = pd, .mtu = IBV_MTU_1024});
    const Region source = pair.client.RegisterFilled(kPackets * 1024);
    const Region target = pair.server.Register(kPackets * 1024);
    AwaitRings(pair.client);
    const auto count = [&](const char* name) { return pd.device().Counter(name); };
    const uint64_t packets = count("rcvd_pkts");

    pair.client.Write(source, target);

    ASSERT_THAT(pair.client.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target, source));
    // And one ACK, or one for each turn.
    EXPECT_THAT(count("rcvd_pkts") - packets, testing::AnyOf(kPackets + 1, kPackets + 2));
    EXPECT_TRUE(Eventually([&] { return count("sent_pkts") == count("rcvd_pkts"); }));
  });
}

TEST(ShmTest, NestedRunInheritsTheLinkUnlessItNamesItsOwn) {
  On("", [](const Pd& pd) {
    Pair pair = ConnectedPair({.pd = pd});
    AwaitRings(pair.client);
  });
  On("--link udp", [](const Pd& pd) {
    Pair pair = ConnectedPair({.pd = pd});
    for (int i = 0; i < 10; ++i) EXPECT_TRUE(Delivers(pair));
    EXPECT_EQ(pd.device().Counter(kThroughRings), 0);
  });
}

TEST(ShmTest, UdpTakesOverForAPeerThatCannotTakeTheRing) {
  Child child([](Channel& parent) {
    Endpoint endpoint;
    parent.Connect(endpoint);
    const rlim_t lowest_free = Fd(dup(STDERR_FILENO)).get();
    const rlimit no_more{lowest_free, lowest_free};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &no_more), 0);
    parent.Meet();
    parent.Meet();
  });
  Endpoint near;
  child.Connect(near);
  child.Meet();
  const uint64_t before = near.device().Counter(kThroughRings);

  for (int i = 0; i < 100; ++i) ASSERT_EQ(StatusOfAWrite(near), IBV_WC_SUCCESS);

  EXPECT_EQ(near.device().Counter(kThroughRings), before);
}

// A process that receives our numbered datagrams, and has `check` look at them.
struct Counting {
  static constexpr uint32_t kCount = 2500;
  static Options Datagrams() {
    return {.type = IBV_QPT_UD,
            .capacity = {
                .max_send_wr = 4, .max_recv_wr = kCount, .max_send_sge = 1, .max_recv_sge = 1}};
  }
  static uint32_t NextNumber(Endpoint& far) { return be32toh(far.NextCompletion().imm_data); }

  explicit Counting(const std::function<void(Endpoint&)>& check)
      : child([check](Channel& parent) {
          Endpoint far(Datagrams());
          const Region buffer = far.Register(kPage);
          parent.Connect(far);
          for (uint32_t i = 0; i < kCount; ++i) far.Receive(buffer);
          parent.Meet();
          check(far);
        }) {
    child.Connect(near);
    child.Meet();
  }

  void SendUpTo(uint32_t end) {
    for (; next < end; ++next) {
      near.Post({.opcode = IBV_WR_SEND_WITH_IMM, .immediate = next});
      ASSERT_THAT(near.NextCompletion(), Succeeded());
    }
  }

  Child child;
  Endpoint near{Datagrams()};
  uint32_t next = 0;
};

TEST(ShmTest, DatagramsKeepTheirOrderWhileTheRingIsMade) {
  Counting peer([](Endpoint& far) {
    for (uint32_t i = 0; i < Counting::kCount; ++i) ASSERT_EQ(Counting::NextNumber(far), i);
  });

  peer.SendUpTo(Counting::kCount);

  EXPECT_EQ(peer.child.Wait(), 0);
}

// Where sockets are small, the stopped reader loses some.
TEST(ShmTest, RingDoesNotOvertakeALongQueueAtTheSocket) {
  Counting peer([](Endpoint& far) {
    for (uint32_t least = 0; least < Counting::kCount;) {
      const uint32_t number = Counting::NextNumber(far);
      ASSERT_GE(number, least);
      least = number + 1;
    }
  });
  peer.child.Stop();
  peer.SendUpTo(Counting::kCount - 500);

  peer.child.Signal(SIGCONT);
  peer.SendUpTo(Counting::kCount);

  EXPECT_EQ(peer.child.Wait(), 0);
}

// Its polls take the wake-ups that were meant for its sleeping engine.
TEST(ShmTest, PeerThatStopsPollingIsStillServed) {
  constexpr int kRounds = 200;
  Peer peer([](Endpoint& far, Channel& parent) {
    for (int i = 0; i < kRounds; ++i) {
      ASSERT_EQ(StatusOfAWrite(far), IBV_WC_SUCCESS);
      parent.Meet();
      parent.Meet();
    }
  });
  peer.child.Meet();

  for (int i = 0; i < kRounds; ++i) {
    peer.child.Meet();
    ASSERT_EQ(StatusOfAWrite(peer.near), IBV_WC_SUCCESS);
    peer.child.Meet();
  }
}

TEST(ShmTest, PeerThatScribblesHarmsOnlyItself) {
  Peer scribbler([](Endpoint&, Channel& parent) {
    std::mt19937 random;
    for (const std::span<char> ring : MappingsOf("urxe-ring"))
      std::ranges::generate(ring, std::ref(random));
    for (const std::span<char> directory : MappingsOf("urxe-directory"))
      EXPECT_NE(mprotect(directory.data(), directory.size(), PROT_WRITE), 0);
    parent.Meet();
  });
  Peer bystander;
  scribbler.child.Meet();
  scribbler.child.Meet();

  EXPECT_THAT(StatusOfAWrite(scribbler.near), testing::AnyOf(IBV_WC_SUCCESS, IBV_WC_RETRY_EXC_ERR));
  AwaitRings(bystander.near);

  scribbler.child.Meet();
  EXPECT_EQ(scribbler.child.Wait(), 0);
}

TEST(ShmTest, RingsOfTheDeadAreLetGoAndTheirSuccessorsGetNewOnes) {
  Peer bystander;
  const size_t rings = MappingsOf("urxe-ring").size();

  for (int i = 0; i < 5; ++i) {
    Peer doomed;
    doomed.child.Signal(SIGKILL);
    EXPECT_NE(doomed.child.Wait(), 0);
  }

  EXPECT_TRUE(Eventually([&] {
    return StatusOfAWrite(bystander.near) == IBV_WC_SUCCESS &&
           MappingsOf("urxe-ring").size() <= rings;
  }));
}

TEST(ShmTest, LastReceiveIsAcknowledgedByAProcessThatExitsAtOnce) {
  Peer peer([](Endpoint& far, Channel& parent) {
    const Region buffer = far.Register(kPage);
    far.Receive(buffer);
    parent.Meet();
    _exit(far.NextCompletion().status);
  });
  peer.child.Meet();
  peer.child.Meet();

  peer.near.Post({.opcode = IBV_WR_SEND});

  EXPECT_THAT(peer.near.NextCompletion(), Succeeded());
  EXPECT_EQ(peer.child.Wait(), 0);
}

}  // namespace
}  // namespace urxe::test
