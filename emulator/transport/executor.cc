#include "emulator/transport/executor.h"

#include <endian.h>

#include <utility>

#include "emulator/profile/names.h"
#include "emulator/wire/grh.h"

namespace urxe::transport {
namespace {

using kabi::WcStatus;
using memory::Key;
using wire::Operation;

template <typename... Args>
[[gnu::cold]] tl::unexpected<Fault> InvalidRequest(fmt::format_string<Args...> cause,
                                                   Args&&... args) {
  return tl::unexpected(
      Fault{wire::Nak::kInvalidRequest, fmt::format(cause, std::forward<Args>(args)...)});
}

[[gnu::cold]] tl::unexpected<Fault> AccessError(std::string cause) {
  return tl::unexpected(Fault{wire::Nak::kAccess, std::move(cause)});
}

Verdict<memory::DmaRange> Granted(memory::Resolved range) {
  if (!range) return AccessError(std::move(range.error()));
  return *range;
}

tl::unexpected<Fault> MemoryIsGone(uint32_t rkey) {
  return AccessError(memory::MemoryIsGone(Key{rkey}));
}

[[gnu::cold]] tl::unexpected<Fault> BadReceive(wire::Nak nak, WcStatus status, std::string cause) {
  return tl::unexpected(Fault{nak, std::move(cause), status});
}

bool TakesReceive(const wire::Opcode& opcode) {
  return opcode.operation == Operation::kSend || opcode.Has(wire::kImmediate);
}

// Checks both the iova and the virtual address, which differ if the key is zero-based.
Verdict<> CheckAligned(uint64_t address, memory::DmaRange word) {
  if ((address | word.origin.start) % kAtomicSize != 0)
    return InvalidRequest("address {:#x} is not 8-byte aligned", address);
  return {};
}

}  // namespace

Verdict<> Executor::Admit(const wire::Packet& request) const {
  const wire::Opcode& opcode = *request.opcode;
  if (message_ && (opcode.IsFirst() || opcode.operation != message_->operation ||
                   request.xrc_srq != message_->xrc_srq)) {
    return InvalidRequest("{} arrived in the middle of another message", opcode.name);
  }
  if (!message_ && !opcode.IsFirst())
    return InvalidRequest("{} arrived without a first packet", opcode.name);

  if (opcode.Has(wire::kXrcEth) && qp_.queues.SharedQueueFor(request.xrc_srq) == nullptr) {
    return InvalidRequest("the QP's XRC domain has no SRQ {:#x}", request.xrc_srq);
  }
  const OperationInfo& operation = InfoOf(opcode);
  const Capabilities needs = operation.NeedsWith(request.placement);
  if (auto able = qp_.profile.Require(needs); !able)
    return InvalidRequest("{}", able.error().cause);
  qp_.usage.Note(needs);
  if (const uint32_t missing = operation.AccessWith(request.placement) & ~qp_.attributes.access) {
    return InvalidRequest("the QP's qp_access_flags lack {}", AccessNames(missing));
  }
  // Hardware refuses these only when they happen to overlap, which here they never would.
  const uint8_t taken = qp_.attributes.peer_on_fabric ? request.resources_taken : 0;
  if (operation.TakesResponderResource() && taken >= qp_.attributes.max_dest_rd_atomic) {
    if (taken == 0) return InvalidRequest("the QP's max_dest_rd_atomic is 0");
    return InvalidRequest(
        "the QP's max_dest_rd_atomic is {}, and the peer has more READs and atomics under way; "
        "lower its max_rd_atomic",
        qp_.attributes.max_dest_rd_atomic);
  }
  if (request.length > kLongestRequest)
    return InvalidRequest("length {} is over 2^31", request.length);
  return {};
}

Verdict<> Executor::Place(const wire::Packet& request) {
  const wire::Opcode& opcode = *request.opcode;
  if (auto sized = CheckPayloadSize(request); !sized) return sized;
  const Message message = message_.value_or(
      Message{opcode.operation, request.xrc_srq, 0, request.address, request.rkey, request.length});
  // On UC the QP lives on, so a WRITE that is refused must not take a receive from an SRQ.
  if (!qp_.IsReliable() && opcode.operation == Operation::kWrite && TakesReceive(opcode)) {
    if (auto target = CheckWrite(message, request); !target) return Pass(target);
  }
  Verdict<memory::Domain> receive;
  if (TakesReceive(opcode)) receive = TakeReceive(request.xrc_srq);
  if (!receive) return Pass(receive);
  message_ = message;

  auto placed = opcode.operation == Operation::kSend
                    ? Scatter(*receive, {Operation::kSend, message_->placed, request.payload,
                                         opcode.IsLast()})
                    : PlaceWrite(*message_, request);
  message_->placed += request.payload.size();
  return placed && opcode.Has(wire::kIeth) ? Invalidate(request) : placed;
}

Verdict<> Executor::PlaceDatagram(const wire::Route& route, const wire::Packet& request) {
  auto receive = TakeReceive(0);
  if (!receive) return Pass(receive);
  constexpr size_t kGrhSize = sizeof(wire::Grh);
  const Origin origin = qp_.network.OriginOf(route, request);
  message_ = {.operation = Operation::kSend,
              .placed = kGrhSize + request.payload.size(),
              .has_grh = origin.grh.has_value(),
              .service_level = origin.service_level,
              .source_lid = origin.lid};
  // A receive that is too short stays untouched, and the message's last byte lands last.
  if (message_->placed > memory::TotalLength(receive_.sges)) {
    return BadReceive(wire::Nak::kInvalidRequest, WcStatus::kLocalLengthError,
                      fmt::format("its {} bytes and the 40 of the GRH exceed the receive's {}",
                                  request.payload.size(), memory::TotalLength(receive_.sges)));
  }
  const wire::Bytes grh = origin.grh ? wire::Bytes(*origin.grh) : wire::Bytes();
  return Scatter(*receive, {Operation::kSend, 0, grh, /*ends_message=*/false}).and_then([&] {
    return Scatter(*receive, {Operation::kSend, kGrhSize, request.payload, /*ends_message=*/true});
  });
}

Verdict<> Executor::CheckPayloadSize(const wire::Packet& request) const {
  const size_t size = request.PayloadOfEach();
  const uint32_t mtu = qp_.attributes.Mtu();
  if (size > mtu || (size < mtu && !request.opcode->IsLast())) {
    return InvalidRequest("{} has {} bytes, but this QP's path MTU is {}", request.opcode->name,
                          size, mtu);
  }
  return {};
}

Verdict<memory::Domain> Executor::TakeReceive(uint32_t xrc_srq) {
  if (taken_) return taken_->domain;
  SharedQueue* shared = qp_.queues.SharedQueueFor(xrc_srq);
  if (!(shared != nullptr ? shared->Take(receive_) : qp_.receive_queue.Take(receive_)))
    return tl::unexpected(Fault{});
  taken_ = {shared != nullptr ? shared->Domain() : qp_.domain, xrc_srq};
  if (qp_.observer != nullptr) qp_.observer->OnReceiveTaken(receive_, xrc_srq);
  if (!receive_.fits) {
    return BadReceive(wire::Nak::kOperation, WcStatus::kLocalQpOperationError,
                      "the receive has more or fewer SGEs than its queue allows");
  }
  return taken_->domain;
}

Verdict<> Executor::Scatter(memory::Domain domain, const Payload& payload) const {
  const uint64_t room =
      std::min<uint64_t>(memory::TotalLength(receive_.sges), qp_.profile.max_msg_sz);
  if (payload.offset + payload.bytes.size() > room) {
    return BadReceive(wire::Nak::kInvalidRequest, WcStatus::kLocalLengthError,
                      fmt::format("the message is longer than the receive's {} bytes", room));
  }
  const memory::PagingUse paging =
      qp_.PagingFor(qp_.shares_receives ? kabi::kOdpSrqReceive : kabi::kOdpReceive);
  const memory::LocalBuffer buffer(qp_.keys, domain, paging, receive_.sges);
  const bool in_completion = payload.offset == 0 && payload.ends_message &&
                             qp_.queues.TakesMessage(receive_.wr_id, payload.bytes);
  // Its keys are checked all the same.
  auto scattered = in_completion ? buffer.Scatter(0, payload.bytes, [](auto&&...) { return true; })
                                 : qp_.Scatter(buffer, payload);
  if (!scattered)
    return BadReceive(wire::Nak::kOperation, WcStatus::kLocalProtectionError,
                      std::move(scattered.error()));
  return {};
}

Verdict<> Executor::Invalidate(const wire::Packet& request) const {
  auto done = qp_.keys.Invalidate(Key{request.invalidate}, Peer(request.xrc_srq, 0));
  if (!done)
    return BadReceive(wire::Nak::kAccess, WcStatus::kWindowBindError, std::move(done.error()));
  return {};
}

Verdict<memory::DmaRange> Executor::CheckWrite(const Message& message,
                                               const wire::Packet& request) const {
  const uint64_t end = message.placed + request.payload.size();
  if (request.opcode->IsLast() ? end != message.length : end >= message.length) {
    return InvalidRequest("its packets do not add up to its length of {}", message.length);
  }
  if (message.length == 0) return {};
  // The whole range, so that a WRITE that is refused changes nothing.
  auto target =
      Granted(qp_.keys.Resolve(Key{message.rkey}, Peer(message.xrc_srq, kabi::kOdpWrite),
                               kabi::kAccessRemoteWrite, message.address, message.length));
  if (!target) return Pass(target);
  return target->Part(message.placed, request.payload.size());
}

Verdict<> Executor::PlaceWrite(const Message& message, const wire::Packet& request) const {
  auto target = CheckWrite(message, request);
  if (!target) return Pass(target);
  const Payload payload{Operation::kWrite, message.placed, request.payload,
                        request.opcode->IsLast()};
  if (message.length != 0 && !qp_.Store(Key{message.rkey}, *target, payload))
    return MemoryIsGone(message.rkey);
  return {};
}

void Executor::Finish(const wire::Packet& last) {
  const wire::Opcode& opcode = *last.opcode;
  const Message message = std::exchange(message_, std::nullopt).value_or(Message{});
  if (opcode.operation == Operation::kWrite) qp_.diagnostics.Count(Counter::kWritesReceived);
  if (!TakesReceive(opcode)) return;

  const bool datagram = opcode.Has(wire::kDeth);
  ib_uverbs_wc completion{
      .wr_id = receive_.wr_id,
      .opcode = static_cast<uint32_t>(opcode.operation == Operation::kSend
                                          ? kabi::WcOpcode::kReceive
                                          : kabi::WcOpcode::kReceiveWriteWithImm),
      .byte_len = static_cast<uint32_t>(message.placed),
      .src_qp = Value(datagram ? last.source : qp_.attributes.peer_qpn),
      .wc_flags = message.has_grh ? kabi::kWcGrh : 0,
      .slid = message.source_lid,
      .sl = message.service_level};
  if (opcode.Has(wire::kImmediate)) {
    completion.wc_flags |= kabi::kWcWithImm;
    completion.ex.imm_data = htobe32(last.immediate);
  } else if (opcode.Has(wire::kIeth)) {
    completion.wc_flags |= kabi::kWcWithInvalidate;
    completion.ex.invalidate_rkey = last.invalidate;
  }
  taken_.reset();
  qp_.diagnostics.Count(Counter::kReceivesCompleted);
  qp_.reorderer.Afterwards(
      [&queues = qp_.queues, completion, solicited = last.solicited, srq = last.xrc_srq] {
        queues.CompleteReceive(completion, solicited, srq);
      });
}

void Executor::Abandon(WcStatus status) {
  qp_.reorderer.Land();
  if (const auto source = std::exchange(taken_, std::nullopt))
    qp_.FailReceive(receive_, status, source->xrc_srq);
  message_.reset();
}

void Executor::Discard() {
  // The next message gets the same receive, so delayed stores of this one must be applied first.
  if (taken_) qp_.reorderer.Land();
  message_.reset();
}

bool Executor::WaitsForLanding(const wire::Packet& request) const {
  return qp_.reorderer.Holding() && !InfoOf(*request.opcode).CarriesData() &&
         !IsUnorderedRead(request);
}

bool Executor::IsUnorderedRead(const wire::Packet& request) const {
  return request.opcode->operation == Operation::kRead &&
         qp_.reorderer.MayReorderLoad(Key{request.rkey}) && request.length != 0 &&
         qp_.PacketsFor(request.length) <= kReadBurstPackets;
}

Verdict<std::shared_ptr<const Reorderer::Data>> Executor::ReadUnordered(
    const wire::Packet& request) const {
  auto source = Resolve(request, request.length);
  if (!source) return Pass(source);
  if (auto bytes = qp_.reorderer.Load(*source)) return bytes;
  return MemoryIsGone(request.rkey);
}

Verdict<> Executor::CheckRead(const wire::Packet& request) const {
  if (request.length == 0) return {};
  auto source = Resolve(request, request.length);
  if (!source) return Pass(source);
  return {};
}

Verdict<> Executor::Read(uint32_t xrc_srq, uint32_t rkey, uint64_t address,
                         wire::MutableBytes to) const {
  if (to.empty()) return {};
  auto source = Granted(qp_.keys.Resolve(Key{rkey}, Peer(xrc_srq, kabi::kOdpRead),
                                         kabi::kAccessRemoteRead, address, to.size()));
  if (!source) return Pass(source);
  if (!source->Load(to)) return MemoryIsGone(rkey);
  return {};
}

Verdict<uint64_t> Executor::Atomic(const wire::Packet& request) const {
  auto word = Resolve(request, kAtomicSize);
  if (!word) return Pass(word);
  if (auto aligned = CheckAligned(request.address, *word); !aligned) return Pass(aligned);
  if (MemoryObserver* observer = qp_.diagnostics.CurrentObserver())
    ObserveAtomic(*observer, request, *word);
  const std::optional<uint64_t> original =
      request.opcode->operation == Operation::kFetchAdd
          ? word->FetchAdd(request.swap_add)
          : word->CompareSwap(request.compare, request.swap_add);
  if (!original) return MemoryIsGone(request.rkey);
  return *original;
}

void Executor::ObserveAtomic(MemoryObserver& observer, const wire::Packet& request,
                             memory::DmaRange word) const {
  uint64_t value = 0;
  const bool adds = request.opcode->operation == Operation::kFetchAdd;
  if (!word.Load(std::as_writable_bytes(std::span(&value, 1)))) return;
  if (!adds && value != request.compare) return;
  value = adds ? value + request.swap_add : request.swap_add;
  observer.OnStore(AccessOf(request, word), std::as_bytes(std::span(&value, 1)));
}

Verdict<> Executor::AtomicWrite(const wire::Packet& request) const {
  auto word = Resolve(request, request.length);
  if (!word) return Pass(word);
  if (request.length != kAtomicSize || request.payload.size() != kAtomicSize) {
    return InvalidRequest("it is not of 8 bytes");
  }
  if (auto aligned = CheckAligned(request.address, *word); !aligned) return aligned;
  if (MemoryObserver* observer = qp_.diagnostics.CurrentObserver())
    observer->OnStore(AccessOf(request, *word), request.payload);
  if (!word->Store(request.payload)) return MemoryIsGone(request.rkey);
  return {};
}

Verdict<memory::DmaRange> Executor::Flush(const wire::Packet& request) const {
  if (request.selectivity > wire::kSelectRegion ||
      request.placement > (wire::kPlaceGlobal | wire::kPlacePersistent)) {
    return InvalidRequest("its placement type or selectivity level is reserved");
  }
  const Key key{request.rkey};
  const uint32_t access = InfoOf(Operation::kFlush).AccessWith(request.placement);
  auto target =
      request.selectivity == wire::kSelectRegion
          ? Granted(qp_.keys.ResolveWhole(key, Peer(request.xrc_srq, kabi::kOdpFlush), access))
          : Resolve(request, request.length);
  if (!target) return target;
  if (qp_.keys.IsOnDemand(key) && !memory::IsMapped(target->origin))
    return MemoryIsGone(request.rkey);
  // Earlier WRITEs are this processor's stores, so a fence makes them globally visible.
  __sync_synchronize();
  const bool persistent = (request.placement & wire::kPlacePersistent) != 0;
  if (MemoryObserver* observer = qp_.diagnostics.CurrentObserver())
    observer->OnFlush(AccessOf(request, *target), persistent);
  return persistent ? *target : memory::DmaRange{};
}

MemoryAccess Executor::AccessOf(const wire::Packet& request, memory::DmaRange range) const {
  return {request.opcode->operation, qp_.qpn, range, qp_.keys.IsOnDemand(Key{request.rkey}),
          /*continues=*/false};
}

// On XRC the keys are those of the SRQ's PD.
memory::Accessor Executor::Peer(uint32_t xrc_srq, uint32_t paging) const {
  const SharedQueue* named =
      qp_.type == kabi::QpType::kXrcReceive ? qp_.queues.SharedQueueFor(xrc_srq) : nullptr;
  return {named != nullptr ? named->Domain() : qp_.domain, Value(qp_.qpn), qp_.PagingFor(paging)};
}

Verdict<memory::DmaRange> Executor::Resolve(const wire::Packet& request, uint64_t length) const {
  const OperationInfo& operation = InfoOf(*request.opcode);
  return Granted(qp_.keys.Resolve(Key{request.rkey}, Peer(request.xrc_srq, operation.paging),
                                  operation.AccessWith(request.placement), request.address,
                                  length));
}

}  // namespace urxe::transport
