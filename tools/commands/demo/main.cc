// `urxe demo`: a client appends a record to a log in a server's file, the way that remote
// persistent memory is written. Both are ordinary verbs programs.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>

#include <fmt/core.h>

#include "tools/commands/demo/endpoint.h"

namespace urxe::demo {
namespace {

struct Log {
  uint64_t length;
  std::array<char, 4088> text;
};

struct Offer {
  Address address;
  RemoteRegion log;
  RemoteRegion scratch;
};

template <typename T>
void Tell(int socket, const T& message) {
  Require(send(socket, &message, sizeof(message), MSG_NOSIGNAL) == sizeof(message),
          "telling the other process");
}

template <typename T>
T Hear(int socket) {
  T message{};
  if (recv(socket, &message, sizeof(message), 0) != sizeof(message))
    throw std::runtime_error("the other process has ended");
  return message;
}

RemoteRegion Share(const ibv_mr* mr) { return {reinterpret_cast<uintptr_t>(mr->addr), mr->rkey}; }

// Calls no verb while the client works.
void Serve(int client, int file) {
  constexpr int kWritable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  void* log = mmap(nullptr, sizeof(Log), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  Require(log != MAP_FAILED, "mmap");
  static Log scratch;
  Endpoint endpoint;
  endpoint.Connect(Hear<Address>(client));
  fmt::print("server (pid {}) maps a file and registers it with {}\n", getpid(),
             endpoint.DeviceName());
  Tell(client,
       Offer{endpoint.Own(),
             Share(endpoint.Register(log, sizeof(Log), kWritable | URXEDV_ACCESS_FLUSH_PERSISTENT)),
             Share(endpoint.Register(&scratch, sizeof(scratch), kWritable))});
  char ended = 0;
  recv(client, &ended, 1, 0);
}

void Report(const std::string& request, ibv_wc_status status,
            ibv_wc_status expected = IBV_WC_SUCCESS) {
  fmt::print("  {:<50} {}\n", request, ibv_wc_status_str(status));
  if (status != expected)
    throw std::runtime_error(fmt::format("expected {}", ibv_wc_status_str(expected)));
}

void Append(int server, int file) {
  Endpoint endpoint;
  Tell(server, endpoint.Own());
  const auto offer = Hear<Offer>(server);
  endpoint.Connect(offer.address);
  fmt::print("client (pid {}) connects qp {:#x} to qp {:#x} and appends a record:\n", getpid(),
             endpoint.Own().qpn, offer.address.qpn);

  std::string record = "Hello from user space";
  uint64_t length = record.size();
  const ibv_mr* source = endpoint.Register(record.data(), length, 0);
  const RemoteRegion& log = offer.log;
  const auto persist = [&](const RemoteRegion& region, size_t offset, size_t size) {
    return endpoint.Perform([&](ibv_qp_ex* qp) {
      urxedv_wr_flush(qp, region.rkey, region.start + offset, size, URXEDV_FLUSH_PERSISTENT,
                      URXEDV_FLUSH_RANGE);
    });
  };
  const auto write = [&](const ibv_mr* from, size_t offset) {
    return endpoint.Perform([&](ibv_qp_ex* qp) {
      ibv_wr_rdma_write(qp, log.rkey, log.start + offset);
      ibv_wr_set_sge(qp, from->lkey, reinterpret_cast<uintptr_t>(from->addr), from->length);
    });
  };
  Report(fmt::format("WRITE         \"{}\"", record), write(source, offsetof(Log, text)));
  Report("FLUSH         the text, to persistence", persist(log, offsetof(Log, text), length));
  if (endpoint.HasAtomicWrite()) {
    Report(fmt::format("ATOMIC_WRITE  its length, {}", length),
           endpoint.Perform(
               [&](ibv_qp_ex* qp) { ibv_wr_atomic_write(qp, log.rkey, log.start, &length); }));
  } else {
    Report("WRITE         its length (no ATOMIC_WRITE here)",
           write(endpoint.Register(&length, sizeof(length), 0), 0));
  }
  Report("FLUSH         the length, to persistence", persist(log, 0, sizeof(length)));

  Log found{};
  Require(pread(file, &found, sizeof(found), 0) == sizeof(found), "reading the file");
  const std::string text(found.text.data(), std::min<uint64_t>(found.length, found.text.size()));
  fmt::print("the file now holds length {} and \"{}\"\n", found.length, text);
  if (text != record) throw std::runtime_error("that is not the record");

  fmt::print(
      "\na FLUSH of memory that was not registered for it is refused, and --explain says why:\n");
  Report("FLUSH         other memory, to persistence", persist(offer.scratch, 0, length),
         IBV_WC_REM_ACCESS_ERR);
}

void Main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  FILE* temporary = std::tmpfile();
  // A container may have no /tmp to write to.
  const int file = temporary != nullptr ? fileno(temporary) : memfd_create("log", 0);
  Require(file >= 0 && ftruncate(file, sizeof(Log)) == 0, "creating a temporary file");
  std::array<int, 2> sockets{};
  Require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0, "socketpair");
  const pid_t server = fork();
  Require(server >= 0, "fork");
  close(sockets[server == 0 ? 1 : 0]);
  if (server == 0) return Serve(sockets[0], file);
  Append(sockets[1], file);
  close(sockets[1]);
  waitpid(server, nullptr, 0);
}

}  // namespace
}  // namespace urxe::demo

int main() {
  // The lines of --explain are part of the show, so they go where the rest does.
  const int errors = dup(STDERR_FILENO);
  dup2(STDOUT_FILENO, STDERR_FILENO);
  try {
    urxe::demo::Main();
  } catch (const std::exception& error) {
    dprintf(errors, "urxe: the demo failed: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
