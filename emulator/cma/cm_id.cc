// An id's addresses. Its connection is in cm_id_connection.cc.
#include "emulator/cma/cm_id.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

#include <linux/capability.h>

#include "emulator/cma/cm_channel.h"
#include "emulator/os/privilege.h"

namespace urxe::cma {
namespace {

constexpr uint32_t kLargestBacklog = 1024;
constexpr uint16_t kFirstUnprivilegedPort = 1024;
// Between two looks at a neighbour that has not answered yet.
constexpr auto kShortestGap = std::chrono::milliseconds(1);
constexpr auto kLongestGap = std::chrono::milliseconds(100);

wire::Address WildcardLike(const wire::Address& ip) {
  const uint32_t any = 0;
  return ip.IsV4() ? wire::Address::FromV4(&any) : wire::Address{};
}

// On Linux a loopback address chooses no device, and libfabric counts on that.
bool ChoosesDevice(const wire::Address& ip, const run::PortState& port) {
  return ip.IsLoopback() ? port.loopback : !ip.IsUnspecified();
}

registry::CmIdRecord::End EndAt(const std::optional<CmAddress>& address) {
  if (!address) return {};
  return {static_cast<uint16_t>(address->ip.IsV4() ? AF_INET : AF_INET6), address->port,
          address->ip};
}

}  // namespace

std::optional<CmAddress> CmId::Path::DestinationOrWildcard() const {
  if (destination || !source) return destination;
  return CmAddress{WildcardLike(source->ip)};
}

CmId::~CmId() {
  const auto agent = agent_.lock();
  if (!agent) return;
  agent->Cancel(*this);
  if (exchange_ != wire::CommId{}) agent->Release(exchange_);
  if (binding_.id != 0) agent->Unbind(binding_);
}

void CmId::Join(CmChannel& channel, uint32_t handle) {
  channel_ = &channel;
  handle_ = handle;
}

void CmId::MoveTo(run::PortState* port) {
  if (port == nullptr) port = &process_.CmDevice().Port(1);
  process::Device* device = process_.DeviceBehind(port->node);
  // It is listed under its device.
  if (std::exchange(device_, device) != device) listing_ = {};
  attributes_.port = port;
  failures_before_ = device_->Failures();
}

void CmId::OnEventTaken(kabi::CmEvent event) {
  ++events_reported_;
  if (event == kabi::CmEvent::kConnectRequest) ++backlog_room_;
}

void CmId::CheckDevice() {
  const uint32_t failures = GetDevice().Failures();
  const bool failed = std::exchange(failures_before_, failures) != failures;
  if (!failed || !path_.has_device || std::exchange(removed_, true)) return;
  if (const auto agent = std::exchange(agent_, {}).lock()) {
    agent->Cancel(*this);
    agent->Forget(exchange_);
    if (binding_.id != 0) agent->Unbind(binding_);
  }
  listing_ = {};
  Raise(kabi::CmEvent::kDeviceRemoval);
}

void CmId::Raise(kabi::CmEvent event, int status, const CmParameters& parameters,
                 const rdma_ucm_ece& ece) {
  // Before it is accepted, the program could not tell whose event it is. The accept will fail.
  if (user_handle_ != 0) channel_->Push({this, nullptr, event, status, parameters, ece});
}

void CmId::Enter(State state) {
  using enum registry::CmIdRecord::State;
  // In the order of State, from kBound on.
  constexpr std::array kListedAs = {kAddressBound,    kListen,        kAddressQuery,
                                    kAddressResolved, kRouteResolved, kConnect};
  state_ = state;
  const registry::CmIdRecord record{.source = EndAt(path_.source),
                                    .destination = EndAt(path_.DestinationOrWildcard()),
                                    .qp_number = qpn_ & wire::kMask24,
                                    .port = path_.has_device ? Port().number : 0U,
                                    .port_space = binding_.port_space,
                                    .qp_type = static_cast<uint8_t>(attributes_.qp_type),
                                    .state = kListedAs.at(static_cast<size_t>(state) - 1)};
  if (listing_.Id() == 0) {
    listing_ = process_.List(GetDevice(), record);
  } else {
    listing_.Update(record);
  }
}

Result<> CmId::Require(State state) const {
  constexpr std::array<std::string_view, 7> kNames = {"new",
                                                      "bound",
                                                      "listening",
                                                      "resolving an address",
                                                      "resolved to an address",
                                                      "resolved to a route",
                                                      "used for a connection"};
  if (state_ == state) return {};
  if (state_ == State::kInfiniBand) return NoInfiniBandAddresses();
  return Refuse(EINVAL, "the id must be {}, but is {}", kNames[static_cast<size_t>(state)],
                kNames[static_cast<size_t>(state_)]);
}

Result<> CmId::RequireDevice() const {
  if (path_.has_device) return {};
  return Refuse(EINVAL, "the id has no device yet; resolve or bind its address first");
}

// For an id that is about to get a device.
Result<> CmId::CheckDeviceServes() const {
  if (GetDevice().GetProfile().quirks.no_connection_manager)
    return Refuse(ENODEV, "the device has no connection manager");
  if (GetDevice().State().removed) return Refuse(ENODEV, "the device has been removed");
  GetDevice().Used().Defy(&Quirks::no_connection_manager);
  if (binding_.port_space != RDMA_PS_IPOIB) return {};
  return Refuse(EINVAL, "RDMA_PS_IPOIB is {}",
                Port().infiniband ? "not emulated" : "not for RoCE devices");
}

Result<> CmId::Claim(fabric::Binding binding) {
  auto agent = process_.StartCmAgent();
  if (!agent) return Pass(agent);
  agent_ = *agent;
  if (auto bound = (*agent)->Bind(binding, *this); !bound) return bound;
  binding_ = binding;
  return {};
}

Result<> CmId::SetReuseAddress(bool reuse) {
  if (state_ != State::kIdle && (!reuse || state_ == State::kListening))
    return Require(State::kIdle);
  binding_.reuse_address = reuse;
  return binding_.id != 0 ? Claim(binding_) : Result<>();
}

Result<> CmId::SetFamilyOnly(bool only) {
  if (state_ != State::kIdle && state_ != State::kBound) return Require(State::kBound);
  fabric::Binding changed = binding_;
  changed.family_only = only;
  family_chosen_ = true;
  if (binding_.id != 0) return Claim(changed);
  binding_ = changed;
  return {};
}

Result<> CmId::SetAckTimeout(uint8_t timeout) {
  if (!attributes_.Retries()) return Refuse(EINVAL, "the id's kind of QP waits for no ACK");
  attributes_.chosen_ack_timeout = timeout;
  return {};
}

Result<> CmId::Bind(const CmAddress& address, const wire::Address& claimed_on) {
  if (auto ready = Require(State::kIdle); !ready) return ready;
  MoveTo(PortWith(claimed_on, GetDevice().Host()));
  if (auto local = CheckLocal(address, Port()); !local) return local;
  const bool has_device = ChoosesDevice(address.ip, Port());
  if (has_device) {
    if (auto usable = CheckDeviceServes(); !usable) return usable;
  }
  if (address.port != 0 && address.port < kFirstUnprivilegedPort &&
      !HasPrivilege(CAP_NET_BIND_SERVICE)) {
    return Refuse(EACCES, "port {} needs CAP_NET_BIND_SERVICE", address.port);
  }
  fabric::Binding wanted = binding_;
  wanted.address = claimed_on;
  wanted.port = address.port;
  wanted.on_device = ChoosesDevice(claimed_on, Port());
  if (!family_chosen_) wanted.family_only = IsFamilyOnlyByDefault(address.ip);
  if (auto claimed = Claim(wanted); !claimed) return claimed;

  path_.source = {address.ip, binding_.port, address.scope};
  path_.has_device = has_device;
  if (has_device) attributes_.route.source = GidFor(address.ip, Port());
  Enter(State::kBound);
  return {};
}

Result<> CmId::BindToAnyInfiniBandAddress() {
  return Require(State::kIdle).map([&] { state_ = State::kInfiniBand; });
}

Result<> CmId::Listen(uint32_t backlog) {
  if (state_ == State::kIdle) {
    if (auto bound = Bind({WildcardLike(wire::Address::LoopbackV4())}); !bound) return bound;
  }
  if (auto ready = Require(State::kBound); !ready) return ready;
  fabric::Binding listening = binding_;
  listening.listening = true;
  // A request can come as soon as the broker knows.
  state_ = State::kListening;
  backlog_room_ = backlog == 0 || backlog > kLargestBacklog ? kLargestBacklog : backlog;
  Result<> claimed = Claim(listening);
  Enter(claimed ? State::kListening : State::kBound);
  return claimed;
}

Result<> CmId::ResolveAddress(const std::optional<CmAddress>& source, CmAddress destination,
                              std::chrono::milliseconds timeout) {
  if (state_ == State::kIdle && source) {
    if (auto bound = Bind(*source); !bound) return bound;
  }
  if (state_ != State::kIdle) {
    if (auto ready = Require(State::kBound); !ready) return ready;
    if (binding_.address.IsV4() != destination.ip.IsV4())
      return Refuse(EINVAL, "its source and destination are of different IP versions");
  }
  if (destination.ip.IsUnspecified()) {
    destination.ip =
        destination.ip.IsV4() ? wire::Address::LoopbackV4() : wire::Address::LoopbackV6();
  }

  run::PortState* port = path_.has_device ? &Port() : PortTowards(destination, GetDevice().Host());
  MoveTo(port);
  auto route = FindRoute(destination, GetDevice().Run(), Port(), path_.has_device);
  if (state_ == State::kIdle) {
    // Claiming the port on its future address saves a second call to the broker.
    const CmAddress wildcard{WildcardLike(destination.ip), 0, destination.scope};
    if (auto bound = Bind(wildcard, route ? route->source : wildcard.ip); !bound) return bound;
    MoveTo(port);
  }
  if (!route && route.error().error != ENODEV) return Pass(route);
  if (const auto usable = route.and_then([&](const CmRoute&) { return CheckDeviceServes(); });
      !usable) {
    // The kernel, too, looks for the device only after the call has returned.
    FailQuery(usable.error());
    return {};
  }
  if (const auto peer = GetDevice().Run().Find(destination.ip);
      peer && !Port().SharesIpPartition(peer->port)) {
    FailQuery(
        {ETIMEDOUT,
         fmt::format("{} is in another partition: its P_Key 0 is {:#06x}, and ours {:#06x}",
                     destination.ip.Text(), peer->port.pkeys[0].load(), Port().pkeys[0].load())});
    return {};
  }
  const Time now = process_.Now();
  query_ = {destination, *route, now, now + timeout};
  OnTimer(now);
  return {};
}

void CmId::OnTimer(Time now) {
  const std::optional<link::Hop>& hop = query_.route.hop;
  if (!hop || link::ResolveNeighbour(*hop)) return FinishQuery();
  if (now >= query_.deadline) {
    return FailQuery({ETIMEDOUT, fmt::format("no host answers for {} on {}", hop->neighbour.Text(),
                                             Port().netdev.data())});
  }
  const auto gap = std::clamp<Time::duration>((now - query_.began) / 2, kShortestGap, kLongestGap);
  agent_.lock()->WakeAt(*this, std::min(now + gap, query_.deadline));
  Enter(State::kResolving);
}

void CmId::FinishQuery() {
  const run::PortState& port = Port();
  const CmAddress& destination = query_.destination;
  const wire::Address& routed = query_.route.source;
  const wire::Address bound = path_.source.value_or(CmAddress{}).ip;
  const wire::Address from = bound.IsUnspecified() ? routed : bound;
  if (from != binding_.address) {
    // From now on the port is taken on this address alone.
    binding_.address = from;
    binding_.on_device = ChoosesDevice(from, port);
    agent_.lock()->Narrow(binding_);
  }
  path_ = {CmAddress{from, binding_.port,
                     from.IsLinkLocal() ? static_cast<uint32_t>(port.netdev_index) : 0},
           destination, true};
  attributes_.route.destination = PortWith(destination.ip, GetDevice().Host()) != nullptr
                                      ? destination.ip
                                      : GidFor(destination.ip, port);
  attributes_.route.source =
      destination.ip.IsLoopback() || from.IsLoopback() ? GidFor(routed, port) : from;
  Enter(State::kAddressResolved);
  Raise(kabi::CmEvent::kAddressResolved);
}

void CmId::FailQuery(const Refusal& refusal) {
  GetDevice().Explain({}, fmt::format("rdma_resolve_addr failed (ADDR_ERROR): {}", refusal.cause));
  Enter(State::kBound);
  Raise(kabi::CmEvent::kAddressError, -refusal.error);
}

Result<> CmId::ResolveRoute() {
  if (auto ready = Require(State::kAddressResolved); !ready) return ready;
  attributes_.route.traffic_class = type_of_service_;
  attributes_.path_mtu = Port().ActiveMtu(GetDevice().GetProfile());
  attributes_.flow_label = FlowLabel(binding_.port, path_.destination.value_or(CmAddress{}).port);
  path_.resolved = true;
  Enter(State::kRouteResolved);
  Raise(kabi::CmEvent::kRouteResolved);
  return {};
}

}  // namespace urxe::cma
