// Protection domains and their kin.
#pragma once

#include <memory>

#include "emulator/process/device.h"
#include "emulator/verbs/handle_table.h"

namespace urxe::verbs {

// A promise that its objects are used by one thread at a time. We have no use for it.
class ThreadDomain : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kThreadDomain;
};

class ProtectionDomain : public Object {
 public:
  static constexpr ObjectKind kKind = ObjectKind::kPd;

  explicit ProtectionDomain(process::Quota::Share share) : share_(std::move(share)) {}
  // A parent domain, which stands for `base`. The thread domain may be null.
  ProtectionDomain(std::shared_ptr<ProtectionDomain> base, std::shared_ptr<ThreadDomain> threads)
      : base_(std::move(base)), threads_(std::move(threads)) {}

  registry::RecordId Id() const { return base_ ? base_->Id() : listing.Id(); }
  bool IsParent() const { return base_ != nullptr; }
  memory::Domain Identity() const {
    return memory::Domain{reinterpret_cast<uintptr_t>(base_ ? base_.get() : this)};
  }

 private:
  process::Quota::Share share_;
  std::shared_ptr<ProtectionDomain> base_;
  std::shared_ptr<ThreadDomain> threads_;
};

}  // namespace urxe::verbs
