// A member that is broken must not take its fabric's broker with it.
#include "emulator/broker/broker.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <thread>

#include <gtest/gtest.h>

#include "emulator/fabric/registry.h"
#include "emulator/run/run_state.h"

namespace urxe::broker {
namespace {

class BrokerTest : public testing::Test {
 protected:
  BrokerTest() {
    std::array<int, 2> pair{};
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.data());
    member_ = Fd(pair[0]);
    serving_ = std::thread(
        [broker = Broker::Open(place_).value(), first = pair[1]] { broker->Serve(Fd(first)); });
    place_.port = fabric::ReceiveAnswer(*member_).value().value;
  }
  ~BrokerTest() override {
    member_ = Fd();
    serving_.join();
  }

  Result<fabric::Response> Ask(const fabric::Request& request) {
    fabric::SendWithFd(*member_, std::as_bytes(std::span(&request, 1)), -1);
    return fabric::ReceiveAnswer(*member_);
  }

  fabric::FabricId place_{"lo", 0};

 private:
  Fd member_;
  std::thread serving_;
};

TEST_F(BrokerTest, RefusesABindingWhoseFlagIsNeitherTrueNorFalse) {
  using fabric::Binding;
  const fabric::Request sound{fabric::Request::Kind::kBind, {.id = 1, .port = 7471}};
  for (const auto flag :
       {&Binding::reuse_address, &Binding::family_only, &Binding::on_device, &Binding::listening}) {
    fabric::Request request = sound;
    std::memset(&(request.binding.*flag), 2, 1);

    const auto answer = Ask(request);

    ASSERT_FALSE(answer);
    EXPECT_EQ(answer.error().error, EINVAL);
  }
  EXPECT_TRUE(Ask(sound));
}

TEST_F(BrokerTest, TalliesARunWhoseCountOfDevicesIsOverwritten) {
  using Kind = fabric::RegistryMessage::Kind;
  const Fd file(memfd_create("run", 0));
  ASSERT_TRUE(Resize(*file, sizeof(run::RunState)));
  const Mapping state = Mapping::Shared(*file, 0, sizeof(run::RunState)).value();
  auto& run = state.As<run::RunState>();
  run.first_host.devices[0].ports[0].counters.Add(transport::Counter::kSentPackets, 0);
  run.host_count = 1;
  run.first_host.devices[0].profile.phys_port_cnt = UINT8_MAX;
  run.first_host.device_count = UINT32_MAX;
  const Fd published = fabric::Publish(place_, Kind::kRun, *file).value();

  const fabric::Response counters =
      fabric::RegistryQuery::Open(place_).value().Ask({Kind::kCounters}).value();

  run::PortTotals tally{};
  ASSERT_EQ(pread(*counters.fd, &tally, sizeof(tally), 0), sizeof(tally));
  EXPECT_EQ(tally.totals, run.first_host.devices[0].ports[0].counters.All());
}

}  // namespace
}  // namespace urxe::broker
