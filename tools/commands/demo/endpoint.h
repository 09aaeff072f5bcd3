// One end of an RC connection, in plain verbs. Failures throw.
#pragma once

#include <cstddef>
#include <cstdint>

#include <infiniband/urxedv.h>

namespace urxe::demo {

// What a peer must know to connect.
struct Address {
  ibv_gid gid;
  uint32_t qpn;
};

// What a peer must know to reach a region.
struct RemoteRegion {
  uint64_t start;
  uint32_t rkey;
};

// Throws errno, with the name of what failed.
void Require(bool succeeded, const char* what);

// Its objects last until the process ends.
class Endpoint {
 public:
  Endpoint();

  const char* DeviceName() const { return ibv_get_device_name(context_->device); }
  bool HasAtomicWrite() const;
  Address Own() const;
  void Connect(const Address& peer);
  ibv_mr* Register(void* start, size_t size, int access);

  // `build` makes one ibv_wr_* request. Waits for its completion.
  template <typename Build>
  ibv_wc_status Perform(Build build) {
    ibv_qp_ex* qp = ibv_qp_to_qp_ex(qp_);
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    build(qp);
    Require(ibv_wr_complete(qp) == 0, "ibv_wr_complete");
    return Wait();
  }

 private:
  ibv_wc_status Wait();

  ibv_context* context_;
  ibv_pd* pd_;
  ibv_cq* cq_;
  ibv_qp* qp_;
};

}  // namespace urxe::demo
