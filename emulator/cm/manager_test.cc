// Two managers, joined by a seeded network that loses, repeats and reorders their messages.
#include "emulator/cm/manager.h"

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "emulator/cm/answers.h"

namespace urxe::cm {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using wire::CmKind;
using wire::CmMessage;
using wire::CommId;
using wire::RejectReason;
using enum Event;

constexpr CommId kClient{0x1111};
constexpr CommId kServer{0x2222};
const wire::Route kRoute{wire::Address::LoopbackV4(), wire::Address::LoopbackV4()};

class End;

struct Network {
  void Carry(End* to, const CmMessage& message) {
    for (int copies = Happens(duplication) ? 2 : 1; copies > 0; --copies) {
      if (!Happens(loss))
        in_flight.emplace(now + milliseconds(random() % most_delay), std::pair(to, message));
    }
  }
  bool Happens(double chance) { return std::bernoulli_distribution(chance)(random); }

  std::mt19937 random;
  double loss = 0;
  double duplication = 0;
  unsigned most_delay = 1;  // In milliseconds.
  Time now;
  std::multimap<Time, std::pair<End*, CmMessage>> in_flight;
};

// A process with at most one connection at a time.
class End : public Host {
 public:
  End(Network& network, CommId id) : network_(network), id_(id) {}

  void Connect() { manager.Connect(id_, kRoute, {.guid = 7}, network_.now); }
  void LookUp() { manager.Connect(id_, kRoute, {.kind = CmKind::kSidrReq}, network_.now); }
  bool Answer() {
    return manager.With<Lookup>(id_, [&](Lookup& l) { return l.Answer({}, network_.now); });
  }
  bool Accept() {
    return Call([&](Connection& c) { return c.Accept({}, network_.now); });
  }
  bool Confirm() {
    return Call([&](Connection& c) { return c.Confirm(network_.now); });
  }
  bool Reject() {
    return Call(
        [&](Connection& c) { return c.Reject({.reason = RejectReason::kConsumer}, network_.now); });
  }
  void Disconnect() {
    Call([&](Connection& c) { return c.Disconnect(network_.now), true; });
  }
  void Notify() {
    Call([](Connection& c) { return c.Establish(); });
  }
  void Release() {
    manager.With<Exchange>(id_, [&](Exchange& e) { return e.Release(network_.now), true; });
  }
  void Die() {
    if (last_message_) network_.Carry(peer, *last_message_);
    silent = true;
  }

  void Receive(const CmMessage& message) {
    if (silent || manager.OnMessage(kRoute, message, network_.now)) return;
    if (message.IsRequest()) {
      ++requests;
      holds_remote_qp = message.IsOffer();
      manager.Admit(id_, kRoute, message);
    } else if (const auto answer = AnswerToUnknown(message)) {
      Send(kRoute, *answer);
    }
  }

  bool Saw(Event event) const { return std::ranges::count(events, event) > 0; }
  bool Gone() const { return !manager.Knows(id_) && !last_message_ && !holds_remote_qp; }
  size_t Sent(CmKind kind) const { return std::ranges::count(sent_, kind); }

  Manager manager{*this};
  End* peer = nullptr;
  bool silent = false;
  bool holds_remote_qp = false;
  int requests = 0;
  std::vector<Event> events;
  RejectReason reason{};
  wire::LookupStatus status{};

 private:
  template <typename Action>
  bool Call(Action action) {
    return manager.With<Connection>(id_, action);
  }

  // Through the wire format, so that only what a message can carry arrives.
  void Send(const wire::Route& /*route*/, const CmMessage& message) override {
    std::array<std::byte, wire::kCmPacketSize> bytes{};
    wire::EncodeCm(message, wire::Psn(), bytes);
    sent_.push_back(message.kind);
    if (!silent) network_.Carry(peer, wire::ParseCm(bytes).value());
  }
  void Report(CommId /*id*/, Event event, const CmMessage* message) override {
    events.push_back(event);
    if (event == kRejected) reason = message->reason;
    if (event == kAnswered) status = message->status;
  }
  void SetLastMessage(CommId /*id*/, const wire::Route& /*route*/,
                      const CmMessage* last_message) override {
    last_message_ = last_message != nullptr ? std::optional(*last_message) : std::nullopt;
  }
  bool ClaimRemoteQp(CommId /*id*/, const CmMessage& /*offer*/) override {
    return holds_remote_qp = true;
  }
  void ReleaseRemoteQp(CommId /*id*/) override { holds_remote_qp = false; }

  Network& network_;
  CommId id_;
  std::vector<CmKind> sent_;
  std::optional<CmMessage> last_message_;
};

struct World {
  World() {
    client.peer = &server;
    server.peer = &client;
  }

  // False if nothing is left to happen before the limit, or at all.
  template <typename Condition>
  bool RunUntil(Condition done, Time limit = kNever) {
    while (!done()) {
      const Time arrival = network.in_flight.empty() ? kNever : network.in_flight.begin()->first;
      const Time next = std::min({arrival, client.manager.Deadline(), server.manager.Deadline()});
      if (next >= limit) return false;
      network.now = next;
      if (next == arrival) {
        const auto [to, message] = network.in_flight.extract(network.in_flight.begin()).mapped();
        to->Receive(message);
      }
      client.manager.OnTimer(next);
      server.manager.OnTimer(next);
    }
    return true;
  }
  void RunFor(Time::duration span) {
    const Time end = network.now + span;
    RunUntil([] { return false; }, end);
    network.now = end;
  }
  void Finish() {
    RunUntil([] { return false; });
  }

  void Request() {
    client.Connect();
    ASSERT_TRUE(RunUntil([&] { return server.requests > 0; }));
  }
  void Ask() {
    client.LookUp();
    ASSERT_TRUE(RunUntil([&] { return server.requests > 0; }));
  }
  void Reply() {
    Request();
    ASSERT_TRUE(server.Accept());
    ASSERT_TRUE(RunUntil([&] { return client.Saw(kReplied); }));
  }
  void Establish() {
    Reply();
    ASSERT_TRUE(client.Confirm());
    ASSERT_TRUE(RunUntil([&] { return server.Saw(kEstablished); }));
  }

  Network network;
  End client{network, kClient};
  End server{network, kServer};
};

class ManagerTest : public ::testing::Test, public World {};

TEST_F(ManagerTest, WithoutLossEachMessageIsSentOnce) {
  Establish();
  client.Disconnect();
  ASSERT_TRUE(RunUntil([&] { return server.Saw(kDisconnected); }));
  EXPECT_EQ(server.Sent(CmKind::kDrep), 0U) << "the DREP waits for the program";
  server.Disconnect();
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kReplied, kDisconnected, kTimeWaitOver));
  EXPECT_THAT(server.events, ElementsAre(kEstablished, kDisconnected, kTimeWaitOver));
  for (const CmKind kind :
       {CmKind::kReq, CmKind::kRep, CmKind::kRtu, CmKind::kDreq, CmKind::kDrep}) {
    EXPECT_EQ(client.Sent(kind) + server.Sent(kind), 1U);
  }
}

TEST_F(ManagerTest, ASilentPeerIsUnreachableAfterTenSeconds) {
  server.silent = true;
  client.Connect();

  ASSERT_TRUE(RunUntil([&] { return !client.events.empty(); }));

  EXPECT_THAT(client.events, ElementsAre(kUnreachable));
  EXPECT_EQ(network.now - Time(), seconds(10));
}

TEST_F(ManagerTest, AnMraMakesBothEndsWaitForASlowProgram) {
  Request();
  RunFor(seconds(60));
  ASSERT_TRUE(server.Accept());
  RunFor(seconds(60));
  ASSERT_TRUE(client.Confirm());
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kReplied));
  EXPECT_THAT(server.events, ElementsAre(kEstablished));
  EXPECT_EQ(server.requests, 1);
}

TEST_F(ManagerTest, ARequestThatIsNeverAcceptedEndsAtBothEnds) {
  Request();
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kUnreachable));
  EXPECT_EQ(server.reason, RejectReason::kTimeout);
  EXPECT_TRUE(client.Gone() && server.Gone());
}

TEST_F(ManagerTest, AnUnansweredDisconnectTimesOut) {
  Establish();
  server.silent = true;
  client.Disconnect();
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kReplied, kDisconnectTimedOut, kTimeWaitOver));
}

TEST_F(ManagerTest, CallsOutOfTurnAreRefused) {
  Reply();
  EXPECT_FALSE(server.Accept());
  EXPECT_FALSE(server.Confirm());
  EXPECT_FALSE(client.Accept());
  EXPECT_TRUE(client.Confirm());
  EXPECT_FALSE(client.Confirm());
  EXPECT_FALSE(client.Reject());
}

TEST_F(ManagerTest, AMessageFromAnotherAddressOrIdIsForNoConnection) {
  Establish();
  const CmMessage forged{.kind = CmKind::kDreq, .local_id = CommId{0x9999}, .remote_id = kServer};
  const CmMessage genuine{.kind = CmKind::kDreq, .local_id = kClient, .remote_id = kServer};

  EXPECT_FALSE(server.manager.OnMessage(kRoute, forged, network.now));
  EXPECT_FALSE(
      server.manager.OnMessage({kRoute.source, wire::Address::LoopbackV6()}, genuine, network.now));

  EXPECT_THAT(server.events, ElementsAre(kEstablished));
}

TEST_F(ManagerTest, ARequestThatReusesAnIdIsNoDuplicate) {
  Request();
  ASSERT_TRUE(server.Reject());
  const CmMessage repeat{.kind = CmKind::kReq, .local_id = kClient};
  const CmMessage another{.kind = CmKind::kReq, .transaction = 1, .local_id = kClient};

  EXPECT_TRUE(server.manager.OnMessage(kRoute, repeat, network.now));
  EXPECT_FALSE(server.manager.OnMessage(kRoute, another, network.now));
}

TEST_F(ManagerTest, ADeathBeforeTheReplyRejects) {
  Request();
  server.Die();
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kRejected));
  EXPECT_EQ(client.reason, RejectReason::kConsumer);
}

TEST_F(ManagerTest, ADeathThatCrossesTheRtuRejects) {
  Reply();
  ASSERT_TRUE(client.Confirm());
  server.Die();
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kReplied, kRejected));
  EXPECT_EQ(client.reason, RejectReason::kConsumer);
}

TEST_F(ManagerTest, ADisconnectWaitsUntilTheReplyIsConfirmed) {
  Reply();
  server.Notify();
  server.Disconnect();
  RunFor(seconds(30));
  EXPECT_THAT(client.events, ElementsAre(kReplied));

  ASSERT_TRUE(client.Confirm());

  EXPECT_THAT(client.events, ElementsAre(kReplied, kDisconnected));
}

TEST_F(ManagerTest, DisconnectsThatCrossAreNoAnswerToEachOther) {
  Establish();
  client.Disconnect();
  server.Disconnect();
  Finish();
  EXPECT_THAT(client.events, ElementsAre(kReplied, kDisconnected));

  server.Disconnect();
  Finish();

  EXPECT_THAT(client.events, ElementsAre(kReplied, kDisconnected, kTimeWaitOver));
  EXPECT_THAT(server.events, ElementsAre(kEstablished, kDisconnected, kTimeWaitOver));
}

TEST_F(ManagerTest, ALookupWaitsSeventySecondsForItsAnswer) {
  Ask();

  ASSERT_TRUE(RunUntil([&] { return !client.events.empty(); }));

  EXPECT_THAT(client.events, ElementsAre(kUnreachable));
  EXPECT_EQ(network.now - Time(), seconds(70));
  EXPECT_EQ(server.requests, 1);
  EXPECT_TRUE(client.Gone());
}

TEST_F(ManagerTest, ALookupIsNoConnection) {
  Ask();

  EXPECT_FALSE(server.Accept());
  server.Receive({.kind = CmKind::kDreq, .local_id = kClient, .remote_id = kServer});
  client.Receive({.kind = CmKind::kRep, .local_id = kServer, .remote_id = kClient});
  client.Receive({.kind = CmKind::kSidrRep, .transaction = 99, .remote_id = kClient});

  EXPECT_THAT(client.events, IsEmpty());
  EXPECT_THAT(server.events, IsEmpty());
  EXPECT_TRUE(server.Answer());
}

TEST_F(ManagerTest, ALookupThatIsReleasedFallsSilent) {
  Ask();
  client.Release();
  ASSERT_TRUE(server.Answer());
  Finish();

  EXPECT_THAT(client.events, IsEmpty());
  EXPECT_EQ(client.Sent(CmKind::kSidrReq), 1U);
  EXPECT_TRUE(client.Gone() && server.Gone());
}

class LossyTest : public ::testing::Test {
 protected:
  template <typename Scenario>
  static void ForEachSeed(Scenario scenario) {
    for (unsigned seed = 0; seed < 500 && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      World world;
      world.network = {
          .random = std::mt19937(seed), .loss = 0.15, .duplication = 0.3, .most_delay = 150};
      scenario(world, world.client, world.server);
      world.Finish();
      EXPECT_TRUE(world.client.Gone() && world.server.Gone());
      EXPECT_LE(world.server.requests, 1) << "a duplicate counted as a new one";
    }
  }
};

TEST_F(LossyTest, AConnectionIsMadeOnceAndEndedOnce) {
  ForEachSeed([](World& world, End& client, End& server) {
    world.Establish();
    End& first = world.network.Happens(0.5) ? client : server;
    first.Disconnect();
    // Otherwise the DREQs cross.
    if (world.network.Happens(0.5)) world.RunUntil([&] { return first.peer->Saw(kDisconnected); });
    first.peer->Disconnect();
    // A DREQ that crossed is answered only by a further call.
    world.RunUntil([&] { return client.Saw(kDisconnected) || server.Saw(kDisconnected); });
    End& told = client.Saw(kDisconnected) ? client : server;
    told.Disconnect();
    world.RunUntil([&] { return told.peer->Saw(kDisconnected); });
    told.peer->Disconnect();
    world.Finish();

    EXPECT_THAT(client.events, ElementsAre(kReplied, kDisconnected, kTimeWaitOver));
    EXPECT_THAT(server.events, ElementsAre(kEstablished, kDisconnected, kTimeWaitOver));
  });
}

TEST_F(LossyTest, ALookupIsAnsweredOnceThoughItsIdIsGone) {
  ForEachSeed([](World& world, End& client, End& server) {
    world.Ask();
    world.RunFor(milliseconds(world.network.random() % 500));
    const bool found = world.network.Happens(0.5) && server.Answer();
    server.Release();
    world.Finish();

    EXPECT_THAT(client.events, ElementsAre(kAnswered));
    EXPECT_EQ(client.status, found ? wire::LookupStatus::kFound : wire::LookupStatus::kRejected);
  });
}

TEST_F(LossyTest, ARejectionArrivesOnceThoughItsIdIsGone) {
  ForEachSeed([](World& world, End& client, End& server) {
    world.Request();
    ASSERT_TRUE(server.Reject());
    server.Release();
    world.Finish();

    EXPECT_THAT(client.events, ElementsAre(kRejected));
    EXPECT_EQ(client.reason, RejectReason::kConsumer);
    EXPECT_THAT(server.events, IsEmpty());
  });
}

TEST_F(LossyTest, ThePeerLearnsOfAnIdThatIsDestroyedAtAnyMoment) {
  ForEachSeed([](World& world, End& client, End& server) {
    world.Reply();
    if (world.network.Happens(0.7)) client.Confirm();
    world.RunFor(milliseconds(world.network.random() % 200));
    End& leaver = world.network.Happens(0.5) ? client : server;
    End& stayer = *leaver.peer;
    leaver.Release();

    ASSERT_TRUE(world.RunUntil([&] { return stayer.Saw(kRejected) || stayer.Saw(kDisconnected); }));
    EXPECT_THAT(stayer.events.back(), AnyOf(kRejected, kDisconnected));
    stayer.Release();
  });
}

}  // namespace
}  // namespace urxe::cm
