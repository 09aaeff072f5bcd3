#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "emulator/cma/cm_channel.h"
#include "emulator/kernel/file_table.h"
#include "emulator/memory/user_struct.h"
#include "kabi/ucma.h"

namespace urxe::kernel {

// An open /dev/infiniband/rdma_cm: decodes its commands into calls on a channel and its ids.
class UcmaFile : public File {
 public:
  UcmaFile(process::Process& process, FileTable& files, process::EventSocket event_socket)
      : process_(process), files_(files), channel_(process, std::move(event_socket)) {}

  long Write(int fd, uintptr_t buffer, size_t size) override;
  dev_t DeviceNumber() const override;
  void BeforeClose() override;
  std::optional<int> AfterForkInChild() override;

 private:
  struct Call {
    template <typename T>
    T Request() const {
      return memory::Padded<T>(body);
    }
    template <typename T>
    Result<> Respond(uint64_t address, const T& response) const {
      return Stored(memory::StoreCut({address, room}, response));
    }
    // Call this first, so that no command takes effect whose response cannot be stored.
    Result<> CheckWritable(uint64_t address) const {
      return Stored(memory::FaultIn({address, room}, /*writable=*/true));
    }
    static Result<> Stored(bool stored) {
      return stored ? Result<>() : Refuse(EFAULT, "the response cannot be stored");
    }

    std::span<const std::byte> body;
    size_t room;
    // Another file that the handler uses. It must be released outside the lock.
    std::shared_ptr<File> kept;
    // What `write` returns, unless the handler refuses.
    long result;
  };

  struct Method {
    uint32_t command;
    run::Verb verb;
    size_t least_room;
    Result<> (UcmaFile::*handler)(Call& call);
  };

  // Null for a command that we lack.
  static const Method* FindMethod(uint32_t number);

  Result<> CreateId(Call& call);
  Result<> DestroyId(Call& call);
  Result<> BindIp(Call& call);
  Result<> Bind(Call& call);
  Result<> ResolveIp(Call& call);
  Result<> ResolveAddress(Call& call);
  Result<> ResolveRoute(Call& call);
  Result<> QueryRoute(Call& call);
  Result<> Query(Call& call);
  Result<> Connect(Call& call);
  Result<> Listen(Call& call);
  Result<> Accept(Call& call);
  Result<> Reject(Call& call);
  Result<> Disconnect(Call& call);
  Result<> InitQpAttributes(Call& call);
  Result<> GetEvent(Call& call);
  Result<> SetOption(Call& call);
  Result<> Notify(Call& call);
  Result<> JoinIpGroup(Call& call);
  Result<> JoinGroup(Call& call);
  Result<> LeaveGroup(Call& call);
  Result<> MigrateId(Call& call);

  Result<> CheckNotInherited() const;
  // For both commands, whose requests differ in their address.
  template <typename Request>
  Result<> Join(const Call& call, const Request& request, Result<cma::CmAddress> group);

  process::Process& process_;
  FileTable& files_;
  cma::CmChannel channel_;
  // The thread that took the latest event, until it comes back for the next.
  pid_t taker_ = 0;
  Time taken_at_;
  check::StackId taken_where_ = check::StackId::kUnknown;
  std::atomic<uint64_t> requests_for_events_ = 0;
  bool inherited_ = false;
};

}  // namespace urxe::kernel
