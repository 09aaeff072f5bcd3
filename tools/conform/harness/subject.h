// The device under test, as far as the harness adapts to it.
//
// By default it is the first device and has everything. `urxe conform` fills it in from a survey.
#pragma once

#include <bitset>
#include <chrono>
#include <cstdint>

#include <infiniband/verbs.h>

namespace urxe::test {

inline constexpr uint8_t kPort = 1;
inline constexpr uint8_t kGidIndex = 1;  // The first IPv4 address, on kernel rxe as on urxe.

inline constexpr uint32_t kInlineBytes = 32;  // What Ability::kInline stands for.

// Each may depend on those before it.
enum class Ability {
  kIpv4,
  kOrderedMemory,
  kAtomicAccess,
  kRc,
  kUc,
  kUd,
  kSrq,
  kSrqResize,
  kXrc,
  kEmptyReceive,
  kSendFlags,
  kQueryQp,
  kSqd,
  kInline,
  kWrApi,
  kWrite,
  kRead,
  kImmediate,
  kAtomics,
  kAtomicWrite,
  kFlushGlobal,
  kFlushPersistent,
  kPersistentMemory,
  kFlush,
  kWindowType1,
  kWindowType2,
  kInvalidate,
  kMulticast,
  kOdp,
  kImplicitOdp,
  kAdvice,
  kZeroBased,
  kReregistration,
  kDeviceMemory,
  kImport,
  kParentDomains,
  kResizeCq,
  kExtendedCq,
  kIgnoreOverrun,
  kTimestamps,
  kWallClock,
  kConnectionManager,
  kCount,
};

struct Subject {
  bool Has(Ability ability) const { return !lacking[static_cast<size_t>(ability)]; }
  void Set(Ability ability, bool has) { lacking[static_cast<size_t>(ability)] = !has; }

  int device = 0;  // In ibv_get_device_list.
  uint8_t gid_index = kGidIndex;
  // What a QP gets unless the test says otherwise.
  ibv_qp_cap capacity = {.max_send_wr = 64,
                         .max_recv_wr = 64,
                         .max_send_sge = 4,
                         .max_recv_sge = 4,
                         .max_inline_data = 64};
  uint8_t rd_atomic = 4;
  ibv_mtu mtu = IBV_MTU_1024;
  // How long a wait lasts before it fails.
  std::chrono::milliseconds wait_limit = std::chrono::seconds(60);

  std::bitset<static_cast<size_t>(Ability::kCount)> lacking;
  // Ends the test. Without it, a test gets to see the device refuse what it lacks.
  void (*on_lack)(Ability) = nullptr;
};

inline Subject subject;

// The harness calls this for all that it uses. A test does for the verbs that it calls itself.
inline void Needs(Ability ability) {
  if (!subject.Has(ability) && subject.on_lack != nullptr) subject.on_lack(ability);
}

}  // namespace urxe::test
