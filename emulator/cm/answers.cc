#include "emulator/cm/answers.h"

namespace urxe::cm {
namespace {

using wire::CmKind;
using wire::CmMessage;

CmMessage AnswerTo(const CmMessage& message, CmKind kind) {
  return {.kind = kind,
          .transaction = message.transaction,
          .local_id = message.remote_id,
          .remote_id = message.local_id,
          .subject = message.kind == CmKind::kRep ? wire::CmSubject::kRep : wire::CmSubject::kReq};
}

}  // namespace

CmMessage Rejection(const CmMessage& rejected, wire::RejectReason reason) {
  if (rejected.kind == CmKind::kSidrReq) {
    CmMessage reply = AnswerTo(rejected, CmKind::kSidrRep);
    reply.service_id = rejected.service_id;
    reply.status = reason == wire::RejectReason::kInvalidServiceId
                       ? wire::LookupStatus::kUnsupported
                       : wire::LookupStatus::kRejected;
    return reply;
  }
  CmMessage rejection = AnswerTo(rejected, CmKind::kRej);
  rejection.reason = reason;
  return rejection;
}

CmMessage MraFor(const CmMessage& message, uint8_t service_timeout) {
  CmMessage mra = AnswerTo(message, CmKind::kMra);
  mra.service_timeout = service_timeout;
  return mra;
}

std::optional<CmMessage> AnswerToUnknown(const CmMessage& message) {
  if (message.kind == CmKind::kDreq) return AnswerTo(message, CmKind::kDrep);
  if (message.kind == CmKind::kRep) return Rejection(message, wire::RejectReason::kInvalidCommId);
  return std::nullopt;
}

std::optional<CmMessage> LastMessageAfter(const CmMessage& unread, wire::Qpn peer_qpn) {
  if (unread.kind == CmKind::kRep) return Rejection(unread, wire::RejectReason::kConsumer);
  if (unread.kind != CmKind::kRtu) return std::nullopt;
  CmMessage request = AnswerTo(unread, CmKind::kDreq);
  request.qpn = peer_qpn;
  return request;
}

}  // namespace urxe::cm
