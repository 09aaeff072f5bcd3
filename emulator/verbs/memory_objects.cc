#include "emulator/verbs/memory_objects.h"

namespace urxe::verbs {

std::optional<memory::UserRange> DeviceMemory::Part(uint64_t offset, uint64_t length) const {
  const std::span bytes = pages_.Bytes();
  if (offset > bytes.size() || length > bytes.size() - offset) return std::nullopt;
  return memory::UserRange{reinterpret_cast<uintptr_t>(bytes.data()) + offset, length};
}

// The errnos are those of ConnectX, whose memory is reached in words.
Result<> DeviceMemory::Copy(const kabi::CopyDeviceMemory& request) const {
  if (!Part(request.offset, request.length)) {
    return Refuse(EFAULT, "{} bytes at offset {} are outside its {}", request.length,
                  request.offset, pages_.Bytes().size());
  }
  if ((request.offset | request.length) % sizeof(uint32_t) != 0) {
    return Refuse(EINVAL, "offset {} and length {} must be multiples of 4", request.offset,
                  request.length);
  }
  const std::span bytes = pages_.Bytes().subspan(request.offset, request.length);
  if (!(request.to_device != 0 ? memory::Load(request.host_address, bytes)
                               : memory::Store(request.host_address, bytes))) {
    return Refuse(EFAULT, "the host's buffer cannot be reached");
  }
  return {};
}

MemoryRegion::MemoryRegion(process::Device& device, process::Quota::Share share,
                           std::shared_ptr<ProtectionDomain> domain, memory::Region region,
                           std::shared_ptr<DeviceMemory> backing)
    : share_(std::move(share)),
      domain_(std::move(domain)),
      backing_(std::move(backing)),
      pin_({backing_ ? memory::UserRange{} : region.PinnedPages()}),
      keys_(device.keys) {
  region.domain = domain_->Identity();
  region.pin = pin_.Range().pin;
  key_ = keys_.Add(region);
  if (check::Checker* checker = check::Checker::OfProcess())
    checker->registrations.OnRegistered(keys_, key_);
  pinned_bytes_of_all += PinnedBytes();
}

MemoryRegion::~MemoryRegion() {
  pinned_bytes_of_all -= PinnedBytes();
  // It may be going with its context.
  if (check::Checker* checker = check::Checker::OfProcess())
    checker->registrations.OnDeregistered(keys_, key_);
  keys_.Remove(key_);
}

Result<> MemoryRegion::CheckIdle() const {
  if (const uint32_t windows = keys_.WindowsOn(key_)) {
    return Refuse(EBUSY,
                  "windows are still bound to the MR ({}); invalidate or deallocate them first",
                  windows);
  }
  return {};
}

void MemoryRegion::Change(memory::Region region, std::shared_ptr<ProtectionDomain> domain,
                          bool new_key) {
  memory::Pin pin({region.PinnedPages(), region.pin});
  region.pin = pin.Range().pin;
  region.domain = (domain ? domain : domain_)->Identity();
  check::Checker* checker = check::Checker::OfProcess();
  if (new_key) {
    if (checker != nullptr) OnDestroying();
    keys_.Remove(std::exchange(key_, keys_.Add(region)));
  } else {
    keys_.Replace(key_, region);
  }
  if (checker != nullptr) checker->registrations.OnRegistered(keys_, key_);
  if (domain) domain_ = std::move(domain);
  pinned_bytes_of_all += pin.Range().origin.size - PinnedBytes();
  pin_ = std::move(pin);
  forks_ = forks;
  listing.Update(Record());
}

}  // namespace urxe::verbs
