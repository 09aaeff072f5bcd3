#include "emulator/link/route.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>
#include <functional>

#include <linux/neighbour.h>
#include <netlink/msg.h>
#include <netlink/route/route.h>

#include "emulator/link/netlink.h"
#include "emulator/os/fd.h"

namespace urxe::link {
namespace {

using Reader = std::function<void(nlmsghdr* answer)>;

uint8_t FamilyOf(const wire::Address& address) { return address.IsV4() ? AF_INET : AF_INET6; }

int SizeOf(const wire::Address& address) { return address.IsV4() ? 4 : 16; }

template <typename Header>
Owned<nl_msg> QuestionAbout(const wire::Address& address, int type, Header header, int attribute) {
  Owned<nl_msg> question(nlmsg_alloc_simple(type, 0), nlmsg_free);
  if (!question) return question;
  nlmsg_append(question.get(), &header, sizeof(header), NLMSG_ALIGNTO);
  nla_put(question.get(), attribute, SizeOf(address), &address.bytes[16 - SizeOf(address)]);
  return question;
}

int OnAnswer(nl_msg* message, void* reader) {
  (*static_cast<Reader*>(reader))(nlmsg_hdr(message));
  return NL_STOP;
}

int OnError(sockaddr_nl* /*sender*/, nlmsgerr* error, void* refusal) {
  *static_cast<int*>(refusal) = -error->error;
  return NL_STOP;
}

// Returns the kernel's errno, or 0 after `reader` has had the answer.
Result<int> Ask(const Owned<nl_msg>& question, Reader reader) {
  if (!question) return NetlinkFailed(NLE_NOMEM);
  auto socket = OpenRouteNetlink();
  if (!socket) return Pass(socket);
  int refusal = 0;
  nl_socket_modify_cb(socket->get(), NL_CB_VALID, NL_CB_CUSTOM, OnAnswer, &reader);
  nl_socket_modify_err_cb(socket->get(), NL_CB_CUSTOM, OnError, &refusal);
  int error = nl_send_auto(socket->get(), question.get());
  if (error >= 0) error = nl_recvmsgs_default(socket->get());
  if (refusal == 0 && error < 0) return NetlinkFailed(error);
  return refusal;
}

// Empty if the kernel has no entry, or cannot be asked for one.
std::optional<uint16_t> NeighbourState(const Hop& hop) {
  const ndmsg header{.ndm_family = FamilyOf(hop.neighbour), .ndm_ifindex = hop.interface};
  std::optional<uint16_t> state;
  Ask(QuestionAbout(hop.neighbour, RTM_GETNEIGH, header, NDA_DST), [&](nlmsghdr* answer) {
    if (nlmsg_valid_hdr(answer, sizeof(ndmsg)) != 0)
      state = static_cast<const ndmsg*>(nlmsg_data(answer))->ndm_state;
  });
  return state;
}

// Without privilege, only a packet makes the kernel look. This one is empty, and for the discard
// port.
void Solicit(const Hop& hop) {
  constexpr uint16_t kDiscardPort = 9;
  const Fd sender(socket(FamilyOf(hop.neighbour), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!sender) return;
  const uint32_t interface = htonl(hop.interface);
  const auto send_to = [&](const auto& address, int level, int option) {
    setsockopt(*sender, level, option, &interface, sizeof(interface));
    sendto(*sender, "", 0, 0, reinterpret_cast<const sockaddr*>(&address), sizeof(address));
  };
  if (hop.neighbour.IsV4()) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kDiscardPort)};
    std::memcpy(&address.sin_addr, &hop.neighbour.bytes[12], sizeof(address.sin_addr));
    send_to(address, IPPROTO_IP, IP_UNICAST_IF);
  } else {
    sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(kDiscardPort)};
    std::memcpy(&address.sin6_addr, hop.neighbour.bytes.data(), sizeof(address.sin6_addr));
    send_to(address, IPPROTO_IPV6, IPV6_UNICAST_IF);
  }
}

}  // namespace

Result<Hop> FindHop(const wire::Address& destination, int interface) {
  const rtmsg header{.rtm_family = FamilyOf(destination),
                     .rtm_dst_len = static_cast<uint8_t>(8 * SizeOf(destination))};
  const Owned<nl_msg> question = QuestionAbout(destination, RTM_GETROUTE, header, RTA_DST);
  if (question && interface != 0) nla_put_u32(question.get(), RTA_OIF, interface);

  Hop hop{.neighbour = destination};
  auto refusal = Ask(question, [&](nlmsghdr* answer) {
    rtnl_route* parsed = nullptr;
    if (rtnl_route_parse(answer, &parsed) != 0) return;
    const Owned<rtnl_route> route(parsed, rtnl_route_put);
    hop.local = rtnl_route_get_type(route.get()) == RTN_LOCAL;
    hop.source = AddressIn(rtnl_route_get_pref_src(route.get())).value_or(wire::Address{});
    if (rtnl_nexthop* next = rtnl_route_nexthop_n(route.get(), 0)) {
      hop.interface = rtnl_route_nh_get_ifindex(next);
      hop.neighbour = AddressIn(rtnl_route_nh_get_gateway(next)).value_or(destination);
    }
  });
  if (!refusal) return Pass(refusal);
  if (*refusal != 0) return Refuse(*refusal, "there is no route to {}", destination.Text());
  return hop;
}

bool ResolveNeighbour(const Hop& hop) {
  constexpr uint16_t kUnresolved = NUD_INCOMPLETE | NUD_FAILED;
  std::optional<uint16_t> state = NeighbourState(hop);
  if (state.value_or(NUD_NONE) == NUD_NONE || state == NUD_FAILED) {
    Solicit(hop);
    state = NeighbourState(hop);
  }
  // A point-to-point link makes no entry even for a packet.
  return (state.value_or(NUD_NONE) & kUnresolved) == 0;
}

}  // namespace urxe::link
