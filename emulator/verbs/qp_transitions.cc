#include "emulator/verbs/qp_transitions.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include <linux/capability.h>

#include "emulator/os/privilege.h"
#include "emulator/profile/names.h"
#include "emulator/verbs/checks.h"
#include "emulator/verbs/path.h"
#include "emulator/wire/packet.h"

namespace urxe::verbs {
namespace {

using kabi::QpState;
using kabi::QpType;

constexpr uint32_t kOfRequester = kabi::kQpRetryCount | kabi::kQpRnrRetry | kabi::kQpMaxRdAtomic;
constexpr uint32_t kOfResponder = kabi::kQpMaxDestRdAtomic | kabi::kQpMinRnrTimer;

// The attributes that a QP of the type has.
uint32_t AttributesOf(QpType type) {
  constexpr uint32_t kOfAny = kabi::kQpState | kabi::kQpCurState | kabi::kQpSqdNotify |
                              kabi::kQpPkeyIndex | kabi::kQpPort | kabi::kQpSqPsn;
  constexpr uint32_t kOfConnected = kOfAny | kabi::kQpAccessFlags | kabi::kQpAv | kabi::kQpPathMtu |
                                    kabi::kQpDestQpn | kabi::kQpRqPsn | kabi::kQpAltPath |
                                    kabi::kQpPathMigState;
  if (type == QpType::kUd) return kOfAny | kabi::kQpQkey;
  if (type == QpType::kUc) return kOfConnected;
  return HeededAttributes(kOfConnected | kabi::kQpTimeout | kOfRequester | kOfResponder, type);
}

// Its masks are for all types together.
struct Transition {
  QpState from;
  QpState to;
  uint32_t required;
  uint32_t optional;
};

constexpr uint32_t kInitAttributes =
    kabi::kQpPkeyIndex | kabi::kQpPort | kabi::kQpAccessFlags | kabi::kQpQkey;
constexpr uint32_t kRecoveryAttributes = kabi::kQpCurState | kabi::kQpAccessFlags | kabi::kQpQkey;
constexpr uint32_t kRunningAttributes =
    kRecoveryAttributes | kabi::kQpAltPath | kabi::kQpPathMigState | kabi::kQpMinRnrTimer;

// Besides these, any state goes to RESET, and any but RESET to ERR, with no attributes.
constexpr auto kTransitions = std::to_array<Transition>({
    {QpState::kReset, QpState::kInit, kInitAttributes, 0},
    {QpState::kInit, QpState::kInit, 0, kInitAttributes},
    {QpState::kInit, QpState::kRtr,
     kabi::kQpAv | kabi::kQpPathMtu | kabi::kQpDestQpn | kabi::kQpRqPsn | kOfResponder,
     kabi::kQpAltPath | kabi::kQpAccessFlags | kabi::kQpPkeyIndex | kabi::kQpQkey},
    {QpState::kRtr, QpState::kRts, kabi::kQpTimeout | kabi::kQpSqPsn | kOfRequester,
     kRunningAttributes},
    {QpState::kRts, QpState::kRts, 0, kRunningAttributes},
    {QpState::kRts, QpState::kSqd, 0, kabi::kQpSqdNotify},
    {QpState::kSqd, QpState::kSqd, 0,
     kInitAttributes | kabi::kQpAv | kabi::kQpAltPath | kabi::kQpPathMigState | kabi::kQpTimeout |
         kOfRequester | kOfResponder},
    {QpState::kSqd, QpState::kRts, 0, kRunningAttributes},
    {QpState::kSqe, QpState::kRts, 0, kRecoveryAttributes},
});

Result<> CheckTransition(QpType type, QpState from, QpState to, uint32_t mask) {
  Transition rule{from, to, 0, 0};
  if (to != QpState::kReset && (to != QpState::kError || from == QpState::kReset)) {
    const auto* found = std::ranges::find_if(
        kTransitions, [&](const Transition& t) { return t.from == from && t.to == to; });
    if (found == kTransitions.end())
      return Refuse(EINVAL, "a QP cannot go from {} to {}", Name(from), Name(to));
    rule = {from, to, found->required & AttributesOf(type), found->optional & AttributesOf(type)};
  }
  if (from == QpState::kSqd && (type == QpType::kUc || type == QpType::kUd))
    rule.optional &= ~kabi::kQpPort;
  if (const uint32_t missing = rule.required & ~mask) {
    return Refuse(EINVAL, "{} to {} needs {}", Name(from), Name(to), QpAttributeNames(missing));
  }
  if (const uint32_t extra = mask & ~(rule.required | rule.optional | kabi::kQpState)) {
    return Refuse(EINVAL, "{} to {} does not take {}", Name(from), Name(to),
                  QpAttributeNames(extra));
  }
  return {};
}

Result<> CheckPath(const ib_uverbs_qp_dest& vector, const run::PortState& port,
                   process::Device& device) {
  const auto destination = wire::Address::FromV6(vector.dgid);
  if (destination.IsMulticast() && (vector.is_global != 0 || !port.infiniband))
    return Refuse(EINVAL, "dgid {} is no single peer's address", destination.Text());
  if (auto path = PathOf(vector, device); !path) return Pass(path);
  if (vector.port_num == port.number) return {};
  return Refuse(EINVAL, "ah_attr.port_num is {}, but the QP is on port {}", vector.port_num,
                port.number);
}

Result<> CheckValues(const ib_uverbs_modify_qp& request, QpState state, const run::PortState& port,
                     process::Device& device) {
  const Profile& profile = device.GetProfile();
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
  if (const uint8_t active = port.ActiveMtu(profile);
      has(kabi::kQpPathMtu) && request.path_mtu > active && profile.quirks.path_mtu_within_active) {
    return Refuse(EINVAL, "a path MTU of {} exceeds the port's active MTU of {}",
                  128U << request.path_mtu, 128U << active);
  }
  if (has(kabi::kQpQkey) && (request.qkey & kabi::kControlledQkey) != 0 &&
      !HasPrivilege(CAP_NET_RAW)) {
    return Refuse(EPERM, "Q_Key {:#x} has its top bit set, which needs CAP_NET_RAW", request.qkey);
  }
  const Result<> fine;
  return All({
      has(kabi::kQpPort) ? device.State().CheckPort(request.port_num) : fine,
      has(kabi::kQpPkeyIndex)
          ? AtMost("pkey_index", request.pkey_index, port.infiniband ? profile.pkey_tbl_len - 1 : 0)
          : fine,
      has(kabi::kQpTimeout) ? AtMost("timeout", request.timeout, 31) : fine,
      has(kabi::kQpMaxRdAtomic)
          ? AtMost("max_rd_atomic", request.max_rd_atomic, profile.max_qp_init_rd_atom)
          : fine,
      has(kabi::kQpMaxDestRdAtomic)
          ? AtMost("max_dest_rd_atomic", request.max_dest_rd_atomic, profile.max_qp_rd_atom)
          : fine,
      has(kabi::kQpAv) ? CheckPath(request.dest, port, device) : fine,
  });
}

}  // namespace

// Programs give both ends of XRC the attributes of RC.
uint32_t HeededAttributes(uint32_t mask, QpType type) {
  if (type == QpType::kXrcSend) return mask & ~kOfResponder;
  return type == QpType::kXrcReceive ? mask & ~kOfRequester : mask;
}

Result<QpState> CheckModification(const ib_uverbs_modify_qp& request, QpType type, QpState state,
                                  const run::PortState& port, process::Device& device) {
  if (const uint32_t unknown = request.attr_mask & ~kabi::kQpStandardAttributes) {
    return Refuse(EOPNOTSUPP, "the device lacks the attribute {}", QpAttributeNames(unknown));
  }
  const QpState next =
      (request.attr_mask & kabi::kQpState) != 0 ? QpState{request.qp_state} : state;
  auto allowed =
      All({CheckTransition(type, state, next, request.attr_mask),
           next == QpState::kSqd ? device.GetProfile().Require(Capability::kSqd) : Result<>(),
           CheckValues(request, state, port, device)});
  if (!allowed) return Pass(allowed);
  return next;
}

void NoteModification(const ib_uverbs_modify_qp& request, Usage& usage) {
  const auto has = [&](uint32_t attribute) { return (request.attr_mask & attribute) != 0; };
  if (has(kabi::kQpState) && QpState{request.qp_state} == QpState::kSqd)
    usage.Note(Capability::kSqd);
  if (has(kabi::kQpAv) && request.dest.is_global != 0)
    usage.Reach(&Profile::gid_tbl_len, request.dest.sgid_index + 1);
  if (has(kabi::kQpPathMtu)) usage.Reach(&Profile::max_mtu, request.path_mtu);
  if (has(kabi::kQpMaxRdAtomic)) usage.Reach(&Profile::max_qp_init_rd_atom, request.max_rd_atomic);
  if (has(kabi::kQpMaxDestRdAtomic))
    usage.Reach(&Profile::max_qp_rd_atom, request.max_dest_rd_atomic);
}

}  // namespace urxe::verbs
