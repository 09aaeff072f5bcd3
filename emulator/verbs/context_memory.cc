// A context's regions, windows and device memory.

#include <sys/resource.h>
#include <sys/stat.h>

#include <bit>

#include <linux/capability.h>

#include "emulator/journal/journal.h"
#include "emulator/os/privilege.h"
#include "emulator/profile/names.h"
#include "emulator/verbs/checks.h"
#include "emulator/verbs/context.h"

namespace urxe::verbs {

// `released` bytes are about to be unpinned.
Result<> Context::CheckPinning(const memory::Region& region, uint64_t released) const {
  rlimit limit{};
  const Quirks& quirks = GetProfile().quirks;
  if (!(quirks.memlock_limit || quirks.lowered_memlock_limit) || region.PinnedPages().size == 0 ||
      getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
    return {};
  // Hosts with RDMA raise the limit and CI runners do not, so the one that a run inherits says
  // nothing about the program.
  if (!quirks.memlock_limit && (limit.rlim_cur >= owner_.device.Run().memlock_limit ||
                                (HasPrivilege(CAP_IPC_LOCK) && InInitialUserNamespace())))
    return {};
  if (limit.rlim_cur == 0) return Refuse(EPERM, "`ulimit -l` is 0, so no page can be pinned");
  const uint64_t pinned = MemoryRegion::PinnedBytesOfAll() - released + region.PinnedPages().size;
  if (pinned > limit.rlim_cur)
    return Refuse(ENOMEM, "{} KiB of registered pages exceed `ulimit -l` {}", pinned / 1024,
                  limit.rlim_cur / 1024);
  return {};
}

void Context::NoteUseOf(const memory::Region& region) const {
  if (journal::Journal* journal = journal::Journal::OfProcess()) journal->ForgetMappings();
  Used().Note(NeededForAccess(region.access));
  if (!region.Has(kabi::kAccessUnordered)) Used().Defy(&Quirks::unordered_only);
  if (region.Has(kabi::kAccessRemoteAtomic | kabi::kAccessMwBind))
    Used().Defy(&Quirks::no_atomic_or_bind_access);
  if (region.IsImplicit()) return Used().Note(Capability::kImplicitOdp);
  Used().Reach(&Profile::max_mr_size, region.memory.size);
}

Result<Created<MemoryRegion>> Context::Register(uint32_t domain_handle,
                                                const memory::Region& region,
                                                std::shared_ptr<DeviceMemory> backing) {
  auto domain = objects_.Get<ProtectionDomain>(domain_handle);
  if (!domain) return Pass(domain);
  if (auto pinnable = backing ? Result<>() : CheckPinning(region, 0); !pinnable)
    return Pass(pinnable);
  auto share = owner_.device.regions.Take();
  if (!share) return Pass(share);
  if (!backing) NoteUseOf(region);
  const auto created = AddObject<MemoryRegion>(owner_.device, std::move(*share), std::move(*domain),
                                               region, std::move(backing));
  return WithRecord(created, created.object->Record());
}

Result<memory::Region> Context::PlanChange(const ib_uverbs_rereg_mr& request) const {
  if (auto able = Use(Capability::kReregMr); !able) return Pass(able);
  if (request.flags == 0) return Refuse(EINVAL, "the flags ask for no change");
  if ((request.flags & ~(kabi::kReregTranslation | kabi::kReregDomain | kabi::kReregAccess)) != 0) {
    return Refuse(EOPNOTSUPP, "the device lacks the flags {:#x}", request.flags);
  }
  auto mr = objects_.Get<MemoryRegion>(request.mr_handle);
  if (!mr) return Pass(mr);
  if ((*mr)->IsOfDeviceMemory())
    return Refuse(EINVAL, "the MR is of device memory, or of a dma-buf");
  memory::Region region = (*mr)->Extent();
  if ((request.flags & kabi::kReregAccess) != 0) region.access = request.access_flags;
  // Pages that were pinned only for reading are pinned again.
  if ((request.flags & kabi::kReregTranslation) != 0 ||
      (region.IsWritable() && !(*mr)->Extent().IsWritable()))
    region.pin = memory::PinId::kNone;
  if ((request.flags & kabi::kReregTranslation) != 0) {
    region.memory = {request.start, request.length};
    region.iova = request.hca_va;
  }
  return region;
}

Result<const MemoryRegion*> Context::Change(const ib_uverbs_rereg_mr& request,
                                            const memory::Region& region) {
  auto mr = objects_.Get<MemoryRegion>(request.mr_handle);
  if (!mr) return Pass(mr);
  if (auto idle = (*mr)->CheckIdle(); !idle) return Pass(idle);
  Result<std::shared_ptr<ProtectionDomain>> domain;
  if ((request.flags & kabi::kReregDomain) != 0)
    domain = objects_.Get<ProtectionDomain>(request.pd_handle);
  if (!domain) return Pass(domain);
  if (auto pinnable = CheckPinning(region, (*mr)->PinnedBytes()); !pinnable) return Pass(pinnable);
  NoteUseOf(region);
  constexpr uint32_t kChangedInPlace = kabi::kAccessLocalWrite | kabi::kAccessRemoteWrite |
                                       kabi::kAccessRemoteRead | kabi::kAccessRemoteAtomic;
  const bool in_place = (request.flags & kabi::kReregTranslation) == 0 &&
                        ((region.access ^ (*mr)->Extent().access) & ~kChangedInPlace) == 0;
  (*mr)->Change(region, std::move(*domain), GetProfile().quirks.rereg_changes_keys && !in_place);
  return mr->get();
}

Result<Created<MemoryWindow>> Context::AllocateWindow(uint32_t domain_handle,
                                                      kabi::WindowType type) {
  if (auto able = Use(Capability::kWindows); !able) return Pass(able);
  if (type != kabi::WindowType::kOne && type != kabi::WindowType::kTwo) {
    return Refuse(EINVAL, "there are no windows of type {}", static_cast<int>(type));
  }
  auto domain = objects_.Get<ProtectionDomain>(domain_handle);
  if (!domain) return Pass(domain);
  auto share = owner_.device.windows.Take();
  if (!share) return Pass(share);
  // Work requests bind and invalidate it, in the table of keys that all shards read.
  owner_.process.GetShards().Merge();
  return WithRecord(AddObject<MemoryWindow>(owner_.device, std::move(*share), *domain, type),
                    registry::PdUserRecord{(*domain)->Id()});
}

Result<uint32_t> Context::AllocateDeviceMemory(uint64_t length, uint32_t log_alignment,
                                               const std::function<Result<Mapping>(size_t)>& map) {
  if (auto able = Use(Capability::kDeviceMemory); !able) return Pass(able);
  const uint32_t most = GetProfile().max_dm_size;
  if (length == 0 || length > most)
    return Refuse(EINVAL, "length {} is not between 1 and max_dm_size {}", length, most);
  if (auto fits = AtMost("log_align_req", log_alignment, std::bit_width(most) - 1); !fits)
    return Pass(fits);
  auto share = owner_.device.device_memory.Take(length);
  if (!share) return Pass(share);
  auto pages = map(length);
  if (!pages) return Pass(pages);
  return AddObject<DeviceMemory>(std::move(*share), std::move(*pages)).handle;
}

Result<Created<MemoryRegion>> Context::RegisterDeviceMemory(uint32_t domain_handle,
                                                            uint32_t memory_handle, uint64_t offset,
                                                            uint64_t length, uint32_t access) {
  auto backing = objects_.Get<DeviceMemory>(memory_handle);
  if (!backing) return Pass(backing);
  if ((access & (kabi::kAccessZeroBased | kabi::kAccessOnDemand)) != kabi::kAccessZeroBased) {
    return Refuse(EINVAL, "device memory needs IBV_ACCESS_ZERO_BASED, and is not paged on demand");
  }
  if (auto allowed = memory::CheckAccess(access & ~kabi::kAccessZeroBased, GetProfile()); !allowed)
    return Pass(allowed);
  const std::optional<memory::UserRange> part = (*backing)->Part(offset, length);
  if (!part)
    return Refuse(EINVAL, "{} bytes at offset {} are no part of the device memory", length, offset);
  return Register(domain_handle, {.memory = *part, .access = access}, std::move(*backing));
}

Result<Created<MemoryRegion>> Context::RegisterDmaBuf(uint32_t domain_handle, int fd,
                                                      uint64_t offset, uint64_t length,
                                                      uint64_t iova, uint32_t access) {
  if (auto able = Use(Capability::kDmaBuf); !able) return Pass(able);
  constexpr uint32_t kTaken = kabi::kAccessLocalWrite | kabi::kAccessRemoteRead |
                              kabi::kAccessRemoteWrite | kabi::kAccessRemoteAtomic |
                              memory::kRelaxedAccess;
  if (const uint32_t others = access & ~kTaken)
    return Refuse(EINVAL, "a dma-buf does not take {}", AccessNames(others));
  if (auto allowed = memory::CheckAccess(access, GetProfile()); !allowed) return Pass(allowed);
  const uint64_t in_page = offset % PageSize();
  if (iova % PageSize() != in_page || iova + length < iova) {
    return Refuse(EINVAL, "iova {:#x} and offset {:#x} differ in their offset within a page", iova,
                  offset);
  }
  struct stat file {};
  if (fstat(fd, &file) != 0) return Cannot("use the dma-buf's descriptor");
  const auto size = static_cast<uint64_t>(file.st_size);
  if (length == 0 || offset > size || length > size - offset)
    return Refuse(EINVAL, "{} bytes at offset {} are no part of its {}", length, offset, size);
  if (auto fits = AtMost("length", length, GetProfile().max_mr_size); !fits) return Pass(fits);

  memory::Region region{.iova = iova, .access = access};
  const auto start = static_cast<off_t>(offset - in_page);
  auto pages = region.IsWritable() ? Mapping::Shared(fd, start, in_page + length)
                                   : Mapping::View(fd, in_page + length, start);
  if (!pages) return Refuse(EINVAL, "the descriptor is no dma-buf: {}", pages.error().cause);
  auto backing = std::make_shared<DeviceMemory>(nullptr, std::move(*pages));
  region.memory = backing->Part(in_page, length).value_or(memory::UserRange{});
  return Register(domain_handle, region, std::move(backing));
}

Result<std::vector<memory::UserRange>> Context::Advised(uint32_t domain_handle,
                                                        std::span<const ib_uverbs_sge> sges,
                                                        bool for_writing) const {
  auto domain = objects_.Get<ProtectionDomain>(domain_handle);
  if (!domain) return Pass(domain);
  std::vector<memory::UserRange> ranges;
  for (const ib_uverbs_sge& sge : sges) {
    const memory::Region* region = owner_.device.keys.RegionOf(memory::Key{sge.lkey});
    if (region == nullptr) return Refuse(ENOENT, "no MR has the key {:#x}", sge.lkey);
    if (region->domain != (*domain)->Identity())
      return Refuse(EPERM, "MR {:#x} is in another PD", sge.lkey);
    if (!region->Has(kabi::kAccessOnDemand))
      return Refuse(EINVAL, "MR {:#x} lacks IBV_ACCESS_ON_DEMAND", sge.lkey);
    if (for_writing && !region->Has(kabi::kAccessLocalWrite))
      return Refuse(EPERM, "MR {:#x} lacks IBV_ACCESS_LOCAL_WRITE", sge.lkey);
    if (!region->Covers(sge.addr, sge.length)) {
      return Refuse(EFAULT, "{} bytes at {:#x} are outside MR {:#x}", sge.length, sge.addr,
                    sge.lkey);
    }
    if (sge.length != 0) ranges.push_back(region->BytesAt(sge.addr, sge.length).origin);
  }
  return ranges;
}

}  // namespace urxe::verbs
