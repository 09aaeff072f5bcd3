// What UDP on loopback can do between two processes, as a yardstick for the device.
//
//   bare_udp bandwidth SECONDS    prints the GB/s delivered, in messages of 64 KiB
//   bare_udp latency SECONDS      prints half the median round trip, in microseconds
//
// Each packet costs what RoCE cannot avoid: a copy and a CRC on each side. Both sides busy-poll.

#include <arpa/inet.h>
#include <libdeflate.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "tools/dev/benchmark/program.h"

namespace urxe::benchmark {
namespace {

using Bytes = std::span<uint8_t>;

constexpr size_t kHeader = 12;  // As long as a BTH. It starts with the packet's number.
constexpr size_t kCrc = 4;
constexpr size_t kMtu = 4096;
constexpr size_t kPacket = kHeader + kMtu + kCrc;
constexpr size_t kMaxDatagram = 65507;
constexpr size_t kPacketsPerBatch = kMaxDatagram / kPacket;
constexpr size_t kMessage = 64 << 10;
constexpr size_t kPing = 4;
constexpr int kWantedBuffer = 4 << 20;
constexpr Seconds kTimeout{5};

int CheckCall(int result, const char* call) {
  Check(result >= 0, call);
  return result;
}

// One of two loopback sockets that are connected to each other.
class Socket {
 public:
  Socket() : fd_(CheckCall(socket(AF_INET, SOCK_DGRAM, 0), "socket")) {
    socklen_t length = sizeof address_;
    CheckCall(bind(fd_, address(), length), "bind");
    CheckCall(getsockname(fd_, address(), &length), "getsockname");
    Set(SOL_SOCKET, SO_RCVBUF, kWantedBuffer);
    Set(SOL_SOCKET, SO_SNDBUF, kWantedBuffer);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(fd_); }

  void Connect(Socket& peer) {
    CheckCall(connect(fd_, peer.address(), sizeof address_), "connect");
  }

  void EnableBatches() {
    Set(SOL_UDP, UDP_SEGMENT, kPacket);
    Set(SOL_UDP, UDP_GRO, 1);
  }

  // How many batches surely fit the receive buffer; the kernel charges up to twice their size.
  size_t BatchesBuffered() const {
    int size = 0;
    socklen_t length = sizeof size;
    CheckCall(getsockopt(fd_, SOL_SOCKET, SO_RCVBUF, &size, &length), "getsockopt");
    return std::max<size_t>(2, size / (2 * kMaxDatagram));
  }

  void Send(Bytes datagram) { CheckCall(send(fd_, datagram.data(), datagram.size(), 0), "send"); }

  // Valid until the next call.
  Bytes Receive() {
    const auto deadline = Clock::now() + kTimeout;
    for (unsigned polls = 1;; ++polls) {
      const ssize_t size = recv(fd_, received_.data(), received_.size(), MSG_DONTWAIT);
      if (size >= 0 || errno != EAGAIN) return Bytes(received_).first(CheckCall(size, "recv"));
      if (polls % 1024 == 0 && Clock::now() > deadline) {
        throw std::runtime_error("the peer fell silent");
      }
    }
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }
  void Set(int level, int option, int value) {
    CheckCall(setsockopt(fd_, level, option, &value, sizeof value), "setsockopt");
  }

  int fd_;
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::array<uint8_t, kMaxDatagram> received_;
};

// Lays out a packet at the start of `out` and returns it.
Bytes Pack(uint64_t number, Bytes payload, Bytes out) {
  const size_t covered = kHeader + payload.size();
  std::memcpy(out.data(), &number, sizeof number);
  std::memcpy(&out[kHeader], payload.data(), payload.size());
  const uint32_t crc = libdeflate_crc32(0, out.data(), covered);
  std::memcpy(&out[covered], &crc, kCrc);
  return out.first(covered + kCrc);
}

// Copies out the payload of a packet, which must be whole and the next in order.
void Unpack(Bytes packet, uint64_t number, Bytes payload) {
  const size_t covered = kHeader + payload.size();
  if (packet.size() != covered + kCrc || std::memcmp(packet.data(), &number, sizeof number) != 0) {
    throw std::runtime_error("a packet was lost");
  }
  const uint32_t crc = libdeflate_crc32(0, packet.data(), covered);
  if (std::memcmp(&packet[covered], &crc, kCrc) != 0) throw std::runtime_error("a CRC is wrong");
  std::memcpy(payload.data(), &packet[kHeader], payload.size());
}

Bytes PartOf(Bytes message, uint64_t packet) {
  return message.subspan(packet * kMtu % message.size(), kMtu);
}

// More than this in flight only pushes the data out of the cache.
uint64_t WindowInPackets(const Socket& socket) {
  return std::min<size_t>(socket.BatchesBuffered(), 8) * kPacketsPerBatch;
}

// Takes packets until an empty datagram comes, and acknowledges each half of a window.
void Sink(Socket& socket) {
  socket.EnableBatches();
  const uint64_t half_window = WindowInPackets(socket) / kPacketsPerBatch / 2 * kPacketsPerBatch;
  std::vector<uint8_t> message(kMessage);
  uint64_t delivered = 0;
  socket.Send({});  // Ready.
  for (Bytes batch; !(batch = socket.Receive()).empty();) {
    for (; !batch.empty(); batch = batch.subspan(kPacket)) {
      Unpack(batch.first(std::min(kPacket, batch.size())), delivered, PartOf(message, delivered));
      if (++delivered % half_window == 0) {
        socket.Send({reinterpret_cast<uint8_t*>(&delivered), sizeof delivered});
      }
    }
  }
}

// Counts only what the sink has acknowledged.
double MeasureBandwidth(Socket& socket, Seconds duration) {
  socket.EnableBatches();
  const uint64_t window = WindowInPackets(socket);
  std::vector<uint8_t> message(kMessage, 0x5a);
  std::vector<uint8_t> batch(kPacketsPerBatch * kPacket);
  uint64_t sent = 0;
  uint64_t delivered = 0;
  socket.Receive();
  const auto start = Clock::now();
  Seconds elapsed{};
  for (; elapsed < duration; elapsed = Clock::now() - start) {
    while (sent - delivered < window) {
      for (Bytes room = batch; !room.empty(); room = room.subspan(kPacket), ++sent) {
        Pack(sent, PartOf(message, sent), room);
      }
      socket.Send(batch);
    }
    std::memcpy(&delivered, socket.Receive().data(), sizeof delivered);
  }
  return static_cast<double>(delivered * kMtu) / elapsed.count() / 1e9;
}

// Answers pings until an empty datagram comes.
void Echo(Socket& socket) {
  std::array<uint8_t, kPing> payload{};
  std::array<uint8_t, kHeader + kPing + kCrc> packet{};
  uint64_t number = 0;
  for (Bytes ping; !(ping = socket.Receive()).empty(); ++number) {
    Unpack(ping, number, payload);
    socket.Send(Pack(number, payload, packet));
  }
}

double MeasureLatency(Socket& socket, Seconds duration) {
  std::array<uint8_t, kPing> payload{};
  std::array<uint8_t, kHeader + kPing + kCrc> packet{};
  std::vector<Seconds> round_trips;
  const auto start = Clock::now();
  for (auto last = start; last - start < duration;) {
    socket.Send(Pack(round_trips.size(), payload, packet));
    Unpack(socket.Receive(), round_trips.size(), payload);
    const auto now = Clock::now();
    round_trips.emplace_back(now - last);
    last = now;
  }
  const auto median = round_trips.begin() + std::ssize(round_trips) / 2;
  std::nth_element(round_trips.begin(), median, round_trips.end());
  return median->count() / 2 * 1e6;
}

// Runs `serve` in a child and `measure` here, and prints the result.
void Run(void (*serve)(Socket&), double (*measure)(Socket&, Seconds), Seconds duration) {
  Socket client;
  Socket server;
  client.Connect(server);
  server.Connect(client);
  if (CheckCall(fork(), "fork") == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    serve(server);
    return;
  }
  const double result = measure(client, duration);
  client.Send({});
  int status = 0;
  CheckCall(wait(&status), "wait");
  if (status != 0) throw std::runtime_error("the server failed");
  fmt::print("{:.3f}\n", result);
}

void Main(std::span<char*> args) {
  const std::string_view mode = args.size() == 2 ? args[0] : "";
  const Seconds duration(args.size() == 2 ? std::strtod(args[1], nullptr) : 0);
  if (duration.count() > 0 && mode == "bandwidth") {
    Run(Sink, MeasureBandwidth, duration);
  } else if (duration.count() > 0 && mode == "latency") {
    Run(Echo, MeasureLatency, duration);
  } else {
    throw std::invalid_argument("usage: bare_udp bandwidth|latency SECONDS");
  }
}

}  // namespace
}  // namespace urxe::benchmark

int main(int argc, char** argv) {
  return urxe::benchmark::RunProgram(urxe::benchmark::Main, argc, argv);
}
