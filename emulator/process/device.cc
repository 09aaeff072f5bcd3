#include "emulator/process/device.h"

#include <endian.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "emulator/check/checker.h"
#include "emulator/os/names.h"
#include "emulator/run/infiniband.h"
#include "kabi/verbs.h"

namespace urxe::process {

Device::Device(run::RunState& run, run::HostState& host, run::DeviceState& state, Ledger& ledger)
    : domains(ledger, state, 0, "max_pd", &Profile::max_pd),
      regions(ledger, state, 1, "max_mr", &Profile::max_mr),
      completion_queues(ledger, state, 2, "max_cq", &Profile::max_cq),
      queue_pairs(ledger, state, 3, "max_qp", &Profile::max_qp),
      receive_queues(ledger, state, 4, "max_srq", &Profile::max_srq),
      windows(ledger, state, 5, "max_mw", &Profile::max_mw),
      destinations(ledger, state, 6, "max_ah", &Profile::max_ah),
      device_memory(ledger, state, 7, "max_dm_size", &Profile::max_dm_size),
      responder_resources(ledger, state, 8, "max_res_rd_atom", &Profile::max_res_rd_atom),
      run_(run),
      host_(host),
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
               .phys_port_cnt = profile.phys_port_cnt},
      .odp_caps = {paging, {profile.paging.rc, profile.paging.uc, profile.paging.ud}},
      .timestamp_mask = timestamps ? UINT64_MAX : 0,
      .hca_core_clock = profile.hca_core_clock,
      .device_cap_flags_ex = actual.DeviceCapFlags(),
      .cq_moderation_caps = {most_moderated, static_cast<uint16_t>(profile.max_cq_period)},
      .max_dm_size = profile.max_dm_size,
      .xrc_odp_caps = profile.paging.xrc,
  };
}

Result<ib_uverbs_query_port_resp> Device::QueryPort(uint8_t number) const {
  if (auto valid = state_.CheckPort(number); !valid) return Pass(valid);
  const run::PortState& port = Port(number);
  const auto total = [&](transport::Counter counter) {
    return static_cast<uint32_t>(port.counters.Total(counter));
  };
  constexpr uint8_t kFourLanes = 3;
  constexpr uint8_t kSubnetTimeout = 18;
  // As the kernel does, for the lanes that are faster than NDR.
  constexpr uint16_t kFastestInAByte = 128;
  return ib_uverbs_query_port_resp{
      .port_cap_flags = GetProfile().PortCapFlags(),
      .max_msg_sz = GetProfile().max_msg_sz,
      .bad_pkey_cntr = total(transport::Counter::kPkeyViolations),
      .qkey_viol_cntr = total(transport::Counter::kQkeyViolations),
      .gid_tbl_len = GetProfile().gid_tbl_len,
      .pkey_tbl_len = GetProfile().pkey_tbl_len,
      .lid = port.lid,
      .sm_lid = port.infiniband ? run::infiniband::kSubnetManagerLid : uint16_t{0},
      .state = port.State(),
      .max_mtu = GetProfile().max_mtu,
      .active_mtu = port.ActiveMtu(GetProfile()),
      .max_vl_num = port.infiniband ? kFourLanes : uint8_t{1},
      .subnet_timeout = port.infiniband ? kSubnetTimeout : uint8_t{0},
      .active_width = GetProfile().active_width,
      .active_speed =
          static_cast<uint8_t>(std::min<uint16_t>(GetProfile().active_speed, kFastestInAByte)),
      .phys_state = port.PhysicalState(),
      .link_layer = port.infiniband ? kabi::kLinkLayerInfiniBand : kabi::kLinkLayerEthernet,
      .flags = port.infiniband ? uint8_t{0} : kabi::kPortGrhRequired,
  };
}

std::string Device::Line(std::optional<wire::Qpn> qp, std::string_view text) const {
  return fmt::format("{}{}{}: {}", run_.cluster ? fmt::format("{} ", host_.name.data()) : "",
                     state_.name.data(), qp ? fmt::format(" qp {:#x}", Value(*qp)) : "", text);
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
  const std::string_view name = ErrnoName(refusal.error);
  Explain(qp, fmt::format("{} refused ({}): {}", InfoOf(verb).name, name.empty() ? "?" : name,
                          refusal.cause));
}

}  // namespace urxe::process
