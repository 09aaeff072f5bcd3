#include "emulator/transport/executor.h"

#include <endian.h>

#include <utility>

#include "emulator/profile/names.h"

namespace urxe::transport {
namespace {

using kabi::WcStatus;
using memory::Key;
using wire::Operation;

constexpr uint32_t kAtomicSize = 8;

template <typename... Args>
tl::unexpected<Fault> InvalidRequest(fmt::format_string<Args...> cause, Args&&... args) {
  return tl::unexpected(
      Fault{wire::Nak::kInvalidRequest, fmt::format(cause, std::forward<Args>(args)...)});
}

tl::unexpected<Fault> AccessError(std::string cause) {
  return tl::unexpected(Fault{wire::Nak::kAccess, std::move(cause)});
}

tl::unexpected<Fault> MemoryIsGone(uint32_t rkey) {
  return AccessError(memory::MemoryIsGone(Key{rkey}));
}

tl::unexpected<Fault> BadReceive(wire::Nak nak, WcStatus status, std::string cause) {
  return tl::unexpected(Fault{nak, std::move(cause), status});
}

// What a request needs of both the QP and the MR.
uint32_t AccessFor(const wire::Packet& request) {
  switch (request.opcode->operation) {
    case Operation::kWrite:
    case Operation::kAtomicWrite:
      return kabi::kAccessRemoteWrite;
    case Operation::kRead:
      return kabi::kAccessRemoteRead;
    case Operation::kCompareSwap:
    case Operation::kFetchAdd:
      return kabi::kAccessRemoteAtomic;
    case Operation::kFlush:
      return ((request.placement & wire::kPlaceGlobal) != 0 ? kabi::kAccessFlushGlobal : 0) |
             ((request.placement & wire::kPlacePersistent) != 0 ? kabi::kAccessFlushPersistent : 0);
    default:
      return 0;
  }
}

Verdict<> CheckAligned(uint64_t address) {
  if (address % kAtomicSize != 0)
    return InvalidRequest("address {:#x} is not 8-byte aligned", address);
  return {};
}

}  // namespace

Verdict<> Executor::Admit(const wire::Packet& request) const {
  const wire::Opcode& opcode = *request.opcode;
  if (message_ && (opcode.IsFirst() || opcode.operation != message_->operation)) {
    return InvalidRequest("{} arrived in the middle of another message", opcode.name);
  }
  if (!message_ && !opcode.IsFirst())
    return InvalidRequest("{} arrived without a first packet", opcode.name);

  const Verb& verb = VerbOf(opcode);
  if (!qp_.profile.Can(verb.capability)) return InvalidRequest("the device lacks {}", verb.Name());
  if (const uint32_t missing = AccessFor(request) & ~qp_.attributes.access) {
    return InvalidRequest("the QP's qp_access_flags lack {}", AccessNames(missing));
  }
  // Linux's rxe takes no credit for a FLUSH, so its users may have left this at 0.
  const bool needs_resource = !verb.CarriesData() && opcode.operation != Operation::kFlush;
  if (needs_resource && qp_.attributes.max_dest_rd_atomic == 0) {
    return InvalidRequest("the QP's max_dest_rd_atomic is 0");
  }
  if (request.length > kLongestRequest)
    return InvalidRequest("length {} is over 2^31", request.length);
  return {};
}

Verdict<> Executor::Place(const wire::Packet& request) {
  const wire::Opcode& opcode = *request.opcode;
  if (auto sized = CheckPayloadSize(request); !sized) return sized;
  if (!has_receive_ && (opcode.operation == Operation::kSend || opcode.Has(wire::kImmediate))) {
    if (auto taken = TakeReceive(); !taken) return taken;
  }
  if (!message_) message_ = {opcode.operation, 0, request.address, request.rkey, request.length};

  auto placed = opcode.operation == Operation::kSend ? PlaceSend(*message_, request.payload)
                                                     : PlaceWrite(*message_, request);
  message_->placed += request.payload.size();
  return placed;
}

Verdict<> Executor::CheckPayloadSize(const wire::Packet& request) const {
  const size_t size = request.payload.size();
  const uint32_t mtu = qp_.attributes.Mtu();
  if (size > mtu || (size < mtu && !request.opcode->IsLast())) {
    return InvalidRequest("{} has {} bytes, but this QP's path MTU is {}", request.opcode->name,
                          size, mtu);
  }
  return {};
}

Verdict<> Executor::TakeReceive() {
  has_receive_ = qp_.receive_queue.Take(receive_);
  if (!has_receive_) return tl::unexpected(Fault{});
  if (!receive_.fits) {
    return BadReceive(wire::Nak::kOperation, WcStatus::kLocalQpOperationError,
                      "the receive has more SGEs than the QP allows");
  }
  return {};
}

Verdict<> Executor::PlaceSend(const Message& message, wire::Bytes payload) const {
  const uint64_t room =
      std::min<uint64_t>(memory::TotalLength(receive_.sges), qp_.profile.max_msg_sz);
  if (message.placed + payload.size() > room) {
    return BadReceive(wire::Nak::kInvalidRequest, WcStatus::kLocalLengthError,
                      fmt::format("the message is longer than the receive's {} bytes", room));
  }
  auto scattered = qp_.Buffer(receive_.sges).Scatter(message.placed, payload);
  if (!scattered) {
    return BadReceive(wire::Nak::kOperation, WcStatus::kLocalProtectionError,
                      std::move(scattered.error()));
  }
  return {};
}

Verdict<> Executor::PlaceWrite(const Message& message, const wire::Packet& request) const {
  const uint64_t end = message.placed + request.payload.size();
  if (request.opcode->IsLast() ? end != message.length : end >= message.length) {
    return InvalidRequest("its packets do not add up to its length of {}", message.length);
  }
  if (message.length == 0) return {};
  // The whole range, so that a WRITE that is refused changes nothing.
  auto target = Resolve(message.rkey, kabi::kAccessRemoteWrite, message.address, message.length);
  if (!target) return Pass(target);
  if (!memory::Store(target->start + message.placed, request.payload))
    return MemoryIsGone(message.rkey);
  return {};
}

void Executor::Finish(const wire::Packet& last) {
  if (has_receive_) {
    const bool send = last.opcode->operation == Operation::kSend;
    ib_uverbs_wc completion{
        .wr_id = receive_.wr_id,
        .opcode = static_cast<uint32_t>(send ? kabi::WcOpcode::kReceive
                                             : kabi::WcOpcode::kReceiveWriteWithImm),
        .byte_len = static_cast<uint32_t>(message_ ? message_->placed : 0),
        .src_qp = Value(qp_.attributes.peer_qpn)};
    if (last.opcode->Has(wire::kImmediate)) {
      completion.wc_flags = kabi::kWcWithImm;
      completion.ex.imm_data = htobe32(last.immediate);
    }
    qp_.host.CompleteReceive(completion, last.solicited);
  }
  has_receive_ = false;
  message_.reset();
}

void Executor::Abandon(WcStatus status) {
  if (std::exchange(has_receive_, false)) qp_.FailReceive(receive_, status);
  message_.reset();
}

Verdict<> Executor::CheckRead(const wire::Packet& request) const {
  if (request.length == 0) return {};
  auto source = Resolve(request.rkey, kabi::kAccessRemoteRead, request.address, request.length);
  if (!source) return Pass(source);
  return {};
}

Verdict<> Executor::Read(uint32_t rkey, uint64_t address, wire::MutableBytes to) const {
  if (to.empty()) return {};
  auto source = Resolve(rkey, kabi::kAccessRemoteRead, address, to.size());
  if (!source) return Pass(source);
  if (!memory::Load(source->start, to)) return MemoryIsGone(rkey);
  return {};
}

Verdict<uint64_t> Executor::Atomic(const wire::Packet& request) const {
  auto word = Resolve(request.rkey, AccessFor(request), request.address, kAtomicSize);
  if (!word) return Pass(word);
  if (auto aligned = CheckAligned(request.address); !aligned) return Pass(aligned);
  const std::optional<uint64_t> original =
      request.opcode->operation == Operation::kFetchAdd
          ? memory::FetchAdd(word->start, request.swap_add)
          : memory::CompareSwap(word->start, request.compare, request.swap_add);
  if (!original) return MemoryIsGone(request.rkey);
  return *original;
}

Verdict<> Executor::AtomicWrite(const wire::Packet& request) const {
  auto word = Resolve(request.rkey, AccessFor(request), request.address, request.length);
  if (!word) return Pass(word);
  if (request.length != kAtomicSize || request.payload.size() != kAtomicSize) {
    return InvalidRequest("it is not of 8 bytes");
  }
  if (auto aligned = CheckAligned(request.address); !aligned) return aligned;
  if (!memory::Store(word->start, request.payload)) return MemoryIsGone(request.rkey);
  return {};
}

Verdict<memory::UserRange> Executor::Flush(const wire::Packet& request) const {
  if (request.selectivity > wire::kSelectRegion ||
      request.placement > (wire::kPlaceGlobal | wire::kPlacePersistent)) {
    return InvalidRequest("its placement type or selectivity level is reserved");
  }
  const Key key{request.rkey};
  memory::Resolved target =
      request.selectivity == wire::kSelectRegion
          ? qp_.keys.ResolveWhole(key, qp_.domain, AccessFor(request))
          : qp_.keys.Resolve(key, qp_.domain, AccessFor(request), request.address, request.length);
  if (!target) return AccessError(std::move(target.error()));
  // Earlier WRITEs are this processor's stores, so a fence makes them globally visible.
  __sync_synchronize();
  return (request.placement & wire::kPlacePersistent) != 0 ? *target : memory::UserRange{};
}

Verdict<memory::UserRange> Executor::Resolve(uint32_t rkey, uint32_t access, uint64_t address,
                                             uint64_t length) const {
  memory::Resolved range = qp_.keys.Resolve(Key{rkey}, qp_.domain, access, address, length);
  if (!range) return AccessError(std::move(range.error()));
  return *range;
}

}  // namespace urxe::transport
