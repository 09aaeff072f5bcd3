#include "tools/commands/decode/mad.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include <fmt/core.h>

#include "emulator/wire/cm_message.h"
#include "tools/commands/decode/fields.h"

// wire::CmMessage has only what urxe acts on. These tables have all that any peer may send.
namespace urxe::decode {
namespace {

using wire::Bytes;
using wire::LoadBig;
using enum Style;

constexpr size_t kHeaderSize = 24;
constexpr uint8_t kCmClass = 7;
constexpr size_t kPrimaryPathAt = 52;
constexpr size_t kAlternatePathAt = 96;
constexpr size_t kPathSize = kAlternatePathAt - kPrimaryPathAt;

template <size_t kCount>
using NameList = std::array<const char*, kCount>;

// clang-format off
constexpr NameList<4> kTransports = {"rc", "uc", "rd", "extended"};
constexpr NameList<2> kExtensions = {nullptr, "xrc"};
constexpr NameList<6> kMtus = {nullptr, "256", "512", "1024", "2048", "4096"};
constexpr NameList<3> kAcknowledged = {"req", "rep", "lap"};
constexpr NameList<3> kRejected = {"req", "rep", "other"};
constexpr NameList<36> kReasons = {
    nullptr, "no-qp", "no-eec", "no-resources", "timeout", "unsupported", "invalid-comm-id",
    "invalid-comm-instance", "invalid-service-id", "invalid-transport", "stale-connection",
    "no-such-rdc", "invalid-gid", "invalid-lid", "invalid-sl", "invalid-traffic-class",
    "invalid-hop-limit", "invalid-rate", "invalid-alt-gid", "invalid-alt-lid", "invalid-alt-sl",
    "invalid-alt-traffic-class", "invalid-alt-hop-limit", "invalid-alt-rate",
    "port-and-cm-redirect", "port-redirect", "invalid-mtu", "too-few-responder-resources",
    "consumer", "invalid-rnr-retry", "duplicate-comm-id", "invalid-class-version",
    "invalid-flow-label", "invalid-alt-flow-label", nullptr, "vendor-option-unsupported"};
constexpr NameList<6> kLookupStatuses = {
    "found", "unsupported", "rejected", "no-qp", "redirect", "unsupported-version"};
constexpr NameList<14> kPathStatuses = {
    "loaded", "invalid-comm-id", "unsupported", "rejected", "redirect", "is-current", "invalid-qpn",
    "invalid-lid", "invalid-gid", "invalid-flow-label", "invalid-traffic-class",
    "invalid-hop-limit", "invalid-rate", "invalid-sl"};
// clang-format on

constexpr auto kHeader = std::to_array<Field>({
    {"base_version", 0, 0, 8},
    {"class", 1, 0, 8, kHex},
    {"class_version", 2, 0, 8},
    {"method", 3, 0, 8, kHex},
    IfSet({"mad_status", 4, 0, 16, kHex}),
    IfSet({"class_specific", 6, 0, 16, kHex}),
    {"transaction", 8, 0, 64, kHex},
    {"attribute", 16, 0, 16, kHex},
    IfSet({"modifier", 20, 0, 32, kHex}),
});

constexpr Field kLocalId = {"local_id", 0, 0, 32, kHex};
constexpr Field kRemoteId = {"remote_id", 4, 0, 32, kHex};
constexpr Field kRequestId = {"request_id", 0, 0, 32, kHex};
constexpr auto kIds = std::to_array<Field>({kLocalId, kRemoteId});

constexpr auto kReq = std::to_array<Field>({
    kLocalId,
    IfSet({"vendor", 5, 0, 24, kHex}),
    {"service", 8, 0, 64, kHex},
    {"guid", 16, 0, 64, kHex},
    IfSet({"local_qkey", 28, 0, 32, kHex}),
    {"local_qp", 32, 0, 24, kHex},
    {"responder_resources", 35, 0, 8},
    IfSet({"local_eec", 36, 0, 24, kHex}),
    {"initiator_depth", 39, 0, 8},
    IfSet({"remote_eec", 40, 0, 24, kHex}),
    {"remote_cm_timeout", 43, 0, 5, kTimeout},
    {"transport", 43, 5, 2, kDecimal, kTransports},
    {"flow_control", 43, 7, 1, kFlag},
    {"first_psn", 44, 0, 24},
    {"local_cm_timeout", 47, 0, 5, kTimeout},
    {"retry_count", 47, 5, 3},
    {"path_pkey", 48, 0, 16, kHex},
    {"mtu", 50, 0, 4, kDecimal, kMtus},
    {"rdc_exists", 50, 4, 1, kFlag},
    {"rnr_retry_count", 50, 5, 3},
    {"max_cm_retries", 51, 0, 4},
    {"srq", 51, 4, 1, kFlag},
    IfSet({"extension", 51, 5, 3, kDecimal, kExtensions}),
});

constexpr auto kPath = std::to_array<Field>({
    {"local_lid", 0, 0, 16},
    {"remote_lid", 2, 0, 16},
    {"local_gid", 4, 0, 128, kGid},
    {"remote_gid", 20, 0, 128, kGid},
    {"flow_label", 36, 0, 20, kHex},
    {"rate", 39, 2, 6},
    {"traffic_class", 40, 0, 8},
    {"hop_limit", 41, 0, 8},
    {"sl", 42, 0, 4},
    {"subnet_local", 42, 4, 1, kFlag},
    {"ack_timeout", 43, 0, 5, kTimeout},
});

constexpr auto kMra = std::to_array<Field>({
    kLocalId,
    kRemoteId,
    {"message", 8, 0, 2, kDecimal, kAcknowledged},
    {"service_timeout", 9, 0, 5, kTimeout},
});

constexpr auto kRej = std::to_array<Field>({
    kLocalId,
    kRemoteId,
    {"message", 8, 0, 2, kDecimal, kRejected},
    {"reason", 10, 0, 16, kDecimal, kReasons},
    IfSet({"info_length", 9, 0, 7}),
    {"info", 12, 0, 576, kData},
});

constexpr auto kRep = std::to_array<Field>({
    kLocalId,
    kRemoteId,
    IfSet({"local_qkey", 8, 0, 32, kHex}),
    {"local_qp", 12, 0, 24, kHex},
    IfSet({"local_eec", 16, 0, 24, kHex}),
    {"first_psn", 20, 0, 24},
    IfSet({"vendor_high", 15, 0, 8, kHex}),
    IfSet({"vendor_middle", 19, 0, 8, kHex}),
    IfSet({"vendor_low", 23, 0, 8, kHex}),
    {"responder_resources", 24, 0, 8},
    {"initiator_depth", 25, 0, 8},
    {"target_ack_delay", 26, 0, 5, kTimeout},
    IfSet({"failover", 26, 5, 2}),
    {"flow_control", 26, 7, 1, kFlag},
    {"rnr_retry_count", 27, 0, 3},
    {"srq", 27, 3, 1, kFlag},
    {"guid", 28, 0, 64, kHex},
});

constexpr auto kDreq = std::to_array<Field>({kLocalId, kRemoteId, {"remote_qp", 8, 0, 24, kHex}});

constexpr auto kSidrReq = std::to_array<Field>({
    kRequestId,
    {"path_pkey", 4, 0, 16, kHex},
    {"service", 8, 0, 64, kHex},
});

constexpr auto kSidrRep = std::to_array<Field>({
    kRequestId,
    {"status", 4, 0, 8, kDecimal, kLookupStatuses},
    IfSet({"vendor_high", 6, 0, 16, kHex}),
    IfSet({"vendor_low", 11, 0, 8, kHex}),
    {"local_qp", 8, 0, 24, kHex},
    {"service", 12, 0, 64, kHex},
    {"local_qkey", 20, 0, 32, kHex},
    IfSet({"info_length", 5, 0, 8}),
    {"info", 24, 0, 576, kData},
});

constexpr auto kLap = std::to_array<Field>({
    kLocalId,
    kRemoteId,
    {"remote_qp", 12, 0, 24, kHex},
    {"remote_cm_timeout", 15, 0, 5, kTimeout},
    {"alt_local_lid", 20, 0, 16},
    {"alt_remote_lid", 22, 0, 16},
    {"alt_local_gid", 24, 0, 128, kGid},
    {"alt_remote_gid", 40, 0, 128, kGid},
    {"alt_flow_label", 56, 0, 20, kHex},
    {"alt_traffic_class", 59, 0, 8},
    {"alt_hop_limit", 60, 0, 8},
    {"alt_rate", 61, 2, 6},
    {"alt_sl", 62, 0, 4},
    {"alt_subnet_local", 62, 4, 1, kFlag},
    {"alt_ack_timeout", 63, 0, 5, kTimeout},
});

constexpr auto kApr = std::to_array<Field>({
    kLocalId,
    kRemoteId,
    {"status", 9, 0, 8, kDecimal, kPathStatuses},
    IfSet({"info_length", 8, 0, 8}),
    {"info", 12, 0, 576, kData},
});

struct Message {
  uint16_t attribute;
  const char* title;
  std::span<const Field> fields;
  size_t private_at;
};

constexpr auto kMessages = std::to_array<Message>({
    {0x10, "CM REQ", kReq, 140},
    {0x11, "CM MRA", kMra, 10},
    {0x12, "CM REJ", kRej, 84},
    {0x13, "CM REP", kRep, 36},
    {0x14, "CM RTU", kIds, 8},
    {0x15, "CM DREQ", kDreq, 12},
    {0x16, "CM DREP", kIds, 8},
    {0x17, "CM SIDR_REQ", kSidrReq, 16},
    {0x18, "CM SIDR_REP", kSidrRep, 96},
    {0x19, "CM LAP", kLap, 64},
    {0x1a, "CM APR", kApr, 84},
});
constexpr Message kOther = {0, "MAD", {}, 0};

const Message& MessageIn(Bytes mad) {
  if (mad.size() < kHeaderSize || LoadBig<1>(&mad[1]) != kCmClass) return kOther;
  const auto* found = std::ranges::find(kMessages, LoadBig<2>(&mad[16]), &Message::attribute);
  return found == kMessages.end() ? kOther : *found;
}

std::string Paths(Bytes body) {
  const Bytes alternate = UpTo(From(body, kAlternatePathAt), kPathSize);
  const bool has_alternate = std::ranges::count(alternate, std::byte{0}) != std::ssize(alternate);
  return Describe(kPath, From(body, kPrimaryPathAt)) +
         (has_alternate ? Describe(kPath, alternate, "alt_") : "");
}

// The addresses that rdma_cm puts first in a request's private data. Its port spaces are 0x1NN.
std::optional<std::string> Addresses(const wire::Packet& packet) {
  const std::optional<wire::CmMessage> request = wire::ParseCm(packet);
  if (!request || !request->IsRequest() || request->service_id >> 24 != 1) return std::nullopt;
  const std::optional<wire::IpHeader> header = wire::IpHeader::In(*request);
  if (!header) return std::nullopt;
  return fmt::format(" source={} source_port={} destination={} destination_port={}",
                     header->source.Text(), header->source_port, header->destination.Text(),
                     request->service_id & 0xffff);
}

}  // namespace

std::string MadTitle(Bytes mad) { return MessageIn(mad).title; }

std::string MadFields(const wire::Packet& packet) {
  const Message& message = MessageIn(packet.payload);
  const Bytes body = From(packet.payload, kHeaderSize);
  std::string text = Describe(kHeader, packet.payload) + Describe(message.fields, body);
  if (message.attribute == static_cast<uint16_t>(wire::CmKind::kReq)) text += Paths(body);
  Bytes rest = From(body, message.private_at);
  if (const std::optional<std::string> addresses = Addresses(packet)) {
    text += *addresses;
    rest = From(rest, wire::IpHeader::kSize);
  }
  const Field data = {&message == &kOther ? "data" : "private_data", 0, 0, 8 * rest.size(), kData};
  return text + Describe({&data, 1}, rest);
}

}  // namespace urxe::decode
