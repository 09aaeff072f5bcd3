// The operations that a send work request can ask for. One row has all the facts of one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "emulator/profile/capability.h"
#include "emulator/wire/packet.h"
#include "kabi/verbs.h"

namespace urxe {

inline constexpr uint32_t kAtomicSize = 8;

struct OperationInfo {
  enum Trait : uint8_t {
    kOnUc = 1 << 0,  // RC and XRC have every operation.
    kOnUd = 1 << 1,
    kOneWord = 1 << 2,       // It acts on kAtomicSize aligned bytes, all or none of them.
    kAlwaysInline = 1 << 3,  // Its word is in the WQE, whatever the QP's max_inline_data.
    kWrApiOnly = 1 << 4,     // ibv_post_send cannot post it.
    // It does not count against max_dest_rd_atomic. Linux's rxe does not count a FLUSH, so its
    // users may have left that at 0.
    kNoResponderResource = 1 << 5,
  };

  constexpr bool Has(Trait trait) const { return (traits & trait) != 0; }
  constexpr bool Is(wire::Operation operation) const { return on_wire == operation; }
  constexpr bool IsLocal() const { return Is(wire::Operation::kLocal); }
  constexpr bool IsAtomic() const { return response == wire::Operation::kAtomicAcknowledge; }
  // Whether it sends the bytes of its SGEs, and an ACK completes it. Any other request takes a
  // max_rd_atomic credit, and only its own response completes it.
  constexpr bool CarriesData() const { return response == wire::Operation::kAcknowledge; }
  constexpr bool TakesCredit() const { return !CarriesData() && !IsLocal(); }
  constexpr bool TakesResponderResource() const {
    return TakesCredit() && !Has(kNoResponderResource);
  }

  constexpr bool RunsOn(kabi::QpType type) const {
    using enum kabi::QpType;
    return type == kRc || type == kXrcSend || (type == kUc && Has(kOnUc)) ||
           (type == kUd && Has(kOnUd));
  }

  // These two add what the placement type of a FLUSH asks for. Other operations ignore it.
  constexpr uint32_t AccessWith(uint8_t placement) const {
    if (!Is(wire::Operation::kFlush)) return access;
    return ((placement & wire::kPlaceGlobal) != 0 ? kabi::kAccessFlushGlobal : 0) |
           ((placement & wire::kPlacePersistent) != 0 ? kabi::kAccessFlushPersistent : 0);
  }
  Capabilities NeedsWith(uint8_t placement) const {
    return Is(wire::Operation::kFlush) ? needs | NeededForAccess(AccessWith(placement)) : needs;
  }

  std::string_view name;
  kabi::WrOpcode opcode;
  uint64_t flag;  // In send_ops_flags.
  kabi::WcOpcode completion;
  wire::Operation on_wire = wire::Operation::kLocal;
  wire::Operation response = wire::Operation::kLocal;
  uint16_t extra_header = 0;  // Of its last packet.
  uint32_t access = 0;        // What the responder's QP and MR must both grant.
  uint32_t paging = 0;        // Its bit in odp_caps.
  Capabilities needs;
  uint8_t traits = 0;
};

inline constexpr auto kOperations = [] {
  using namespace kabi;  // NOLINT(google-build-using-namespace): the rows are mostly its names.
  using enum OperationInfo::Trait;
  using Wr = WrOpcode;
  using Wc = WcOpcode;
  using Op = wire::Operation;
  using Cap = Capability;
  // clang-format off
  return std::to_array<OperationInfo>({
      {.name = "SEND", .opcode = Wr::kSend, .flag = kOpSend, .completion = Wc::kSend,
       .on_wire = Op::kSend, .response = Op::kAcknowledge,
       .paging = kOdpSend, .traits = kOnUc | kOnUd},
      {.name = "SEND_WITH_IMM", .opcode = Wr::kSendWithImm, .flag = kOpSendWithImm, .completion = Wc::kSend,
       .on_wire = Op::kSend, .response = Op::kAcknowledge, .extra_header = wire::kImmediate,
       .paging = kOdpSend, .needs = Cap::kImmediate, .traits = kOnUc | kOnUd},
      {.name = "RDMA_WRITE", .opcode = Wr::kWrite, .flag = kOpWrite, .completion = Wc::kWrite,
       .on_wire = Op::kWrite, .response = Op::kAcknowledge,
       .access = kAccessRemoteWrite, .paging = kOdpWrite, .needs = Cap::kWrite, .traits = kOnUc},
      {.name = "RDMA_WRITE_WITH_IMM", .opcode = Wr::kWriteWithImm, .flag = kOpWriteWithImm, .completion = Wc::kWrite,
       .on_wire = Op::kWrite, .response = Op::kAcknowledge, .extra_header = wire::kImmediate,
       .access = kAccessRemoteWrite, .paging = kOdpWrite, .needs = Cap::kWrite | Cap::kImmediate, .traits = kOnUc},
      {.name = "RDMA_READ", .opcode = Wr::kRead, .flag = kOpRead, .completion = Wc::kRead,
       .on_wire = Op::kRead, .response = Op::kReadResponse,
       .access = kAccessRemoteRead, .paging = kOdpRead, .needs = Cap::kRead},
      {.name = "ATOMIC_CMP_AND_SWP", .opcode = Wr::kCompareSwap, .flag = kOpCompareSwap, .completion = Wc::kCompareSwap,
       .on_wire = Op::kCompareSwap, .response = Op::kAtomicAcknowledge,
       .access = kAccessRemoteAtomic, .paging = kOdpAtomic, .needs = Cap::kAtomics, .traits = kOneWord},
      {.name = "ATOMIC_FETCH_AND_ADD", .opcode = Wr::kFetchAdd, .flag = kOpFetchAdd, .completion = Wc::kFetchAdd,
       .on_wire = Op::kFetchAdd, .response = Op::kAtomicAcknowledge,
       .access = kAccessRemoteAtomic, .paging = kOdpAtomic, .needs = Cap::kAtomics, .traits = kOneWord},
      {.name = "FLUSH", .opcode = Wr::kFlush, .flag = kOpFlush, .completion = Wc::kFlush,
       .on_wire = Op::kFlush, .response = Op::kReadResponse,
       .paging = kOdpFlush, .needs = Cap::kFlush, .traits = kWrApiOnly | kNoResponderResource},
      {.name = "ATOMIC_WRITE", .opcode = Wr::kAtomicWrite, .flag = kOpAtomicWrite, .completion = Wc::kAtomicWrite,
       .on_wire = Op::kAtomicWrite, .response = Op::kReadResponse,
       .access = kAccessRemoteWrite, .paging = kOdpAtomicWrite, .needs = Cap::kAtomicWrite,
       .traits = kOneWord | kAlwaysInline | kWrApiOnly},
      {.name = "BIND_MW", .opcode = Wr::kBindWindow, .flag = kOpBindWindow, .completion = Wc::kBindWindow,
       .needs = Cap::kWindows, .traits = kOnUc},
      {.name = "LOCAL_INV", .opcode = Wr::kLocalInvalidate, .flag = kOpLocalInvalidate, .completion = Wc::kLocalInvalidate,
       .needs = Cap::kInvalidate, .traits = kOnUc},
      {.name = "SEND_WITH_INV", .opcode = Wr::kSendWithInvalidate, .flag = kOpSendWithInvalidate, .completion = Wc::kSend,
       .on_wire = Op::kSend, .response = Op::kAcknowledge, .extra_header = wire::kIeth,
       .paging = kOdpSend, .needs = Cap::kInvalidate},
  });
  // clang-format on
}();

// The bits of odp_caps in their order, by the names that profiles give them.
inline constexpr auto kOdpNames = std::to_array<std::string_view>(
    {"send", "recv", "write", "read", "atomic", "srq-recv", "flush", "atomic-write"});
static_assert(std::ranges::max(kOperations, {}, &OperationInfo::paging).paging <
              1U << kOdpNames.size());

// Null for an opcode that has no row.
constexpr const OperationInfo* FindOperation(kabi::WrOpcode opcode) {
  const auto* row = std::ranges::find(kOperations, opcode, &OperationInfo::opcode);
  return row == kOperations.end() ? nullptr : row;
}

// `request` must not be a response.
constexpr const OperationInfo& InfoOf(wire::Operation request, uint16_t extra_header = 0) {
  return *std::ranges::find_if(kOperations, [&](const OperationInfo& row) {
    return row.Is(request) && row.extra_header == extra_header;
  });
}

// The operation that a request packet belongs to, as far as that packet shows.
constexpr const OperationInfo& InfoOf(const wire::Opcode& request) {
  return InfoOf(request.operation, request.headers & (wire::kImmediate | wire::kIeth));
}

// The send_ops_flags that QPs of this type have on a device that lacks nothing.
constexpr uint64_t OperationsOf(kabi::QpType type) {
  uint64_t flags = 0;
  for (const OperationInfo& row : kOperations) flags |= row.RunsOn(type) ? row.flag : 0;
  return flags;
}

constexpr Capabilities NeededFor(uint64_t send_ops_flags) {
  Capabilities needed;
  for (const OperationInfo& row : kOperations) {
    if ((send_ops_flags & row.flag) != 0) needed = needed | row.needs;
  }
  return needed;
}

}  // namespace urxe
