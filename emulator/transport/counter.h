#ifndef URXE_EMULATOR_TRANSPORT_COUNTER_H_
#define URXE_EMULATOR_TRANSPORT_COUNTER_H_

#include <array>
#include <cstddef>
#include <string_view>

namespace urxe::transport {

enum class Counter {
  kSentPackets,
  kReceivedPackets,
  kRetransmittedPackets,
  kDuplicateRequests,
  kOutOfSequenceRequests,
  kSequenceNaksReceived,
  kRnrNaksSent,
  kRnrNaksReceived,
  kRetriesExceeded,
  kRnrRetriesExceeded,
  kFlushesSent,
  kAtomicWritesSent,
  kMalformedPackets,
  kIcrcErrors,
  kStrayPackets,
};

// The files of hw_counters, in the order above. Where Linux's rxe has one, the name is its.
inline constexpr auto kCounterNames = std::to_array<std::string_view>({
    "sent_pkts",
    "rcvd_pkts",
    "retransmitted_pkts",
    "duplicate_request",
    "out_of_seq_request",
    "rcvd_seq_err",
    "send_rnr_err",
    "rcvd_rnr_err",
    "retry_exceeded_err",
    "retry_rnr_exceeded_err",
    "sent_flushes",
    "sent_atomic_writes",
    "malformed_pkts",
    "icrc_err",
    "stray_pkts",
});

static_assert(kCounterNames.size() == static_cast<size_t>(Counter::kStrayPackets) + 1);

}  // namespace urxe::transport

#endif  // URXE_EMULATOR_TRANSPORT_COUNTER_H_
