#include "provider/query.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "provider/command.h"
#include "provider/rdma_core.h"
#include "provider/urxedv.h"

namespace urxe::provider {
namespace {

// The kernel's limits are unsigned, and those of verbs are not.
int Limit(uint32_t value) { return static_cast<int>(value); }

ibv_device_attr Translate(const ib_uverbs_query_device_resp& device) {
  ibv_device_attr attributes{
      .node_guid = device.node_guid,
      .sys_image_guid = device.sys_image_guid,
      .max_mr_size = device.max_mr_size,
      .page_size_cap = device.page_size_cap,
      .vendor_id = device.vendor_id,
      .vendor_part_id = device.vendor_part_id,
      .hw_ver = device.hw_ver,
      .max_qp = Limit(device.max_qp),
      .max_qp_wr = Limit(device.max_qp_wr),
      .device_cap_flags = device.device_cap_flags,
      .max_sge = Limit(device.max_sge),
      .max_sge_rd = Limit(device.max_sge_rd),
      .max_cq = Limit(device.max_cq),
      .max_cqe = Limit(device.max_cqe),
      .max_mr = Limit(device.max_mr),
      .max_pd = Limit(device.max_pd),
      .max_qp_rd_atom = Limit(device.max_qp_rd_atom),
      .max_res_rd_atom = Limit(device.max_res_rd_atom),
      .max_qp_init_rd_atom = Limit(device.max_qp_init_rd_atom),
      .atomic_cap = static_cast<ibv_atomic_cap>(device.atomic_cap),
      .max_mw = Limit(device.max_mw),
      .max_mcast_grp = Limit(device.max_mcast_grp),
      .max_mcast_qp_attach = Limit(device.max_mcast_qp_attach),
      .max_total_mcast_qp_attach = Limit(device.max_total_mcast_qp_attach),
      .max_ah = Limit(device.max_ah),
      .max_srq = Limit(device.max_srq),
      .max_srq_wr = Limit(device.max_srq_wr),
      .max_srq_sge = Limit(device.max_srq_sge),
      .max_pkeys = device.max_pkeys,
      .local_ca_ack_delay = device.local_ca_ack_delay,
      .phys_port_cnt = device.phys_port_cnt,
  };
  const auto part = [&](int shift) {
    return static_cast<unsigned>(device.fw_ver >> shift & 0xffff);
  };
  std::snprintf(attributes.fw_ver, sizeof(attributes.fw_ver), "%u.%u.%u", part(32), part(16),
                part(0));
  return attributes;
}

}  // namespace

int QueryDevice(ibv_context* context, const ibv_query_device_ex_input* input,
                ibv_device_attr_ex* attributes, size_t size) {
  ib_uverbs_ex_query_device_resp device{};
  if (const int error =
          ExecuteExtended(context, IB_USER_VERBS_EX_CMD_QUERY_DEVICE,
                          ib_uverbs_ex_query_device{input != nullptr ? input->comp_mask : 0},
                          device, sizeof(device))) {
    return error;
  }
  if (!HasWrAtomicWrite()) device.device_cap_flags_ex &= ~URXEDV_DEVICE_ATOMIC_WRITE;
  const auto& paging = device.odp_caps.per_transport_caps;
  const ibv_device_attr_ex known{
      .orig_attr = Translate(device.base),
      .odp_caps = {device.odp_caps.general_caps,
                   {paging.rc_odp_caps, paging.uc_odp_caps, paging.ud_odp_caps}},
      .completion_timestamp_mask = device.timestamp_mask,
      .hca_core_clock = device.hca_core_clock,
      .device_cap_flags_ex = device.device_cap_flags_ex,
      .cq_mod_caps = {device.cq_moderation_caps.max_cq_moderation_count,
                      device.cq_moderation_caps.max_cq_moderation_period},
      .max_dm_size = device.max_dm_size,
      .xrc_odp_caps = device.xrc_odp_caps,
      .phys_port_cnt_ex = device.base.phys_port_cnt};
  // The caller's struct is of its own release.
  std::memset(attributes, 0, size);
  std::memcpy(attributes, &known, std::min(size, sizeof(known)));
  return 0;
}

int QueryRtValues(ibv_context* context, ibv_values_ex* values) {
  if ((values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK) != 0) return EINVAL;
  if (values->comp_mask == 0) return 0;
  ib_uverbs_ex_query_device_resp device{};
  if (const int error =
          ExecuteExtended(context, IB_USER_VERBS_EX_CMD_QUERY_DEVICE | kabi::kInnerCommand,
                          ib_uverbs_ex_query_device{}, device, sizeof(device))) {
    return error;
  }
  if (device.hca_core_clock == 0) return EOPNOTSUPP;
  // As with ConnectX, all of the count is in the second field.
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  values->raw_clock = {0, static_cast<long>(kabi::Ticks(now.count(), device.hca_core_clock))};
  return 0;
}

int QueryPort(ibv_context* context, uint8_t port, ibv_port_attr* attributes) {
  ib_uverbs_query_port_resp got{};
  if (const int error = Execute(context, IB_USER_VERBS_CMD_QUERY_PORT,
                                ib_uverbs_query_port{.port_num = port}, got))
    return error;
  *attributes = {
      .state = static_cast<ibv_port_state>(got.state),
      .max_mtu = static_cast<ibv_mtu>(got.max_mtu),
      .active_mtu = static_cast<ibv_mtu>(got.active_mtu),
      .gid_tbl_len = Limit(got.gid_tbl_len),
      .port_cap_flags = got.port_cap_flags,
      .max_msg_sz = got.max_msg_sz,
      .bad_pkey_cntr = got.bad_pkey_cntr,
      .qkey_viol_cntr = got.qkey_viol_cntr,
      .pkey_tbl_len = got.pkey_tbl_len,
      .lid = got.lid,
      .sm_lid = got.sm_lid,
      .max_vl_num = got.max_vl_num,
      .subnet_timeout = got.subnet_timeout,
      .active_width = got.active_width,
      .active_speed = got.active_speed,
      .phys_state = got.phys_state,
      .link_layer = got.link_layer,
      .flags = got.flags,
  };
  return 0;
}

}  // namespace urxe::provider
