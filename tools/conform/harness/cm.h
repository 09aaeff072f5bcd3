// All that a black-box test of the connection manager needs. It uses librdmacm alone, so it runs on
// any RoCE device.
//
//   TEST(RejectTest, TellsTheClient) {
//     Id listener = Listener();
//     Id client = Connecting(listener.local());
//
//     listener.NextRequest().Reject();
//
//     EXPECT_THAT(client.Next(), Rejected(kByConsumer));
//   }
#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <rdma/rdma_cma.h>

#include "tools/conform/harness/verbs.h"  // IWYU pragma: export

namespace urxe::test {

using Bytes = std::vector<uint8_t>;

// The room for private data.
inline constexpr size_t kConnectData = 56;
inline constexpr size_t kAcceptData = 196;
inline constexpr size_t kRejectData = 148;

// The status of RDMA_CM_EVENT_REJECTED.
inline constexpr int kNoListener = 8;
inline constexpr int kStaleConnection = 10;
inline constexpr int kByConsumer = 28;

// That of RDMA_CM_EVENT_UNREACHABLE, for an id for UD.
inline constexpr int kLookupUnsupported = 1;
inline constexpr int kLookupRejected = 2;

inline constexpr int kResolveMilliseconds = 10'000;

// The errno of a librdmacm call that returned `result`, or 0.
inline int ErrorOf(int result) { return result == 0 ? 0 : errno; }

Bytes Counting(size_t size);
Bytes Padded(Bytes bytes, size_t size);

class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const sockaddr* address);
  explicit SocketAddress(const std::string& host, uint16_t port = 0);  // `host` is numeric.

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  std::string host() const;
  uint16_t port() const;
  SocketAddress WithPort(uint16_t port) const { return SocketAddress(host(), port); }

  bool operator==(const SocketAddress& other) const {
    return host() == other.host() && port() == other.port();
  }

 private:
  sockaddr_in6 storage_ = {};  // A sockaddr_in has its family and port in the same place.
};

std::string HostOf(const ibv_gid& gid);
SocketAddress DeviceAddress(uint16_t port = 0);  // From the subject's GID.
inline SocketAddress AnyIpv4(uint16_t port = 0) { return SocketAddress("0.0.0.0", port); }
inline SocketAddress AnyIpv6(uint16_t port = 0) { return SocketAddress("::", port); }
uint16_t FreePort();
bool HostHasIpv6();

// A copy of an event that has been acknowledged.
struct Event {
  rdma_cm_event_type type;
  int status;
  rdma_cm_id* id;
  rdma_cm_id* listener;
  rdma_conn_param parameters;  // Without the private data.
  rdma_ud_param datagram;      // In their place, for an id for UD.
  Bytes data;
};

void PrintTo(const SocketAddress& address, std::ostream* out);
void PrintTo(const Event& event, std::ostream* out);

testing::Matcher<const Event&> Is(rdma_cm_event_type type, int status = 0);
inline auto Established() { return Is(RDMA_CM_EVENT_ESTABLISHED); }
inline auto Disconnected() { return Is(RDMA_CM_EVENT_DISCONNECTED); }
inline auto Rejected(int reason) { return Is(RDMA_CM_EVENT_REJECTED, reason); }
inline auto Unreachable(int status) { return Is(RDMA_CM_EVENT_UNREACHABLE, status); }

// A shared handle.
class EventChannel {
 public:
  EventChannel();

  rdma_event_channel* get() const { return channel_.get(); }
  int fd() const { return channel_->fd; }

  Event Next() const;  // Waits.
  bool HasEvent() const { return IsReadable(fd()); }

 private:
  std::shared_ptr<rdma_event_channel> channel_;
};

// An rdma_conn_param that owns its private data.
struct Parameters {
  Bytes data;
  uint8_t responder_resources = 1;
  uint8_t initiator_depth = 1;
  uint8_t flow_control = 0;
  uint8_t retry_count = 7;
  uint8_t rnr_retry_count = 7;
  uint32_t qp_num = 0;  // For an id without a QP of its own.
};

// Methods named Try* return the call's errno; the others throw it.
class Id {
 public:
  // These two are in RDMA_PS_IB, where the program chooses the type of QP.
  static Id ListeningFor(ibv_qp_type type);
  static Id Resolved(ibv_qp_type type, SocketAddress peer);

  explicit Id(EventChannel channel = {}, rdma_port_space port_space = RDMA_PS_TCP);
  Id(Id&&) = default;  // No assignment, which would close the channel before the id is gone.

  rdma_cm_id* get() const { return id_.get(); }
  rdma_cm_id* operator->() const { return get(); }
  const EventChannel& channel() const { return channel_; }
  const Event& request() const { return request_; }  // Of an id from NextRequest.
  SocketAddress local() const { return SocketAddress(rdma_get_local_addr(get())); }
  SocketAddress peer() const { return SocketAddress(rdma_get_peer_addr(get())); }
  void Destroy() { id_.reset(); }

  Event Next() const;                         // The channel's next event must be for this id.
  void Await(rdma_cm_event_type type) const;  // And of this type.
  Id NextRequest() const;                     // It shares the channel, and has no QP yet.
  void MigrateTo(EventChannel channel);

  template <typename T>
  [[nodiscard]] int TrySet(int option, T value) {
    return ErrorOf(rdma_set_option(get(), RDMA_OPTION_ID, option, &value, sizeof(value)));
  }
  template <typename T>
  void Set(int option, T value) {
    CheckError(TrySet(option, value), "rdma_set_option");
  }

  [[nodiscard]] int TryBind(SocketAddress address);
  [[nodiscard]] int TryListen(int backlog = 0);
  [[nodiscard]] int TryResolveAddress(SocketAddress peer, std::optional<SocketAddress> local = {});
  [[nodiscard]] int TryResolveRoute();
  [[nodiscard]] int TryConnect(const Parameters& parameters = {});
  [[nodiscard]] int TryAccept(const Parameters& parameters = {});
  [[nodiscard]] int TryReject(const Bytes& data = {});
  [[nodiscard]] int TryDisconnect();
  [[nodiscard]] int TryQpAttributes(ibv_qp_state state) const;

  void Bind(const SocketAddress& address);
  void Listen(int backlog = 0);
  void Resolve(const SocketAddress& peer);  // The address and the route; takes both events.
  // These two make a QP, unless the id has one or `parameters` names one.
  void Connect(const Parameters& parameters = {});
  void Accept(const Parameters& parameters = {});
  void Reject(const Bytes& data = {});
  void Establish();
  void Disconnect();

  void CreateQp();
  ibv_qp_attr QueryQp() const;
  // A registered word for the peer to write to.
  Slice Target();
  // Writes `value` through the QP, and waits for the completion.
  [[nodiscard]] ibv_wc_status Write(uint64_t value, const Slice& target) const;
  // Likewise for any request, whose data is `value`.
  [[nodiscard]] ibv_wc_status Post(ibv_send_wr request, uint64_t value) const;

 private:
  // What must go before the id, whose PD it uses.
  struct Teardown {
    void operator()(rdma_cm_id* id);

    Owned<ibv_cq> cq;
    std::unique_ptr<uint64_t> word;
    Owned<ibv_mr> mr;
  };

  Id(EventChannel channel, Event request);
  explicit Id(rdma_addrinfo description);

  EventChannel channel_;
  Event request_ = {};
  std::unique_ptr<rdma_cm_id, Teardown> id_;
};

// One receive of a word, posted to the QP of an id or to its SRQ.
class Inbox {
 public:
  explicit Inbox(const Id& id);

  uint64_t Next() const;  // Waits.

 private:
  struct Buffer {
    ibv_grh header;  // Only of UD.
    uint64_t word;
  };

  ibv_cq* cq_;
  std::unique_ptr<Buffer> buffer_ = std::make_unique<Buffer>();
  Owned<ibv_mr> mr_;
};

// A listener on a free port, unless `address` names one.
Id Listener(const SocketAddress& address = DeviceAddress(), int backlog = 0);

// A client that has sent its request.
Id Connecting(const SocketAddress& server, const Parameters& parameters = {},
              const EventChannel& channel = {});

struct Connection {
  Id client;
  Id server;
};

// Accepts the request of `client`, and takes both ESTABLISHED events.
Connection Complete(Id client, const Id& listener, const Parameters& reply = {});
// The two ends have a channel each, and the listener is gone.
Connection Connected(const Parameters& request = {}, const Parameters& reply = {});

// Whether a WRITE arrives in each direction.
testing::AssertionResult CarriesData(Id& a, Id& b);

}  // namespace urxe::test
