#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"
#include "emulator/registry/records.h"
#include "emulator/run/run_state.h"

namespace urxe::registry {

// The records of a process's objects, in memory that the broker passes on to whoever asks. It
// never fails and never waits: an object for which it has no room just goes unlisted.
//
// Update needs any shard's lock. Every other call needs the first one's, as does destroying an
// Entry.
class RecordTable {
 public:
  // Lists one object for as long as it lives.
  class Entry {
   public:
    Entry() = default;
    Entry(Entry&& other) noexcept { *this = std::move(other); }
    Entry& operator=(Entry&& other) noexcept;
    ~Entry();

    // For the records of objects that use this one.
    RecordId Id() const { return Current() ? id_ : 0; }
    void Update(const Record& record);

   private:
    friend RecordTable;
    bool Current() const { return record_table_ != nullptr && record_table_->forks_ == forks_; }

    RecordTable* record_table_ = nullptr;
    RecordId id_ = 0;
    uint16_t forks_ = 0;
    uint16_t node_ = 0;
  };

  // `publish` hands the table's file to the broker, until its result is closed.
  RecordTable(const run::RunState& run, const run::HostState& host,
              std::function<Result<Fd>(int file)> publish)
      : run_(run), host_(host), publish_(std::move(publish)) {}
  RecordTable(const RecordTable&) = delete;

  // `node` is that of the object's device.
  [[nodiscard]] Entry Add(uint32_t node, const Record& record);

  // The objects so far stay listed as the parent's.
  void AfterForkInChild();

 private:
  // It exists while there are entries.
  struct Storage {
    RecordTableHeader& Header() const { return pages.As<RecordTableHeader>(); }
    RecordSlot& Slot(RecordId id) const { return Header().Slots()[id]; }
    Result<> Grow();
    // 0 if it is full.
    RecordId TakeSlot();

    Fd file;
    Mapping pages;
    Fd published;
    RecordId capacity = 0;
    RecordId first_free = 0;
  };

  Result<Storage> Open() const;
  void Remove(RecordId id);

  const run::RunState& run_;
  const run::HostState& host_;
  std::function<Result<Fd>(int file)> publish_;
  std::mutex growing_;  // Keeps updates away from pages that are being replaced.
  std::optional<Storage> storage_;
  size_t entries_ = 0;
  uint16_t forks_ = 0;
};

}  // namespace urxe::registry
