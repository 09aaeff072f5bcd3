// Our CM messages against those that Linux sent, given the same choices.
#include "emulator/cma/cm_attributes.h"

#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "emulator/cm/answers.h"
#include "emulator/cm/connection.h"
#include "emulator/cm/lookup.h"
#include "emulator/wire/testdata/captures.h"

namespace urxe::cma {
namespace {

using wire::CmKind;
using wire::CmMessage;
using Packet = std::vector<std::byte>;

struct Recorded {
  Packet bytes;
  wire::Psn psn;
  CmMessage message;
};

std::vector<Recorded> CmMessagesOf(const std::string& capture) {
  std::vector<Recorded> all;
  for (const wire::Captured& captured : wire::ReadCapture(capture)) {
    const wire::Bytes bytes = captured.WithoutIcrc();
    const wire::Packet packet = wire::Parse(bytes).value();
    if (const auto message = wire::ParseCm(packet))
      all.push_back({{bytes.begin(), bytes.end()}, packet.psn, *message});
  }
  return all;
}

// Every byte must agree, but for the two numbers that a sender picks freely.
void ExpectSame(CmMessage ours, const Recorded& linux_sent) {
  ours.transaction = linux_sent.message.transaction;
  Packet bytes(wire::kCmPacketSize);
  wire::EncodeCm(ours, linux_sent.psn, bytes);
  EXPECT_EQ(bytes, linux_sent.bytes) << "kind " << static_cast<int>(ours.kind);
}

// One end, with the GUID that the recording has.
class End : public cm::Host {
 public:
  explicit End(uint64_t guid) {
    device_.State().guid = guid;
    terms.port = &device_.Port(1);
  }

  const process::Device& Own() const { return device_; }
  const CmMessage& Last() const { return last_; }

  CmAttributes terms;

 private:
  void Send(const wire::Route& /*route*/, const CmMessage& message) override { last_ = message; }
  void Report(wire::CommId /*id*/, cm::Event /*event*/, const CmMessage* /*message*/) override {}
  void SetLastMessage(wire::CommId /*id*/, const wire::Route& /*route*/,
                      const CmMessage* /*last_message*/) override {}
  bool ClaimRemoteQp(wire::CommId /*id*/, const CmMessage& /*offer*/) override { return true; }
  void ReleaseRemoteQp(wire::CommId /*id*/) override {}

  std::unique_ptr<run::RunState> run_ = std::make_unique<run::RunState>();
  process::Ledger ledger_{""};
  process::Device device_{*run_, run_->first_host, run_->first_host.devices[0], ledger_};
  CmMessage last_;
};

wire::Address TestNet(uint8_t host) {
  const std::array<uint8_t, 4> bytes = {192, 0, 2, host};
  return wire::Address::FromV4(bytes.data());
}

TEST(CmWireTest, AConnectionOfRpingIsTheSameAsOnLinux) {
  const std::vector<Recorded> recorded = CmMessagesOf("cm_rping");
  ASSERT_EQ(recorded.size(), 5U);
  const CmMessage& linux_request = recorded[0].message;
  const CmMessage& linux_reply = recorded[1].message;
  const wire::Route route{TestNet(2), TestNet(3)};
  constexpr uint16_t kSourcePort = 58428;
  constexpr uint16_t kPort = 7174;
  const Time now;

  End client(0x0000c0fffe000202);
  client.terms = {.port = client.terms.port,
                  .route = route,
                  .flow_label = FlowLabel(kSourcePort, kPort),
                  .path_mtu = 3,
                  .receive_psn = 0xeabec2};
  CmMessage request = client.terms
                          .MakeRequest({.qp_num = 0x45,
                                        .responder_resources = 1,
                                        .initiator_depth = 1,
                                        .retry_count = 7,
                                        .rnr_retry_count = 7},
                                       client.Own())
                          .value();
  request.service_id = wire::ServiceId(RDMA_PS_TCP, kPort);
  wire::IpHeader{kSourcePort, route.source, route.destination}.WriteTo(request);
  cm::Connection active(client, linux_request.local_id, route, request, now);
  ExpectSame(client.Last(), recorded[0]);

  End server(0x0000c0fffe000203);
  server.terms = {.port = server.terms.port, .route = route.Reversed(), .receive_psn = 0xe0c53b};
  cm::Connection passive(server, linux_reply.local_id, route.Reversed(), linux_request);
  rdma_ucm_conn_param asked = server.terms.TakeRequest(linux_request);
  asked.private_data_len = 0;
  passive.Accept(server.terms.MakeReply(asked, server.Own()).value(), now);
  ExpectSame(server.Last(), recorded[1]);

  active.Receive(linux_reply, now);
  client.terms.TakeReply(linux_reply);
  active.Confirm(now);
  ExpectSame(client.Last(), recorded[2]);
  // The first PSNs of the recorded data, in each direction.
  EXPECT_EQ(client.terms.ForRts().sq_psn, 0xe0c53bU);
  EXPECT_EQ(server.terms.ForRts().sq_psn, 0xeabec2U);

  passive.Receive(recorded[2].message, now);
  active.Disconnect(now);
  ExpectSame(client.Last(), recorded[3]);
  passive.Receive(recorded[3].message, now);
  passive.Disconnect(now);
  ExpectSame(server.Last(), recorded[4]);
}

TEST(CmWireTest, AProgramsRejectionIsTheSameAsOnLinux) {
  const std::vector<Recorded> recorded = CmMessagesOf("cm_reject_consumer");
  ASSERT_EQ(recorded.size(), 2U);
  End server(0);
  cm::Connection passive(server, recorded[1].message.local_id, {}, recorded[0].message);
  CmMessage rejection{.kind = CmKind::kRej, .reason = wire::RejectReason::kConsumer};
  const std::string text = "no thanks";
  ASSERT_TRUE(PutPrivateData(std::as_bytes(std::span(text)), rejection));

  passive.Reject(rejection, {});

  ExpectSame(server.Last(), recorded[1]);
}

TEST(CmWireTest, NobodyListeningIsTheSameAsOnLinux) {
  const std::vector<Recorded> recorded = CmMessagesOf("cm_reject_no_listener");
  ASSERT_EQ(recorded.size(), 2U);

  ExpectSame(cm::Rejection(recorded[0].message, wire::RejectReason::kInvalidServiceId),
             recorded[1]);
}

// Nobody listened for the first request, and the second was accepted.
TEST(CmWireTest, TheLookupsOfUdaddyAreTheSameAsOnLinux) {
  const std::vector<Recorded> recorded = CmMessagesOf("cm_udaddy");
  ASSERT_EQ(recorded.size(), 4U);
  const CmMessage& linux_request = recorded[2].message;
  const wire::Route route{TestNet(2), TestNet(3)};

  ExpectSame(cm::Rejection(recorded[0].message, wire::RejectReason::kInvalidServiceId),
             recorded[1]);

  End client(0);
  client.terms.qp_type = kabi::QpType::kUd;
  CmMessage request = client.terms.MakeRequest({}, client.Own()).value();
  request.service_id = wire::ServiceId(RDMA_PS_UDP, 7174);
  wire::IpHeader{44149, route.source, route.destination}.WriteTo(request);
  const cm::Lookup active(client, wire::CommId{0x065d9aaa}, route, request, {});
  ExpectSame(client.Last(), recorded[2]);

  End server(0);
  cm::Lookup passive(server, wire::CommId{1}, route.Reversed(), linux_request);
  passive.Answer({.qpn = wire::Qpn{0x11}, .qkey = kabi::kCmQkey}, {});
  ExpectSame(server.Last(), recorded[3]);
}

TEST(CmWireTest, TheIpHeaderOfLinuxIsRead) {
  const wire::IpHeader header = wire::IpHeader::In(CmMessagesOf("cm_rping")[0].message).value();

  EXPECT_EQ(header.source_port, 58428);
  EXPECT_EQ(header.source, TestNet(2));
  EXPECT_EQ(header.destination, TestNet(3));
}

}  // namespace
}  // namespace urxe::cma
