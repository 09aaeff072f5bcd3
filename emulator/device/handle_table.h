#ifndef URXE_EMULATOR_DEVICE_HANDLE_TABLE_H_
#define URXE_EMULATOR_DEVICE_HANDLE_TABLE_H_

#include <cerrno>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>

#include "emulator/device/ledger.h"
#include "emulator/os/result.h"

namespace urxe::device {

// What a handle names. A subclass also has kKind, its name for users. An object holds those that
// it depends on, which is what makes them busy.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  virtual ~Object() = default;

  // EBUSY if something that does not hold it is using it.
  virtual Result<> CheckIdle() const { return {}; }

  Ledger::Entry listing;  // For `rdma resource`, if that shows its kind.
};

class HandleTable {
 public:
  uint32_t Add(std::shared_ptr<Object> object) {
    while (objects_.contains(next_)) ++next_;
    objects_.emplace(next_, std::move(object));
    return next_++;
  }

  template <typename T>
  Result<std::shared_ptr<T>> Get(uint32_t handle) const {
    const auto entry = objects_.find(handle);
    const bool exists = entry != objects_.end();
    auto object = exists ? std::dynamic_pointer_cast<T>(entry->second) : nullptr;
    if (!object)
      return Refuse(exists ? EINVAL : ENOENT, "handle {} is no {} of this context", handle,
                    T::kKind);
    return object;
  }

  // Takes the object out, unless it is busy.
  template <typename T>
  Result<std::shared_ptr<T>> Remove(uint32_t handle) {
    auto object = Get<T>(handle);
    if (!object) return object;
    if (const auto users = object->use_count() - 2; users > 0) {
      return Refuse(EBUSY, "the {} is still used by other objects ({}); destroy them first",
                    T::kKind, users);
    }
    if (auto idle = (*object)->CheckIdle(); !idle) return Pass(idle);
    objects_.erase(handle);
    return object;
  }

  void Clear() { objects_.clear(); }

 private:
  std::unordered_map<uint32_t, std::shared_ptr<Object>> objects_;
  uint32_t next_ = 0;
};

}  // namespace urxe::device

#endif  // URXE_EMULATOR_DEVICE_HANDLE_TABLE_H_
