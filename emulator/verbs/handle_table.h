#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator/os/result.h"
#include "emulator/profile/usage.h"
#include "emulator/registry/record_table.h"

namespace urxe::verbs {

// What a handle names. A subclass also has kKind, an ObjectKind. An object holds those that
// it depends on, which is what makes them busy.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  virtual ~Object() = default;

  // EBUSY if something that does not hold it is using it.
  virtual Result<> CheckIdle() const { return {}; }

  registry::RecordTable::Entry listing;  // For `rdma resource`, if that shows its kind.
};

// A context's objects by handle. Every call needs the process's lock.
class HandleTable {
 public:
  explicit HandleTable(Usage& usage) : usage_(usage) {}

  template <typename T>
  uint32_t Add(std::shared_ptr<T> object) {
    while (objects_.contains(next_)) ++next_;
    objects_.emplace(next_, Entry{T::kKind, std::move(object)});
    ++usage_.left_behind[static_cast<size_t>(T::kKind)];
    return next_++;
  }

  template <typename T>
  Result<std::shared_ptr<T>> Get(uint32_t handle) const {
    const auto entry = objects_.find(handle);
    const bool exists = entry != objects_.end();
    if (!exists || entry->second.kind != T::kKind)
      return Refuse(exists ? EINVAL : ENOENT, "handle {} is no {} of this context", handle,
                    Name(T::kKind));
    return std::static_pointer_cast<T>(entry->second.object);
  }

  std::vector<uint32_t> HandlesOf(ObjectKind kind) const {
    std::vector<uint32_t> handles;
    for (const auto& [handle, entry] : objects_) {
      if (entry.kind == kind) handles.push_back(handle);
    }
    return handles;
  }

  // Takes the object out, unless it is busy.
  template <typename T>
  Result<std::shared_ptr<T>> Remove(uint32_t handle) {
    auto object = Get<T>(handle);
    if (!object) return object;
    if (const auto users = object->use_count() - 2; users > 0) {
      return Refuse(EBUSY, "the {} is still used by other objects ({}); destroy them first",
                    Name(T::kKind), users);
    }
    if (auto idle = (*object)->CheckIdle(); !idle) return Pass(idle);
    objects_.erase(handle);
    --usage_.left_behind[static_cast<size_t>(T::kKind)];
    return object;
  }

  void Clear() { objects_.clear(); }

 private:
  struct Entry {
    ObjectKind kind;
    std::shared_ptr<Object> object;
  };

  Usage& usage_;
  std::unordered_map<uint32_t, Entry> objects_;
  uint32_t next_ = 0;
};

}  // namespace urxe::verbs
