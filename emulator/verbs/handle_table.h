#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator/check/checker.h"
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
  // In a checked run: the program is destroying it.
  virtual void OnDestroying() {}

  check::StackId created = check::StackId::kUnknown;
  registry::RecordTable::Entry listing;  // For `rdma resource`, if that shows its kind.
};

// A context's objects by handle. Every call needs the process's lock.
class HandleTable {
 public:
  explicit HandleTable(Usage& usage) : usage_(usage) {
    if (check::Checker::OfProcess() != nullptr) lifetimes_.emplace();
  }

  template <typename T>
  uint32_t Add(std::shared_ptr<T> object) {
    while (objects_.contains(next_)) ++next_;
    if (lifetimes_) object->created = lifetimes_->OnCreated(next_, Name(T::kKind));
    objects_.emplace(next_, Entry{T::kKind, std::move(object)});
    ++usage_.left_behind[static_cast<size_t>(T::kKind)];
    return next_++;
  }

  template <typename T>
  Result<std::shared_ptr<T>> Get(uint32_t handle,
                                 check::Lifetimes::Use use = check::Lifetimes::Use::kOther) const {
    const auto entry = objects_.find(handle);
    const bool exists = entry != objects_.end();
    if (!exists && lifetimes_) lifetimes_->CheckAlive(handle, use);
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
    auto object = Get<T>(handle, check::Lifetimes::Use::kDestroying);
    if (!object) return object;
    const auto users = object->use_count() - 2;
    auto idle =
        users > 0 ? Refuse(EBUSY, "the {} is still used by other objects ({}); destroy them first",
                           Name(T::kKind), users)
                  : (*object)->CheckIdle();
    if (!idle) {
      if (lifetimes_) lifetimes_->OnBusy(handle);
      return Pass(idle);
    }
    if (lifetimes_) {
      lifetimes_->OnDestroyed(handle);
      (*object)->OnDestroying();
    }
    objects_.erase(handle);
    --usage_.left_behind[static_cast<size_t>(T::kKind)];
    return object;
  }

  // What is left stays a leak.
  void Clear() { objects_.clear(); }

 private:
  struct Entry {
    ObjectKind kind;
    std::shared_ptr<Object> object;
  };

  Usage& usage_;
  std::unordered_map<uint32_t, Entry> objects_;
  uint32_t next_ = 0;
  std::optional<check::Lifetimes> lifetimes_;
};

}  // namespace urxe::verbs
