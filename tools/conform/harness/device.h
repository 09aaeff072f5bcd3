// Contexts, domains and shared queues. Each is a shared handle that keeps what it depends on
// alive, so a test may declare them in any order.
#pragma once

#include <fcntl.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <infiniband/verbs.h>

#include "tools/conform/harness/subject.h"

namespace urxe::test {

// Bits of device_cap_flags_ex that no verbs.h names.
inline constexpr uint64_t kCanFlushGlobal = uint64_t{1} << 38;
inline constexpr uint64_t kCanFlushPersistent = uint64_t{1} << 39;
inline constexpr uint64_t kCanAtomicWrite = uint64_t{1} << 40;

// Destroys a verbs object, and fails the test if the device refuses.
struct Destroy {
  void operator()(ibv_context* context) const;
  void operator()(ibv_pd* pd) const;
  void operator()(ibv_mr* mr) const;
  void operator()(ibv_comp_channel* channel) const;
  void operator()(ibv_cq* cq) const;
  void operator()(ibv_qp* qp) const;
  void operator()(ibv_ah* ah) const;
  void operator()(ibv_srq* srq) const;
  void operator()(ibv_xrcd* xrcd) const;
  void operator()(ibv_mw* mw) const;
  void operator()(ibv_dm* dm) const;
  void operator()(ibv_td* td) const;
};

template <typename T>
using Owned = std::unique_ptr<T, Destroy>;

// The errno with which a verb refused to create `object`, or 0 after destroying it.
template <typename T>
int CreationError(T* object) {
  return Owned<T>(object) ? 0 : errno;
}

std::vector<std::string> DeviceNames();

ibv_gid GidOf(const char* text);
std::string Text(const ibv_gid& gid);

class Device {
 public:
  explicit Device(int index = subject.device);
  Device Import() const;  // Another context over the same objects.

  ibv_context* get() const { return context_.get(); }
  std::string Name() const;
  ibv_device_attr Limits() const;
  ibv_device_attr_ex Attributes() const;
  bool Has(uint64_t capabilities) const;
  ibv_port_attr Port() const;
  ibv_gid Gid(int index = subject.gid_index) const;
  std::optional<uint8_t> Ipv4GidIndex() const;  // Both are of RoCE v2.
  std::optional<uint8_t> Ipv6GidIndex() const;

  // A file of the port's hw_counters directory.
  uint64_t Counter(const std::string& name) const;
  [[nodiscard]] bool CounterReaches(const std::string& name, uint64_t value) const;

  // Waits for an asynchronous event, and acknowledges it.
  ibv_async_event NextEvent() const;
  bool HasEvent() const;

 private:
  std::shared_ptr<ibv_context> context_;
};

class Pd {
 public:
  explicit Pd(Device device = Device());
  // A parent domain. The domains that `attributes` names must outlive it.
  Pd(Device device, ibv_parent_domain_init_attr attributes);

  ibv_pd* get() const { return pd_.get(); }
  const Device& device() const { return device_; }

 private:
  Device device_;
  std::shared_ptr<ibv_pd> pd_;
};

class Cq {
 public:
  // `channel` must outlive the queue.
  Cq(Device device, int entries, ibv_comp_channel* channel = nullptr, void* context = nullptr);
  // An extended queue.
  Cq(Device device, ibv_cq_init_attr_ex attributes);

  ibv_cq* get() const { return cq_.get(); }
  ibv_cq_ex* extended() const { return reinterpret_cast<ibv_cq_ex*>(get()); }

  std::optional<ibv_wc> Poll() const;
  ibv_wc Next() const;  // Waits.

 private:
  Device device_;
  std::shared_ptr<ibv_cq> cq_;
};

// ibv_open_xrcd. Without a file, the domain is always a new one.
ibv_xrcd* OpenXrcd(const Device& device, int file = -1, int flags = O_CREAT);

class Xrcd {
 public:
  explicit Xrcd(Device device = Device(), int file = -1, int flags = O_CREAT);

  ibv_xrcd* get() const { return xrcd_.get(); }
  const Device& device() const { return device_; }

 private:
  Device device_;
  std::shared_ptr<ibv_xrcd> xrcd_;
};

class Srq {
 public:
  explicit Srq(Pd pd = Pd(), uint32_t entries = 64, uint32_t sges = subject.capacity.max_recv_sge);
  // An XRC queue, with a PD and a CQ of its own.
  explicit Srq(const Xrcd& xrcd, uint32_t entries = 64);

  ibv_srq* get() const { return srq_.get(); }
  const Pd& pd() const { return pd_; }
  const Device& device() const { return pd_.device(); }
  const std::optional<Xrcd>& xrcd() const { return xrcd_; }
  const std::optional<Cq>& cq() const { return cq_; }

  uint32_t Number() const;  // Of an XRC queue.
  ibv_srq_attr Query() const;
  [[nodiscard]] int TryModify(ibv_srq_attr attributes, int mask) const;

 private:
  Pd pd_;
  std::optional<Xrcd> xrcd_;
  std::optional<Cq> cq_;
  std::shared_ptr<ibv_srq> srq_;
};

}  // namespace urxe::test
