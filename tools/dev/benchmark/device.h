#pragma once

#include <stdexcept>

#include <infiniband/verbs.h>

#include "tools/dev/benchmark/program.h"

namespace urxe::benchmark {

// For the verbs that return their errno.
inline void CheckVerb(int error, const char* call) {
  errno = error;
  Check(error == 0, call);
}

// The first device, with a PD and a CQ. Its objects last as long as the process.
class OpenDevice {
 protected:
  OpenDevice() {
    ibv_device** devices = ibv_get_device_list(nullptr);
    if (devices == nullptr || *devices == nullptr) {
      throw std::runtime_error("there is no RDMA device; start this with `urxe run --`");
    }
    ibv_context* context = ibv_open_device(*devices);
    Check(context != nullptr, "ibv_open_device");
    ibv_free_device_list(devices);
    Check(ibv_query_gid(context, 1, 1, &gid_) == 0, "ibv_query_gid");
    pd_ = ibv_alloc_pd(context);
    Check(pd_ != nullptr, "ibv_alloc_pd");
    cq_ = ibv_create_cq(context, 1, nullptr, nullptr, 0);
    Check(cq_ != nullptr, "ibv_create_cq");
  }

  ibv_ah_attr RouteToSelf() const {
    return {.grh = {.dgid = gid_, .sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1};
  }

  static void MoveTo(ibv_qp* qp, ibv_qp_state state, ibv_qp_attr attributes, int mask) {
    attributes.qp_state = state;
    CheckVerb(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask), "ibv_modify_qp");
  }

  ibv_gid gid_{};
  ibv_pd* pd_;
  ibv_cq* cq_;
};

}  // namespace urxe::benchmark
