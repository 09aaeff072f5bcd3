#include "emulator/wire/cm_message.h"

#include <algorithm>
#include <cstring>

namespace urxe::wire {
namespace {

constexpr uint32_t kManagementQkey = 0x80010000;
// Base version 1, the CM's class, its version 2, and the method Send.
constexpr uint32_t kCmSend = 0x01070203;
constexpr size_t kModifierOffset = 20;
constexpr size_t kMadHeaderSize = 24;

// The layout after the MAD's header, once for both directions. `field` takes a byte offset, a
// bit offset from the top of that byte, a width in bits and the value.
template <typename Field, typename Message>
void ForFields(Field field, Message& m) {
  field(0, 0, 32, m.kind == CmKind::kSidrRep ? m.remote_id : m.local_id);
  if (!m.IsRequest() && m.kind != CmKind::kSidrRep) field(4, 0, 32, m.remote_id);
  switch (m.kind) {
    case CmKind::kReq:
      for (size_t i = 0; i < m.ece_vendor.size(); ++i) field(5 + i, 0, 8, m.ece_vendor[i]);
      field(8, 0, 64, m.service_id);
      field(16, 0, 64, m.guid);
      field(32, 0, 24, m.qpn);
      field(35, 0, 8, m.responder_resources);
      field(39, 0, 8, m.initiator_depth);
      field(43, 0, 5, m.remote_response_timeout);
      field(43, 5, 2, m.transport);
      field(43, 7, 1, m.flow_control);
      field(44, 0, 24, m.first_psn);
      field(47, 0, 5, m.local_response_timeout);
      field(47, 5, 3, m.retry_count);
      field(48, 0, 16, m.pkey);
      field(50, 0, 4, m.path_mtu);
      field(50, 5, 3, m.rnr_retry_count);
      field(51, 0, 4, m.max_cm_retries);
      field(51, 4, 1, m.srq);
      field(51, 5, 3, m.transport_extension);
      field(52, 0, 16, m.local_lid);
      field(54, 0, 16, m.remote_lid);
      for (size_t i = 0; i < m.local_gid.bytes.size(); ++i) {
        field(56 + i, 0, 8, m.local_gid.bytes[i]);
        field(72 + i, 0, 8, m.remote_gid.bytes[i]);
      }
      field(88, 0, 20, m.flow_label);
      field(91, 2, 6, m.rate);
      field(92, 0, 8, m.traffic_class);
      field(93, 0, 8, m.hop_limit);
      field(95, 0, 5, m.ack_timeout);
      break;
    case CmKind::kMra:
      field(8, 0, 2, m.subject);
      field(9, 0, 5, m.service_timeout);
      break;
    case CmKind::kRej:
      field(8, 0, 2, m.subject);
      field(9, 0, 7, m.reject_info_size);
      field(10, 0, 16, m.reason);
      if (m.reject_info_size == sizeof(m.guid)) field(12, 0, 64, m.guid);
      break;
    case CmKind::kRep:
      field(12, 0, 24, m.qpn);
      field(16, 0, 24, m.xrc_qpn);
      field(20, 0, 24, m.first_psn);
      for (size_t i = 0; i < m.ece_vendor.size(); ++i) field(15 + 4 * i, 0, 8, m.ece_vendor[i]);
      field(24, 0, 8, m.responder_resources);
      field(25, 0, 8, m.initiator_depth);
      field(26, 0, 5, m.target_ack_delay);
      field(26, 7, 1, m.flow_control);
      field(27, 0, 3, m.rnr_retry_count);
      field(27, 3, 1, m.srq);
      field(28, 0, 64, m.guid);
      break;
    case CmKind::kDreq:
      field(8, 0, 24, m.qpn);
      break;
    case CmKind::kSidrReq:
      field(4, 0, 16, m.pkey);
      field(8, 0, 64, m.service_id);
      break;
    case CmKind::kSidrRep:
      field(4, 0, 8, m.status);
      field(8, 0, 24, m.qpn);
      field(12, 0, 64, m.service_id);
      field(20, 0, 32, m.qkey);
      break;
    case CmKind::kRtu:
    case CmKind::kDrep:
      break;
  }
}

// No field spans more than eight bytes, and each starts at least eight before the MAD's end.
struct BitReader {
  const std::byte* body;

  template <typename T>
  void operator()(size_t byte, int bit, int width, T& value) const {
    value = static_cast<T>(LoadBig<8>(body + byte) << bit >> (64 - width));
  }
};

// Into zeros.
struct BitWriter {
  std::byte* body;

  template <typename T>
  void operator()(size_t byte, int bit, int width, T value) const {
    StoreBig<8>(body + byte,
                LoadBig<8>(body + byte) | static_cast<uint64_t>(value) << (64 - width) >> bit);
  }
};

}  // namespace

size_t CmMessage::PrivateSize() const {
  constexpr std::array<size_t, kCmKinds> kByKind = {92, 222, 148, 196, 224, 220, 224, 216, 136};
  return kByKind[IndexOf(kind)];
}

std::optional<CmMessage> ParseCm(const Packet& packet) {
  const Bytes mad = packet.payload;
  if (packet.opcode != OpcodeFor(Service::kUd, Operation::kSend) ||
      packet.destination != kManagementQpn || packet.qkey != kManagementQkey ||
      mad.size() != kMadSize || LoadBig<4>(mad.data()) != kCmSend) {
    return std::nullopt;
  }
  CmMessage message{.kind = static_cast<CmKind>(LoadBig<2>(&mad[16])),
                    .transaction = LoadBig<8>(&mad[8])};
  if (IndexOf(message.kind) >= kCmKinds) return std::nullopt;
  if (message.IsOffer()) message.ece_options = LoadBig<4>(&mad[kModifierOffset]);
  ForFields(BitReader{&mad[kMadHeaderSize]}, message);
  std::ranges::copy(mad.last(message.PrivateSize()), message.private_data.begin());
  return message;
}

std::optional<CmMessage> ParseCm(Bytes packet) {
  const std::optional<Packet> parsed = Parse(packet);
  return parsed ? ParseCm(*parsed) : std::nullopt;
}

size_t EncodeCm(const CmMessage& message, Psn psn, MutableBytes buffer) {
  std::array<std::byte, kMadSize> mad{};
  StoreBig<4>(mad.data(), kCmSend);
  StoreBig<8>(&mad[8], message.transaction);
  StoreBig<2>(&mad[16], static_cast<uint16_t>(message.kind));
  if (message.IsOffer()) StoreBig<4>(&mad[kModifierOffset], message.ece_options);
  ForFields(BitWriter{&mad[kMadHeaderSize]}, message);
  std::ranges::copy(message.PrivateData(), &mad[kMadSize - message.PrivateSize()]);
  return Encode({.opcode = OpcodeFor(Service::kUd, Operation::kSend),
                 .ack_request = true,  // It means nothing here, but Linux sets it.
                 .destination = kManagementQpn,
                 .psn = psn,
                 .qkey = kManagementQkey,
                 .source = kManagementQpn,
                 .payload = mad},
                buffer);
}

std::optional<IpHeader> IpHeader::In(const CmMessage& request) {
  const std::byte* at = request.private_data.data();
  const uint64_t ip_version = LoadBig<1>(at + 1) >> 4;
  if (LoadBig<1>(at) != 0 || (ip_version != 4 && ip_version != 6)) return std::nullopt;
  const auto address = [&](size_t offset) {
    return ip_version == 4 ? Address::FromV4(at + offset + 12) : Address::FromV6(at + offset);
  };
  return IpHeader{static_cast<uint16_t>(LoadBig<2>(at + 2)), address(4), address(20)};
}

void IpHeader::WriteTo(CmMessage& request) const {
  std::byte* at = request.private_data.data();
  std::fill_n(at, kSize, std::byte{0});
  StoreBig<1>(at + 1, destination.IsV4() ? 0x40 : 0x60);
  StoreBig<2>(at + 2, source_port);
  // An IPv4 address has zeros before it here, not the prefix of a GID.
  const size_t skip = destination.IsV4() ? 12 : 0;
  std::memcpy(at + 4 + skip, &source.bytes[skip], 16 - skip);
  std::memcpy(at + 20 + skip, &destination.bytes[skip], 16 - skip);
}

}  // namespace urxe::wire
