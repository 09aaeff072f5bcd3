#include "tools/conform/harness/device.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <stdexcept>
#include <utility>

#include <gtest/gtest.h>

#include "tools/conform/harness/posix.h"

namespace urxe::test {
namespace {

using DeviceList = std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)>;

DeviceList ListDevices(int& count) {
  return {CheckCreated(ibv_get_device_list(&count), "ibv_get_device_list"), ibv_free_device_list};
}

ibv_context* Open(int index) {
  int count = 0;
  const DeviceList list = ListDevices(count);
  if (index >= count) throw std::runtime_error("there is no RDMA device " + std::to_string(index));
  return CheckCreated(ibv_open_device(list.get()[index]), "ibv_open_device");
}

std::optional<uint8_t> FindGid(const Device& device, bool ipv4) {
  const int length = std::min(device.Port().gid_tbl_len, UINT8_MAX + 1);
  // From the usual one on, and then round.
  for (int i = 0; i < length; ++i) {
    const uint8_t index = (kGidIndex + i) % length;
    // From sysfs, since ibv_query_gid_ex came only with rdma-core 32.
    std::ifstream file("/sys/class/infiniband/" + device.Name() + "/ports/1/gid_attrs/types/" +
                       std::to_string(index));
    std::string type;
    if (std::getline(file, type) && type == "RoCE v2" &&
        Text(device.Gid(index)).starts_with("::ffff:") == ipv4)
      return index;
  }
  return std::nullopt;
}

ibv_cq* CreateExtended(const Device& device, ibv_cq_init_attr_ex& attributes) {
  Needs(Ability::kExtendedCq);
  return ibv_cq_ex_to_cq(
      CheckCreated(ibv_create_cq_ex(device.get(), &attributes), "ibv_create_cq_ex"));
}

ibv_pd* AllocateParent(const Device& device, ibv_parent_domain_init_attr& attributes) {
  Needs(Ability::kParentDomains);
  return CheckCreated(ibv_alloc_parent_domain(device.get(), &attributes),
                      "ibv_alloc_parent_domain");
}

}  // namespace

void Destroy::operator()(ibv_context* context) const { EXPECT_EQ(ibv_close_device(context), 0); }
void Destroy::operator()(ibv_pd* pd) const { EXPECT_EQ(ibv_dealloc_pd(pd), 0); }
void Destroy::operator()(ibv_mr* mr) const { EXPECT_EQ(ibv_dereg_mr(mr), 0); }
void Destroy::operator()(ibv_cq* cq) const { EXPECT_EQ(ibv_destroy_cq(cq), 0); }
void Destroy::operator()(ibv_qp* qp) const { EXPECT_EQ(ibv_destroy_qp(qp), 0); }
void Destroy::operator()(ibv_ah* ah) const { EXPECT_EQ(ibv_destroy_ah(ah), 0); }
void Destroy::operator()(ibv_srq* srq) const { EXPECT_EQ(ibv_destroy_srq(srq), 0); }
void Destroy::operator()(ibv_xrcd* xrcd) const { EXPECT_EQ(ibv_close_xrcd(xrcd), 0); }
void Destroy::operator()(ibv_mw* mw) const { EXPECT_EQ(ibv_dealloc_mw(mw), 0); }
void Destroy::operator()(ibv_dm* dm) const { EXPECT_EQ(ibv_free_dm(dm), 0); }
void Destroy::operator()(ibv_td* td) const { EXPECT_EQ(ibv_dealloc_td(td), 0); }
void Destroy::operator()(ibv_comp_channel* channel) const {
  EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
}

std::vector<std::string> DeviceNames() {
  int count = 0;
  const DeviceList list = ListDevices(count);
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) names[i] = ibv_get_device_name(list.get()[i]);
  return names;
}

ibv_gid GidOf(const char* text) {
  ibv_gid gid = {};
  if (inet_pton(AF_INET6, text, gid.raw) != 1) throw std::invalid_argument(text);
  return gid;
}

std::string Text(const ibv_gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text = {};
  return inet_ntop(AF_INET6, gid.raw, text.data(), text.size());
}

Device::Device(int index) : context_(Open(index), Destroy()) {}

Device Device::Import() const {
  Needs(Ability::kImport);
  Device imported = *this;
  imported.context_.reset(CheckCreated(ibv_import_device(dup(get()->cmd_fd)), "ibv_import_device"),
                          Destroy());
  return imported;
}

std::string Device::Name() const { return ibv_get_device_name(context_->device); }

ibv_device_attr Device::Limits() const {
  ibv_device_attr limits = {};
  CheckError(ibv_query_device(get(), &limits), "ibv_query_device");
  return limits;
}

ibv_device_attr_ex Device::Attributes() const {
  ibv_device_attr_ex attributes = {};
  CheckError(ibv_query_device_ex(get(), nullptr, &attributes), "ibv_query_device_ex");
  return attributes;
}

bool Device::Has(uint64_t capabilities) const {
  return (Attributes().device_cap_flags_ex & capabilities) == capabilities;
}

ibv_port_attr Device::Port() const {
  ibv_port_attr port = {};
  CheckError(ibv_query_port(get(), kPort, &port), "ibv_query_port");
  return port;
}

ibv_gid Device::Gid(int index) const {
  ibv_gid gid = {};
  Check(ibv_query_gid(get(), kPort, index, &gid) == 0, "ibv_query_gid");
  return gid;
}

std::optional<uint8_t> Device::Ipv4GidIndex() const { return FindGid(*this, /*ipv4=*/true); }
std::optional<uint8_t> Device::Ipv6GidIndex() const { return FindGid(*this, /*ipv4=*/false); }

uint64_t Device::Counter(const std::string& name) const {
  return std::stoull(ReadFile("/sys/class/infiniband/" + Name() + "/ports/1/hw_counters/" + name));
}

bool Device::CounterReaches(const std::string& name, uint64_t value) const {
  return Eventually([&] { return Counter(name) >= value; });
}

ibv_async_event Device::NextEvent() const {
  if (!BecomesReadable(context_->async_fd)) throw std::runtime_error("no asynchronous event came");
  ibv_async_event event = {};
  Check(ibv_get_async_event(get(), &event) == 0, "ibv_get_async_event");
  ibv_ack_async_event(&event);
  return event;
}

bool Device::HasEvent() const { return IsReadable(context_->async_fd); }

Pd::Pd(Device device)
    : device_(std::move(device)),
      pd_(CheckCreated(ibv_alloc_pd(device_.get()), "ibv_alloc_pd"), Destroy()) {}

Pd::Pd(Device device, ibv_parent_domain_init_attr attributes)
    : device_(std::move(device)), pd_(AllocateParent(device_, attributes), Destroy()) {}

Cq::Cq(Device device, int entries, ibv_comp_channel* channel, void* context)
    : device_(std::move(device)),
      cq_(CheckCreated(ibv_create_cq(device_.get(), entries, context, channel, 0), "ibv_create_cq"),
          Destroy()) {}

Cq::Cq(Device device, ibv_cq_init_attr_ex attributes)
    : device_(std::move(device)), cq_(CreateExtended(device_, attributes), Destroy()) {}

std::optional<ibv_wc> Cq::Poll() const {
  ibv_wc completion = {};
  const int count = ibv_poll_cq(get(), 1, &completion);
  Check(count >= 0, "ibv_poll_cq");
  return count == 0 ? std::nullopt : std::optional(completion);
}

ibv_wc Cq::Next() const {
  std::optional<ibv_wc> completion;
  if (!Eventually([&] { return (completion = Poll()).has_value(); })) {
    throw std::runtime_error("no completion came");
  }
  return *completion;
}

ibv_xrcd* OpenXrcd(const Device& device, int file, int flags) {
  Needs(Ability::kXrc);
  ibv_xrcd_init_attr attributes = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, file, flags};
  return ibv_open_xrcd(device.get(), &attributes);
}

Xrcd::Xrcd(Device device, int file, int flags)
    : device_(std::move(device)),
      xrcd_(CheckCreated(OpenXrcd(device_, file, flags), "ibv_open_xrcd"), Destroy()) {}

Srq::Srq(Pd pd, uint32_t entries, uint32_t sges) : pd_(std::move(pd)) {
  Needs(Ability::kSrq);
  ibv_srq_init_attr attributes = {.attr = {.max_wr = entries, .max_sge = sges}};
  srq_.reset(CheckCreated(ibv_create_srq(pd_.get(), &attributes), "ibv_create_srq"), Destroy());
}

Srq::Srq(const Xrcd& xrcd, uint32_t entries)
    : pd_(xrcd.device()), xrcd_(xrcd), cq_(Cq(xrcd.device(), static_cast<int>(2 * entries))) {
  ibv_srq_init_attr_ex attributes = {
      .attr = {.max_wr = entries, .max_sge = subject.capacity.max_recv_sge},
      .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                   IBV_SRQ_INIT_ATTR_CQ,
      .srq_type = IBV_SRQT_XRC,
      .pd = pd_.get(),
      .xrcd = xrcd.get(),
      .cq = cq_->get()};
  srq_.reset(CheckCreated(ibv_create_srq_ex(device().get(), &attributes), "ibv_create_srq_ex"),
             Destroy());
}

uint32_t Srq::Number() const {
  uint32_t number = 0;
  CheckError(ibv_get_srq_num(get(), &number), "ibv_get_srq_num");
  return number;
}

ibv_srq_attr Srq::Query() const {
  ibv_srq_attr attributes = {};
  CheckError(ibv_query_srq(get(), &attributes), "ibv_query_srq");
  return attributes;
}

int Srq::TryModify(ibv_srq_attr attributes, int mask) const {
  if ((mask & IBV_SRQ_MAX_WR) != 0) Needs(Ability::kSrqResize);
  return ibv_modify_srq(get(), &attributes, mask);
}

}  // namespace urxe::test
