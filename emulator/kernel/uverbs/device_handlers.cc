// The handlers for contexts, queries, domains and address handles.

#include <cstring>

#include "emulator/kernel/uverbs/data_path.h"
#include "emulator/kernel/uverbs/handlers.h"
#include "emulator/run/gid_table.h"
#include "emulator/verbs/checks.h"

namespace urxe::kernel::uverbs {
namespace {

// Whether the caller is our provider.
Result<bool> Greet(Call& call) {
  if (call.session.vendor) return call.session.vendor->Greet(call).map([] { return false; });
  const uint32_t version = memory::Padded<kabi::GetContextCommand>(call.driver_request).version;
  if (version != 0 && version != kabi::kUrxeAbiVersion)
    return Refuse(EINVAL, "the provider is of another version of urxe");
  return call.RespondAsDriver(kabi::GetContextResponse{&kDataPath}).map([&] {
    return version != 0;
  });
}

Capabilities UnreachableFor(const Session& session, bool our_provider) {
  return our_provider || session.vendor
             ? Capabilities()
             : Capability::kXrc | Capability::kDeviceMemory | Capability::kTimestamps |
                   Capability::kModifyCq | Capability::kDmaBuf;
}

kabi::Handle AsHandle(uint32_t handle) { return {handle}; }

}  // namespace

Result<> StartContext(Call& call) {
  Session& session = call.session;
  auto ours = Greet(call);
  if (!ours) return Pass(ours);
  auto context = call.Unlocked([&] {
    return std::make_unique<verbs::Context>(verbs::DeviceRef{session.process, session.device},
                                            UnreachableFor(session, *ours));
  });
  if (session.context) {
    return call.Unlocked([&] {
      context.reset();
      return Refuse(EINVAL, "the descriptor has a context already");
    });
  }
  session.context = std::move(context);
  session.own_provider = *ours;
  return {};
}

Result<> JoinContext(Call& call) {
  if (call.session.vendor) return call.session.vendor->Describe(call);
  auto ours = Greet(call);
  if (!ours) return Pass(ours);
  if (*ours && !call.session.own_provider)
    return Refuse(EINVAL, "another provider made the context");
  return {};
}

Result<int> OpenAsyncEvents(Call& call) {
  auto events = process::EventQueue::Create(EventFile::Kind::kAsync);
  if (!events) return Pass(events);
  call.Context().SendPortEventsTo(*events);
  auto fd = call.OpenEvents(*events);
  if (fd && !call.session.async_events) call.session.async_events = *events;
  return fd;
}

Result<ib_uverbs_get_context_resp> GetContext(Call& call,
                                              const ib_uverbs_get_context& /*request*/) {
  return StartContext(call).and_then([&] { return OpenAsyncEvents(call); }).map([&](int fd) {
    return ib_uverbs_get_context_resp{static_cast<uint32_t>(fd),
                                      call.Context().GetProfile().num_comp_vectors};
  });
}

Result<ib_uverbs_query_device_resp> QueryDevice(Call& call,
                                                const ib_uverbs_query_device& /*request*/) {
  return call.session.device.Describe(call.Context().GetProfile()).base;
}

Result<ib_uverbs_ex_query_device_resp> QueryDeviceEx(Call& call,
                                                     const ib_uverbs_ex_query_device& request) {
  if (request.comp_mask != 0 || request.reserved != 0) return Refuse(EINVAL, "comp_mask is not 0");
  return call.session.device.Describe(call.Context().GetProfile());
}

Result<ib_uverbs_query_port_resp> QueryPort(Call& call, const ib_uverbs_query_port& request) {
  return call.session.device.QueryPort(request.port_num);
}

Result<ib_uverbs_gid_entry> QueryGid(Call& call, uint64_t port_number, uint64_t index) {
  const Profile& profile = call.session.device.GetProfile();
  if (auto valid = call.session.device.State().CheckPort(port_number); !valid) return Pass(valid);
  const run::PortState& port = call.session.device.Port(port_number);
  if (auto valid = verbs::AtMost("the GID index", index, profile.gid_tbl_len - 1); !valid)
    return Pass(valid);
  const auto [gid, version_1] = run::GidAt(port, profile, index);
  // Programs walk the whole table.
  call.expects_refusal = true;
  if (gid.IsUnspecified()) return Refuse(ENODATA, "the entry is empty");
  ib_uverbs_gid_entry entry{
      .gid_index = static_cast<uint32_t>(index),
      .port_num = port.number,
      .gid_type = version_1 ? IB_UVERBS_GID_TYPE_ROCE_V1 : IB_UVERBS_GID_TYPE_ROCE_V2,
      .netdev_ifindex = static_cast<uint32_t>(port.netdev_index)};
  if (port.infiniband) {
    entry.gid_type = IB_UVERBS_GID_TYPE_IB;
    entry.netdev_ifindex = 0;
  }
  std::memcpy(entry.gid, gid.bytes.data(), gid.bytes.size());
  return entry;
}

Result<ib_uverbs_alloc_pd_resp> AllocPd(Call& call, const ib_uverbs_alloc_pd& /*request*/) {
  return call.Context().AllocateDomain().and_then([&](uint32_t handle) {
    const auto& vendor = call.session.vendor;
    return (vendor ? vendor->AnnouncePd(call, handle) : Result<>()).map([&] {
      return ib_uverbs_alloc_pd_resp{handle};
    });
  });
}

Result<kabi::Handle> AllocThreadDomain(Call& call, const kabi::AllocThreadDomain& request) {
  return call.Context().AllocateThreadDomain(request).map(AsHandle);
}

Result<kabi::Handle> AllocParentDomain(Call& call, const kabi::AllocParentDomain& request) {
  return call.Context().AllocateParentDomain(request).map(AsHandle);
}

Result<> FindDomain(Call& call, const kabi::Handle& request) {
  return call.Context().Objects().Get<verbs::ProtectionDomain>(request.handle).map([](const auto&) {
  });
}

Result<ib_uverbs_open_xrcd_resp> OpenXrcd(Call& call, const ib_uverbs_open_xrcd& request) {
  return call.Context()
      .OpenXrcDomain(static_cast<int>(request.fd), static_cast<int>(request.oflags))
      .map([](uint32_t handle) { return ib_uverbs_open_xrcd_resp{handle}; });
}

Result<ib_uverbs_create_ah_resp> CreateAh(Call& call, const ib_uverbs_create_ah& request) {
  const ib_uverbs_global_route& route = request.attr.grh;
  ib_uverbs_qp_dest path{.dlid = request.attr.dlid,
                         .sgid_index = route.sgid_index,
                         .hop_limit = route.hop_limit,
                         .traffic_class = route.traffic_class,
                         .sl = request.attr.sl,
                         .is_global = request.attr.is_global,
                         .port_num = request.attr.port_num};
  std::ranges::copy(route.dgid, path.dgid);
  auto created = call.Context().CreateAh(request.pd_handle, path);
  if (!created) return Pass(created);
  if (call.session.vendor) return ib_uverbs_create_ah_resp{created->handle};
  // Before rdma-core 38, the stock provider has no room for the number, and posts the whole
  // address.
  return call.RespondAsDriver(rxe_create_ah_resp{created->object->Number()}).map([&] {
    return ib_uverbs_create_ah_resp{created->handle};
  });
}

}  // namespace urxe::kernel::uverbs
