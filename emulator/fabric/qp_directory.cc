#include "emulator/fabric/qp_directory.h"

#include <algorithm>

#include "emulator/link/udp_socket.h"

namespace urxe::fabric {

QpDirectory::Entry* QpDirectory::Find(wire::Qpn qpn) {
  for (Entry& entry : BucketOf(qpn)) {
    if (entry.qpn == qpn && qpn != wire::Qpn{}) return &entry;
  }
  return nullptr;
}

QpDirectory::Entry* QpDirectory::Insert(wire::Qpn qpn) {
  for (Entry& entry : BucketOf(qpn)) {
    if (wire::Qpn free{}; entry.qpn.compare_exchange_strong(free, qpn)) return &entry;
  }
  return nullptr;
}

void QpDirectory::EraseRanges(std::span<const uint32_t> ranges) {
  if (ranges.empty()) return;
  for (Bucket& bucket : buckets_) {
    for (Entry& entry : bucket) {
      const wire::Qpn qpn = entry.qpn;
      if (qpn != wire::Qpn{} && std::ranges::count(ranges, link::RangeOf(qpn)) > 0) entry.qpn = {};
    }
  }
}

}  // namespace urxe::fabric
