#pragma once

#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "emulator/check/poison.h"
#include "emulator/check/released_memory.h"
#include "emulator/memory/key_table.h"
#include "kabi/rxe.h"

namespace urxe::check {

// An MR, which requests may hold beyond its end.
struct Registration {
  const memory::KeyTable* device;
  memory::Key rkey;
  memory::Region region;
  StackId registered;
  std::optional<StackId> deregistered;
  uint32_t sends = 0;  // In send queues.
  // The receives that are posted into it. They are no mistake if they are flushed or destroyed.
  uint32_t receives = 0;
  Request last_receive;
  Suspicion needed;
};

// Bytes that a request names through a good key.
struct Segment {
  std::shared_ptr<Registration> registration;
  memory::DmaRange bytes;
  bool released = false;  // That has been reported.
};

// The rules about keys, and about the memory behind them. Every call needs the process's lock.
class Registrations {
 public:
  // The queue through which a key is used.
  struct User {
    const memory::KeyTable& device;
    std::optional<memory::Domain> domain;
  };
  enum class Side { kLocal, kRemote };

  Registrations(ReleasedMemory& released, Poison& poison) : released_(released), poison_(poison) {}

  // Also after a change that keeps the key.
  void OnRegistered(const memory::KeyTable& device, memory::Key rkey);
  // Returns what it was. Later uses of its keys are findings. A second call does nothing.
  std::shared_ptr<Registration> OnDeregistered(const memory::KeyTable& device, memory::Key rkey);

  // Empty unless the device will allow the access, for all that these rules know.
  std::optional<Segment> Check(const User& user, Side side, rxe_sge use, const Request& request);
  std::vector<Segment> Check(const User& user, std::span<const rxe_sge> sges,
                             const Request& request);
  // The program may have released the memory since.
  void CheckMemory(Segment& segment, const Request& request);
  // False after a finding.
  bool CheckMemory(const memory::DmaRange& bytes, StackId registered, const Request& request);

 private:
  std::shared_ptr<Registration> Find(const memory::KeyTable& device, memory::Key key) const;

  ReleasedMemory& released_;
  Poison& poison_;
  std::unordered_multimap<uint32_t, std::shared_ptr<Registration>> by_index_;
  std::deque<std::shared_ptr<Registration>> dead_;
};

}  // namespace urxe::check
