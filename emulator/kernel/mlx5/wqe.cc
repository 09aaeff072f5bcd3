#include "emulator/kernel/mlx5/wqe.h"

#include <endian.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>

#include "emulator/wire/numbers.h"

namespace urxe::kernel::mlx5 {
namespace {

namespace abi = kabi::mlx5;
using kabi::WrOpcode;

class Segments {
 public:
  explicit Segments(std::span<const std::byte> bytes) : bytes_(bytes) {}

  // Zeros if it is not all there.
  template <typename Segment>
  Segment Take(const char* name) {
    Segment segment{};
    if (Left() >= sizeof(segment)) std::memcpy(&segment, &bytes_[offset_], sizeof(segment));
    Skip(sizeof(segment), name);
    return segment;
  }
  void Skip(size_t size, const char* name) {
    if (Left() < size && missing_ == nullptr) missing_ = name;
    offset_ += std::min(size, Left());
  }
  size_t Left() const { return bytes_.size() - offset_; }
  size_t Offset() const { return offset_; }
  Result<> CheckWhole() const {
    if (missing_ == nullptr) return {};
    return Refuse(EINVAL, "ds {} leaves no room for its {}", bytes_.size() / abi::kSegment,
                  missing_);
  }

 private:
  std::span<const std::byte> bytes_;
  size_t offset_ = 0;
  const char* missing_ = nullptr;
};

std::optional<WrOpcode> OpcodeOf(abi::Opcode opcode) {
  using enum abi::Opcode;
  switch (opcode) {
    // clang-format off
    case kSend: return WrOpcode::kSend;
    case kSendWithImm: return WrOpcode::kSendWithImm;
    case kSendWithInvalidate: return WrOpcode::kSendWithInvalidate;
    case kWrite: return WrOpcode::kWrite;
    case kWriteWithImm: return WrOpcode::kWriteWithImm;
    case kRead: return WrOpcode::kRead;
    case kCompareSwap: return WrOpcode::kCompareSwap;
    case kFetchAdd: return WrOpcode::kFetchAdd;
    case kUmr: return WrOpcode::kBindWindow;
    default: return std::nullopt;
      // clang-format on
  }
}

rxe_sge SgeOf(const abi::DataSegment& data) {
  return {be64toh(data.address), data.size != 0 ? be32toh(data.size) : 1U << 31, be32toh(data.key)};
}

void DecodeDatagram(Segments& segments, SendWqe& wqe) {
  const auto datagram = segments.Take<abi::DatagramSegment>("address vector");
  wqe.request.remote_qpn = be32toh(datagram.qpn) & wire::kMask24;
  wqe.request.remote_qkey = be32toh(datagram.qkey);
  wqe.destination = {.dlid = be16toh(datagram.lid),
                     .sl = static_cast<uint8_t>(datagram.rate_and_service_level & 15)};
  wqe.has_route = (be32toh(datagram.qpn) & abi::DatagramSegment::kHasRoute) != 0;
  if (!wqe.has_route) return;
  const auto route = segments.Take<abi::RouteSegment>("extended address vector");
  const uint32_t word = be32toh(route.source_gid_and_flow);
  std::ranges::copy(route.gid, wqe.destination.dgid);
  wqe.destination.sgid_index = word >> 20;
  wqe.destination.hop_limit = route.hop_limit;
  wqe.destination.traffic_class = route.traffic_class;
  wqe.destination.is_global = (word & abi::RouteSegment::kIsGlobal) != 0 ? 1 : 0;
}

// Of all that a UMR can do, only what the provider does for windows.
Result<> DecodeUmr(Segments& segments, uint32_t key, kabi::SendRequest& request) {
  const auto umr = segments.Take<abi::UmrSegment>("UMR control segment");
  const auto context = segments.Take<abi::KeySegment>("mkey context");
  const bool frees = (context.state & abi::KeySegment::kFree) != 0;
  const auto target = frees ? abi::DataSegment{} : segments.Take<abi::DataSegment>("KLM");
  if (auto whole = segments.CheckWhole(); !whole) return whole;
  if ((umr.flags & abi::UmrSegment::kInline) == 0)
    return Refuse(EINVAL, "the UMR's flags lack INLINE");
  if (frees && (umr.flags & abi::UmrSegment::kCheckQpn) != 0) {
    request.opcode = WrOpcode::kLocalInvalidate;
    request.immediate = key;
    return {};
  }
  const auto allows = [&](unsigned bit, uint32_t flag) {
    return (context.access >> (abi::KeySegment::kAccessShift + bit) & 1) != 0 ? flag : 0;
  };
  request.window = key;
  request.rkey = (key & ~0xffU) | (be32toh(context.qpn_and_tag) & 0xff);
  if (frees) return {};
  request.window_region = be32toh(target.key);
  request.remote_addr = be64toh(target.address);
  request.length = be64toh(context.length);
  request.window_access = allows(0, kabi::kAccessLocalWrite) | allows(1, kabi::kAccessRemoteRead) |
                          allows(2, kabi::kAccessRemoteWrite) |
                          allows(3, kabi::kAccessRemoteAtomic) |
                          (context.start != target.address ? kabi::kAccessZeroBased : 0);
  return {};
}

Result<> DecodeData(Segments& segments, bool fetches, const SendRing& ring, uint32_t offset,
                    SendWqe& wqe) {
  uint32_t& count = wqe.request.num_sge;
  while (segments.Left() != 0) {
    const uint32_t at = offset + segments.Offset() + sizeof(uint32_t);
    const auto data = segments.Take<abi::DataSegment>("data");
    if ((be32toh(data.size) & abi::DataSegment::kInline) == 0) {
      wqe.sges.at(count++) = SgeOf(data);
      continue;
    }
    if (fetches) return Refuse(EINVAL, "a READ or an atomic has an inline data segment");
    const uint32_t size = be32toh(data.size) & 0x3ff;
    segments.Skip((size + sizeof(uint32_t) - 1) / abi::kSegment * abi::kSegment,
                  "inline byte_count");
    const uint32_t first = std::min(size, ring.size - at % ring.size);
    if (first != 0) wqe.sges.at(count++) = {ring.start + at % ring.size, first, ring.key};
    if (first != size) wqe.sges.at(count++) = {ring.start, size - first, ring.key};
  }
  return segments.CheckWhole();
}

}  // namespace

uint32_t SegmentsOf(const abi::ControlSegment& control) {
  return std::max(be32toh(control.qpn_and_segments) & 0x3f, 1U);
}

Result<> DecodeSend(std::span<const std::byte> bytes, kabi::QpType type, const SendRing& ring,
                    uint32_t offset, SendWqe& wqe) {
  Segments segments(bytes);
  const auto control = segments.Take<abi::ControlSegment>("control segment");
  const std::optional<WrOpcode> opcode = OpcodeOf(control.opcode);
  if (!opcode)
    return Refuse(EINVAL, "the device lacks opcode {:#x}", static_cast<unsigned>(control.opcode));
  if (control.modifier != 0)
    return Refuse(EINVAL, "the device lacks opmod {:#x}", control.modifier);
  if ((be32toh(control.qpn_and_segments) & 0x3f) == 0) return Refuse(EINVAL, "ds is 0");
  const auto flag = [&](uint8_t ours, uint32_t of_verbs) {
    return (control.flags & ours) != 0 ? of_verbs : 0;
  };
  kabi::SendRequest& request = wqe.request = {
      .sges = wqe.sges.data(),
      .opcode = *opcode,
      .flags = flag(abi::ControlSegment::kSignalled, kabi::kSendSignaled) |
               flag(abi::ControlSegment::kSolicited, kabi::kSendSolicited) |
               flag(abi::ControlSegment::kFence, kabi::kSendFence),
      .immediate = *opcode == WrOpcode::kSendWithInvalidate ? be32toh(control.immediate)
                                                            : control.immediate};

  if (*opcode == WrOpcode::kBindWindow)
    return DecodeUmr(segments, be32toh(control.immediate), request);
  if (type == kabi::QpType::kXrcSend)
    request.xrc_srq = be32toh(segments.Take<abi::XrcSegment>("XRC segment").srq);
  if (type == kabi::QpType::kUd) DecodeDatagram(segments, wqe);
  const bool atomic = *opcode == WrOpcode::kCompareSwap || *opcode == WrOpcode::kFetchAdd;
  const bool fetches = atomic || *opcode == WrOpcode::kRead;
  if (fetches || *opcode == WrOpcode::kWrite || *opcode == WrOpcode::kWriteWithImm) {
    const auto remote = segments.Take<abi::RemoteSegment>("remote address");
    request.remote_addr = be64toh(remote.address);
    request.rkey = be32toh(remote.key);
  }
  if (atomic) {
    const auto operands = segments.Take<abi::AtomicSegment>("atomic segment");
    request.swap = be64toh(operands.swap_or_add);
    request.compare_add = *opcode == WrOpcode::kFetchAdd ? request.swap : be64toh(operands.compare);
  }
  return DecodeData(segments, fetches, ring, offset, wqe);
}

std::span<const rxe_sge> DecodeReceive(std::span<const std::byte> segments, Sges& sges) {
  size_t count = 0;
  for (Segments rest(segments); rest.Left() != 0;) {
    const auto data = rest.Take<abi::DataSegment>("data");
    if (be32toh(data.key) == abi::DataSegment::kEndOfList) break;
    sges.at(count++) = SgeOf(data);
  }
  return std::span(sges).first(count);
}

}  // namespace urxe::kernel::mlx5
