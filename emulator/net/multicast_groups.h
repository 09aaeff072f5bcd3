#pragma once

#include <map>
#include <span>
#include <vector>

#include "emulator/net/fabric.h"
#include "emulator/run/host_state.h"

namespace urxe::net {

// Which of a shard's QPs are attached to which groups. Every call needs the shard's lock.
class MulticastGroups {
 public:
  explicit MulticastGroups(Links& links) : links_(links) {}

  // The QP must not be attached yet.
  Result<> Attach(const link::Group& group, run::QpId qp);
  // The QP must be attached.
  void Detach(const link::Group& group, run::QpId qp);
  std::span<const run::QpId> Members(const link::Group& group) const;

 private:
  Links& links_;
  std::map<link::Group, std::vector<run::QpId>> groups_;
};

}  // namespace urxe::net
