// Protection domains and memory regions, as objects of a context.
#ifndef URXE_EMULATOR_DEVICE_PROTECTION_H_
#define URXE_EMULATOR_DEVICE_PROTECTION_H_

#include <memory>
#include <string_view>
#include <utility>

#include "emulator/device/device.h"
#include "emulator/device/handle_table.h"

namespace urxe::device {

class ProtectionDomain : public Object {
 public:
  static constexpr std::string_view kKind = "PD";

  explicit ProtectionDomain(Quota::Share share) : share_(std::move(share)) {}

  memory::Domain Identity() const { return memory::Domain{reinterpret_cast<uintptr_t>(this)}; }

 private:
  Quota::Share share_;
};

class MemoryRegion : public Object {
 public:
  static constexpr std::string_view kKind = "MR";

  MemoryRegion(Quota::Share share, std::shared_ptr<ProtectionDomain> domain, memory::KeyTable& keys,
               const memory::Region& region)
      : share_(std::move(share)), domain_(std::move(domain)), keys_(keys), key_(keys.Add(region)) {}
  ~MemoryRegion() override { keys_.Remove(key_); }

  memory::Key Key() const { return key_; }

 private:
  Quota::Share share_;
  std::shared_ptr<ProtectionDomain> domain_;
  memory::KeyTable& keys_;
  memory::Key key_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_PROTECTION_H_
