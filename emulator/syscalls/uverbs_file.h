#ifndef URXE_EMULATOR_SYSCALLS_UVERBS_FILE_H_
#define URXE_EMULATOR_SYSCALLS_UVERBS_FILE_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "emulator/device/context.h"
#include "emulator/syscalls/event_file.h"
#include "emulator/syscalls/file_table.h"
#include "emulator/syscalls/uverbs_command.h"

namespace urxe::syscalls {

// An open /dev/infiniband/uverbsN: decodes its commands into calls on a context.
class UverbsFile : public File {
 public:
  UverbsFile(device::Process& process, device::Device& device, FileTable& files, dev_t number)
      : process_(process), device_(device), files_(files), number_(number) {}

  long Write(int fd, uintptr_t buffer, size_t size) override;
  dev_t DeviceNumber() const override { return number_; }

 private:
  // One command, from its decoding to its explanation.
  struct Call {
    Command command;
    int fd;
    std::string_view verb = "a uverbs command";
    std::optional<wire::Qpn> qp;
  };

  struct Method {
    uint32_t number;
    std::string_view verb;
    CommandSizes sizes;
    Result<> (UverbsFile::*handler)(Call& call);  // Null if the device lacks it.
    bool takes_lock_itself = false;
  };

  static const Method* FindMethod(uint32_t number);
  Result<> Execute(std::span<const std::byte> written, Call& call);
  Result<int> OpenEventFile(EventFile::Kind kind, const std::shared_ptr<device::EventQueue>& queue);
  Result<device::QueuePair*> FindQp(uint32_t handle, Call& call);
  // Empty for our provider, which maps no rings.
  std::optional<int> RingFile(const Call& call) const;

  Result<> GetContext(Call& call);
  Result<> QueryDevice(Call& call);
  Result<> QueryDeviceEx(Call& call);
  Result<> QueryPort(Call& call);
  Result<> AllocPd(Call& call);
  Result<> DeallocPd(Call& call);
  Result<> RegMr(Call& call);
  Result<> DeregMr(Call& call);
  Result<> CreateCompChannel(Call& call);
  Result<> CreateCq(Call& call);
  Result<> CreateCqEx(Call& call);
  Result<> CreateCqFrom(const ib_uverbs_ex_create_cq& request, Call& call);
  Result<> ReqNotifyCq(Call& call);
  Result<> DestroyCq(Call& call);
  Result<> CreateQp(Call& call);
  Result<> CreateQpEx(Call& call);
  Result<> CreateQpFrom(const ib_uverbs_ex_create_qp& request, Call& call);
  Result<> ModifyQp(Call& call);
  Result<> QueryQp(Call& call);
  Result<> DestroyQp(Call& call);
  Result<> PostSend(Call& call);

  device::Process& process_;
  device::Device& device_;
  FileTable& files_;
  dev_t number_;
  bool own_provider_ = false;
  std::unique_ptr<device::Context> context_;
};

}  // namespace urxe::syscalls

#endif  // URXE_EMULATOR_SYSCALLS_UVERBS_FILE_H_
