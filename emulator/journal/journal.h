#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "emulator/journal/journal_entry.h"
#include "emulator/memory/mappings.h"
#include "emulator/os/fd.h"
#include "emulator/transport/memory_observer.h"

namespace urxe::journal {

// Records for `urxe crashtest` what peers do to its file. Every method needs the process's lock.
//
// It never opens that file, because closing it would release the program's locks on it.
class Journal final : public transport::MemoryObserver {
 public:
  // Null unless the process runs under `urxe crashtest`.
  static Journal* OfProcess();

  // Memory has been registered, which may have been mapped since the last look.
  void ForgetMappings() { mapped_inode_.reset(); }

  void OnStore(const transport::MemoryAccess& access, wire::Bytes bytes) override;
  void OnFlush(const transport::MemoryAccess& access, bool persistent) override;
  void OnPersisted(wire::Qpn qpn);

 private:
  // The part of an access that lies in one mapping of the file.
  struct Part {
    size_t offset;  // In the access.
    JournalEntry entry;
  };

  explicit Journal(const std::string& directory);

  void FindMappings(bool afresh);
  std::vector<Part> PartsOf(const transport::MemoryAccess& access, JournalEntry::Kind kind);
  void Append(JournalEntry entry, wire::Bytes bytes = {}, wire::Bytes replaced = {});
  // Removes the journal, so that crashtest gives no verdict from an incomplete one.
  void Invalidate() const;

  std::string path_;
  std::string file_;
  Fd journal_;
  std::optional<uint64_t> mapped_inode_;
  uint64_t page_moves_ = 0;
  std::vector<memory::Vma> mappings_;
  std::set<wire::Qpn> persisting_;
};

}  // namespace urxe::journal
