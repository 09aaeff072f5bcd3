#pragma once

#include <sys/socket.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "emulator/kernel/file.h"
#include "emulator/kernel/nldev/netlink_reply.h"
#include "emulator/process/event_socket.h"
#include "emulator/process/process.h"

namespace urxe::kernel {

// A NETLINK_RDMA socket. A request is answered in full during the call that sends it.
//
// The methods are the system calls of like names, and return as in emulator_api.h.
class NetlinkFile : public File {
 public:
  NetlinkFile(process::Process& process, const run::RunState& run, const run::HostState& host,
              process::EventSocket event_socket)
      : process_(process), run_(run), host_(host), event_socket_(std::move(event_socket)) {}

  long Bind(uintptr_t address, socklen_t size);
  long Connect(uintptr_t address, socklen_t size);
  long GetName(uintptr_t address, uintptr_t size);
  // Those of SOL_NETLINK.
  long SetOption(int name, uintptr_t value, socklen_t size);
  long SendMessage(uintptr_t message);
  long ReceiveMessage(uintptr_t message, int flags);

  long Read(uintptr_t buffer, size_t size) override;
  long Write(int fd, uintptr_t buffer, size_t size) override;
  std::optional<int> AfterForkInChild() override;

 private:
  // The port id that it has, or takes now.
  uint32_t Bound(uint32_t wanted = 0);
  long Send(std::span<const iovec> parts);
  void Answer(nlmsghdr& request, Datagrams& answers);
  // Returns the size of the whole datagram.
  long Receive(std::span<const iovec> parts, int flags);

  process::Process& process_;
  const run::RunState& run_;
  const run::HostState& host_;
  std::atomic<uint32_t> port_id_ = 0;
  std::atomic<bool> capped_acks_ = false;
  // Under the process's lock.
  process::EventSocket event_socket_;
  Datagrams answers_;
};

}  // namespace urxe::kernel
