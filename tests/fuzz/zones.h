#pragma once

#include <cstdint>
#include <vector>

#include "tests/fuzz/verbs.h"

namespace urxe::fuzz {

// MRs and windows of every kind, in the arena, and the proof that no access strays.
//
// All of the arena is a canary, and poisoned. A zone is opened only when its own key is about to be
// used for something that it permits. So ASan reports a stray read or write as it happens, and the
// destructor reports a stray write to the byte.
class Zones {
 public:
  struct Zone {
    uint64_t start;
    uint64_t size;
    uint64_t iova;
    uint32_t access;  // That our QPs have to it.
    uint32_t key;
    bool is_window = false;
    bool may_change = false;
  };

  Zones(Verbs& verbs, uint32_t pd);
  Zones(const Zones&) = delete;
  ~Zones();

  // A packet is about to use the key, for an operation that needs one of these rights.
  void Admit(uint32_t key, uint32_t access);
  // For work requests that may name any key.
  void AdmitAll();

  // Mostly inside a zone, and often at one of its ends.
  static uint64_t PickAddress(Input& input, const Zone& zone, uint64_t length);
  const Zone& Pick(Input& input) const { return input.Among(zones_); }
  // Mostly of the local zone, which is always open and which no peer may reach.
  rxe_sge PickSge(Input& input, uint32_t length) const;
  const Zone& Local() const { return zones_[kLocal]; }
  const Zone& PickWindow(Input& input) const { return zones_[kFirstWindow + input.Below(2)]; }
  uint32_t KeyBeneathWindows() const { return zones_[kBeneathWindows].key; }

 private:
  enum { kLocal = 1, kBeneathWindows, kFirstWindow, kOtherPd = 5, kDeregistered };

  static void Open(Zone& zone, bool for_writing);

  std::vector<Zone> zones_;
};

}  // namespace urxe::fuzz
