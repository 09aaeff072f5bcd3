/* urxe's direct verbs: what the device can do and an old <infiniband/verbs.h> cannot name.
 *
 * Where later releases of rdma-core have a value, it is theirs, so they mix freely with the IBV_*
 * names. There is nothing to link.
 */
#ifndef URXE_PROVIDER_URXEDV_H_
#define URXE_PROVIDER_URXEDV_H_

/* NOLINTBEGIN: this header is C, in the style of verbs.h. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <infiniband/verbs.h>

/* ibv_device_attr_ex.device_cap_flags_ex */
#define URXEDV_DEVICE_FLUSH_GLOBAL (UINT64_C(1) << 38)
#define URXEDV_DEVICE_FLUSH_PERSISTENT (UINT64_C(1) << 39)
#define URXEDV_DEVICE_ATOMIC_WRITE (UINT64_C(1) << 40)

/* Access flags, for an MR and for a QP */
#define URXEDV_ACCESS_FLUSH_GLOBAL (1 << 8)
#define URXEDV_ACCESS_FLUSH_PERSISTENT (1 << 9)

/* An optional access flag for an MR, as proposed for rdma-core: its reads and writes that are in
 * flight together may be reordered. It includes IBV_ACCESS_RELAXED_ORDERING. */
#define URXEDV_ACCESS_UNORDERED ((1 << 21) | (1 << 20))

/* The ODP capabilities of a transport */
#define URXEDV_ODP_SUPPORT_FLUSH (1 << 6)
#define URXEDV_ODP_SUPPORT_ATOMIC_WRITE (1 << 7)

/* The resource_type that a parent domain's allocator is given */
#define URXEDV_RES_TYPE_QP 1
#define URXEDV_RES_TYPE_SRQ 2
#define URXEDV_RES_TYPE_CQ 3

/* ibv_qp_init_attr_ex.send_ops_flags */
#define URXEDV_QP_EX_WITH_FLUSH (1 << 11)

/* ibv_wc.opcode */
#define URXEDV_WC_FLUSH ((enum ibv_wc_opcode)8)

/* The placement types of a flush; they may be combined */
#define URXEDV_FLUSH_GLOBAL (1 << 0)
#define URXEDV_FLUSH_PERSISTENT (1 << 1)

/* The selectivity levels of a flush */
#define URXEDV_FLUSH_RANGE 0
#define URXEDV_FLUSH_MR 1

/* ibv_wr_flush(), for a QP that was created with URXEDV_QP_EX_WITH_FLUSH. */
static inline void urxedv_wr_flush(struct ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_addr,
                                   size_t length, uint8_t type, uint8_t level) {
  /* Since rdma-core 45 the operation is the second after wr_abort. Before, a flag with the value 2
   * is there, and urxe puts the operation two places further. */
  const char* place = (const char*)qp + offsetof(struct ibv_qp_ex, wr_abort) + 2 * sizeof(void*);
  void (*wr_flush)(struct ibv_qp_ex*, uint32_t, uint64_t, size_t, uint8_t, uint8_t);
  uintptr_t flag;
  memcpy(&flag, place, sizeof(flag));
  memcpy(&wr_flush, flag == 2 ? place + 2 * sizeof(void*) : place, sizeof(wr_flush));
  wr_flush(qp, rkey, remote_addr, length, type, level);
}
/* NOLINTEND */

#endif /* URXE_PROVIDER_URXEDV_H_ */
