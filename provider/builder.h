#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include <infiniband/verbs.h>

#include "kabi/urxe.h"

namespace urxe::provider {

// Collects the requests between ibv_wr_start and ibv_wr_complete.
class Builder {
 public:
  void SetCapacities(const ibv_qp_cap& capacities) { capacities_ = capacities; }

  void Start();
  void Add(const kabi::SendRequest& request);
  // These give the latest request its data. Inline data is copied at once.
  void SetSges(std::span<const ibv_sge> sges);
  void SetInline(std::span<const ibv_data_buf> buffers);
  void SetDatagram(uint32_t address_handle, uint32_t qpn, uint32_t qkey);
  void SetXrcSrq(uint32_t number);
  void AddAtomicWrite(const kabi::SendRequest& request, const void* eight_bytes);
  int Complete(kabi::QpCookie* qp);
  void Abort() { mutex_.unlock(); }

 private:
  template <typename Change>
  void Stage(Change change);
  // Null if there is none, which is an error.
  kabi::SendRequest* Latest();
  // Null if the latest request takes no data, or there is none.
  kabi::SendRequest* ClearLatest();
  void AppendInline(kabi::SendRequest& request, std::span<const ibv_data_buf> buffers,
                    size_t limit);

  std::mutex mutex_;
  ibv_qp_cap capacities_{};
  int error_ = 0;
  std::vector<kabi::SendRequest> requests_;
  std::vector<rxe_sge> sges_;  // Of all requests. An inline one has an offset for its address.
  std::vector<std::byte> inline_data_;
};

}  // namespace urxe::provider
