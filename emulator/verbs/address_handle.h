#pragma once

#include <memory>

#include "emulator/verbs/domains.h"

namespace urxe::verbs {

// The route to a peer, from the attributes of a QP or of an AH.
Result<wire::Route> RouteOf(const ib_uverbs_qp_dest& path, const process::Device& device);

// Work requests know it by its number, which is never 0.
class AddressHandle : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kAh;

  AddressHandle(process::Device& device, process::Quota::Share share,
                std::shared_ptr<ProtectionDomain> domain, const wire::Route& route);
  ~AddressHandle() override { device_.address_handles.Remove(number_); }

  void OnDestroying() override {
    check::TheChecker().OnDestroyingAh(device_.keys, number_, created);
  }
  uint32_t Number() const { return number_; }
  // Empty for a QP of another PD.
  std::optional<wire::Route> RouteFor(memory::Domain domain) const;

 private:
  process::Device& device_;
  process::Quota::Share share_;
  std::shared_ptr<ProtectionDomain> domain_;
  wire::Route route_;
  uint32_t number_;
};

}  // namespace urxe::verbs
