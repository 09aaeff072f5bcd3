// The connection manager's messages: management datagrams, sent from QP 1 to QP 1.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "emulator/wire/address.h"
#include "emulator/wire/packet.h"

namespace urxe::wire {

inline constexpr Qpn kManagementQpn{1};
inline constexpr size_t kMadSize = 256;
inline constexpr size_t kCmPacketSize = kBthSize + 8 + kMadSize;
// Offsets in a packet, for the filter that steers it.
inline constexpr size_t kCmKindOffset = kBthSize + 8 + 16;
inline constexpr size_t kSidrRequestIdOffset = kBthSize + 8 + 24;
inline constexpr size_t kCmRemoteIdOffset = kSidrRequestIdOffset + 4;

// The last two look up the UD QP of a service, and make no connection.
enum class CmKind : uint16_t {
  kReq = 0x10,
  kMra,
  kRej,
  kRep,
  kRtu,
  kDreq,
  kDrep,
  kSidrReq,
  kSidrRep,
};

inline constexpr size_t kCmKinds = 9;

constexpr size_t IndexOf(CmKind kind) {
  return static_cast<size_t>(kind) - static_cast<size_t>(CmKind::kReq);
}

enum class CmTransport : uint8_t { kRc = 0, kUc = 1, kExtended = 3 };
inline constexpr uint8_t kXrcExtension = 1;

// The message that an MRA or a REJ is about.
enum class CmSubject : uint8_t { kReq, kRep, kOther };

enum class RejectReason : uint16_t {
  kTimeout = 4,
  kInvalidCommId = 6,
  kInvalidServiceId = 8,
  kStaleConnection = 10,
  kInvalidGid = 12,
  kInvalidMtu = 26,
  kConsumer = 28,
  kVendorOptionUnsupported = 35,
};

enum class LookupStatus : uint8_t { kFound, kUnsupported, kRejected };

// Names one end of a connection. 0 is none.
enum class CommId : uint32_t {};

// Only the fields that its kind has are meaningful. "Local" is the sender.
struct CmMessage {
  // How much private data this kind has. The receiver cannot tell how much of it was meant.
  size_t PrivateSize() const;
  Bytes PrivateData() const { return Bytes(private_data).first(PrivateSize()); }
  // It names a service, and no id of the receiver's.
  bool IsRequest() const { return kind == CmKind::kReq || kind == CmKind::kSidrReq; }
  // It describes the sender's QP.
  bool IsOffer() const { return kind == CmKind::kReq || kind == CmKind::kRep; }
  Qpn SenderQpn() const { return xrc_qpn != Qpn{} ? xrc_qpn : qpn; }

  CmKind kind{};
  uint64_t transaction = 0;
  CommId local_id{};  // A SIDR_REP has none.
  CommId remote_id{};

  // REQ and REP. A DREQ has the receiver's QPN, and a REJ for a timeout has the GUID.
  uint64_t guid = 0;
  Qpn qpn{};
  uint32_t first_psn = 0;  // That the sender expects to receive, as Linux reads it.
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  bool flow_control = false;
  uint8_t rnr_retry_count = 0;
  bool srq = false;
  // Enhanced connection establishment (ECE): options whose meaning is the vendor's.
  std::array<uint8_t, 3> ece_vendor{};
  uint32_t ece_options = 0;

  // REP only.
  uint8_t target_ack_delay = 0;
  Qpn xrc_qpn{};  // Takes the place of `qpn`.

  // REQ, and the first also both SIDR messages. Times are exponents: 4.096 us * 2^n.
  uint64_t service_id = 0;
  CmTransport transport{};
  uint8_t transport_extension = 0;
  uint8_t remote_response_timeout = 0;
  uint8_t local_response_timeout = 0;
  uint8_t max_cm_retries = 0;
  uint8_t retry_count = 0;
  uint16_t pkey = kDefaultPkey;
  uint8_t path_mtu = 0;
  uint16_t local_lid = 0xffff;
  uint16_t remote_lid = 0xffff;
  Address local_gid;
  Address remote_gid;
  uint32_t flow_label = 0;
  uint8_t rate = 0;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;
  uint8_t ack_timeout = 0;

  // MRA and REJ.
  CmSubject subject{};
  uint8_t service_timeout = 0;
  RejectReason reason{};
  uint8_t reject_info_size = 0;

  // SIDR_REP, with `qpn`.
  LookupStatus status{};
  uint32_t qkey = 0;

  std::array<std::byte, 224> private_data{};
};

// What a request has in common with its repeats, and with the REJ of a requester that gives up.
// Ids alone come round again too soon.
struct Requester {
  static Requester Of(const Address& source, const CmMessage& message) {
    return {source, message.local_id, message.transaction};
  }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the defaulted operator.
  auto operator<=>(const Requester&) const = default;

  Address address;
  CommId id;
  uint64_t transaction;
};

// Empty unless the packet holds a message that we know.
std::optional<CmMessage> ParseCm(const Packet& packet);
std::optional<CmMessage> ParseCm(Bytes packet);

// Returns kCmPacketSize.
size_t EncodeCm(const CmMessage& message, Psn psn, MutableBytes buffer);

// What rdma_cm puts before the program's private data in a request.
struct IpHeader {
  static constexpr size_t kSize = 36;

  static std::optional<IpHeader> In(const CmMessage& request);
  void WriteTo(CmMessage& request) const;

  uint16_t source_port;
  Address source;
  Address destination;
};

// rdma_cm's service ids.
constexpr uint64_t ServiceId(uint16_t port_space, uint16_t port) {
  return uint64_t{port_space} << 16 | port;
}

}  // namespace urxe::wire
