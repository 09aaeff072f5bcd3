// The attributes of an ioctl: how a method declares them, and what it then gets.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "emulator/kernel/uverbs/call.h"

namespace urxe::kernel::uverbs {

struct AttributeRule {
  enum class Kind : uint8_t {
    kInput,
    kGrowingInput,  // May be longer than `longest`, if the rest is zeros.
    kOutput,
    kObject,  // A handle or a descriptor, in the attribute itself.
    kNewObject,
  };

  constexpr AttributeRule Optional() const { return {id, kind, shortest, longest, find, false}; }

  uint16_t id;
  Kind kind;
  uint16_t shortest = 0;
  uint16_t longest = 0;
  Result<> (*find)(Call& call, uint32_t handle) = nullptr;
  bool mandatory = true;
};

class Attributes {
 public:
  // Reads `count` attributes from the program's array, and checks them as the kernel does.
  static Result<Attributes> Decode(Call& call, uintptr_t array, uint16_t count,
                                   std::span<const AttributeRule> rules);

  bool Has(uint16_t id) const { return given_.contains(id); }
  // An input that is absent is empty, and reads as zero.
  std::span<const std::byte> Bytes(uint16_t id) const;
  template <typename T = uint64_t>
  T Get(uint16_t id) const {
    return memory::Padded<T>(Bytes(id));
  }
  uint32_t Handle(uint16_t id) const {
    return Has(id) ? given_.at(id).attribute.data : kabi::kNoHandle;
  }
  int Descriptor(uint16_t id) const { return static_cast<int>(Handle(id)); }

  // Where an output goes; empty if it is absent.
  memory::UserRange Room(uint16_t id) const;
  // These do nothing for an attribute that is absent.
  template <typename T>
  Result<> Put(uint16_t id, const T& value) const {
    return PutBytes(id, std::as_bytes(std::span(&value, 1)));
  }
  Result<> PutBytes(uint16_t id, std::span<const std::byte> bytes) const;
  Result<> MarkFilled(uint16_t id) const;
  Result<> PutNew(uint16_t id, uint64_t handle) const;

 private:
  struct Given {
    ib_uverbs_attr attribute;
    uintptr_t place;
    std::vector<std::byte> input;
  };

  static Result<> Take(Call& call, const AttributeRule& rule, Given& given);

  std::map<uint16_t, Given> given_;
};

}  // namespace urxe::kernel::uverbs
