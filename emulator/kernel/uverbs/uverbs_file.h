#pragma once

#include "emulator/kernel/file.h"
#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel {

// An open /dev/infiniband/uverbsN.
class UverbsFile : public File {
 public:
  UverbsFile(process::Process& process, process::Device& device, FileTable& files, dev_t number,
             std::unique_ptr<uverbs::VendorDriver> vendor)
      : session_{process, device, files, std::move(vendor)}, number_(number) {}

  long Write(int fd, uintptr_t buffer, size_t size) override;
  long Ioctl(int fd, unsigned long request, uintptr_t argument) override;
  dev_t DeviceNumber() const override { return number_; }

 private:
  uverbs::Session session_;
  dev_t number_;
};

}  // namespace urxe::kernel
