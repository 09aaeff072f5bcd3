#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <unordered_set>

#include "emulator/check/events.h"
#include "emulator/check/holds.h"
#include "emulator/check/lifetimes.h"
#include "emulator/check/pending_reads.h"
#include "emulator/check/registrations.h"

namespace urxe::check {

class Sends;

// What the rules know of a whole process. Its methods need the process's lock.
class Checker {
 public:
  // Does nothing unless there is such a log. It must come before all use of the device.
  static void Start(const std::string& log_path);
  // Null unless the run is checked.
  static Checker* OfProcess() { return of_process; }

  // The program is destroying these. Requests that need them are sent first, as in `urxe run`.
  void OnDeregistering(const memory::KeyTable& device, memory::Key rkey);
  void OnDestroyingAh(const memory::KeyTable& device, uint32_t number, StackId created);
  // The request names an AH that its QP's PD does not have.
  void OnUnknownAh(const memory::KeyTable& device, uint32_t number, const Request& request) const;

  void AfterForkInChild();

  Holds holds;
  Poison poison;
  ReleasedMemory released;
  Registrations registrations{released, poison};
  PendingReads pending_reads;
  std::unordered_set<const Sends*> sending;  // Those that are not empty, and perhaps more.
  CmEvents cm_events;

  // The objects that libibverbs and librdmacm make by themselves, by their addresses.
  std::mutex library_mutex;
  Lifetimes library_objects;

 private:
  struct DeadAh {
    const memory::KeyTable* device;
    uint32_t number;
    StackId created;
    StackId destroyed;
  };

  template <typename... Needed>
  const Request* FirstNeeding(const Needed&... needed);

  static inline Checker* of_process = nullptr;

  std::deque<DeadAh> dead_ahs_;
};

// For code that runs only in a checked run.
inline Checker& TheChecker() { return *Checker::OfProcess(); }

}  // namespace urxe::check
