#include "emulator/check/pending_reads.h"

#include <fmt/format.h>

namespace urxe::check {

bool PendingReads::Check(memory::UserRange source, const Request& request, uint64_t fence) const {
  bool lands = false;
  for (auto entry = reads_.upper_bound(source.start - std::min(source.start, longest_));
       entry != reads_.end() && entry->first < source.End(); ++entry) {
    const Read& read = entry->second;
    if ((read.buffer & source).size == 0) continue;
    lands = true;
    if (read.request.qpn == request.qpn && read.serial < fence) continue;
    Report(Kind::kUnfencedRead, {request.Posted(), {Role::kEarlierPosted, read.request.posted}},
           fmt::format("{} ({}) sends the result of {} ({}) that may not have arrived",
                       request.name, request.Label(), read.request.name, read.request.Label()));
    break;
  }
  return lands;
}

}  // namespace urxe::check
