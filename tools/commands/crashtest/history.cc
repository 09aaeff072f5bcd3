#include "tools/commands/crashtest/history.h"

#include <cerrno>
#include <cstring>
#include <map>
#include <utility>

namespace urxe::crashtest {
namespace {

using journal::JournalEntry;
using Qp = std::pair<uint32_t, uint32_t>;

void NoteChanges(const Store& store, Range& changed) {
  for (size_t i = 0; i < store.patch.bytes.size(); ++i) {
    if (store.patch.bytes[i] == (store.replaced != nullptr ? store.replaced[i] : std::byte{0}))
      continue;
    if (changed.Empty()) changed.begin = store.patch.offset + i;
    changed.end = store.patch.offset + i + 1;
  }
}

class Reader {
 public:
  Reader(uint64_t inode, uint64_t size) : inode_(inode), file_{0, size} {}

  // `data` follows the entry.
  void Add(const JournalEntry& entry, Bytes data) {
    std::vector<size_t>& flushes = flushes_[{entry.pid, entry.qpn}];
    if (entry.kind == Kind::kPersisted) {
      for (const size_t flush : std::exchange(flushes, {})) {
        const Range range = history.operations[flush].range;
        history.operations.push_back({entry.kind, entry.operation, entry.qpn, range, {}, flush});
      }
      return;
    }
    // A QP works on one FLUSH at a time, so an earlier one has failed.
    if (!entry.IsStore() && entry.continues == 0) flushes.clear();
    const Range range =
        entry.inode == inode_ ? file_.Within({entry.offset, entry.offset + entry.size}) : Range{};
    history.lost_stores |= !data.empty() && range.Size() < entry.size;
    if (range.Empty()) return;
    if (!data.empty()) return AddStore(entry, range, data);
    if (entry.kind == Kind::kPersistentFlush) flushes.push_back(history.operations.size());
    history.operations.push_back({entry.kind, entry.operation, entry.qpn, range});
  }

  History history;

 private:
  void AddStore(const JournalEntry& entry, Range range, Bytes data) {
    std::vector<Operation>& operations = history.operations;
    if (entry.continues == 0 || operations.empty() || operations.back().qpn != entry.qpn ||
        !operations.back().IsStore() || operations.back().request != entry.operation ||
        operations.back().range.end != range.begin)
      operations.push_back({entry.kind, entry.operation, entry.qpn, range});
    operations.back().range.end = range.end;
    history.stores.push_back({{range.begin, data.first(range.Size())},
                              entry.replaces_zeros != 0 ? nullptr : &data[entry.size],
                              operations.size() - 1});
    NoteChanges(history.stores.back(), operations.back().changed);
    history.longest_store = std::max(history.longest_store, range.Size());
  }

  uint64_t inode_;
  Range file_;
  std::map<Qp, std::vector<size_t>> flushes_;  // The FLUSHes that are under way.
};

}  // namespace

Result<History> History::Read(Bytes journal, uint64_t inode, uint64_t size) {
  Reader reader(inode, size);
  // A last entry that is cut off is that of a process which died before it could store.
  while (journal.size() >= sizeof(JournalEntry)) {
    JournalEntry entry;
    std::memcpy(&entry, journal.data(), sizeof(entry));
    journal = journal.subspan(sizeof(entry));
    if (entry.mark != JournalEntry::kMark || entry.kind > Kind::kPersisted ||
        entry.operation >= wire::Operation::kLocal)
      return Refuse(EPROTO, "a process was killed while it wrote the journal; run it again");
    const uint64_t copies = !entry.IsStore() ? 0 : entry.replaces_zeros != 0 ? 1 : 2;
    if (copies != 0 && entry.size > journal.size() / copies) break;
    reader.Add(entry, journal.first(entry.size * copies));
    journal = journal.subspan(entry.size * copies);
  }
  return std::move(reader.history);
}

}  // namespace urxe::crashtest
