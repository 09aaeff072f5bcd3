#include "emulator/device/qp_rules.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "emulator/memory/local_buffer.h"
#include "emulator/profile/names.h"
#include "emulator/transport/send_queue.h"
#include "emulator/wire/packet.h"

namespace urxe::device {
namespace {

using kabi::QpState;

Result<> AtMost(std::string_view name, uint64_t value, uint64_t limit) {
  if (value > limit) return Refuse(EINVAL, "{} {} exceeds the limit of {}", name, value, limit);
  return {};
}

// The first refusal, if there is one.
Result<> All(std::initializer_list<Result<>> checks) {
  const auto* failed = std::ranges::find_if(checks, [](const Result<>& check) { return !check; });
  return failed == checks.end() ? Result<>() : *failed;
}

Result<> CheckFeatures(const ib_uverbs_ex_create_qp& request,
                       const kabi::CreateQpCommand& extension, const Profile& profile) {
  using enum kabi::QpType;
  const kabi::QpType type{request.qp_type};
  if (type != kRc) {
    const bool known = type == kUc || type == kUd || type == kRawPacket || type == kXrcSend ||
                       type == kXrcReceive || type == kDriver;
    return Refuse(known ? EOPNOTSUPP : EINVAL, "the device has no QPs of type {}", request.qp_type);
  }
  if (request.is_srq != 0) return Refuse(EINVAL, "the device has no SRQs");
  constexpr uint32_t kSupported = kabi::kQpInitPd | kabi::kQpInitCreateFlags | kabi::kQpInitSendOps;
  if (request.comp_mask != 0 || (extension.init_mask & ~kSupported) != 0) {
    return Refuse(EOPNOTSUPP, "the device lacks what comp_mask {:#x} asks for",
                  extension.init_mask & ~kSupported);
  }
  if (request.create_flags != 0)
    return Refuse(EOPNOTSUPP, "the device lacks create_flags {:#x}", request.create_flags);
  if ((extension.init_mask & kabi::kQpInitSendOps) != 0 && !profile.extended_qp) {
    return Refuse(EOPNOTSUPP, "the device lacks the ibv_wr_* API");
  }
  if (const uint64_t missing = extension.send_ops & ~profile.operations) {
    return Refuse(EOPNOTSUPP, "the device lacks {}", OperationNames(missing));
  }
  return {};
}

struct Transition {
  QpState from;
  QpState to;
  uint32_t required;
  uint32_t optional;
};

constexpr uint32_t kInitAttributes = kabi::kQpPkeyIndex | kabi::kQpPort | kabi::kQpAccessFlags;
constexpr uint32_t kRunningAttributes = kabi::kQpCurState | kabi::kQpAccessFlags |
                                        kabi::kQpAltPath | kabi::kQpPathMigState |
                                        kabi::kQpMinRnrTimer;

// Besides these, any state goes to RESET, and any but RESET to ERR, with no attributes.
constexpr auto kTransitions = std::to_array<Transition>({
    {QpState::kReset, QpState::kInit, kInitAttributes, 0},
    {QpState::kInit, QpState::kInit, 0, kInitAttributes},
    {QpState::kInit, QpState::kRtr,
     kabi::kQpAv | kabi::kQpPathMtu | kabi::kQpDestQpn | kabi::kQpRqPsn | kabi::kQpMaxDestRdAtomic |
         kabi::kQpMinRnrTimer,
     kabi::kQpAltPath | kabi::kQpAccessFlags | kabi::kQpPkeyIndex},
    {QpState::kRtr, QpState::kRts,
     kabi::kQpTimeout | kabi::kQpRetryCount | kabi::kQpRnrRetry | kabi::kQpSqPsn |
         kabi::kQpMaxRdAtomic,
     kRunningAttributes},
    {QpState::kRts, QpState::kRts, 0, kRunningAttributes},
});

Result<> CheckTransition(QpState from, QpState to, uint32_t mask) {
  if (from == QpState::kRts && to == QpState::kSqd)
    return Refuse(EOPNOTSUPP, "the device lacks the SQD state");
  Transition rule{from, to, 0, 0};
  if (to != QpState::kReset && (to != QpState::kError || from == QpState::kReset)) {
    const auto* found = std::ranges::find_if(
        kTransitions, [&](const Transition& t) { return t.from == from && t.to == to; });
    if (found == kTransitions.end())
      return Refuse(EINVAL, "a QP cannot go from {} to {}", Name(from), Name(to));
    rule = *found;
  }
  if (const uint32_t missing = rule.required & ~mask) {
    return Refuse(EINVAL, "{} to {} needs {}", Name(from), Name(to), QpAttributeNames(missing));
  }
  if (const uint32_t extra = mask & ~(rule.required | rule.optional | kabi::kQpState)) {
    return Refuse(EINVAL, "{} to {} does not take {}", Name(from), Name(to),
                  QpAttributeNames(extra));
  }
  return {};
}

Result<> CheckPath(const ib_uverbs_qp_dest& path, const PortState& port) {
  if (auto valid = CheckPortNumber(path.port_num); !valid) return valid;
  if (path.is_global == 0)
    return Refuse(EINVAL, "RoCE has no LIDs: set ah_attr.is_global and ah_attr.grh");
  if (path.sgid_index >= port.gids.size())
    return AtMost("sgid_index", path.sgid_index, port.gids.size() - 1);
  const wire::Address& source = port.gids[path.sgid_index];
  if (source.IsUnspecified()) return Refuse(ENODATA, "GID {} is empty", path.sgid_index);
  const auto destination = wire::Address::FromV6(path.dgid);
  if (destination.IsUnspecified() || destination.IsMulticast()) {
    return Refuse(EINVAL, "dgid {} is no single peer's address", destination.Text());
  }
  if (source.IsV4() != destination.IsV4()) {
    return Refuse(EINVAL, "GID {} ({}) and dgid {} are of different IP versions", path.sgid_index,
                  source.Text(), destination.Text());
  }
  if (!port.GidIndex(destination) && port.loopback != destination.IsLoopback()) {
    return Refuse(ENETUNREACH,
                  "{} cannot be reached from {}; name the interface that leads there with --netdev",
                  destination.Text(), port.netdev.data());
  }
  return {};
}

Result<> CheckValues(const ib_uverbs_modify_qp& request, QpState state, const Device& device) {
  const Profile& profile = device.Abilities();
  const auto has = [&](uint32_t attribute) { return (request.attr_mask & attribute) != 0; };
  if (has(kabi::kQpAltPath) || (has(kabi::kQpPathMigState) && request.path_mig_state != 0)) {
    return Refuse(EOPNOTSUPP, "the device lacks path migration");
  }
  if (has(kabi::kQpCurState) && QpState{request.cur_qp_state} != state) {
    return Refuse(EINVAL, "cur_qp_state is {}, but the QP is in {}",
                  Name(QpState{request.cur_qp_state}), Name(state));
  }
  if (has(kabi::kQpAccessFlags) && (request.qp_access_flags & ~kabi::kAccessKnown) != 0) {
    return Refuse(EINVAL, "{} is no access flag",
                  AccessNames(request.qp_access_flags & ~kabi::kAccessKnown));
  }
  if (has(kabi::kQpPathMtu) &&
      (request.path_mtu < kabi::kMtu256 || request.path_mtu > profile.max_mtu)) {
    return Refuse(EINVAL, "path_mtu {} is no enum ibv_mtu up to the port's max_mtu",
                  request.path_mtu);
  }
  const Result<> fine;
  return All({
      has(kabi::kQpPort) ? CheckPortNumber(request.port_num) : fine,
      has(kabi::kQpPkeyIndex) ? AtMost("pkey_index", request.pkey_index, 0) : fine,
      has(kabi::kQpTimeout) ? AtMost("timeout", request.timeout, 31) : fine,
      has(kabi::kQpMaxRdAtomic)
          ? AtMost("max_rd_atomic", request.max_rd_atomic, profile.max_qp_init_rd_atom)
          : fine,
      has(kabi::kQpMaxDestRdAtomic)
          ? AtMost("max_dest_rd_atomic", request.max_dest_rd_atomic, profile.max_qp_rd_atom)
          : fine,
      has(kabi::kQpAv) ? CheckPath(request.dest, device.Port()) : fine,
  });
}

Result<> CheckFlush(const kabi::SendRequest& request) {
  if (request.placement > (wire::kPlaceGlobal | wire::kPlacePersistent) ||
      request.selectivity > wire::kSelectRegion) {
    return Refuse(EINVAL, "a FLUSH has no placement type {} with selectivity level {}",
                  request.placement, request.selectivity);
  }
  // The length of a whole-MR flush means nothing.
  if (request.selectivity == wire::kSelectRegion) return {};
  return AtMost("a FLUSH's length", request.flush_length, UINT32_MAX);
}

}  // namespace

Result<QpCapacities> CheckCreation(const ib_uverbs_ex_create_qp& request,
                                   const kabi::CreateQpCommand& extension, const Profile& profile) {
  auto allowed = All({
      CheckFeatures(request, extension, profile),
      AtMost("max_send_wr", request.max_send_wr, profile.max_qp_wr),
      AtMost("max_recv_wr", request.max_recv_wr, profile.max_qp_wr),
      AtMost("max_send_sge", request.max_send_sge, profile.max_sge),
      AtMost("max_recv_sge", request.max_recv_sge, profile.max_sge),
      AtMost("max_inline_data", request.max_inline_data, profile.max_inline_data),
  });
  if (!allowed) return Pass(allowed);
  const auto ring = [&](uint32_t entries) {
    return std::min(std::bit_ceil(entries + 1) - 1, profile.max_qp_wr);
  };
  // SGEs and inline data share their place in a WQE, so the larger sets both limits.
  constexpr uint32_t kSgeSize = sizeof(rxe_sge);
  const uint32_t tail = std::max(request.max_send_sge * kSgeSize, request.max_inline_data);
  return QpCapacities{.max_send_wr = ring(request.max_send_wr),
                      .max_recv_wr = ring(request.max_recv_wr),
                      .max_send_sge = std::min(tail / kSgeSize, profile.max_sge),
                      .max_recv_sge = request.max_recv_sge,
                      .max_inline_data = std::min(tail, profile.max_inline_data)};
}

Result<QpState> CheckModification(const ib_uverbs_modify_qp& request, QpState state,
                                  const Device& device) {
  if (const uint32_t unknown = request.attr_mask & ~kabi::kQpStandardAttributes) {
    return Refuse(EOPNOTSUPP, "the device lacks the attribute {}", QpAttributeNames(unknown));
  }
  const QpState next =
      (request.attr_mask & kabi::kQpState) != 0 ? QpState{request.qp_state} : state;
  auto allowed =
      All({CheckTransition(state, next, request.attr_mask), CheckValues(request, state, device)});
  if (!allowed) return Pass(allowed);
  return next;
}

Result<> CheckSend(const kabi::SendRequest& request, kabi::PostApi api,
                   const QpCapacities& capacities) {
  const transport::Verb* verb = transport::VerbFor(request.opcode);
  if (verb == nullptr)
    return Refuse(EINVAL, "an RC QP has no opcode {}", static_cast<uint32_t>(request.opcode));
  const bool flush = verb->operation == wire::Operation::kFlush;
  if (flush || verb->operation == wire::Operation::kAtomicWrite) {
    if (api != kabi::PostApi::kBuilder)
      return Refuse(EINVAL, "{} can be posted only with ibv_wr_*", verb->Name());
    return flush ? CheckFlush(request) : Result<>();
  }
  const bool is_inline = transport::IsInline(*verb, request.flags);
  if (!is_inline && (request.flags & kabi::kSendInline) != 0 && api == kabi::PostApi::kBuilder) {
    return Refuse(EINVAL, "{} takes no inline data", verb->Name());
  }
  if (!is_inline || api == kabi::PostApi::kPostSend) {
    if (auto few = AtMost("num_sge", request.num_sge, capacities.max_send_sge); !few) return few;
  }
  if (request.num_sge != 0 && request.sges == nullptr) return Refuse(EINVAL, "sg_list is null");
  if (!is_inline) return {};
  return AtMost("the inline length", memory::TotalLength({request.sges, request.num_sge}),
                capacities.max_inline_data);
}

}  // namespace urxe::device
