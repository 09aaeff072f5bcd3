// A context, its domains and its address handles.

#include "emulator/verbs/context.h"

namespace urxe::verbs {

Context::Context(DeviceRef owner, Capabilities unreachable)
    : owner_(owner), profile_(owner.device.GetProfile()) {
  profile_.Remove(unreachable);
  const process::ProcessLock::Held held(owner_.process.Lock());
  listing_ = owner_.process.List(owner_.device, registry::ContextRecord{});
  owner_.process.Opened(*this);
  Used().opened = true;
}

Context::~Context() {
  process::Shards::Engines engines;
  const process::ProcessLock::Held held(owner_.process.Lock());
  objects_.Clear();
  listing_ = {};
  device_events_.reset();
  engines = owner_.process.Closed(*this);
}

void Context::CheckDevice() {
  for (const auto& [serial, known] : owner_.device.xrc_domains) {
    if (const auto domain = known.lock()) domain->Refresh();
  }
  if (!IsDead() || std::exchange(death_reported_, true)) return;
  owner_.device.Explain(
      {}, owner_.device.State().removed
              ? "the device has been removed (DEVICE_FATAL): `urxe ctl remove` says so"
              : "the device has failed (DEVICE_FATAL): `urxe ctl fatal` says so");
  if (device_events_) device_events_->Raise(kabi::AsyncEvent::kDeviceFatal);
  for (const uint32_t handle : objects_.HandlesOf(ObjectKind::kQp)) {
    (*objects_.Get<QpHandle>(handle))
        ->Qp()
        .Modify(
            {.attr_mask = kabi::kQpState, .qp_state = static_cast<uint8_t>(kabi::QpState::kError)});
  }
}

Result<> Context::Use(Capabilities wanted) const {
  return GetProfile().Require(wanted).map([&] { Used().Note(wanted); });
}

Result<uint32_t> Context::AllocateDomain() {
  auto share = owner_.device.domains.Take();
  if (!share) return Pass(share);
  return WithRecord(AddObject<ProtectionDomain>(std::move(*share)),
                    registry::PdRecord{listing_.Id()})
      .handle;
}

Result<uint32_t> Context::AllocateThreadDomain(const kabi::AllocThreadDomain& request) {
  if (auto able = Use(Capability::kParentDomains); !able) return Pass(able);
  if (request.comp_mask != 0) return Refuse(EINVAL, "comp_mask is not 0");
  return AddObject<ThreadDomain>().handle;
}

Result<uint32_t> Context::AllocateParentDomain(const kabi::AllocParentDomain& request) {
  if (auto able = Use(Capability::kParentDomains); !able) return Pass(able);
  if ((request.comp_mask & ~kabi::kParentDomainInitKnown) != 0)
    return Refuse(EINVAL, "comp_mask {:#x} has unknown bits", request.comp_mask);
  auto base = objects_.Get<ProtectionDomain>(request.pd_handle);
  if (!base || (*base)->IsParent()) return Refuse(EINVAL, "it needs a plain PD of its own context");
  std::shared_ptr<ThreadDomain> threads =
      objects_.Get<ThreadDomain>(request.td_handle).value_or(nullptr);
  if (!threads && request.td_handle != kabi::kNoHandle)
    return Refuse(EINVAL, "the thread domain is of another context");
  return AddObject<ProtectionDomain>(std::move(*base), std::move(threads)).handle;
}

Result<uint32_t> Context::OpenXrcDomain(int fd, int open_flags) {
  if (auto able = Use(Capability::kXrc); !able) return Pass(able);
  return XrcDomain::Open(owner_, fd, open_flags).map([&](std::shared_ptr<XrcDomain> domain) {
    return AddObject<XrcdHandle>(std::move(domain)).handle;
  });
}

Result<Created<AddressHandle>> Context::CreateAh(uint32_t domain_handle,
                                                 const ib_uverbs_qp_dest& vector) {
  if (auto able = Use(Capability::kUd); !able) return Pass(able);
  auto path = PathOf(vector, owner_.device);
  if (!path) return Pass(path);
  // For a single peer the kernel takes the route's limit instead, and so do we.
  if (path->route.destination.IsMulticast()) path->route.hop_limit = vector.hop_limit;
  auto domain = objects_.Get<ProtectionDomain>(domain_handle);
  if (!domain) return Pass(domain);
  auto share = owner_.device.destinations.Take();
  if (!share) return Pass(share);
  Used().Reach(&Profile::gid_tbl_len, vector.is_global != 0 ? vector.sgid_index + 1 : 1);
  return WithRecord(AddObject<AddressHandle>(owner_.device, std::move(*share), *domain, *path),
                    registry::PdUserRecord{(*domain)->Id()});
}

}  // namespace urxe::verbs
