#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <bitset>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "emulator/os/fd.h"
#include "emulator/os/mapping.h"
#include "emulator/run/host_state.h"

namespace urxe::process {

// What a host's processes hold of its devices, which a kernel would keep. It is a file that they
// all map. Each has an account there for as long as it holds a lock on that account's byte, so
// nothing has to run when it ends. One that cannot open the file keeps a ledger of its own.
//
// Every call needs the process's lock.
class Ledger {
 public:
  static constexpr size_t kAccounts = 1024;
  static constexpr size_t kQuotas = 9;
  using Amounts =
      std::array<std::array<std::atomic<uint64_t>, kQuotas>, run::DeviceState::kMostPerHost>;

  // An object that lasts while any account holds it.
  struct Held {
    std::atomic<uint64_t> serial;  // 0 while the entry is free.
    std::bitset<kAccounts> holders;
  };
  struct XrcDomain : Held {
    uint32_t node;
    dev_t file_system;
    ino_t inode;
  };
  struct XrcReceiver : Held {
    uint64_t domain;  // Its serial.
    run::QpId id;
    std::atomic<uint64_t> progress;  // As in transport::Endpoint.
    std::atomic<uint32_t> version;   // Of `setup`, which needs the ledger locked.
    std::array<std::byte, 160> setup;
    // Its latest events, each with the account that raised it.
    uint32_t event_count;
    std::array<std::pair<uint16_t, uint16_t>, 8> events;
  };
  template <typename Entry, size_t kSize>
  struct Table {
    // Null if there is none.
    template <typename Matches>
    Entry* Find(Matches matches) {
      for (Entry& entry : Used()) {
        if (entry.serial != 0 && matches(entry)) return &entry;
      }
      return nullptr;
    }
    // Null if it is full.
    Entry* Add() {
      for (size_t tries = 0; tries < kSize; ++tries) {
        Entry& entry = entries[added++ % kSize];
        if (entry.serial != 0) continue;
        entry.holders.reset();
        entry.serial = added;
        return &entry;
      }
      return nullptr;
    }
    std::span<Entry> Used() { return std::span(entries).first(std::min<uint64_t>(added, kSize)); }

    uint64_t added;
    std::array<Entry, kSize> entries;
  };
  struct Pages {
    // Never less than the sum of the accounts, but more after a process was killed half-way.
    Amounts totals;
    std::atomic<uint32_t> locked_by;  // An account plus 1.
    std::bitset<kAccounts> open;
    Table<XrcDomain, 1024> xrc_domains;
    Table<XrcReceiver, 16384> xrc_receivers;
    std::array<Amounts, kAccounts> accounts;
  };

  explicit Ledger(std::string path) : path_(std::move(path)) {}

  // Opens the process's account, unless it has one. All else needs that done.
  Result<> Open();
  Pages& Shared() const { return pages_.As<Pages>(); }
  Amounts& Own() const { return Shared().accounts[account_]; }
  // It changes in a forked child, where the objects so far stay on the parent's account.
  uint32_t Generation() const { return generation_; }
  void AfterForkInChild();
  size_t Account() const { return account_; }

  struct Unlock {
    void operator()(const Ledger* ledger) const;
  };
  using Guard = std::unique_ptr<const Ledger, Unlock>;
  // Keeps the other processes out while the result lives. No system call may come under it.
  [[nodiscard]] Guard Lock() const;
  // Closes the accounts of the processes that have ended. False if it cannot tell which those are.
  bool Sweep() const;
  uint64_t Sum(uint32_t node, size_t quota) const;

  // Before the first entry in those tables.
  Result<> ReserveXrc() const;
  // These two need the ledger locked.
  void Hold(Held& object) const { object.holders.set(account_); }
  void Release(Held& object) const { Drop(object, account_); }
  // Whether a process that holds it is still there.
  bool IsHeld(const Held& object) const;
  // Whether an XRC receive QP has the number, which may outlast the process that gave it out.
  bool HasReceiver(run::QpId id) const;

 private:
  static void Drop(Held& object, size_t account);
  template <typename... Parts>
  Result<> Reserve(const Fd& file, const Parts&... parts) const;
  Result<> OpenShared();
  void Close(size_t account) const;

  std::string path_;
  Mapping pages_;
  std::vector<Mapping> locks_;  // A mapping keeps the lock of its file, and needs no descriptor.
  size_t account_ = 0;
  bool opened_ = false;
  bool shared_ = false;
  uint32_t generation_ = 0;
};

}  // namespace urxe::process
