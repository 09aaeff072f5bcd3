#pragma once

#include <memory>
#include <span>
#include <vector>

#include "emulator/verbs/address_handle.h"
#include "emulator/verbs/memory_objects.h"
#include "emulator/verbs/qp_handle.h"

namespace urxe::verbs {

template <typename T>
struct Created {
  uint32_t handle;
  T* object;
};

// What a new queue is given besides its attributes.
struct QueueResources {
  RingBacking rings;
  std::shared_ptr<process::EventQueue> async_events;  // Null if nobody listens.
  // Of a QP that is fed from queues in the program, which its provider has sized.
  std::optional<QpCapacities> fed;
};

// One ibv_open_device: the objects made through it. The caller holds the process's lock, except
// around construction and destruction.
class Context final : private process::Process::User {
 public:
  // Its provider has no way to ask for what is `unreachable`.
  Context(DeviceRef owner, Capabilities unreachable);
  Context(const Context&) = delete;
  ~Context();

  // The device's, as far as this context's provider can reach them.
  const Profile& GetProfile() const { return profile_; }
  HandleTable& Objects() { return objects_; }
  void SendPortEventsTo(const std::shared_ptr<process::EventQueue>& queue) {
    port_watch_ = owner_.process.WatchPorts(owner_.device, queue);
    if (!device_events_) device_events_.emplace(queue, 0);
  }
  // The device has had a fatal error since this was opened.
  bool IsDead() const { return owner_.device.Failures() != failures_before_; }

  Result<uint32_t> AllocateDomain();
  Result<uint32_t> AllocateThreadDomain(const kabi::AllocThreadDomain& request);
  Result<uint32_t> AllocateParentDomain(const kabi::AllocParentDomain& request);
  // A negative `fd` asks for a domain that nobody else can open.
  Result<uint32_t> OpenXrcDomain(int fd, int open_flags);
  Result<Created<AddressHandle>> CreateAh(uint32_t domain_handle, const ib_uverbs_qp_dest& vector);

  // These are in context_memory.cc. The region must have been admitted.
  Result<Created<MemoryRegion>> Register(uint32_t domain_handle, const memory::Region& region,
                                         std::shared_ptr<DeviceMemory> backing = nullptr);
  // What the MR is to become, and has yet to be admitted as.
  Result<memory::Region> PlanChange(const ib_uverbs_rereg_mr& request) const;
  Result<const MemoryRegion*> Change(const ib_uverbs_rereg_mr& request,
                                     const memory::Region& region);
  Result<Created<MemoryWindow>> AllocateWindow(uint32_t domain_handle, kabi::WindowType type);
  // `map` gives it its pages.
  Result<uint32_t> AllocateDeviceMemory(
      uint64_t length, uint32_t log_alignment,
      const std::function<Result<Mapping>(size_t)>& map = Mapping::Private);
  Result<Created<MemoryRegion>> RegisterDeviceMemory(uint32_t domain_handle, uint32_t memory_handle,
                                                     uint64_t offset, uint64_t length,
                                                     uint32_t access);
  Result<Created<MemoryRegion>> RegisterDmaBuf(uint32_t domain_handle, int fd, uint64_t offset,
                                               uint64_t length, uint64_t iova, uint32_t access);
  // The memory that ibv_advise_mr names.
  Result<std::vector<memory::UserRange>> Advised(uint32_t domain_handle,
                                                 std::span<const ib_uverbs_sge> sges,
                                                 bool for_writing) const;

  // These are in context_queues.cc. The channel may be null.
  Result<Created<CompletionQueue>> CreateCq(const ib_uverbs_ex_create_cq& request,
                                            const kabi::CreateCqCommand& extension,
                                            std::shared_ptr<process::EventQueue> channel,
                                            QueueResources& setting);
  Result<Created<SharedReceiveQueue>> CreateSrq(const ib_uverbs_create_xsrq& request,
                                                uint32_t init_mask, QueueResources& setting);
  // It may wait for the broker, so the lock must be held for kSetUp.
  Result<Created<QpHandle>> CreateQp(const ib_uverbs_ex_create_qp& request,
                                     const kabi::CreateQpCommand& extension,
                                     QueueResources& setting);
  Result<Created<QpHandle>> OpenQp(const ib_uverbs_open_qp& request, QueueResources& setting);

 private:
  template <typename T, typename... Args>
  Created<T> AddObject(Args&&... args) {
    auto object = std::make_shared<T>(std::forward<Args>(args)...);
    T* kept = object.get();
    owner_.device.Run().refusals.NoteProgress();
    return {objects_.Add(std::move(object)), kept};
  }

  template <typename T>
  Created<T> WithRecord(Created<T> created, const registry::Record& record) {
    created.object->listing = owner_.process.List(owner_.device, record);
    return created;
  }

  void CheckDevice() override;
  Result<> Use(Capabilities wanted) const;
  Usage& Used() const { return owner_.device.Used(); }
  Result<> CheckPinning(const memory::Region& region, uint64_t released) const;
  void NoteUseOf(const memory::Region& region) const;

  // As the kernel's `write` does, these give EINVAL for whatever is wrong with the handle.
  template <typename T>
  Result<> LookUp(uint32_t handle, std::string_view role, std::shared_ptr<T>& object) const;
  Result<QueuePair::Relations> RelationsOf(const ib_uverbs_ex_create_qp& request) const;

  DeviceRef owner_;
  Profile profile_;
  uint32_t failures_before_ = owner_.device.Failures();
  bool death_reported_ = false;
  std::optional<process::AsyncSource> device_events_;
  registry::RecordTable::Entry listing_;
  std::shared_ptr<process::PortWatch> port_watch_;
  HandleTable objects_{Used()};
};

}  // namespace urxe::verbs
