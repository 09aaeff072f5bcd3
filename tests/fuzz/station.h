#pragma once

#include <cstdint>
#include <span>

#include "emulator/wire/opcode.h"
#include "tests/fuzz/verbs.h"

namespace urxe::fuzz {

// One end of a connection, of the type and on the terms that the input chooses.
class Station {
 public:
  static constexpr uint32_t kDepth = 7;
  static constexpr uint32_t kMostSges = 3;
  static constexpr uint32_t kMostInline = kMostSges * sizeof(rxe_sge);
  static constexpr uint32_t kQkey = 0x11111111;

  struct Qp {
    uint32_t handle;
    uint32_t number;
    kabi::QpCookie* cookie;
    std::span<std::byte> send_ring;
    std::span<std::byte> receive_ring;
  };

  Station(Verbs& verbs, Input& input);

  // From any state to RTS. The two halves of XRC have a peer each.
  void Connect(Input& input, uint32_t peer_of_sender, uint32_t peer_of_receiver);
  // Drains, resumes or fails a QP.
  void ChangeState(Input& input);
  ib_uverbs_query_qp_resp Query(const Qp& qp);
  bool HasFailed();
  void RingDoorbell();
  // A step to `state`, with the attributes that it needs.
  ib_uverbs_modify_qp StepTo(kabi::QpState state, const Qp& qp, uint32_t peer, Input& input) const;

  size_t Mtu() const { return service == wire::Service::kUd ? 4096 : 128 << path_mtu_; }

  wire::Service service;
  wire::Address address;  // Of both ends.
  uint32_t pd;
  uint32_t xrc_domain = kabi::kNoHandle;
  ib_uverbs_create_cq_resp cq;
  kabi::CqCookie* cq_cookie;
  std::span<std::byte> cq_ring;
  ib_uverbs_create_srq_resp srq;
  kabi::SrqCookie* srq_cookie;
  std::span<std::byte> srq_ring;
  bool uses_srq;
  uint32_t ah_number;
  // One and the same, except for XRC.
  Qp sender;
  Qp receiver;

 private:
  void CreateQueues();
  void CreateAh();
  Qp CreateQp(kabi::QpType type);
  ib_uverbs_qp_dest Path() const;

  Verbs& verbs_;
  uint8_t path_mtu_;
};

}  // namespace urxe::fuzz
