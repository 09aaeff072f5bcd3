// What a peer sees when the other end goes away, at each stage and in each way.
#include <unistd.h>

#include <csignal>
#include <ostream>
#include <string>
#include <tuple>

#include "tools/conform/cases/common.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

enum class Stage { kRequested, kAccepted, kEstablished, kDisconnecting };

// One end of a connection, taken as far as `stage`. With an external QP the client can stop between
// the reply and its own confirmation.
using End = Id (*)(Channel& peer, Stage stage, uint32_t qpn);

Id Client(Channel& peer, Stage stage, uint32_t qpn) {
  Id id = Connecting(peer.Get<SocketAddress>(), {.qp_num = qpn});
  if (stage >= Stage::kAccepted) id.Await(RDMA_CM_EVENT_CONNECT_RESPONSE);
  if (stage >= Stage::kEstablished) id.Establish();
  return id;
}

Id Server(Channel& peer, Stage stage, uint32_t qpn) {
  const Id listener = Listener();
  peer.Put(listener.local());
  Id id = listener.NextRequest();
  if (stage >= Stage::kAccepted) id.Accept({.qp_num = qpn});
  if (stage >= Stage::kEstablished) id.Await(RDMA_CM_EVENT_ESTABLISHED);
  return id;
}

void IsRejected(Id& id) { EXPECT_THAT(id.Next(), Rejected(kByConsumer)); }

void IsDisconnected(Id& id) { EXPECT_THAT(id.Next(), Disconnected()); }

// A server's id has no events until it is accepted.
void CannotAccept(Id& id) {
  EXPECT_TRUE(Eventually([&] { return id.TryQpAttributes(IBV_QPS_RTR) == EINVAL; }));
  EXPECT_EQ(id.TryAccept(), EINVAL);
  EXPECT_FALSE(id.channel().HasEvent());
}

struct Situation {
  const char* name;
  End leaving;
  Stage stage;
  void (*expect_of_peer)(Id& id);
};

struct Departure {
  const char* name;
  void (*leave)(Id& id);
};

void PrintTo(const Situation& situation, std::ostream* out) { *out << situation.name; }
void PrintTo(const Departure& departure, std::ostream* out) { *out << departure.name; }

class DepartureTest : public testing::TestWithParam<std::tuple<Situation, Departure>> {};

CASE_P(DepartureTest, ThePeerLearnsOfItAndThePortIsFree, "Linux: cm_destroy_id",
       "However an end goes away, its peer is rejected or disconnected, and its port is freed.") {
  const Situation& situation = std::get<Situation>(GetParam());
  Child child([&](Channel& parent) {
    const Endpoint endpoint;
    Id id = situation.leaving(parent, situation.stage, endpoint.qp()->qp_num);
    parent.Meet();
    if (situation.stage == Stage::kDisconnecting) id.Await(RDMA_CM_EVENT_DISCONNECTED);
    std::get<Departure>(GetParam()).leave(id);
    pause();
  });
  const Endpoint endpoint;
  const End staying = situation.leaving == Client ? Server : Client;
  Id id = staying(child, situation.stage, endpoint.qp()->qp_num);

  child.Meet();
  if (situation.stage == Stage::kDisconnecting) id.Disconnect();

  situation.expect_of_peer(id);
  EXPECT_TRUE(Eventually([&] { return Id().TryBind(id.peer()) == 0; }));
}

INSTANTIATE_TEST_SUITE_P(
    , DepartureTest,
    testing::Combine(
        testing::Values(
            Situation{"RequestingClient", Client, Stage::kRequested, CannotAccept},
            Situation{"AcceptedClient", Client, Stage::kAccepted, IsRejected},
            Situation{"EstablishedClient", Client, Stage::kEstablished, IsDisconnected},
            Situation{"DisconnectedClient", Client, Stage::kDisconnecting, IsDisconnected},
            Situation{"UndecidedServer", Server, Stage::kRequested, IsRejected},
            Situation{"AcceptingServer", Server, Stage::kAccepted, IsRejected},
            Situation{"EstablishedServer", Server, Stage::kEstablished, IsDisconnected},
            Situation{"DisconnectedServer", Server, Stage::kDisconnecting, IsDisconnected}),
        testing::Values(Departure{"DestroysItsId", [](Id& id) { id.Destroy(); }},
                        Departure{"ClosesItsChannel", [](Id& id) { close(id.channel().fd()); }},
                        Departure{"Exits", [](Id&) { _exit(0); }},
                        Departure{"IsKilled", [](Id&) { raise(SIGKILL); }})),
    [](const auto& test) {
      return std::string(std::get<0>(test.param).name) + std::get<1>(test.param).name;
    });

CASE(ListenerTest, DestroyingItRejectsUnreadRequestsButNotThoseThatWereRead,
     "Linux: ucma_cleanup_ctx_events",
     "Destroying a listener rejects its unread requests, and leaves the others.") {
  Id listener = Listener();
  const Id read = Connecting(listener.local());
  Id server = listener.NextRequest();
  const Id unread = Connecting(listener.local());
  ASSERT_TRUE(BecomesReadable(listener.channel().fd()));

  listener.Destroy();

  EXPECT_FALSE(listener.channel().HasEvent());
  EXPECT_THAT(unread.Next(), Rejected(kByConsumer));
  server.Accept();
  EXPECT_THAT(read.Next(), Established());
}

CASE(ListenerTest, KillingItRejectsUnreadRequestsAndFreesThePort, "Linux: ucma_close",
     "A listener that dies rejects its unread requests, and frees its port.") {
  Child child([](Channel& parent) {
    const Id listener = Listener();
    parent.Put(listener.local());
    if (BecomesReadable(listener.channel().fd())) raise(SIGKILL);
  });
  const auto address = child.Get<SocketAddress>();

  EXPECT_THAT(Connecting(address).Next(), Rejected(kByConsumer));

  ASSERT_EQ(child.Wait(), SIGKILL);
  EXPECT_THAT(Connecting(address).Next(), Rejected(kNoListener));
  const Id successor = Listener(address);
  auto [client, server] = Complete(Connecting(address), successor);
  EXPECT_TRUE(CarriesData(client, server));
}

}  // namespace
}  // namespace urxe::conform
