#include "tests/fuzz/cm_messages.h"

#include "kabi/verbs.h"
#include "tests/fuzz/cm_program.h"
#include "tests/fuzz/host.h"

namespace urxe::fuzz {

wire::CmMessage PickCmMessage(Input& input) {
  using wire::CmTransport;
  wire::CmMessage message{
      .kind = static_cast<wire::CmKind>(static_cast<uint32_t>(wire::CmKind::kReq) +
                                        input.Below(wire::kCmKinds)),
      .transaction = input.Below(2),
      .qpn = wire::Qpn{0x8001},
      .transport_extension = wire::kXrcExtension,
      .path_mtu = kabi::kMtu256};
  if (message.IsRequest()) {
    message.service_id = wire::ServiceId(CmProgram::PickPortSpace(input), CmProgram::kPort);
    message.transport = input.Pick({CmTransport::kRc, CmTransport::kUc, CmTransport::kExtended});
    message.path_mtu = input.Near(message.path_mtu);
    const wire::Address address = PickAddress(input);
    wire::IpHeader{1234, address, address}.WriteTo(message);
  } else {
    const auto detail = input.Any<uint8_t>();
    message.subject = static_cast<wire::CmSubject>(detail);
    message.reason = static_cast<wire::RejectReason>(detail);
    message.status = static_cast<wire::LookupStatus>(detail);
  }
  return message;
}

Data Spoiled(Input& input, const wire::CmMessage& message) {
  Data packet(wire::kCmPacketSize);
  wire::EncodeCm(message, wire::Psn(), packet);
  input.Spoil(packet);
  return packet;
}

}  // namespace urxe::fuzz
