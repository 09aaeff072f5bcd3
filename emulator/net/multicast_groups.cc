#include "emulator/net/multicast_groups.h"

namespace urxe::net {

Result<> MulticastGroups::Attach(const link::Group& group, run::QpId qp) {
  if (!groups_.contains(group)) {
    if (auto joined = links_.JoinGroup(group); !joined) return joined;
  }
  groups_[group].push_back(qp);
  return {};
}

void MulticastGroups::Detach(const link::Group& group, run::QpId qp) {
  std::erase(groups_.at(group), qp);
  if (!groups_.at(group).empty()) return;
  links_.LeaveGroup(group);
  groups_.erase(group);
}

std::span<const run::QpId> MulticastGroups::Members(const link::Group& group) const {
  const auto found = groups_.find(group);
  return found == groups_.end() ? std::span<const run::QpId>() : found->second;
}

}  // namespace urxe::net
