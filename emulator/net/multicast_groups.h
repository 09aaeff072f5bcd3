#pragma once

#include <map>
#include <span>
#include <vector>

#include "emulator/net/fabric.h"
#include "emulator/profile/profile.h"

namespace urxe::net {

// Which of a process's QPs are attached to which groups. Every call needs the process's lock.
class MulticastGroups {
 public:
  explicit MulticastGroups(Links& links) : links_(links) {}

  // The QP must not be attached yet.
  Result<> Attach(const wire::Address& group, wire::Qpn qpn, const Profile& profile);
  // The QP must be attached.
  void Detach(const wire::Address& group, wire::Qpn qpn);
  std::span<const wire::Qpn> Members(const wire::Address& group) const;
  size_t Count() const { return groups_.size(); }

 private:
  Links& links_;
  std::map<wire::Address, std::vector<wire::Qpn>> groups_;
};

}  // namespace urxe::net
