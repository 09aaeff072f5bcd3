#include "tests/support/device.h"

#include <stdexcept>
#include <utility>

#include <gtest/gtest.h>

#include "tests/support/posix.h"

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

}  // namespace

void Destroy::operator()(ibv_context* context) const { EXPECT_EQ(ibv_close_device(context), 0); }
void Destroy::operator()(ibv_pd* pd) const { EXPECT_EQ(ibv_dealloc_pd(pd), 0); }
void Destroy::operator()(ibv_mr* mr) const { EXPECT_EQ(ibv_dereg_mr(mr), 0); }
void Destroy::operator()(ibv_cq* cq) const { EXPECT_EQ(ibv_destroy_cq(cq), 0); }
void Destroy::operator()(ibv_qp* qp) const { EXPECT_EQ(ibv_destroy_qp(qp), 0); }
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

Device::Device(int index) : context_(Open(index), Destroy()) {}

std::string Device::Name() const { return ibv_get_device_name(context_->device); }

ibv_device_attr Device::Limits() const {
  ibv_device_attr limits = {};
  CheckError(ibv_query_device(get(), &limits), "ibv_query_device");
  return limits;
}

bool Device::Has(uint64_t capabilities) const {
  ibv_device_attr_ex attributes = {};
  CheckError(ibv_query_device_ex(get(), nullptr, &attributes), "ibv_query_device_ex");
  return (attributes.device_cap_flags_ex & capabilities) == capabilities;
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

Cq::Cq(Device device, int entries, ibv_comp_channel* channel, void* context)
    : device_(std::move(device)),
      cq_(CheckCreated(ibv_create_cq(device_.get(), entries, context, channel, 0), "ibv_create_cq"),
          Destroy()) {}

Cq::Cq(Device device, ibv_cq_init_attr_ex attributes)
    : device_(std::move(device)),
      cq_(ibv_cq_ex_to_cq(
              CheckCreated(ibv_create_cq_ex(device_.get(), &attributes), "ibv_create_cq_ex")),
          Destroy()) {}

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

}  // namespace urxe::test
