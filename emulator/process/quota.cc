#include "emulator/process/quota.h"

#include <cerrno>

namespace urxe::process {

Result<Quota::Share> Quota::Take(uint32_t amount) {
  if (auto opened = ledger_.Open(); !opened) return Pass(opened);
  uint64_t used = In(ledger_.Shared().totals) += amount;
  const uint64_t own = In(ledger_.Own()) += amount;
  Share share(this, {amount, ledger_.Generation()});

  // Keys and numbers have 24 bits, and a free one must stay easy to find.
  constexpr uint32_t kMostObjects = 1 << 22;
  if (limit_ != &Profile::max_dm_size && limit_ != &Profile::max_res_rd_atom && own > kMostObjects)
    return Refuse(ENOMEM, "whatever {} says, urxe holds no more than {}", name_, kMostObjects);
  const uint32_t limit = device_.profile.*limit_;
  const bool unlimited = limit_ == &Profile::max_res_rd_atom && limit == 0;
  if (used > limit && !unlimited) {
    used = ledger_.Sweep() ? ledger_.Sum(device_.node, column_) : own;
    if (own > limit) return Refuse(ENOMEM, "the process has reached {} {}", name_, limit);
    if (used > limit) {
      return Refuse(ENOMEM, "the host has reached {} {}, of which other processes have {}", name_,
                    limit, used - own);
    }
  }
  device_.usage.Reach(limit_, used);
  return share;
}

void Quota::Return::operator()(Quota* quota) const {
  Ledger& ledger = quota->ledger_;
  if (generation != ledger.Generation()) return;
  quota->In(ledger.Own()) -= amount;
  quota->In(ledger.Shared().totals) -= amount;
}

}  // namespace urxe::process
