#include "tests/fuzz/zones.h"

#include <sanitizer/asan_interface.h>

#include <cstring>

#include "tests/fuzz/arena.h"

namespace urxe::fuzz {
namespace {

constexpr int kCanary = 0xca;
constexpr uint32_t kLocalWrite = kabi::kAccessLocalWrite;
constexpr uint32_t kChanges = kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic;
constexpr uint32_t kFlushes = kabi::kAccessFlushGlobal | kabi::kAccessFlushPersistent;
constexpr uint32_t kThroughWindow = kChanges | kabi::kAccessRemoteRead;
constexpr uint32_t kAll = kLocalWrite | kThroughWindow | kFlushes;

void* At(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace

Zones::Zones(Verbs& verbs, uint32_t pd) {
  uint64_t next = arena::kStart;
  // Returns the MR's handle. `skew` is its distance from an aligned address.
  const auto add = [&](uint32_t domain, uint64_t skew, uint64_t size, uint32_t access,
                       uint64_t shift = 0) {
    const uint64_t start = (next + 256) / 8 * 8 + skew;
    next = start + size;
    const auto mr = verbs.Register(domain, start, size, start + shift, access);
    const uint64_t iova = (access & kabi::kAccessZeroBased) != 0 ? 0 : start + shift;
    zones_.push_back({start, size, iova, domain == pd ? access : 0, mr.rkey});
    return mr.mr_handle;
  };
  add(pd, 0, 9003, kAll | kabi::kAccessUnordered, /*shift=*/uint64_t{7} << 44);
  add(pd, 0, 9000, kLocalWrite);
  add(pd, 0, 2000, kLocalWrite | kabi::kAccessMwBind);
  for (const uint8_t type : {1, 2}) {
    const uint64_t start = zones_[kBeneathWindows].start + 800 * type - 697;
    const auto window = verbs.Do<ib_uverbs_alloc_mw_resp>(
        IB_USER_VERBS_CMD_ALLOC_MW, ib_uverbs_alloc_mw{.pd_handle = pd, .mw_type = type});
    zones_.push_back({start, 600, start, kThroughWindow, window.rkey, /*is_window=*/true});
  }
  add(verbs.AllocatePd(), 0, 600, kAll);
  verbs.Do<char>(IB_USER_VERBS_CMD_DEREG_MR, ib_uverbs_dereg_mr{add(pd, 0, 600, kAll)});
  zones_[kDeregistered].access = 0;
  add(pd, 3, 777, kLocalWrite | kabi::kAccessRemoteWrite | kabi::kAccessFlushGlobal);
  add(pd, 5, 777, kabi::kAccessRemoteRead);
  add(pd, 4, 27, kLocalWrite | kabi::kAccessRemoteAtomic);
  add(pd, 1, 1, kAll);
  add(pd, 0, 600, kAll | kabi::kAccessZeroBased);
  // It ends with the last address that there is.
  next = (next + 8192) / 4096 * 4096 - 256 - 600;
  add(pd, 0, 600, kAll, /*shift=*/-(next + 256 + 600));
  // Only its first half is there.
  next = arena::kEnd - 256 - 600;
  add(pd, 0, 1200, kAll | kabi::kAccessOnDemand);

  std::memset(At(arena::kStart), kCanary, arena::kSize);
  ASAN_POISON_MEMORY_REGION(At(arena::kStart), arena::kSize);
  Open(zones_[kLocal], /*for_writing=*/true);
}

Zones::~Zones() {
  static const Data canary(arena::kSize, std::byte{kCanary});
  ASAN_UNPOISON_MEMORY_REGION(At(arena::kStart), arena::kSize);
  for (const Zone& zone : zones_) {
    const size_t size = std::min(zone.size, arena::kEnd - zone.start);
    if (!zone.may_change || std::memcmp(At(zone.start), canary.data(), size) == 0) continue;
    Count(&zone == &Local() ? "local MRs changed"
          : zone.is_window  ? "windows changed"
                            : "remote MRs changed");
    std::memset(At(zone.start), kCanary, size);
  }
  if (std::memcmp(At(arena::kStart), canary.data(), canary.size()) == 0) return;
  Fail(fmt::format("a canary is dead: the byte at {} was changed, and no MR permits that",
                   static_cast<void*>(&*std::ranges::mismatch(arena::Bytes(), canary).in1)));
}

void Zones::Open(Zone& zone, bool for_writing) {
  ASAN_UNPOISON_MEMORY_REGION(At(zone.start), zone.size);
  zone.may_change |= for_writing;
}

void Zones::Admit(uint32_t key, uint32_t access) {
  for (Zone& zone : zones_) {
    if (zone.key == key && (zone.access & access) != 0) Open(zone, (access & kChanges) != 0);
  }
}

void Zones::AdmitAll() {
  for (Zone& zone : zones_) {
    if (zone.access != 0) Open(zone, (zone.access & kLocalWrite) != 0);
  }
}

uint64_t Zones::PickAddress(Input& input, const Zone& zone, uint64_t length) {
  const uint64_t room = zone.size - std::min(length, zone.size);
  const uint64_t inside = (input.Below(room + 1) + zone.start) / 8 * 8 - zone.start;
  return input.Near(zone.iova + input.Pick<uint64_t>({0, room, inside}));
}

rxe_sge Zones::PickSge(Input& input, uint32_t length) const {
  const Zone& zone = zones_[input.Rarely() ? kFirstWindow + input.Below(4) : kLocal];
  return {PickAddress(input, zone, length), input.Near(length), zone.key};
}

}  // namespace urxe::fuzz
