#include "emulator/journal/journal.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "emulator/journal/inode.h"
#include "emulator/memory/page_lock.h"

namespace urxe::journal {
namespace {

using Kind = JournalEntry::Kind;

// Beyond `ulimit -f`, a write would kill the program.
bool MayGrow(const Fd& file, size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
         lseek(*file, 0, SEEK_END) + size <= limit.rlim_cur;
}

}  // namespace

Journal* Journal::OfProcess() {
  // Never destroyed: the engine runs on while the process exits.
  static Journal* const journal = [] {
    const char* directory = std::getenv(kJournalVariable);
    return directory != nullptr ? new Journal(directory) : nullptr;
  }();
  return journal;
}

Journal::Journal(const std::string& directory)
    : path_(directory + '/' + kJournalName),
      file_(directory + '/' + kJournalledFileName),
      journal_(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)) {}

void Journal::OnStore(const transport::MemoryAccess& access, wire::Bytes bytes) {
  for (auto [offset, entry] : PartsOf(access, Kind::kStore)) {
    std::vector<std::byte> replaced(entry.size);
    if (!access.range.Part(offset, entry.size).Load(replaced)) return;
    if (std::ranges::all_of(replaced, [](std::byte byte) { return byte == std::byte{0}; })) {
      entry.replaces_zeros = 1;
      replaced.clear();
    }
    Append(entry, bytes.subspan(offset, entry.size), replaced);
  }
}

void Journal::OnFlush(const transport::MemoryAccess& access, bool persistent) {
  persisting_.erase(access.qpn);
  for (const Part& part :
       PartsOf(access, persistent ? Kind::kPersistentFlush : Kind::kVisibilityFlush)) {
    Append(part.entry);
    if (persistent) persisting_.insert(access.qpn);
  }
}

void Journal::OnPersisted(wire::Qpn qpn) {
  if (persisting_.erase(qpn) != 0) Append({.kind = Kind::kPersisted, .qpn = Value(qpn)});
}

void Journal::FindMappings(bool afresh) {
  const uint64_t inode = InodeAt(file_);
  if (std::exchange(mapped_inode_, inode) == inode && !afresh) return;
  mappings_ = memory::VmasIn({0, SIZE_MAX});
  if (mappings_.empty()) return Invalidate();
  std::erase_if(mappings_, [&](const memory::Vma& vma) { return !Maps(vma, file_); });
}

std::vector<Journal::Part> Journal::PartsOf(const transport::MemoryAccess& access, Kind kind) {
  // Pages that the program is unmapping must not leave between the two looks.
  const memory::PageLock pages;
  const std::vector<memory::UserRange> places = pages.PlacesOf(access.range);
  const bool moved = std::exchange(page_moves_, pages.Moves()) != pages.Moves();
  if (!access.continues || !mapped_inode_ || moved) FindMappings(access.on_demand || moved);

  std::vector<Part> parts;
  size_t passed = 0;
  for (const memory::UserRange place : places) {
    for (const memory::Vma& mapping : mappings_) {
      const memory::UserRange met = mapping.range & place;
      if (met.size == 0) continue;
      parts.push_back({passed + (met.start - place.start),
                       {.kind = kind,
                        .operation = access.operation,
                        .continues = static_cast<uint8_t>(access.continues || !parts.empty()),
                        .qpn = Value(access.qpn),
                        .inode = mapped_inode_.value_or(0),
                        .offset = mapping.offset + (met.start - mapping.range.start),
                        .size = met.size}});
    }
    passed += place.size;
  }
  return parts;
}

// One write, so that the entries of several processes do not mingle.
void Journal::Append(JournalEntry entry, wire::Bytes bytes, wire::Bytes replaced) {
  entry.pid = getpid();
  std::vector<std::byte> all;
  for (const wire::Bytes part : {wire::Bytes(std::as_bytes(std::span(&entry, 1))), bytes, replaced})
    all.insert(all.end(), part.begin(), part.end());
  if (!MayGrow(journal_, all.size()) ||
      write(*journal_, all.data(), all.size()) != std::ssize(all)) {
    Invalidate();
    journal_ = Fd();
  }
}

void Journal::Invalidate() const { unlink(path_.c_str()); }

}  // namespace urxe::journal
