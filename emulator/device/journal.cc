#include "emulator/device/journal.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "emulator/device/inode.h"

namespace urxe::device {
namespace {

using Kind = memory::JournalEntry::Kind;
using wire::Operation;

Kind KindOfStore(Operation operation) {
  switch (operation) {
    case Operation::kWrite:
      return Kind::kWrite;
    case Operation::kSend:
      return Kind::kSend;
    case Operation::kAtomicWrite:
      return Kind::kAtomicWrite;
    case Operation::kCompareSwap:
    case Operation::kFetchAdd:
      return Kind::kAtomic;
    default:
      return Kind::kReadResponse;
  }
}

// The path counts too: on overlayfs and btrfs, the numbers in /proc/self/maps are not those of
// stat.
bool Maps(const memory::FileMapping& mapping, const struct stat& file) {
  struct stat named {};
  return (mapping.device == file.st_dev && mapping.inode == file.st_ino) ||
         (stat(mapping.path.c_str(), &named) == 0 && named.st_dev == file.st_dev &&
          named.st_ino == file.st_ino);
}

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
    const char* directory = std::getenv(memory::kJournalVariable);
    return directory != nullptr ? new Journal(directory) : nullptr;
  }();
  return journal;
}

Journal::Journal(const std::string& directory)
    : path_(directory + '/' + memory::kJournalName),
      file_(directory + '/' + memory::kJournalledFileName) {}

void Journal::OnStore(const transport::Reach& reach, wire::Bytes bytes) {
  for (auto [range, entry] : PartsOf(reach, KindOfStore(reach.operation))) {
    std::vector<std::byte> replaced(range.size);
    if (!memory::Load(range.start, replaced)) return;
    if (std::ranges::all_of(replaced, [](std::byte byte) { return byte == std::byte{0}; })) {
      entry.replaces_zeros = 1;
      replaced.clear();
    }
    Append(entry, bytes.subspan(range.start - reach.range.start, range.size), replaced);
  }
}

void Journal::OnFlush(const transport::Reach& reach, bool persistent) {
  persisting_.erase(reach.qpn);
  for (const Part& part :
       PartsOf(reach, persistent ? Kind::kPersistentFlush : Kind::kVisibilityFlush)) {
    Append(part.entry);
    if (persistent) persisting_.insert(reach.qpn);
  }
}

void Journal::OnPersisted(wire::Qpn qpn) {
  if (persisting_.erase(qpn) != 0) Append({.kind = Kind::kPersisted, .qpn = Value(qpn)});
}

void Journal::FindMappings(bool afresh) {
  const uint64_t inode = InodeAt(file_);
  if (std::exchange(mapped_inode_, inode) == inode && !afresh) return;
  struct stat file {};
  stat(file_.c_str(), &file);
  auto all = memory::SharedFileMappings();
  if (!all) return Spoil();
  mappings_ = std::move(*all);
  std::erase_if(mappings_,
                [&](const memory::FileMapping& mapping) { return !Maps(mapping, file); });
}

std::vector<Journal::Part> Journal::PartsOf(const transport::Reach& reach, Kind kind) {
  if (!reach.continues || !mapped_inode_) FindMappings(/*afresh=*/reach.on_demand);
  std::vector<Part> parts;
  for (const memory::FileMapping& mapping : mappings_) {
    const uintptr_t start = std::max(mapping.range.start, reach.range.start);
    const uintptr_t end =
        std::min(mapping.range.start + mapping.range.size, reach.range.start + reach.range.size);
    if (start >= end) continue;
    parts.push_back({{start, end - start},
                     {.kind = kind,
                      .continues = static_cast<uint8_t>(reach.continues || !parts.empty()),
                      .qpn = Value(reach.qpn),
                      .inode = mapped_inode_.value_or(0),
                      .offset = mapping.offset + (start - mapping.range.start),
                      .size = end - start}});
  }
  return parts;
}

// One write, so that the entries of several processes do not mingle.
void Journal::Append(memory::JournalEntry entry, wire::Bytes bytes, wire::Bytes replaced) {
  entry.pid = getpid();
  if (std::exchange(opener_, entry.pid) != entry.pid) {
    // A forked child may have closed its parent's descriptor, and given the number to another file.
    journal_.Release();
    journal_ = Fd(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  }
  std::vector<std::byte> all;
  for (const wire::Bytes part : {wire::Bytes(std::as_bytes(std::span(&entry, 1))), bytes, replaced})
    all.insert(all.end(), part.begin(), part.end());
  if (!MayGrow(journal_, all.size()) ||
      write(*journal_, all.data(), all.size()) != std::ssize(all)) {
    Spoil();
    journal_ = Fd();
  }
}

void Journal::Spoil() const { unlink(path_.c_str()); }

}  // namespace urxe::device
