#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace urxe::transport {

enum class Counter {
  kSentPackets,
  kReceivedPackets,
  kDuplicateRequests,
  kOutOfSequenceRequests,
  kRnrNaksReceived,
  kRnrNaksSent,
  kSequenceNaksReceived,
  kQueuedAcks,  // Stays 0: an ACK is taken as it arrives.
  kRetriesExceeded,
  kRnrRetriesExceeded,
  kRetries,
  kSendErrors,
  kLinkDowned,
  kSendsCompleted,
  kReceivesCompleted,
  kRetransmittedPackets,
  kFlushesSent,
  kAtomicWritesSent,
  kMalformedPackets,
  kIcrcErrors,
  kStrayPackets,
  kQkeyViolations,
  kOutOfBuffer,
  kSharedMemoryPackets,
  // These are only under the names of other drivers.
  kSentBytes,
  kReceivedBytes,
  kPkeyViolations,
  kWritesReceived,
  kReadsReceived,
  kAtomicsReceived,
  kTimeouts,
  kImpliedNaks,
  kAccessNaksSent,
  kAccessNaksReceived,
  kInvalidRequestNaksReceived,
  kSendsFailed,
  kSendsFlushed,
  kReceivesFailed,
  kReceivesFlushed,
  kReceivesTooShort,
  kFirstOfCm,  // See CmCounter.
};

// Our own names, in the order above. Those of Linux's rxe come first.
inline constexpr auto kCounterNames = std::to_array<std::string_view>({
    "sent_pkts",           "rcvd_pkts",
    "duplicate_request",   "out_of_seq_request",
    "rcvd_rnr_err",        "send_rnr_err",
    "rcvd_seq_err",        "ack_deferred",
    "retry_exceeded_err",  "retry_rnr_exceeded_err",
    "completer_retry_err", "send_err",
    "link_downed",         "rdma_sends",
    "rdma_recvs",          "retransmitted_pkts",
    "sent_flushes",        "sent_atomic_writes",
    "malformed_pkts",      "icrc_err",
    "stray_pkts",          "qkey_violations",
    "out_of_buffer",       "sent_shm_pkts",
});

static_assert(kCounterNames.size() == static_cast<size_t>(Counter::kSentBytes));

// The connection manager has a folder for each of these, with a file for each kind of message.
enum class CmTraffic { kSent, kRetried, kReceived, kDuplicate };

inline constexpr auto kCmTrafficNames = std::to_array<std::string_view>(
    {"cm_tx_msgs", "cm_tx_retries", "cm_rx_msgs", "cm_rx_duplicates"});

// In the order of their MAD attribute ids.
inline constexpr uint16_t kFirstCmAttribute = 0x10;
inline constexpr auto kCmMessageNames = std::to_array<std::string_view>(
    {"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req", "sidr_rep", "lap", "apr"});

// `attribute` must be that of one of those messages.
constexpr Counter CmCounter(CmTraffic traffic, uint16_t attribute) {
  return static_cast<Counter>(static_cast<size_t>(Counter::kFirstOfCm) +
                              static_cast<size_t>(traffic) * kCmMessageNames.size() +
                              (attribute - kFirstCmAttribute));
}

inline constexpr size_t kCounters =
    static_cast<size_t>(Counter::kFirstOfCm) + kCmTrafficNames.size() * kCmMessageNames.size();

}  // namespace urxe::transport
