// Whether the device does what it advertises, no more and no less.
#include "tools/conform/capabilities.h"

#include <cstring>
#include <stdexcept>

#include "emulator/os/names.h"
#include "tools/conform/cases/common.h"

namespace urxe::conform {
namespace {

void ExpectAsAdvertised(const Capability& capability) {
  const bool in_use = subject.Has(capability.ability);
  const std::optional<bool> claimed = capability.IsClaimed();
  const Attempt attempt = capability.Try();

  if (claimed == true) {
    ASSERT_TRUE(attempt.worked) << "The device does less than it claims: " << attempt.failure;
  } else if (attempt.worked) {
    ASSERT_FALSE(claimed.has_value()) << "The device does more than it claims.";
  } else {
    ASSERT_TRUE(capability.IsCleanRefusal(attempt.refusal))
        << "The device lacks it, but does not refuse it cleanly: " << attempt.failure;
  }
  EXPECT_EQ(attempt.worked, in_use) << "It went the other way before the first case.";
}

[[maybe_unused]] const bool kCapabilitiesAdded = [] {
  for (const Capability& capability : Capabilities()) {
    std::string refusal = "EOPNOTSUPP";
    if (capability.other_refusal != 0)
      refusal += " or " + std::string(ErrnoName(capability.other_refusal));
    const std::string rule = capability.claim != nullptr
                                 ? std::string("A device has ") + capability.noun +
                                       " just if it says so, and otherwise refuses at once with " +
                                       refusal + "."
                                 : std::string("A device has ") + capability.noun +
                                       ", or refuses at once with " + refusal + ".";
    AddCase(Capability::kSuite, capability.name, {capability.source, rule},
            [&capability] { ExpectAsAdvertised(capability); });
  }
  return true;
}();

// One bit of a transport's ODP capabilities.
struct PagedOperation {
  const char* name;
  uint32_t bit;
  ibv_wr_opcode opcode;
  std::vector<ibv_qp_type> transports;
};

uint32_t OdpCapabilities(ibv_qp_type type) {
  const ibv_device_attr_ex device = Device().Attributes();
  const auto& caps = device.odp_caps.per_transport_caps;
  return type == IBV_QPT_RC   ? caps.rc_odp_caps
         : type == IBV_QPT_UC ? caps.uc_odp_caps
         : type == IBV_QPT_UD ? caps.ud_odp_caps
                              : device.xrc_odp_caps;
}

Pair PairFor(ibv_qp_type type, bool shared) {
  if (type == IBV_QPT_XRC_SEND) return XrcPair(Srq(Xrcd()));
  return ConnectedPair({.type = type},
                       {.type = type, .srq = shared ? std::optional(Srq()) : std::nullopt});
}

// Only the buffer that the bit is about is on demand.
bool WorksOnDemand(const PagedOperation& operation, ibv_qp_type type) {
  constexpr uint64_t kOurs = 0x1111;
  constexpr uint64_t kTheirs = 0x2222;
  const ibv_wr_opcode opcode = operation.opcode;
  const bool at_sender = operation.bit == IBV_ODP_SUPPORT_SEND;
  const int flush = opcode == IBV_WR_FLUSH ? IBV_ACCESS_FLUSH_GLOBAL : 0;
  auto [client, server] = PairFor(type, operation.bit == IBV_ODP_SUPPORT_SRQ_RECV);
  const Region local = client.Register(8, at_sender ? kOnDemand : kReadWrite);
  const Region remote = server.Register(kPage, (at_sender ? kReadWrite : kOnDemand) | flush);
  const Slice word = remote.Part(type == IBV_QPT_UD ? kGrh : 0, 8);
  local.SetWord(kOurs);
  word.SetWord(kTheirs);
  if (opcode == IBV_WR_SEND) server.Receive(remote);

  client.Post({.opcode = opcode, .local = {local}, .remote = word, .operand = kOurs});

  if (client.NextCompletion().status != IBV_WC_SUCCESS) return false;
  if (type == IBV_QPT_UC && opcode != IBV_WR_SEND) {
    // Nothing reports a WRITE that is dropped, so a SEND follows it.
    CheckError(server.TryReceive({}), "ibv_post_recv");
    client.Post({IBV_WR_SEND});
  }
  if ((opcode == IBV_WR_SEND || type == IBV_QPT_UC) &&
      server.NextCompletion().status != IBV_WC_SUCCESS)
    return false;
  if (opcode == IBV_WR_RDMA_READ) return local.Word() == kTheirs;
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) return word.Word() == kOurs + kTheirs;
  return word.Word() == (opcode == IBV_WR_FLUSH ? kTheirs : kOurs);
}

void ExpectPagingAsAdvertised(const PagedOperation& operation, ibv_qp_type type) {
  Needs(Ability::kOdp);
  const bool claimed = (OdpCapabilities(type) & operation.bit) != 0;

  const Attempt attempt = Attempt::Of([&] {
    if (!WorksOnDemand(operation, type)) throw std::runtime_error("the request fails");
  });

  EXPECT_EQ(attempt.worked, claimed)
      << (claimed ? "The device does less than it claims: " + attempt.failure
                  : "The device does more than it claims.");
}

[[maybe_unused]] const bool kPagingAdded = [] {
  constexpr ibv_qp_type kRc = IBV_QPT_RC;
  constexpr ibv_qp_type kUc = IBV_QPT_UC;
  constexpr ibv_qp_type kUd = IBV_QPT_UD;
  constexpr ibv_qp_type kXrc = IBV_QPT_XRC_SEND;
  const PagedOperation operations[] = {
      {"Send", IBV_ODP_SUPPORT_SEND, IBV_WR_SEND, {kRc, kUc, kUd, kXrc}},
      {"Receive", IBV_ODP_SUPPORT_RECV, IBV_WR_SEND, {kRc, kUc, kUd}},
      {"SrqReceive", IBV_ODP_SUPPORT_SRQ_RECV, IBV_WR_SEND, {kRc, kUc, kUd, kXrc}},
      {"Write", IBV_ODP_SUPPORT_WRITE, IBV_WR_RDMA_WRITE, {kRc, kUc, kXrc}},
      {"Read", IBV_ODP_SUPPORT_READ, IBV_WR_RDMA_READ, {kRc, kXrc}},
      {"Atomic", IBV_ODP_SUPPORT_ATOMIC, IBV_WR_ATOMIC_FETCH_AND_ADD, {kRc, kXrc}},
      {"Flush", URXEDV_ODP_SUPPORT_FLUSH, IBV_WR_FLUSH, {kRc, kXrc}},
      {"AtomicWrite", URXEDV_ODP_SUPPORT_ATOMIC_WRITE, IBV_WR_ATOMIC_WRITE, {kRc, kXrc}},
  };
  for (const PagedOperation& operation : operations) {
    for (const ibv_qp_type type : operation.transports) {
      AddCase("OnDemand", std::string(NameOf(type)) + operation.name,
              {"ibv_query_device_ex(3)",
               "An operation works on ODP memory just if its transport's ODP capabilities say so."},
              [=] { ExpectPagingAsAdvertised(operation, type); });
    }
  }
  return true;
}();

CASE(ClaimsTest, WindowsHaveALimit, "IBTA: the attributes of an HCA",
     "max_mw is above 0 just if the flags promise windows.") {
  constexpr unsigned kAnyType =
      IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  const ibv_device_attr device = Device().Limits();

  EXPECT_EQ(device.max_mw > 0, (device.device_cap_flags & kAnyType) != 0);
}

CASE(ClaimsTest, AQpSendsAllTheInlineDataThatItWasGranted, "ibv_create_qp(3)",
     "A QP sends max_inline_data bytes inline, however few SGEs it has.") {
  Needs(Ability::kInline);
  constexpr uint32_t kMostTried = 1 << 14;
  const ibv_qp_type type = subject.Has(Ability::kRc) ? IBV_QPT_RC : IBV_QPT_UD;

  for (uint32_t size = kInlineBytes; size <= kMostTried; size *= 2) {
    const Options options = {.type = type, .capacity = {1, 1, 1, 1, size}};
    // No query gives the limit.
    if (size > kInlineBytes && !Attempt::Of([&] { const Endpoint trial(options); }).worked) return;
    auto [client, server] = ConnectedPair(options);
    const Region source = client.RegisterFilled(client.capacity().max_inline_data);
    const Region target = server.Register(kGrh + source.size);
    server.Receive(target);

    client.Post({IBV_WR_SEND, {source}, {}, 0, IBV_SEND_INLINE | IBV_SEND_SIGNALED});

    ASSERT_THAT(client.NextCompletion(), Succeeded()) << source.size << " bytes";
    ASSERT_THAT(server.NextCompletion(), Succeeded());
    EXPECT_TRUE(SameBytes(target.Part(type == IBV_QPT_UD ? kGrh : 0, source.size), source));
  }
}

CASE(ClaimsTest, AMessageOverTheLimitFails, "ibv_query_port(3)",
     "A message of more than max_msg_sz bytes is refused, or gives LOC_LEN_ERR.") {
  const Device device;
  const uint32_t count = device.Limits().max_sge;
  const size_t piece = device.Port().max_msg_sz / count + 1;
  if (piece > 128 * kMiB) Skip("it would pin too much memory");
  auto [client, server] = ConnectedPair({.capacity = {1, 1, count, 1}});
  const Region source = client.Register(piece, 0);

  const int error = client.TryPost({{IBV_WR_SEND, std::vector<Slice>(count, source)}});

  ExpectRefusedOrFailed(error, client, IBV_WC_LOC_LEN_ERR);
}

}  // namespace
}  // namespace urxe::conform
