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
  if (Id() == 0) return;
  const std::lock_guard lock(record_table_->growing_);
  record_table_->storage_->Slot(id_).Write(node_, record);
}

RecordTable::Entry RecordTable::Add(uint32_t node, const Record& record) {
  if (entries_ == 0) {
    if (auto opened = Open()) storage_ = std::move(*opened);
  }
  Entry entry;
  if (const std::lock_guard lock(growing_); storage_) entry.id_ = storage_->TakeSlot();
  entry.record_table_ = this;
  entry.forks_ = forks_;
  entry.node_ = node;
  ++entries_;
  entry.Update(record);
  return entry;
}

void RecordTable::AfterForkInChild() {
  storage_.reset();
  entries_ = 0;
  ++forks_;
}

Result<RecordTable::Storage> RecordTable::Open() const {
  Storage storage{.file = Fd(memfd_create("urxe-records", MFD_CLOEXEC))};
  if (!storage.file) return Cannot("allocate shared memory");
  if (auto grown = storage.Grow(); !grown) return Pass(grown);
  storage.Header().run = run_.id;
  storage.Header().pid = getpid();
  for (const run::DeviceState& device : host_.Devices())
    storage.Header().devices[device.node] = device.name;
  // A reader then learns our process id as its own namespace has it.
  fcntl(*storage.file, F_SETOWN, getpid());
  auto published = publish_(*storage.file);
  if (!published) return Pass(published);
  storage.published = std::move(*published);
  return storage;
}

void RecordTable::Remove(RecordId id) {
  if (id != 0) storage_->Slot(id).Write(0, FreeRecord{std::exchange(storage_->first_free, id)});
  if (--entries_ == 0) storage_.reset();
}

Result<> RecordTable::Storage::Grow() {
  constexpr RecordId kFirstCapacity = 64;
  const RecordId larger = std::max(kFirstCapacity, 2 * capacity);
  if (larger > RecordId{1} << RecordTableHeader::kIdBits)
    return Refuse(ENOMEM, "the record table is full");
  const size_t size = sizeof(RecordTableHeader) + larger * sizeof(RecordSlot);
  auto mapped = Resize(*file, static_cast<off_t>(size)).and_then([&] {
    return Mapping::Shared(*file, 0, size);
  });
  if (!mapped) return Pass(mapped);
  pages = std::move(*mapped);
  capacity = larger;
  return {};
}

RecordId RecordTable::Storage::TakeSlot() {
  if (first_free != 0) {
    return std::exchange(first_free,
                         std::get<FreeRecord>(Slot(first_free).Read()->record).next_free);
  }
  if (Header().last_used + 1 == capacity && !Grow()) return 0;
  return ++Header().last_used;
}

}  // namespace urxe::registry
