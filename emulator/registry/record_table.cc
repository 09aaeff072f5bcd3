#include "emulator/registry/record_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace urxe::registry {

RecordTable::Entry& RecordTable::Entry::operator=(Entry&& other) noexcept {
  std::swap(record_table_, other.record_table_);
  std::swap(id_, other.id_);
  std::swap(forks_, other.forks_);
  std::swap(node_, other.node_);
  return *this;
}

RecordTable::Entry::~Entry() {
  if (Current()) record_table_->Remove(id_);
}

void RecordTable::Entry::Update(const Record& record) {
  if (Id() != 0) record_table_->book_->Slot(id_).Write(node_, record);
}

RecordTable::Entry RecordTable::Add(uint32_t node, const Record& record) {
  if (entries_ == 0) {
    if (auto opened = Open()) book_ = std::move(*opened);
  }
  Entry entry;
  entry.id_ = book_ ? book_->TakeSlot() : 0;
  entry.record_table_ = this;
  entry.forks_ = forks_;
  entry.node_ = node;
  ++entries_;
  entry.Update(record);
  return entry;
}

void RecordTable::AfterForkInChild() {
  book_.reset();
  entries_ = 0;
  ++forks_;
}

Result<RecordTable::Book> RecordTable::Open() const {
  Book book{.file = Fd(memfd_create("urxe-ledger", MFD_CLOEXEC))};
  if (!book.file) return Cannot("allocate shared memory");
  if (auto grown = book.Grow(); !grown) return Pass(grown);
  book.Header().run = run_.id;
  book.Header().pid = getpid();
  for (const run::DeviceState& device : run_.Devices())
    book.Header().devices[device.node] = device.name;
  // A reader then learns our process id as its own namespace has it.
  fcntl(*book.file, F_SETOWN, getpid());
  auto published = publish_(*book.file);
  if (!published) return Pass(published);
  book.published = std::move(*published);
  return book;
}

void RecordTable::Remove(RecordId id) {
  if (id != 0) book_->Slot(id).Write(0, FreeRecord{std::exchange(book_->first_free, id)});
  if (--entries_ == 0) book_.reset();
}

Result<> RecordTable::Book::Grow() {
  constexpr RecordId kFirstCapacity = 64;
  const RecordId larger = std::max(kFirstCapacity, 2 * capacity);
  if (larger > RecordId{1} << RecordTableHeader::kIdBits)
    return Refuse(ENOMEM, "the ledger is full");
  const size_t size = sizeof(RecordTableHeader) + larger * sizeof(RecordSlot);
  auto mapped = Resize(*file, static_cast<off_t>(size)).and_then([&] {
    return Mapping::Shared(*file, 0, size);
  });
  if (!mapped) return Pass(mapped);
  pages = std::move(*mapped);
  capacity = larger;
  return {};
}

RecordId RecordTable::Book::TakeSlot() {
  if (first_free != 0) {
    return std::exchange(first_free,
                         std::get<FreeRecord>(Slot(first_free).Read()->record).next_free);
  }
  if (Header().last_used + 1 == capacity && !Grow()) return 0;
  return ++Header().last_used;
}

}  // namespace urxe::registry
