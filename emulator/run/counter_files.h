// The names under which sysfs shows a port's counters.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "emulator/transport/counter.h"

namespace urxe::run {

struct CounterFile {
  std::string_view name;
  // Empty for what cannot happen here, such as congestion or a bad symbol.
  std::optional<transport::Counter> counter;
  uint8_t unit = 1;
};

namespace counter_files {

using enum transport::Counter;

// ports/N/counters, which is the same on every device that has it.
inline constexpr auto kStandard = std::to_array<CounterFile>({
    {"port_xmit_data", kSentBytes, 4},
    {"port_rcv_data", kReceivedBytes, 4},
    {"port_xmit_packets", kSentPackets},
    {"port_rcv_packets", kReceivedPackets},
    {"port_xmit_discards", kSendErrors},
    {"port_rcv_errors", kIcrcErrors},
    {"port_rcv_constraint_errors", kPkeyViolations},
    {"link_downed", kLinkDowned},
    {"port_xmit_constraint_errors"},
    {"port_xmit_wait"},
    {"port_rcv_remote_physical_errors"},
    {"port_rcv_switch_relay_errors"},
    {"symbol_error"},
    {"link_error_recovery"},
    {"local_link_integrity_errors"},
    {"excessive_buffer_overrun_errors"},
    {"VL15_dropped"},
});

inline constexpr auto kUrxe = [] {
  std::array<CounterFile, transport::kCounterNames.size()> files;
  for (size_t i = 0; i < files.size(); ++i)
    files[i] = {transport::kCounterNames[i], static_cast<transport::Counter>(i)};
  return files;
}();

inline constexpr auto kMlx5 = std::to_array<CounterFile>({
    {"rx_write_requests", kWritesReceived},
    {"rx_read_requests", kReadsReceived},
    {"rx_atomic_requests", kAtomicsReceived},
    {"out_of_buffer", kOutOfBuffer},
    {"out_of_sequence", kOutOfSequenceRequests},
    {"duplicate_request", kDuplicateRequests},
    {"rnr_nak_retry_err", kRnrNaksReceived},
    {"packet_seq_err", kSequenceNaksReceived},
    {"implied_nak_seq_err", kImpliedNaks},
    {"local_ack_timeout_err", kTimeouts},
    {"resp_local_length_error", kReceivesTooShort},
    {"resp_cqe_error", kReceivesFailed},
    {"req_cqe_error", kSendsFailed},
    {"req_remote_invalid_request", kInvalidRequestNaksReceived},
    {"req_remote_access_errors", kAccessNaksReceived},
    {"resp_remote_access_errors", kAccessNaksSent},
    {"resp_cqe_flush_error", kReceivesFlushed},
    {"req_cqe_flush_error", kSendsFlushed},
    {"req_transport_retries_exceeded", kRetriesExceeded},
    {"req_rnr_retries_exceeded", kRnrRetriesExceeded},
    {"rx_icrc_encapsulated", kIcrcErrors},
    {"rx_dct_connect"},
    {"rp_cnp_ignored"},
    {"rp_cnp_handled"},
    {"np_ecn_marked_roce_packets"},
    {"np_cnp_sent"},
    {"roce_adp_retrans"},
    {"roce_adp_retrans_to"},
    {"roce_slow_restart"},
    {"roce_slow_restart_cnps"},
    {"roce_slow_restart_trans"},
});

// Of these five drivers' counters, only those that we keep.
inline constexpr auto kMlx4 = std::to_array<CounterFile>({
    {"rq_num_lle", kReceivesTooShort},
    {"rq_num_wrfe", kReceivesFlushed},
    {"sq_num_wrfe", kSendsFlushed},
    {"sq_num_rire", kInvalidRequestNaksReceived},
    {"sq_num_rae", kAccessNaksReceived},
    {"rq_num_rae", kAccessNaksSent},
    {"sq_num_tree", kRetriesExceeded},
    {"sq_num_rree", kRnrRetriesExceeded},
    {"rq_num_rnr", kRnrNaksSent},
    {"sq_num_rnr", kRnrNaksReceived},
    {"rq_num_oos", kOutOfSequenceRequests},
    {"sq_num_oos", kSequenceNaksReceived},
    {"rq_num_dup", kDuplicateRequests},
    {"sq_num_to", kTimeouts},
});
inline constexpr auto kIrdma = std::to_array<CounterFile>({
    {"InRdmaWrites", kWritesReceived},
    {"InRdmaReads", kReadsReceived},
    {"RxUDP", kReceivedPackets},
    {"TxUDP", kSentPackets},
    {"cnpSent"},
    {"cnpHandled"},
    {"cnpIgnored"},
});
inline constexpr auto kEfa = std::to_array<CounterFile>({
    {"tx_bytes", kSentBytes},
    {"tx_pkts", kSentPackets},
    {"rx_bytes", kReceivedBytes},
    {"rx_pkts", kReceivedPackets},
    {"rx_drops", kOutOfBuffer},
    {"recv_wrs", kReceivesCompleted},
});
inline constexpr auto kHns = std::to_array<CounterFile>({
    {"rx_pkt", kReceivedPackets},
    {"rx_err_pkt", kIcrcErrors},
    {"tx_pkt", kSentPackets},
    {"tx_err_pkt", kSendErrors},
    {"rx_cnp_pkt"},
    {"tx_cnp_pkt"},
});
inline constexpr auto kMana = std::to_array<CounterFile>({
    {"requester_timeout", kTimeouts},
    {"requester_oos_nak", kSequenceNaksReceived},
    {"requester_rnr_nak", kRnrNaksReceived},
    {"responder_rnr_nak", kRnrNaksSent},
    {"responder_oos", kOutOfSequenceRequests},
    {"responder_dup_request", kDuplicateRequests},
    {"requester_implicit_nak", kImpliedNaks},
});

// ports/N/hw_counters, in the order of the enum HwCounters.
inline constexpr auto kOfDrivers = std::to_array<std::span<const CounterFile>>({
    kUrxe,
    std::span(kUrxe).first(static_cast<size_t>(kRetransmittedPackets)),
    kMlx5,
    kMlx4,
    kIrdma,
    kEfa,
    kHns,
    kMana,
    {},
});

}  // namespace counter_files
}  // namespace urxe::run
