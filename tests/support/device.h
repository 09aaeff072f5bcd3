// Contexts, protection domains and completion queues. Each is a shared handle that keeps what it
// depends on alive, so a test may declare them in any order.
#ifndef URXE_TESTS_SUPPORT_DEVICE_H_
#define URXE_TESTS_SUPPORT_DEVICE_H_

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <infiniband/verbs.h>

namespace urxe::test {

inline constexpr uint8_t kPort = 1;
inline constexpr uint8_t kGidIndex = 1;  // The first IPv4 address, on kernel rxe as on urxe.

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
};

template <typename T>
using Owned = std::unique_ptr<T, Destroy>;

// The errno with which a verb refused to create `object`, or 0 after destroying it.
template <typename T>
int CreationError(T* object) {
  return Owned<T>(object) ? 0 : errno;
}

std::vector<std::string> DeviceNames();

class Device {
 public:
  explicit Device(int index = 0);

  ibv_context* get() const { return context_.get(); }
  std::string Name() const;
  ibv_device_attr Limits() const;
  bool Has(uint64_t capabilities) const;
  ibv_port_attr Port() const;
  ibv_gid Gid(int index = kGidIndex) const;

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

}  // namespace urxe::test

#endif  // URXE_TESTS_SUPPORT_DEVICE_H_
