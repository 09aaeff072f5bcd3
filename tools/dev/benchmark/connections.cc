// What connections cost, between two processes on the address of GID 1 of the first device.
//
//   connections rate SECONDS IN_FLIGHT    prints the connections made and closed a second
//   connections burst COUNT               prints the microseconds for each of COUNT connections
//   that
//                                         are all made at once, and then all closed
//   connections hold COUNT                prints the descriptors and threads of both processes,
//                                         with one connection open and then with COUNT, and how
//                                         soon they learn that the server is killed
//
// Each connection resolves its address and route, and has a new QP at both ends. Both sides sleep
// in rdma_get_cm_event.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>
#include <rdma/rdma_cma.h>

#include "tools/dev/benchmark/program.h"

namespace urxe::benchmark {
namespace {

constexpr int kResolveMilliseconds = 2000;
constexpr int kBacklog = 1 << 16;

sockaddr_in DeviceAddress() {
  ibv_context** devices = rdma_get_devices(nullptr);
  if (devices == nullptr || *devices == nullptr) {
    throw std::runtime_error("there is no RDMA device; start this with `urxe run --`");
  }
  ibv_gid gid = {};
  Check(ibv_query_gid(*devices, 1, 1, &gid) == 0, "ibv_query_gid");
  rdma_free_devices(devices);
  sockaddr_in address = {.sin_family = AF_INET};
  memcpy(&address.sin_addr, &gid.raw[12], sizeof address.sin_addr);
  return address;
}

// One process's ids. They share a channel, a PD and a CQ, which last as long as the process.
class Side {
 public:
  struct Event {
    rdma_cm_event_type type;
    rdma_cm_id* id;
  };

  Side() { Check(channel_ != nullptr, "rdma_create_event_channel"); }

  sockaddr_in Listen() {
    rdma_cm_id* id = CreateId();
    sockaddr_in address = DeviceAddress();
    Check(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) == 0, "rdma_bind_addr");
    Check(rdma_listen(id, kBacklog) == 0, "rdma_listen");
    return id->route.addr.src_sin;
  }

  void Open(sockaddr_in server) {
    auto* address = reinterpret_cast<sockaddr*>(&server);
    Check(rdma_resolve_addr(CreateId(), nullptr, address, kResolveMilliseconds) == 0,
          "rdma_resolve_addr");
  }

  // Takes the next event, and the step that follows from it.
  Event Step() {
    const Event event = NextEvent();
    rdma_cm_id* id = event.id;
    switch (event.type) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        Check(rdma_resolve_route(id, kResolveMilliseconds) == 0, "rdma_resolve_route");
        break;
      case RDMA_CM_EVENT_ROUTE_RESOLVED:
        CreateQp(id);
        Check(rdma_connect(id, nullptr) == 0, "rdma_connect");
        break;
      case RDMA_CM_EVENT_CONNECT_REQUEST:
        CreateQp(id);
        Check(rdma_accept(id, nullptr) == 0, "rdma_accept");
        break;
      case RDMA_CM_EVENT_ESTABLISHED:
        break;
      case RDMA_CM_EVENT_DISCONNECTED:
        // This also answers the peer, if it was the one to disconnect.
        rdma_destroy_qp(id);
        Check(rdma_destroy_id(id) == 0, "rdma_destroy_id");
        break;
      default:
        throw std::runtime_error(rdma_event_str(event.type));
    }
    return event;
  }

 private:
  rdma_cm_id* CreateId() {
    rdma_cm_id* id = nullptr;
    Check(rdma_create_id(channel_, &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    return id;
  }

  void CreateQp(rdma_cm_id* id) {
    if (pd_ == nullptr) {
      pd_ = ibv_alloc_pd(id->verbs);
      Check(pd_ != nullptr, "ibv_alloc_pd");
      cq_ = ibv_create_cq(id->verbs, 1, nullptr, nullptr, 0);
      Check(cq_ != nullptr, "ibv_create_cq");
    }
    ibv_qp_init_attr attributes = {
        .send_cq = cq_,
        .recv_cq = cq_,
        .cap = {.max_send_wr = 16, .max_recv_wr = 16, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    Check(rdma_create_qp(id, pd_, &attributes) == 0, "rdma_create_qp");
  }

  Event NextEvent() {
    rdma_cm_event* event = nullptr;
    Check(rdma_get_cm_event(channel_, &event) == 0, "rdma_get_cm_event");
    const Event copy = {event->event, event->id};
    rdma_ack_cm_event(event);
    return copy;
  }

  rdma_event_channel* channel_ = rdma_create_event_channel();
  ibv_pd* pd_ = nullptr;
  ibv_cq* cq_ = nullptr;
};

// A process that accepts every connection.
class Server {
 public:
  Server() {
    std::array<int, 2> ends = {};
    Check(pipe(ends.data()) == 0, "pipe");
    pid_ = fork();
    Check(pid_ >= 0, "fork");
    if (pid_ == 0) Serve(ends[1]);
    close(ends[1]);
    const bool started = read(ends[0], &address_, sizeof address_) == sizeof address_;
    close(ends[0]);
    if (!started) throw std::runtime_error("the server did not start");
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  pid_t pid() const { return pid_; }
  sockaddr_in address() const { return address_; }

 private:
  [[noreturn]] static void Serve(int parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Side side;
    const sockaddr_in address = side.Listen();
    Check(write(parent, &address, sizeof address) == sizeof address, "write");
    while (true) side.Step();
  }

  pid_t pid_ = 0;
  sockaddr_in address_ = {};
};

void Rate(Seconds duration, int in_flight) {
  const Server server;
  Side client;
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < in_flight; ++i) client.Open(server.address());
  int closed = 0;
  while (in_flight > 0) {
    const auto [type, id] = client.Step();
    if (type == RDMA_CM_EVENT_ESTABLISHED) Check(rdma_disconnect(id) == 0, "rdma_disconnect");
    if (type != RDMA_CM_EVENT_DISCONNECTED) continue;
    ++closed;
    if (Clock::now() - start < duration) {
      client.Open(server.address());
    } else {
      --in_flight;
    }
  }
  fmt::print("{:.0f}\n", closed / Seconds(Clock::now() - start).count());
}

void Burst(int count) {
  const Server server;
  Side client;
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < count; ++i) client.Open(server.address());
  std::vector<rdma_cm_id*> open;
  while (std::ssize(open) < count) {
    if (const auto [type, id] = client.Step(); type == RDMA_CM_EVENT_ESTABLISHED)
      open.push_back(id);
  }
  for (rdma_cm_id* id : open) Check(rdma_disconnect(id) == 0, "rdma_disconnect");
  for (int left = count; left > 0;)
    left -= client.Step().type == RDMA_CM_EVENT_DISCONNECTED ? 1 : 0;
  fmt::print("{:.1f}\n", Seconds(Clock::now() - start).count() * 1e6 / count);
}

std::string Usage(pid_t pid) {
  const auto count = [pid](const char* directory) {
    const std::string path = fmt::format("/proc/{}/{}", pid, directory);
    return std::distance(std::filesystem::directory_iterator(path), {});
  };
  return fmt::format("{} descriptors and {} threads", count("fd"), count("task"));
}

void Hold(int count) {
  const Server server;
  Side client;
  for (int open = 1; open <= count; ++open) {
    client.Open(server.address());
    while (client.Step().type != RDMA_CM_EVENT_ESTABLISHED) continue;
    if (open == 1 || open == count) {
      fmt::print("{} open: the client has {}, the server {}\n", open, Usage(getpid()),
                 Usage(server.pid()));
    }
  }

  const Clock::time_point killed = Clock::now();
  kill(server.pid(), SIGKILL);
  for (int open = count; open > 0;) {
    if (client.Step().type == RDMA_CM_EVENT_DISCONNECTED) --open;
  }
  fmt::print("all are disconnected {:.3f} s after the server's SIGKILL\n",
             Seconds(Clock::now() - killed).count());
}

void Main(std::span<char*> args) {
  const std::string_view mode = args.empty() ? "" : args[0];
  if (mode == "rate" && args.size() == 3 && atof(args[1]) > 0 && atoi(args[2]) > 0) {
    Rate(Seconds(atof(args[1])), atoi(args[2]));
  } else if (mode == "burst" && args.size() == 2 && atoi(args[1]) > 0) {
    Burst(atoi(args[1]));
  } else if (mode == "hold" && args.size() == 2 && atoi(args[1]) > 0) {
    Hold(atoi(args[1]));
  } else {
    throw std::invalid_argument(
        "usage: connections rate SECONDS IN_FLIGHT | burst COUNT | hold COUNT");
  }
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::Main, argc, argv);
}
