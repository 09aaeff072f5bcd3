// What the two ends of a connection negotiate, in the three forms that it takes: the program's
// parameters, the messages, and the attributes of a QP.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "emulator/process/device.h"
#include "emulator/wire/cm_message.h"
#include "kabi/ucma.h"
#include "kabi/verbs.h"

namespace urxe::cma {

// Seen from this end.
struct CmAttributes {
  // What Linux offers on RoCE: 537 ms.
  static constexpr uint8_t kDefaultAckTimeout = 17;

  // Whether a listener with these terms is one for the request's kind of QP.
  bool Serves(const wire::CmMessage& request) const;
  // Whether this end's QP waits for ACKs.
  bool Retries() const { return qp_type == kabi::QpType::kRc || qp_type == kabi::QpType::kXrcSend; }

  // These make or read a message, and store what it means for this end.
  Result<wire::CmMessage> MakeRequest(const rdma_ucm_conn_param& parameters,
                                      const process::Device& device);
  Result<wire::CmMessage> MakeReply(const rdma_ucm_conn_param& parameters,
                                    const process::Device& device);
  rdma_ucm_conn_param TakeRequest(const wire::CmMessage& request);
  rdma_ucm_conn_param TakeReply(const wire::CmMessage& reply);

  // What rdma_init_qp_attr gives for INIT, RTR and RTS.
  ib_uverbs_qp_attr ForInit(uint32_t access) const;
  uint32_t Access(const Profile& profile) const;
  ib_uverbs_qp_attr ForRtr(const process::Device& device) const;
  ib_uverbs_qp_attr ForRts() const;

  kabi::QpType qp_type = kabi::QpType::kRc;
  run::PortState* port;
  wire::Route route;
  uint32_t flow_label = 0;
  uint8_t path_mtu = 0;
  wire::Qpn peer_qpn{};
  uint32_t receive_psn = 0;
  uint32_t send_psn = 0;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry_count = 0;
  uint8_t ack_timeout = kDefaultAckTimeout;
  std::optional<uint8_t> chosen_ack_timeout;  // By rdma_set_option.
};

inline constexpr uint8_t kCmHopLimit = 64;

// As Linux derives it.
constexpr uint32_t FlowLabel(uint16_t source_port, uint16_t destination_port) {
  return (source_port * 31 + destination_port) & 0xfffff;
}

ib_uverbs_ah_attr AddressVector(const wire::Route& route, uint32_t flow_label,
                                const run::PortState& port, const process::Device& device);

// Copies the program's private data into a message. EINVAL if too long.
Result<> PutPrivateData(wire::Bytes data, wire::CmMessage& message);

inline wire::Bytes PrivateDataIn(const rdma_ucm_conn_param& parameters) {
  return std::as_bytes(std::span(parameters.private_data, parameters.private_data_len));
}

// Only a REQ and a REP carry it.
void PutEce(const rdma_ucm_ece& ece, wire::CmMessage& message);
rdma_ucm_ece EceOf(const wire::CmMessage& message);

// Where the program's part of a message's private data starts.
inline size_t PrivateOffset(const wire::CmMessage& message) {
  return message.IsRequest() ? wire::IpHeader::kSize : 0;
}

// An event's parameters that hold only a message's private data.
template <typename Parameters>
Parameters PrivateDataOf(const wire::CmMessage& message) {
  const wire::Bytes data = message.PrivateData().subspan(PrivateOffset(message));
  Parameters parameters{.private_data_len = static_cast<uint8_t>(data.size())};
  std::memcpy(parameters.private_data, data.data(), data.size());
  return parameters;
}

}  // namespace urxe::cma
