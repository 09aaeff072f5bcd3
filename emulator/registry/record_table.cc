#include "emulator/registry/record_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "emulator/fabric/registry.h"

namespace urxe::device {

Ledger::Entry& Ledger::Entry::operator=(Entry&& other) noexcept {
  std::swap(ledger_, other.ledger_);
  std::swap(id_, other.id_);
  std::swap(forks_, other.forks_);
  std::swap(node_, other.node_);
  return *this;
}

Ledger::Entry::~Entry() {
  if (Current()) ledger_->Remove(id_);
}

void Ledger::Entry::Update(const Record& record) {
  if (Id() != 0) ledger_->book_->Slot(id_).Write(node_, record);
}

Ledger::Entry Ledger::Add(uint32_t node, const Record& record) {
  if (entries_ == 0) {
    if (auto opened = Open()) book_ = std::move(*opened);
  }
  Entry entry;
  entry.id_ = book_ ? book_->TakeSlot() : 0;
  entry.ledger_ = this;
  entry.forks_ = forks_;
  entry.node_ = node;
  ++entries_;
  entry.Update(record);
  return entry;
}

void Ledger::AfterForkInChild() {
  book_.reset();
  entries_ = 0;
  ++forks_;
}

Result<Ledger::Book> Ledger::Open() const {
  Book book{.file = Fd(memfd_create("urxe-ledger", MFD_CLOEXEC))};
  if (!book.file) return Cannot("allocate shared memory");
  if (auto grown = book.Grow(); !grown) return Pass(grown);
  book.Header().run = run_.id;
  book.Header().pid = getpid();
  for (const DeviceState& device : run_.Devices()) book.Header().devices[device.node] = device.name;
  // A reader then learns our process id as its own namespace has it.
  fcntl(*book.file, F_SETOWN, getpid());
  auto deposit = fabric::Deposit({run_.port.netdev.data(), run_.port.udp_port},
                                 fabric::Note::Kind::kLedger, *book.file);
  if (!deposit) return Pass(deposit);
  book.deposit = std::move(*deposit);
  return book;
}

void Ledger::Remove(RecordId id) {
  if (id != 0) book_->Slot(id).Write(0, FreeRecord{std::exchange(book_->first_free, id)});
  if (--entries_ == 0) book_.reset();
}

Result<> Ledger::Book::Grow() {
  constexpr RecordId kFirstCapacity = 64;
  const RecordId larger = std::max(kFirstCapacity, 2 * capacity);
  if (larger > RecordId{1} << LedgerHeader::kIdBits) return Refuse(ENOMEM, "the ledger is full");
  const size_t size = sizeof(LedgerHeader) + larger * sizeof(RecordSlot);
  auto mapped = Resize(*file, static_cast<off_t>(size)).and_then([&] {
    return Mapping::Shared(*file, 0, size);
  });
  if (!mapped) return Pass(mapped);
  pages = std::move(*mapped);
  capacity = larger;
  return {};
}

RecordId Ledger::Book::TakeSlot() {
  if (first_free != 0) {
    return std::exchange(first_free,
                         std::get<FreeRecord>(Slot(first_free).Read()->record).next_free);
  }
  if (Header().last_used + 1 == capacity && !Grow()) return 0;
  return ++Header().last_used;
}

}  // namespace urxe::device
