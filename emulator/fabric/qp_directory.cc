#include "emulator/fabric/qp_directory.h"

#include <algorithm>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {

QpDirectory::Entry* QpDirectory::Find(run::QpId id) {
  for (Entry& entry : BucketOf(id)) {
    if (entry.id == id && id != run::QpId{}) return &entry;
  }
  return nullptr;
}

QpDirectory::Entry* QpDirectory::Insert(run::QpId id) {
  // In a cluster, nobody erases what a process leaves behind.
  if (Entry* left = Find(id)) return left;
  for (Entry& entry : BucketOf(id)) {
    if (run::QpId free{}; entry.id.compare_exchange_strong(free, id)) return &entry;
  }
  return nullptr;
}

void QpDirectory::EraseRanges(std::span<const uint32_t> ranges) {
  if (ranges.empty()) return;
  for (Bucket& bucket : buckets_) {
    for (Entry& entry : bucket) {
      const wire::Qpn qpn = run::QpnOf(entry.id);
      if (qpn != wire::Qpn{} && std::ranges::count(ranges, link::RangeOf(qpn)) > 0) entry.id = {};
    }
  }
}

}  // namespace urxe::fabric
