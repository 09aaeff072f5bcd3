// The failures that a run has been asked to bring about. They lie in its shared state, so the
// calls of all its processes are counted together.
#ifndef URXE_EMULATOR_DEVICE_FAULTS_H_
#define URXE_EMULATOR_DEVICE_FAULTS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

namespace urxe::device {

// What can be made to fail: a send work request, with a status, or one of these verbs, with an
// errno.
inline constexpr std::string_view kCompletion = "completion";
inline constexpr auto kFaultSubjects = std::to_array<std::string_view>({
    kCompletion,
    "ibv_alloc_pd",
    "ibv_dealloc_pd",
    "ibv_reg_mr",
    "ibv_rereg_mr",
    "ibv_dereg_mr",
    "ibv_advise_mr",
    "ibv_alloc_mw",
    "ibv_dealloc_mw",
    "ibv_alloc_dm",
    "ibv_reg_dm_mr",
    "ibv_free_dm",
    "ibv_create_ah",
    "ibv_destroy_ah",
    "ibv_open_xrcd",
    "ibv_close_xrcd",
    "ibv_create_comp_channel",
    "ibv_create_cq",
    "ibv_resize_cq",
    "ibv_req_notify_cq",
    "ibv_destroy_cq",
    "ibv_create_srq",
    "ibv_modify_srq",
    "ibv_query_srq",
    "ibv_destroy_srq",
    "ibv_create_qp",
    "ibv_open_qp",
    "ibv_modify_qp",
    "ibv_query_qp",
    "ibv_destroy_qp",
    "ibv_attach_mcast",
    "ibv_detach_mcast",
});

struct Fault {
  size_t subject;  // In kFaultSubjects.
  int outcome;
  uint64_t nth;  // From 1; 0 strikes every time.
};

class Faults {
 public:
  static constexpr size_t kMost = 32;

  // False if there are too many.
  bool Add(const Fault& fault);
  // Counts one occurrence, and returns the outcome that it is to have instead of its own.
  std::optional<int> Strike(std::string_view subject) {
    return count_ == 0 ? std::nullopt : Match(subject);
  }

 private:
  std::optional<int> Match(std::string_view subject);

  size_t count_;
  std::array<Fault, kMost> faults_;
  std::array<std::atomic<uint64_t>, kFaultSubjects.size()> seen_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_FAULTS_H_
