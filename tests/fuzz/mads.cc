// CM messages from a peer, through the broker or past it, into listeners, connections and lookups.
#include "emulator/link/udp_socket.h"
#include "tests/fuzz/cm_messages.h"
#include "tests/fuzz/cm_program.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/lockstep.h"
#include "tests/fuzz/peer.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz::mads_target {
namespace {

constexpr uint16_t kPeerPort = CmProgram::kPort + 1;

Peer* peer;
int events;

// Requests come through the broker, and the rest as datagrams.
void Listen(std::vector<wire::CmMessage>& heard) {
  while (const std::optional<Data> packet = peer->Receive()) {
    const std::optional<wire::CmMessage> message = wire::ParseCm(*packet);
    if (!message) Fail("the device sent a malformed message");
    heard.push_back(*message);
  }
  fabric::Event event{};
  while (recv(events, &event, sizeof(event), MSG_DONTWAIT) > 0) {
    const auto message = wire::ParseCm(event.AsFrame().packet);
    if (message && message->IsRequest()) heard.push_back(*message);
  }
}

// Mostly in the exchange of a recent message.
void Speak(Input& input, const std::vector<wire::CmMessage>& heard) {
  wire::CmMessage message = PickCmMessage(input);
  message.local_id = wire::CommId{peer->Range() << link::kCommIdBits | input.Below(3)};
  if (!heard.empty() && !message.IsRequest() && !input.Rarely()) {
    const wire::CmMessage& earlier = heard[heard.size() - 1 - input.Below(heard.size())];
    message.transaction = earlier.transaction;
    message.remote_id = earlier.local_id;
    if (earlier.remote_id != wire::CommId{}) message.local_id = earlier.remote_id;
  }
  peer->Send(input, Spoiled(input, message),
             input.Rarely() ? wire::Address::LoopbackV6() : wire::Address::LoopbackV4());
}

Start Prepare() {
  StartHost();
  StartEngine();
  peer = new Peer;
  using enum fabric::Request::Kind;
  events = Must(peer->Broker().Ask({kEvents})).fd.Release();
  Must(peer->Broker().Ask({kPendingDisconnects}));
  for (const uint16_t port_space : {RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB})
    Must(peer->Broker().Ask(
        {kBind,
         {.id = port_space, .port_space = port_space, .port = kPeerPort, .listening = true}}));
  return {.longest_input = 384, .goals = {"cm_tx_msgs/rep", "cm_rx_msgs/rep"}};
}

void Fuzz(Input& input) {
  const Episode episode;
  std::vector<wire::CmMessage> heard;
  Listen(heard);
  heard.clear();
  CmProgram program(input);
  program.Listen();
  while (input.More()) {
    switch (input.Below(9)) {
      case 1:
      case 2:
        program.TakeEvent();
        break;
      case 3:
        program.Connect(kPeerPort);
        break;
      case 4:
        program.AnyCommand();
        break;
      case 5:
        PassTime(input);
        break;
      default:
        Speak(input, heard);
    }
    Settle();
    Listen(heard);
  }
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::mads_target
