// What a journal says that peers did to the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "emulator/journal/journal_entry.h"
#include "emulator/os/result.h"
#include "emulator/profile/operation.h"
#include "tools/commands/crashtest/ranges.h"

namespace urxe::crashtest {

using Kind = journal::JournalEntry::Kind;
using Bytes = std::span<const std::byte>;

// Bytes, and where in the file they go.
struct Patch {
  Range Extent() const { return {offset, offset + bytes.size()}; }
  Patch Part(Range range) const {
    return {range.begin, bytes.subspan(range.begin - offset, range.Size())};
  }

  uint64_t offset;
  Bytes bytes;
};

// What one packet stored.
struct Store {
  Patch patch;
  const std::byte* replaced;  // Null for zeros.
  size_t operation;
};

struct Operation {
  bool IsStore() const { return kind == Kind::kStore; }
  bool IsAtomic() const { return InfoOf(request).Has(OperationInfo::kOneWord); }
  bool CanTear() const { return !IsAtomic() && range.Size() > 1; }

  Kind kind;
  wire::Operation request;
  uint32_t qpn;
  Range range;
  Range changed;     // From the first byte that it gave another value to the last.
  size_t flush = 0;  // Of kPersisted: the operation that has completed.
};

struct History {
  // The journal must outlive the result. It is of the file that now has this inode and size.
  static Result<History> Read(Bytes journal, uint64_t inode, uint64_t size);

  std::vector<Operation> operations;
  std::vector<Store> stores;
  uint64_t longest_store = 0;
  // Some stores went to an earlier file of that name, or to a part that has been cut off.
  bool lost_stores = false;
};

}  // namespace urxe::crashtest
