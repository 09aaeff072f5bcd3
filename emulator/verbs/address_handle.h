#pragma once

#include <memory>

#include "emulator/verbs/domains.h"
#include "emulator/verbs/path.h"

namespace urxe::verbs {

// Work requests know it by its number, which is never 0.
class AddressHandle : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kAh;

  AddressHandle(process::Device& device, process::Quota::Share share,
                std::shared_ptr<ProtectionDomain> domain, const Path& path)
      : device_(device),
        share_(std::move(share)),
        domain_(std::move(domain)),
        path_(path),
        number_(device.address_handles.Add(this)) {}
  ~AddressHandle() override { device_.address_handles.Remove(number_); }

  void OnDestroying() override {
    check::TheChecker().OnDestroyingAh(device_.keys, number_, created);
  }
  uint32_t Number() const { return number_; }
  // Null for a QP of another PD.
  const Path* PathFor(memory::Domain domain) const {
    return domain == domain_->Identity() ? &path_ : nullptr;
  }

 private:
  process::Device& device_;
  process::Quota::Share share_;
  std::shared_ptr<ProtectionDomain> domain_;
  Path path_;
  uint32_t number_;
};

}  // namespace urxe::verbs
