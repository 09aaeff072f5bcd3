#ifndef URXE_EMULATOR_DEVICE_CONTEXT_H_
#define URXE_EMULATOR_DEVICE_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "emulator/device/completion_queue.h"
#include "emulator/device/handle_table.h"
#include "emulator/device/protection.h"
#include "emulator/device/queue_pair.h"

namespace urxe::device {

template <typename T>
struct Created {
  uint32_t handle;
  T* object;
};

// One ibv_open_device: the objects made through it. The caller holds the process's lock, except
// around construction and destruction.
class Context {
 public:
  explicit Context(Owner owner);
  Context(const Context&) = delete;
  ~Context();

  Result<uint32_t> AllocateDomain();
  // The region must have been admitted. Its domain is filled in here.
  Result<Created<MemoryRegion>> Register(uint32_t domain_handle, memory::Region region);

  // With `ring_file`, the rings are the stock provider's to map from it.
  Result<Created<CompletionQueue>> CreateCq(const ib_uverbs_ex_create_cq& request,
                                            const kabi::CreateCqCommand& extension,
                                            std::shared_ptr<EventQueue> channel,
                                            std::optional<int> ring_file);
  Result<Created<QueuePair>> CreateQp(const ib_uverbs_ex_create_qp& request,
                                      const kabi::CreateQpCommand& extension,
                                      std::optional<int> ring_file);

  HandleTable& Objects() { return objects_; }

 private:
  template <typename T>
  Created<T> Keep(std::shared_ptr<T> object) {
    T* kept = object.get();
    return {objects_.Add(std::move(object)), kept};
  }

  Owner owner_;
  HandleTable objects_;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_CONTEXT_H_
