#include "emulator/link/route.h"

#include <netlink/msg.h>
#include <netlink/route/route.h>

#include "emulator/link/netlink.h"

namespace urxe::link {
namespace {

struct Answer {
  Hop hop{};
  int error = 0;
};

int OnRoute(nl_msg* message, void* answer) {
  rtnl_route* parsed = nullptr;
  if (rtnl_route_parse(nlmsg_hdr(message), &parsed) != 0) return NL_STOP;
  const Owned<rtnl_route> route(parsed, rtnl_route_put);
  rtnl_nexthop* next = rtnl_route_nexthop_n(route.get(), 0);
  static_cast<Answer*>(answer)->hop = {
      .local = rtnl_route_get_type(route.get()) == RTN_LOCAL,
      .interface = next != nullptr ? rtnl_route_nh_get_ifindex(next) : 0,
      .source = AddressIn(rtnl_route_get_pref_src(route.get())).value_or(wire::Address{})};
  return NL_STOP;
}

int OnError(sockaddr_nl* /*sender*/, nlmsgerr* error, void* answer) {
  static_cast<Answer*>(answer)->error = -error->error;
  return NL_STOP;
}

}  // namespace

Result<Hop> FindHop(const wire::Address& destination, int interface) {
  auto socket = OpenRouteNetlink();
  if (!socket) return Pass(socket);
  const int size = destination.IsV4() ? 4 : 16;
  rtmsg header{.rtm_family = static_cast<uint8_t>(destination.IsV4() ? AF_INET : AF_INET6),
               .rtm_dst_len = static_cast<uint8_t>(8 * size)};
  const Owned<nl_msg> request(nlmsg_alloc_simple(RTM_GETROUTE, 0), nlmsg_free);
  if (!request) return NetlinkFailed(NLE_NOMEM);
  nlmsg_append(request.get(), &header, sizeof(header), NLMSG_ALIGNTO);
  nla_put(request.get(), RTA_DST, size, &destination.bytes[16 - size]);
  if (interface != 0) nla_put_u32(request.get(), RTA_OIF, interface);

  Answer answer;
  nl_socket_modify_cb(socket->get(), NL_CB_VALID, NL_CB_CUSTOM, OnRoute, &answer);
  nl_socket_modify_err_cb(socket->get(), NL_CB_CUSTOM, OnError, &answer);
  int error = nl_send_auto(socket->get(), request.get());
  if (error >= 0) error = nl_recvmsgs_default(socket->get());
  if (answer.error != 0) return Refuse(answer.error, "there is no route to {}", destination.Text());
  if (error < 0) return NetlinkFailed(error);
  return answer.hop;
}

}  // namespace urxe::link
