#include "tools/conform/capabilities.h"

#include <stdexcept>
#include <system_error>

#include "tools/conform/case.h"
#include "tools/conform/harness/cm.h"

namespace urxe::conform {
namespace {

using enum Ability;
using Attributes = ibv_device_attr_ex;

constexpr int kBindAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;

// A QP that asks for nothing that the device might lack, and for ibv_wr_* only with `operations`.
Options Plain(ibv_qp_type type = IBV_QPT_RC, uint64_t operations = 0) {
  return {.type = type, .capacity = {4, 4, 1, 1, 0}, .operations = operations};
}

Options OfAnyTransport() { return Plain(subject.Has(kRc) ? IBV_QPT_RC : IBV_QPT_UD); }

void AwaitSuccess(const Endpoint& endpoint) {
  const ibv_wc_status status = endpoint.NextCompletion().status;
  if (status == IBV_WC_SUCCESS) return;
  throw std::runtime_error(std::string("the request was accepted, and then completed with \"") +
                           ibv_wc_status_str(status) + "\"");
}

void Perform(Pair pair, Request request, int access = kReadWrite) {
  const Region local = pair.client.Register(8);
  const Region remote = pair.server.Register(kPage, access);
  pair.server.Receive(remote);
  request.local = {local};
  request.remote = remote;
  request.flags |= IBV_SEND_SIGNALED;
  pair.client.Post(request);
  AwaitSuccess(pair.client);
}

void Perform(const Options& options, const Request& request) {
  Perform(ConnectedPair(options), request);
}

void RegisterAPage(int access) { const Region region(Pd(), Mapping(kPage), access); }

void UseSrq() {
  Options server = OfAnyTransport();
  server.srq = Srq();
  Perform(ConnectedPair(OfAnyTransport(), server), {IBV_WR_SEND});
}

void UseEmptyReceive() {
  CheckError(ConnectedPair(OfAnyTransport()).server.TryReceive({}), "ibv_post_recv");
}

void UseSendFlags() {
  Pair pair = ConnectedPair(OfAnyTransport());
  const Region inbox = pair.server.Register(kPage);
  pair.server.Receive(inbox);
  pair.client.Post({.opcode = IBV_WR_SEND, .flags = IBV_SEND_SOLICITED});
  AwaitSuccess(pair.server);
}

void UseSqd() { ConnectedPair(OfAnyTransport()).client.MoveTo(IBV_QPS_SQD); }

void UseInline() {
  Options options = OfAnyTransport();
  options.capacity.max_inline_data = kInlineBytes;
  Perform(options, {.opcode = IBV_WR_SEND, .flags = IBV_SEND_INLINE});
}

void UseWrApi() {
  Options options = OfAnyTransport();
  options.api = Api::kWr;
  options.operations = IBV_QP_EX_WITH_SEND;
  Perform(options, {IBV_WR_SEND});
}

void UsePersistentFlag() {
  subject.Set(kPersistentMemory, true);
  const Attempt attempt = Attempt::Of([] { RegisterAPage(IBV_ACCESS_FLUSH_PERSISTENT); });
  // The device has the flag, but this is no persistent memory.
  if (attempt.refusal == EINVAL && Device().Has(kCanFlushPersistent)) return;
  CheckError(attempt.refusal, "ibv_reg_mr");
}

void UsePersistentMemory() {
  Needs(kFlushPersistent);
  RegisterAPage(IBV_ACCESS_FLUSH_PERSISTENT);
}

void UseFlush() {
  const bool global = subject.Has(kFlushGlobal);
  Perform(
      ConnectedPair(Plain(IBV_QPT_RC, IBV_QP_EX_WITH_FLUSH)),
      {.opcode = IBV_WR_FLUSH, .placement = static_cast<uint8_t>(global ? IBV_FLUSH_GLOBAL : 0)},
      kReadWrite | (global ? IBV_ACCESS_FLUSH_GLOBAL : 0));
}

Owned<ibv_mw> AllocateWindow(const Pd& pd, ibv_mw_type type) {
  return Owned<ibv_mw>(CheckCreated(ibv_alloc_mw(pd.get(), type), "ibv_alloc_mw"));
}

void UseInvalidate() {
  Needs(kWindowType2);
  Pair pair = ConnectedPair(Plain());
  Endpoint& owner = pair.client;
  const Region region = owner.Register(kPage, kBindAccess);
  const Owned<ibv_mw> window = AllocateWindow(owner.pd(), IBV_MW_TYPE_2);
  const Slice key = {.rkey = ibv_inc_rkey(window->rkey)};
  owner.Post({.opcode = IBV_WR_BIND_MW,
              .remote = key,
              .window = window.get(),
              .binding = {region.mr(), region.address, region.size, IBV_ACCESS_REMOTE_READ}});
  AwaitSuccess(owner);
  owner.Post({.opcode = IBV_WR_LOCAL_INV, .remote = key});
  AwaitSuccess(owner);
}

void UseMulticast() {
  Needs(kIpv4);
  const Endpoint member(Plain(IBV_QPT_UD));
  const ibv_gid group = GidOf("::ffff:239.47.91.5");
  CheckError(member.TryAttach(group), "ibv_attach_mcast");
  CheckError(member.TryDetach(group), "ibv_detach_mcast");
}

void UseImplicitOdp() {
  CheckError(CreationError(RegisterMemory(Pd().get(), nullptr, SIZE_MAX, kOnDemand)), "ibv_reg_mr");
}

void UseAdvice() {
  const Pd pd;
  const Region region(pd, Mapping(kPage), kOnDemand);
  CheckError(Advise(pd, {region}), "ibv_advise_mr");
}

void UseReregistration() {
  const Pd pd;
  const Region region(pd, Mapping(kPage));
  Check(ibv_rereg_mr(region.mr(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
                     IBV_ACCESS_REMOTE_READ) == 0,
        "ibv_rereg_mr");
}

void UseDeviceMemory() {
  ibv_alloc_dm_attr attributes = {.length = 64};
  CheckError(CreationError(ibv_alloc_dm(Device().get(), &attributes)), "ibv_alloc_dm");
}

void UseParentDomain() {
  const Pd pd;
  const Pd parent(pd.device(), {.pd = pd.get()});
}

void MakeExtendedCq(uint64_t fields, uint32_t flags = 0) {
  const Cq cq(Device(), {.cqe = 1,
                         .wc_flags = fields,
                         .comp_mask = flags != 0 ? uint32_t{IBV_CQ_INIT_ATTR_MASK_FLAGS} : 0,
                         .flags = flags});
}

template <uint64_t any_of>
bool HasFlag(const Attributes& device) {
  return ((device.device_cap_flags_ex | device.orig_attr.device_cap_flags) & any_of) != 0;
}

template <uint64_t flag>
bool HasOdp(const Attributes& device) {
  return (device.odp_caps.general_caps & flag) != 0;
}

}  // namespace

const std::vector<Capability>& Capabilities() {
  // clang-format off
  static const std::vector<Capability> all = {
    {kOrderedMemory, "OrderedMemory", "registration without the ordering flags", "ibv_reg_mr(3)",
     [](const Attributes&) { return true; }, [] { RegisterAPage(kReadWrite); }},
    {kAtomicAccess, "AtomicAccess", "IBV_ACCESS_REMOTE_ATOMIC", "ibv_reg_mr(3)",
     nullptr, [] { RegisterAPage(kReadWrite); }, EINVAL},
    {kRc, "Rc", "RC", "ibv_create_qp(3)",
     nullptr, [] { Perform(Plain(IBV_QPT_RC), {IBV_WR_SEND}); }},
    {kUc, "Uc", "UC", "ibv_create_qp(3)",
     nullptr, [] { Perform(Plain(IBV_QPT_UC), {IBV_WR_SEND}); }},
    {kUd, "Ud", "UD", "ibv_create_qp(3)",
     nullptr, [] { Perform(Plain(IBV_QPT_UD), {IBV_WR_SEND}); }},
    {kSrq, "Srq", "SRQs", "ibv_query_device(3)",
     [](const Attributes& device) { return device.orig_attr.max_srq > 0; }, UseSrq},
    {kSrqResize, "SrqResize", "resizing of SRQs", "ibv_modify_srq(3)",
     HasFlag<IBV_DEVICE_SRQ_RESIZE>,
     [] { CheckError(Srq().TryModify({.max_wr = 200}, IBV_SRQ_MAX_WR), "ibv_modify_srq"); }, EINVAL},
    {kXrc, "Xrc", "XRC", "ibv_query_device(3)",
     HasFlag<IBV_DEVICE_XRC>, [] { Perform(XrcPair(Srq(Xrcd()), Plain()), {IBV_WR_SEND}); }},
    {kEmptyReceive, "EmptyReceive", "receives without an SGE", "ibv_post_recv(3)",
     nullptr, UseEmptyReceive, EINVAL},
    {kSendFlags, "SendFlags", "unsignalled and solicited sends", "ibv_post_send(3)",
     nullptr, UseSendFlags, EINVAL},
    {kQueryQp, "QueryQp", "ibv_query_qp", "ibv_query_qp(3)",
     nullptr, [] { Endpoint(OfAnyTransport()).Query(); }},
    {kSqd, "Sqd", "the SQD state", "ibv_modify_qp(3)", nullptr, UseSqd, EINVAL},
    {kInline, "Inline", "inline data", "ibv_create_qp(3)", nullptr, UseInline, EINVAL},
    {kWrApi, "WrApi", "ibv_wr_*", "ibv_wr_post(3)", nullptr, UseWrApi},
    {kWrite, "Write", "RDMA_WRITE", "ibv_post_send(3)",
     nullptr, [] { Perform(Plain(), {IBV_WR_RDMA_WRITE}); }, EINVAL},
    {kRead, "Read", "RDMA_READ", "ibv_post_send(3)",
     nullptr, [] { Perform(Plain(), {IBV_WR_RDMA_READ}); }, EINVAL},
    {kImmediate, "Immediate", "immediate data", "ibv_post_send(3)",
     nullptr, [] { Perform(OfAnyTransport(), {IBV_WR_SEND_WITH_IMM}); }, EINVAL},
    {kAtomics, "Atomics", "atomics", "ibv_query_device(3)",
     [](const Attributes& device) { return device.orig_attr.atomic_cap != IBV_ATOMIC_NONE; },
     [] { Perform(Plain(), {IBV_WR_ATOMIC_FETCH_AND_ADD}); }, EINVAL},
    {kAtomicWrite, "AtomicWrite", "ATOMIC_WRITE", "ibv_wr_post(3)", HasFlag<kCanAtomicWrite>,
     [] { Perform(Plain(IBV_QPT_RC, IBV_QP_EX_WITH_ATOMIC_WRITE), {IBV_WR_ATOMIC_WRITE}); }},
    {kFlushGlobal, "FlushGlobal", "IBV_ACCESS_FLUSH_GLOBAL", "Linux: ib_check_mr_access",
     HasFlag<kCanFlushGlobal>, [] { RegisterAPage(IBV_ACCESS_FLUSH_GLOBAL); }},
    {kFlushPersistent, "FlushPersistent", "IBV_ACCESS_FLUSH_PERSISTENT", "Linux: ib_check_mr_access",
     HasFlag<kCanFlushPersistent>, UsePersistentFlag},
    {kPersistentMemory, "PersistentMemory", "persistent flushes of ordinary memory",
     "Linux: rxe_mr_fill_pages_from_sgt", nullptr, UsePersistentMemory, EINVAL},
    {kFlush, "Flush", "FLUSH", "ibv_wr_post(3)",
     HasFlag<kCanFlushGlobal | kCanFlushPersistent>, UseFlush},
    {kWindowType1, "WindowType1", "windows of type 1", "ibv_alloc_mw(3)",
     HasFlag<IBV_DEVICE_MEM_WINDOW>, [] { AllocateWindow(Pd(), IBV_MW_TYPE_1); }},
    {kWindowType2, "WindowType2", "windows of type 2", "ibv_alloc_mw(3)",
     HasFlag<IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B>,
     [] { AllocateWindow(Pd(), IBV_MW_TYPE_2); }},
    {kInvalidate, "Invalidate", "invalidation", "ibv_alloc_mw(3)", nullptr, UseInvalidate, EINVAL},
    {kMulticast, "Multicast", "multicast", "ibv_query_device(3)",
     [](const Attributes& device) { return device.orig_attr.max_mcast_grp > 0; }, UseMulticast},
    {kOdp, "Odp", "on-demand paging", "Linux: ib_check_mr_access",
     HasOdp<IBV_ODP_SUPPORT>, [] { RegisterAPage(kOnDemand); }},
    {kImplicitOdp, "ImplicitOdp", "implicit on-demand paging", "ibv_reg_mr(3)",
     HasOdp<IBV_ODP_SUPPORT_IMPLICIT>, UseImplicitOdp, EINVAL},
    {kAdvice, "Advice", "ibv_advise_mr", "ibv_advise_mr(3)", nullptr, UseAdvice},
    {kZeroBased, "ZeroBased", "zero-based MRs", "ibv_reg_mr(3)",
     nullptr, [] { RegisterAPage(kReadWrite | IBV_ACCESS_ZERO_BASED); }},
    {kReregistration, "Reregistration", "ibv_rereg_mr", "ibv_rereg_mr(3)",
     nullptr, UseReregistration},
    {kDeviceMemory, "DeviceMemory", "device memory", "ibv_alloc_dm(3)",
     [](const Attributes& device) { return device.max_dm_size > 0; }, UseDeviceMemory},
    {kImport, "Import", "ibv_import_device", "ibv_import_device(3)",
     nullptr, [] { Device().Import(); }},
    {kParentDomains, "ParentDomains", "parent domains", "ibv_alloc_parent_domain(3)",
     nullptr, UseParentDomain},
    {kResizeCq, "ResizeCq", "ibv_resize_cq", "ibv_resize_cq(3)",
     nullptr, [] { CheckError(ibv_resize_cq(Cq(Device(), 1).get(), 200), "ibv_resize_cq"); }},
    {kExtendedCq, "ExtendedCq", "extended CQs", "ibv_create_cq_ex(3)",
     nullptr, [] { MakeExtendedCq(0); }},
    {kIgnoreOverrun, "IgnoreOverrun", "CQs that ignore an overrun", "ibv_create_cq_ex(3)",
     nullptr, [] { MakeExtendedCq(0, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN); }},
    {kTimestamps, "Timestamps", "completion timestamps", "ibv_query_device_ex(3)",
     [](const Attributes& device) { return device.completion_timestamp_mask != 0; },
     [] { MakeExtendedCq(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP); }},
    {kWallClock, "WallClock", "wall-clock timestamps", "ibv_create_cq_ex(3)",
     nullptr, [] { MakeExtendedCq(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK); }},
    {kConnectionManager, "ConnectionManager", "rdma_cm", "rdma_create_event_channel(3)",
     nullptr, [] { Id().Bind(DeviceAddress()); }, ENODEV},
  };
  // clang-format on
  return all;
}

Attempt Attempt::Of(const std::function<void()>& use) {
  try {
    use();
    return {.worked = true};
  } catch (const std::system_error& error) {
    return {.refusal = error.code().value(), .failure = error.what()};
  } catch (const std::exception& error) {
    return {.failure = error.what()};
  }
}

std::optional<bool> Capability::IsClaimed() const {
  return claim != nullptr ? std::optional(claim(Device().Attributes())) : std::nullopt;
}

Attempt Capability::Try() const {
  subject.Set(ability, true);
  return Attempt::Of(use);
}

bool Capability::IsCleanRefusal(int error) const {
  return error == EOPNOTSUPP || (error != 0 && error == other_refusal);
}

}  // namespace urxe::conform
