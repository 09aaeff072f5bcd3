#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "emulator/process/ledger.h"

namespace urxe::process {

// How many objects of one kind, or bytes, a host's processes have on a device.
class Quota {
 public:
  struct Return {
    void operator()(Quota* quota) const;

    uint32_t amount;
    uint32_t generation;
  };
  using Share = std::unique_ptr<Quota, Return>;

  // `column` is its place in the ledger.
  Quota(Ledger& ledger, run::DeviceState& device, size_t column, std::string_view name,
        uint32_t Profile::*limit)
      : ledger_(ledger), device_(device), column_(column), name_(name), limit_(limit) {}

  Result<Share> Take(uint32_t amount = 1);

 private:
  std::atomic<uint64_t>& In(Ledger::Amounts& amounts) const {
    return amounts[device_.node][column_];
  }

  Ledger& ledger_;
  run::DeviceState& device_;
  size_t column_;
  std::string_view name_;
  uint32_t Profile::*limit_;
};

}  // namespace urxe::process
