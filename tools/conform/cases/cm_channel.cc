// How events reach a program: the channel's descriptor, migration, and synchronous ids.
#include <sys/epoll.h>

#include <future>
#include <memory>
#include <string>

#include <rdma/rdma_verbs.h>

#include "tools/conform/cases/common.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

void StartResolving(Id& id) {
  CheckError(id.TryResolveAddress(DeviceAddress(1)), "rdma_resolve_addr");
}

void MakeEventPending(Id& id) {
  StartResolving(id);
  Check(BecomesReadable(id.channel().fd()), "waiting for an event");
}

CASE(EventsTest, IsReadableWhileEventsRemain, "Linux: ucma_poll",
     "A channel is readable just while it has events.") {
  const Id listener = Listener();
  EXPECT_FALSE(listener.channel().HasEvent());
  Id client = Connecting(listener.local());
  Id server = listener.NextRequest();
  server.Accept();
  client.Await(RDMA_CM_EVENT_ESTABLISHED);
  client.Disconnect();

  EXPECT_THAT(server.Next(), Established());
  EXPECT_THAT(server.Next(), Disconnected());
  EXPECT_FALSE(listener.channel().HasEvent());
}

CASE(EventsTest, DoesNotWaitIfNonBlocking, "Linux: ucma_get_event",
     "A non-blocking channel without an event gives EAGAIN.") {
  Id id;
  SetNonBlocking(id.channel().fd());
  rdma_cm_event* event = nullptr;

  EXPECT_EQ(ErrorOf(rdma_get_cm_event(id.channel().get(), &event)), EAGAIN);
  StartResolving(id);
  EXPECT_THAT(id.Next(), Is(RDMA_CM_EVENT_ADDR_RESOLVED));
  EXPECT_EQ(ErrorOf(rdma_get_cm_event(id.channel().get(), &event)), EAGAIN);
}

CASE(EventsTest, WakesAnEdgeTriggeredEpollForEachEvent, "Linux: ucma_event_handler",
     "Each event wakes those who poll the channel.") {
  Id id;
  const Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  epoll_event entry = {.events = EPOLLIN | EPOLLET};
  Check(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, id.channel().fd(), &entry) == 0, "epoll_ctl");
  const auto is_ready = [&] { return epoll_wait(epoll.get(), &entry, 1, 0) == 1; };
  EXPECT_FALSE(is_ready());

  StartResolving(id);
  EXPECT_TRUE(Eventually(is_ready));
  id.Await(RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_FALSE(is_ready());

  ASSERT_EQ(id.TryResolveRoute(), 0);
  EXPECT_TRUE(Eventually(is_ready));
}

CASE(EventsTest, AWaitingThreadDoesNotHoldUpTheOthers, "Linux: ucma_get_event",
     "A thread that waits for an event blocks no other call.") {
  const EventChannel channel;
  auto waiter = std::async(std::launch::async, [&] {
    rdma_cm_event* event = nullptr;
    Check(rdma_get_cm_event(channel.get(), &event) == 0, "rdma_get_cm_event");
    const rdma_cm_event_type type = event->event;
    rdma_ack_cm_event(event);
    return type;
  });
  auto [client, server] = Connected();
  server.MigrateTo(channel);

  client.Disconnect();

  EXPECT_EQ(waiter.get(), RDMA_CM_EVENT_DISCONNECTED);
}

CASE(EventsTest, ADestroyedIdTakesItsEventsAlong, "Linux: ucma_cleanup_ctx_events",
     "Destroying an id discards its unread events.") {
  Id id;
  MakeEventPending(id);

  id.Destroy();

  EXPECT_FALSE(id.channel().HasEvent());
}

CASE(EventsTest, AForkedChildMayNotUseIt, "Linux: ucma_write",
     "A child gets EACCES from an inherited channel, and closing it harms nobody.") {
  auto [client, server] = Connected();
  rdma_event_channel* inherited = client.channel().get();

  Child child([&](Channel&) {
    rdma_cm_id* id = nullptr;
    EXPECT_EQ(ErrorOf(rdma_create_id(inherited, &id, nullptr, RDMA_PS_TCP)), EACCES);
    rdma_destroy_event_channel(inherited);
  });

  EXPECT_EQ(child.Wait(), 0);
  EXPECT_TRUE(CarriesData(client, server));
  EXPECT_FALSE(server.channel().HasEvent());
  server.Disconnect();
  EXPECT_THAT(client.Next(), Disconnected());
}

CASE(MigrateTest, MovesPendingAndLaterEventsOfThatIdOnly, "rdma_migrate_id(3)",
     "Migration moves an id's pending and later events to the new channel.") {
  const EventChannel old_channel;
  Id moving(old_channel);
  Id staying(old_channel);
  MakeEventPending(moving);
  StartResolving(staying);

  moving.MigrateTo(EventChannel());

  EXPECT_TRUE(moving.channel().HasEvent());
  EXPECT_THAT(moving.Next(), Is(RDMA_CM_EVENT_ADDR_RESOLVED));
  EXPECT_THAT(staying.Next(), Is(RDMA_CM_EVENT_ADDR_RESOLVED));
  ASSERT_EQ(moving.TryResolveRoute(), 0);
  EXPECT_THAT(moving.Next(), Is(RDMA_CM_EVENT_ROUTE_RESOLVED));
  EXPECT_FALSE(old_channel.HasEvent());
}

using SynchronousId = std::unique_ptr<rdma_cm_id, decltype(&rdma_destroy_ep)>;

SynchronousId CreateEp(const SocketAddress& address, int flags = 0) {
  Needs(Ability::kConnectionManager);
  Needs(Ability::kRc);
  const rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  const std::string port = std::to_string(address.port());
  rdma_addrinfo* found = nullptr;
  Check(rdma_getaddrinfo(address.host().c_str(), port.c_str(), &hints, &found) == 0,
        "rdma_getaddrinfo");
  ibv_qp_init_attr attributes = {.cap = {1, 1, 1, 1, subject.capacity.max_inline_data},
                                 .sq_sig_all = 1};
  rdma_cm_id* id = nullptr;
  const int error = ErrorOf(rdma_create_ep(&id, found, nullptr, &attributes));
  rdma_freeaddrinfo(found);
  CheckError(error, "rdma_create_ep");
  return {id, rdma_destroy_ep};
}

uint64_t ReceiveOneWord(rdma_cm_id* listener) {
  rdma_cm_id* id = nullptr;
  Check(rdma_get_request(listener, &id) == 0, "rdma_get_request");
  const SynchronousId server(id, rdma_destroy_ep);
  uint64_t word = 0;
  const Owned<ibv_mr> mr(CheckCreated(rdma_reg_msgs(id, &word, sizeof(word)), "rdma_reg_msgs"));
  Check(rdma_post_recv(id, nullptr, &word, sizeof(word), mr.get()) == 0, "rdma_post_recv");
  Check(rdma_accept(id, nullptr) == 0, "rdma_accept");
  EXPECT_EQ(id->event->event, RDMA_CM_EVENT_ESTABLISHED);
  ibv_wc completion = {};
  Check(rdma_get_recv_comp(id, &completion) == 1, "rdma_get_recv_comp");
  Check(rdma_disconnect(id) == 0, "rdma_disconnect");
  return word;
}

CASE(SynchronousTest, EndpointsConnectSendAndDisconnect, "rdma_create_ep(3)",
     "The calls on an id without a channel return once their event has come.") {
  Needs(Ability::kInline);
  Needs(Ability::kOrderedMemory);
  const SocketAddress address = DeviceAddress(FreePort());
  const SynchronousId listener = CreateEp(address, RAI_PASSIVE);
  ASSERT_EQ(rdma_listen(listener.get(), 0), 0);
  const SynchronousId client = CreateEp(address);
  auto received = std::async(std::launch::async, ReceiveOneWord, listener.get());
  uint64_t word = 42;
  ibv_wc completion = {};

  ASSERT_EQ(rdma_connect(client.get(), nullptr), 0);
  EXPECT_EQ(client->event->event, RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(rdma_post_send(client.get(), nullptr, &word, 8, nullptr, IBV_SEND_INLINE), 0);
  ASSERT_EQ(rdma_get_send_comp(client.get(), &completion), 1);
  EXPECT_EQ(rdma_disconnect(client.get()), 0);

  EXPECT_EQ(client->event->event, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_THAT(completion, Succeeded());
  EXPECT_EQ(received.get(), word);
}

CASE(SynchronousTest, ARejectionIsEconnrefused, "rdma-core: ucma_complete",
     "A synchronous connect that is rejected gives ECONNREFUSED.") {
  const SynchronousId client = CreateEp(DeviceAddress(FreePort()));

  EXPECT_EQ(ErrorOf(rdma_connect(client.get(), nullptr)), ECONNREFUSED);

  EXPECT_EQ(client->event->status, kNoListener);
}

}  // namespace
}  // namespace urxe::conform
