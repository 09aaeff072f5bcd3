#ifndef URXE_EMULATOR_SYSCALLS_UCMA_FILE_H_
#define URXE_EMULATOR_SYSCALLS_UCMA_FILE_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "emulator/device/cm_channel.h"
#include "emulator/syscalls/file_table.h"
#include "kabi/ucma.h"

namespace urxe::syscalls {

// An open /dev/infiniband/rdma_cm: decodes its commands into calls on a channel and its ids.
class UcmaFile : public File {
 public:
  UcmaFile(device::Process& process, FileTable& files, device::Readiness readiness)
      : process_(process), files_(files), channel_(process, std::move(readiness)) {}

  long Write(int fd, uintptr_t buffer, size_t size) override;
  dev_t DeviceNumber() const override;
  void BeforeClose() override;
  std::optional<int> AfterForkInChild() override;

 private:
  struct Call {
    // What the caller left out reads as zero.
    template <typename T>
    T Request() const {
      T request{};
      std::copy_n(body.begin(), std::min(body.size(), sizeof(T)),
                  reinterpret_cast<std::byte*>(&request));
      return request;
    }
    // What the caller has no room for is cut off.
    template <typename T>
    Result<> Respond(uint64_t address, const T& response) const {
      return Store(address, std::as_bytes(std::span(&response, 1)));
    }
    Result<> Store(uint64_t address, std::span<const std::byte> bytes) const;
    // Beforehand, so that nothing is done that cannot be told.
    Result<> CheckWritable(uint64_t address) const;

    std::span<const std::byte> body;
    size_t room;
    // The channel that a migrating id comes from. It must be let go of outside the lock.
    std::shared_ptr<UcmaFile> source;
  };

  struct Method {
    std::string_view verb;
    size_t least_room;
    Result<> (UcmaFile::*handler)(const Call& call);
  };

  static std::optional<Method> FindMethod(uint32_t number);

  Result<> CreateId(const Call& call);
  Result<> DestroyId(const Call& call);
  Result<> Bind(const Call& call);
  Result<> ResolveAddress(const Call& call);
  Result<> ResolveRoute(const Call& call);
  Result<> QueryRoute(const Call& call);
  Result<> Connect(const Call& call);
  Result<> Listen(const Call& call);
  Result<> Accept(const Call& call);
  Result<> Reject(const Call& call);
  Result<> Disconnect(const Call& call);
  Result<> InitQpAttributes(const Call& call);
  Result<> GetEvent(const Call& call);
  Result<> SetOption(const Call& call);
  Result<> Notify(const Call& call);
  Result<> Multicast(const Call& call);
  Result<> MigrateId(const Call& call);

  device::Process& process_;
  FileTable& files_;
  device::CmChannel channel_;
  // The thread that took the latest event, until it comes back for the next.
  pid_t taker_ = 0;
  device::Time taken_at_;
  bool inherited_ = false;
};

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_UCMA_FILE_H_
