#include "tools/conform/survey.h"

#include <algorithm>
#include <map>
#include <system_error>

#include <fmt/format.h>

#include "tools/conform/capabilities.h"
#include "tools/conform/harness/device.h"

namespace urxe::conform {
namespace {

using test::Ability;
using test::subject;

// Several waits of a case may fail before it counts as hung, and say what did not come.
constexpr int kWaitsInALimit = 3;

std::map<Ability, std::string> why_lacking;
std::vector<std::string> failed_probes;

struct Found {
  test::Subject subject;
  char name[IBV_SYSFS_NAME_MAX];
};

int IndexOf(const std::optional<std::string>& wanted) {
  std::vector<std::string> names;
  try {
    names = test::DeviceNames();
  } catch (const std::system_error&) {
    names.clear();  // A kernel without RDMA gives an error, and not an empty list.
  }
  if (names.empty()) Skip("there is no RDMA device; `urxe run -- urxe conform` gives it one");
  const auto found = std::ranges::find(names, wanted.value_or(names.front()));
  if (found == names.end()) {
    Skip(fmt::format("there is no RDMA device {:?}; choose from {}", wanted.value_or(""),
                     fmt::join(names, ", ")));
  }
  return static_cast<int>(found - names.begin());
}

// A skip says why the device will not do.
void Inspect(const std::optional<std::string>& wanted, Found& found) {
  subject.device = IndexOf(wanted);
  const test::Device device;
  const std::string name = device.Name();
  const ibv_port_attr port = device.Port();
  if (port.link_layer != IBV_LINK_LAYER_ETHERNET ||
      device.get()->device->transport_type != IBV_TRANSPORT_IB)
    Skip(name + " is no RoCE device, and the suite knows no other kind; choose one with --device");
  if (port.state != IBV_PORT_ACTIVE) Skip("port 1 of " + name + " is down; bring its interface up");
  const std::optional<uint8_t> ipv4 = device.Ipv4GidIndex();
  const std::optional<uint8_t> gid = ipv4 ? ipv4 : device.Ipv6GidIndex();
  if (!gid) Skip(name + " has no RoCE v2 GID; give its interface an address");

  const ibv_device_attr limits = device.Limits();
  const auto lower = [](auto& value, int limit) { value = std::min<int>(value, limit); };
  lower(subject.capacity.max_send_wr, limits.max_qp_wr);
  lower(subject.capacity.max_recv_wr, limits.max_qp_wr);
  lower(subject.capacity.max_send_sge, limits.max_sge);
  lower(subject.capacity.max_recv_sge, limits.max_sge);
  if (limits.max_srq > 0) lower(subject.capacity.max_recv_sge, limits.max_srq_sge);
  lower(subject.rd_atomic, std::min(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom));
  subject.mtu = std::min(subject.mtu, port.active_mtu);
  subject.gid_index = gid.value_or(0);
  subject.lacking.set();
  subject.Set(Ability::kIpv4, ipv4.has_value());
  found.subject = subject;
  name.copy(found.name, sizeof(found.name) - 1);
}

// A device has what it advertises and can do. Where the two differ, one case reports it, and the
// others that would use it are skipped.
void Probe(const Capability& capability, Seconds limit) {
  const auto probe = [&] {
    const std::optional<bool> claimed = capability.IsClaimed();
    if (claimed == false) Skip(fmt::format("the device does not advertise {}", capability.noun));
    const Attempt attempt = capability.Try();
    if (attempt.worked) return;
    if (!claimed && capability.IsCleanRefusal(attempt.refusal))
      Skip(fmt::format("the device lacks {}", capability.noun));
    Fail(attempt.failure);
  };
  const Ending ending = Isolated(probe, limit).Wait();
  subject.Set(capability.ability, ending.outcome == Outcome::kPassed);
  if (ending.outcome == Outcome::kSkipped) {
    why_lacking[capability.ability] = ending.cause;
  } else if (ending.outcome != Outcome::kPassed) {
    why_lacking[capability.ability] = fmt::format("the device fails at {}", capability.noun);
    failed_probes.push_back(fmt::format("{}.{}", Capability::kSuite, capability.name));
  }
}

}  // namespace

Result<std::string> Survey(const std::optional<std::string>& device, Seconds limit) {
  const Shared<Found> found;
  const Ending ending = Isolated([&] { Inspect(device, *found); }, limit).Wait();
  if (ending.outcome == Outcome::kSkipped) return Refuse(ENODEV, "{}", ending.cause);
  if (ending.outcome != Outcome::kPassed) {
    const std::string& text = ending.cause.empty() ? ending.output : ending.cause;
    return Refuse(EIO, "cannot query the device: {}; see whether ibv_devinfo can",
                  text.substr(0, text.find('\n')));
  }
  subject = found->subject;
  subject.wait_limit = duration_cast<std::chrono::milliseconds>(limit / kWaitsInALimit);
  subject.on_lack = [](Ability ability) { Skip(why_lacking[ability]); };
  why_lacking[Ability::kIpv4] = "the port has no IPv4 address";
  for (const Capability& capability : Capabilities()) Probe(capability, limit);
  subject.capacity.max_inline_data = subject.Has(Ability::kInline) ? test::kInlineBytes : 0;
  return found->name;
}

const std::vector<std::string>& TestsOfFailedProbes() { return failed_probes; }

}  // namespace urxe::conform
