// Memory regions, windows and device memory, as objects of a context.
#pragma once

#include <memory>

#include "emulator/memory/pin.h"
#include "emulator/os/mapping.h"
#include "emulator/verbs/domains.h"
#include "kabi/urxe.h"

namespace urxe::verbs {

// Memory that is not the program's: the device's own, or a dma-buf.
class DeviceMemory : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kDm;

  DeviceMemory(process::Quota::Share share, Mapping pages)
      : share_(std::move(share)), pages_(std::move(pages)) {}

  // Empty if it is not all inside.
  std::optional<memory::UserRange> Part(uint64_t offset, uint64_t length) const;
  Result<> Copy(const kabi::CopyDeviceMemory& request) const;

 private:
  process::Quota::Share share_;
  Mapping pages_;
};

class MemoryRegion : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kMr;

  // `backing` is null unless the region is of device memory.
  MemoryRegion(process::Device& device, process::Quota::Share share,
               std::shared_ptr<ProtectionDomain> domain, memory::Region region,
               std::shared_ptr<DeviceMemory> backing);
  ~MemoryRegion() override;

  uint32_t Rkey() const { return Value(key_); }
  uint32_t Lkey() const { return Value(keys_.LocalKey(key_)); }
  const memory::Region& Extent() const { return *keys_.RegionOf(key_); }
  registry::MrRecord Record() const {
    return {domain_->Id(), Lkey(), Rkey(), Extent().memory.size};
  }
  // 0 in a forked child, to which Linux charges none of its parent's.
  uint64_t PinnedBytes() const { return forks_ == forks ? pin_.Range().origin.size : 0; }
  // Linux counts them by process, and each time that a page is registered.
  static uint64_t PinnedBytesOfAll() { return pinned_bytes_of_all; }
  static void AfterForkInChild() {
    ++forks;
    pinned_bytes_of_all = 0;
  }
  bool IsOfDeviceMemory() const { return backing_ != nullptr; }
  Result<> CheckIdle() const override;
  void OnDestroying() override { check::TheChecker().OnDeregistering(keys_, key_); }
  // The region must have been admitted. It keeps its pages if it names their pin, and a null domain
  // leaves that as it is.
  void Change(memory::Region region, std::shared_ptr<ProtectionDomain> domain, bool new_key);

 private:
  static inline uint64_t pinned_bytes_of_all = 0;
  static inline uint32_t forks = 0;

  process::Quota::Share share_;
  std::shared_ptr<ProtectionDomain> domain_;
  std::shared_ptr<DeviceMemory> backing_;
  memory::Pin pin_;
  uint32_t forks_ = forks;
  memory::KeyTable& keys_;
  memory::Key key_;
};

class MemoryWindow : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kMw;

  MemoryWindow(process::Device& device, process::Quota::Share share,
               std::shared_ptr<ProtectionDomain> domain, kabi::WindowType type)
      : share_(std::move(share)),
        domain_(std::move(domain)),
        keys_(device.keys),
        key_(keys_.AddWindow(domain_->Identity(), type)) {}
  ~MemoryWindow() override { keys_.Remove(key_); }

  uint32_t FirstKey() const { return Value(key_); }

 private:
  process::Quota::Share share_;
  std::shared_ptr<ProtectionDomain> domain_;
  memory::KeyTable& keys_;
  memory::Key key_;
};

}  // namespace urxe::verbs
