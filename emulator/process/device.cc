#include "emulator/process/device.h"

#include <endian.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "emulator/check/checker.h"
#include "kabi/verbs.h"

namespace urxe::process {

Result<Quota::Share> Quota::Take(uint32_t amount) {
  const uint32_t limit = device_.profile.*limit_;
  if (uint64_t{used_} + amount > limit)
    return Refuse(ENOMEM, "the process has reached {} {}", name_, limit);
  // Keys and numbers have 24 bits, and a free one must stay easy to find.
  constexpr uint32_t kMostObjects = 1 << 22;
  if (limit_ != &Profile::max_dm_size && used_ == kMostObjects)
    return Refuse(ENOMEM, "whatever {} says, urxe holds no more than {}", name_, kMostObjects);
  used_ += amount;
  device_.usage.Reach(limit_, used_);
  return Share(this, {amount});
}

Device::Device(run::RunState& run, run::DeviceState& state)
    : domains(state, "max_pd", &Profile::max_pd),
      regions(state, "max_mr", &Profile::max_mr),
      completion_queues(state, "max_cq", &Profile::max_cq),
      queue_pairs(state, "max_qp", &Profile::max_qp),
      receive_queues(state, "max_srq", &Profile::max_srq),
      windows(state, "max_mw", &Profile::max_mw),
      destinations(state, "max_ah", &Profile::max_ah),
      device_memory(state, "max_dm_size", &Profile::max_dm_size),
      run_(run),
      state_(state),
      stripe_(getpid()) {
  if (check::Checker::OfProcess() != nullptr) keys.SeparateLocalKeys();
}

Result<> Device::Use(Capabilities wanted) {
  return GetProfile().Require(wanted).map([&] { Used().Note(wanted); });
}

ib_uverbs_ex_query_device_resp Device::Describe(const Profile& actual) const {
  const Profile profile = actual.AsAdvertised();
  const bool timestamps = profile.Has(Capability::kTimestamps);
  const uint64_t paging = (profile.Has(Capability::kOdp) ? kabi::kOdpExplicit : 0) |
                          (profile.Has(Capability::kImplicitOdp) ? kabi::kOdpImplicit : 0);
  const uint8_t atomics = profile.advertised.atomic_glob ? kabi::kAtomicGlobal : kabi::kAtomicHca;
  const uint16_t most_moderated = profile.Has(Capability::kModifyCq) ? UINT16_MAX : 0;
  return {
      .base = {.fw_ver = profile.fw_ver,
               .node_guid = htobe64(state_.guid),
               .sys_image_guid = htobe64(state_.guid),
               .max_mr_size = profile.max_mr_size,
               .page_size_cap = 0xfffff000,
               .vendor_id = profile.vendor_id,
               .vendor_part_id = profile.vendor_part_id,
               .hw_ver = profile.hw_ver,
               .max_qp = profile.max_qp,
               .max_qp_wr = profile.max_qp_wr,
               .device_cap_flags = static_cast<uint32_t>(actual.DeviceCapFlags()),
               .max_sge = profile.max_sge,
               .max_sge_rd = profile.max_sge_rd,
               .max_cq = profile.max_cq,
               .max_cqe = profile.max_cqe,
               .max_mr = profile.max_mr,
               .max_pd = profile.max_pd,
               .max_qp_rd_atom = profile.max_qp_rd_atom,
               .max_res_rd_atom = profile.max_res_rd_atom,
               .max_qp_init_rd_atom = profile.max_qp_init_rd_atom,
               .atomic_cap = profile.Has(Capability::kAtomics) ? atomics : kabi::kAtomicNone,
               .max_mw = profile.max_mw,
               .max_mcast_grp = profile.max_mcast_grp,
               .max_mcast_qp_attach = profile.max_mcast_qp_attach,
               .max_total_mcast_qp_attach = static_cast<uint32_t>(std::min<uint64_t>(
                   uint64_t{profile.max_mcast_grp} * profile.max_mcast_qp_attach, INT32_MAX)),
               .max_ah = profile.max_ah,
               .max_srq = profile.max_srq,
               .max_srq_wr = profile.max_srq_wr,
               .max_srq_sge = profile.max_srq_sge,
               .max_pkeys = profile.max_pkeys,
               .local_ca_ack_delay = 15,
               .phys_port_cnt = 1},
      .odp_caps = {paging, {profile.paging.rc, profile.paging.uc, profile.paging.ud}},
      .timestamp_mask = timestamps ? UINT64_MAX : 0,
      .hca_core_clock = profile.hca_core_clock,
      .device_cap_flags_ex = actual.DeviceCapFlags(),
      .cq_moderation_caps = {most_moderated, static_cast<uint16_t>(profile.max_cq_period)},
      .max_dm_size = profile.max_dm_size,
      .xrc_odp_caps = profile.paging.xrc,
  };
}

Result<ib_uverbs_query_port_resp> Device::QueryPort(uint8_t port) const {
  if (auto valid = CheckPortNumber(port); !valid) return Pass(valid);
  // As the kernel does, for the lanes that are faster than NDR.
  constexpr uint16_t kFastestInAByte = 128;
  return ib_uverbs_query_port_resp{
      .port_cap_flags = GetProfile().PortCapFlags(),
      .max_msg_sz = GetProfile().max_msg_sz,
      .qkey_viol_cntr =
          static_cast<uint32_t>(state_.counters.Total(transport::Counter::kQkeyViolations)),
      .gid_tbl_len = GetProfile().gid_tbl_len,
      .pkey_tbl_len = GetProfile().pkey_tbl_len,
      .lid = GetProfile().lid,
      .state = Port().State(),
      .max_mtu = GetProfile().max_mtu,
      .active_mtu = Port().ActiveMtu(GetProfile()),
      .max_vl_num = 1,
      .active_width = GetProfile().active_width,
      .active_speed =
          static_cast<uint8_t>(std::min<uint16_t>(GetProfile().active_speed, kFastestInAByte)),
      .phys_state = Port().PhysicalState(),
      .link_layer = kabi::kLinkLayerEthernet,
      .flags = kabi::kPortGrhRequired,
  };
}

std::string Device::Line(std::optional<wire::Qpn> qp, std::string_view text) const {
  return fmt::format("{}{}: {}", state_.name.data(), qp ? fmt::format(" qp {:#x}", Value(*qp)) : "",
                     text);
}

void Device::Remark(std::optional<wire::Qpn> qp, std::string_view text) const {
  if (!run_.explain) return;
  const std::string line = Line(qp, text) + '\n';
  // One write, so that the lines of several processes do not mingle.
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

void Device::Explain(std::optional<wire::Qpn> qp, std::string_view text) const {
  run_.refusals.Note(Line(qp, text));
  Remark(qp, text);
}

void Device::Explain(std::optional<wire::Qpn> qp, run::Verb verb, const Refusal& refusal) const {
  const char* name = strerrorname_np(refusal.error);
  Explain(qp, fmt::format("{} refused ({}): {}", InfoOf(verb).name, name != nullptr ? name : "?",
                          refusal.cause));
}

Result<> CheckPortNumber(uint32_t port) {
  if (port != run::PortState::kNumber)
    return Refuse(EINVAL, "there is no port {}; the only one is 1", port);
  return {};
}

}  // namespace urxe::process
