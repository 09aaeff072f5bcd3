#include "emulator/kernel/uverbs/attributes.h"

#include <algorithm>

namespace urxe::kernel::uverbs {

using Kind = AttributeRule::Kind;

Result<Attributes> Attributes::Decode(Call& call, uintptr_t array, uint16_t count,
                                      std::span<const AttributeRule> rules) {
  Attributes attributes;
  for (uintptr_t place = array; place < array + count * sizeof(ib_uverbs_attr);
       place += sizeof(ib_uverbs_attr)) {
    const auto attribute = memory::LoadStruct<ib_uverbs_attr>(place);
    if (!attribute) return Refuse(EFAULT, "its attributes cannot be read");
    const uint16_t id = attribute->attr_id;
    const auto rule = std::ranges::find(rules, id, &AttributeRule::id);
    if (rule == rules.end()) {
      if ((attribute->flags & UVERBS_ATTR_F_MANDATORY) == 0) continue;
      return Refuse(EPROTONOSUPPORT, "the device lacks attribute {:#x}", id);
    }
    const auto [entry, first] = attributes.given_.try_emplace(id, Given{*attribute, place});
    if (!first) return Refuse(EINVAL, "attribute {:#x} is given twice", id);
    if (auto taken = Take(call, *rule, entry->second); !taken) return Pass(taken);
  }
  for (const AttributeRule& rule : rules) {
    if (rule.mandatory && !attributes.Has(rule.id))
      return Refuse(EINVAL, "attribute {:#x} is missing", rule.id);
  }
  return attributes;
}

Result<> Attributes::Take(Call& call, const AttributeRule& rule, Given& given) {
  const ib_uverbs_attr& attribute = given.attribute;
  if (attribute.len < rule.shortest ||
      (attribute.len > rule.longest && rule.kind != Kind::kGrowingInput) ||
      attribute.attr_data.reserved != 0) {
    return Refuse(EINVAL, "attribute {:#x} has a wrong length, or reserved bits", rule.id);
  }
  switch (rule.kind) {
    case Kind::kObject:
      if (attribute.data > UINT32_MAX) {
        return Refuse(rule.find == nullptr     ? EBADF
                      : attribute.data_s64 < 0 ? EINVAL
                                               : ENOENT,
                      "{} names no object", attribute.data_s64);
      }
      return rule.find != nullptr ? rule.find(call, attribute.data) : Result<>();
    case Kind::kOutput:
      if (auto writable = Call::CheckWritable({attribute.data, attribute.len}); !writable)
        return writable;
      [[fallthrough]];
    case Kind::kNewObject:
      return Call::CheckWritable({given.place, sizeof(attribute)});
    case Kind::kInput:
    case Kind::kGrowingInput:
      break;
  }
  // What fits lies in the attribute itself.
  given.input.resize(attribute.len);
  if (!memory::Load(attribute.len <= sizeof(attribute.data)
                        ? given.place + offsetof(ib_uverbs_attr, data)
                        : attribute.data,
                    given.input)) {
    return Refuse(EFAULT, "attribute {:#x} cannot be read", rule.id);
  }
  const std::span unknown = std::span(given.input).subspan(std::min(attribute.len, rule.longest));
  if (std::ranges::any_of(unknown, [](std::byte byte) { return byte != std::byte{0}; })) {
    return Refuse(EOPNOTSUPP, "attribute {:#x} has fields that the device does not know", rule.id);
  }
  return {};
}

std::span<const std::byte> Attributes::Bytes(uint16_t id) const {
  return Has(id) ? given_.at(id).input : std::span<const std::byte>();
}

memory::UserRange Attributes::Room(uint16_t id) const {
  if (!Has(id)) return {};
  const ib_uverbs_attr& attribute = given_.at(id).attribute;
  return {attribute.data, attribute.len};
}

Result<> Attributes::PutBytes(uint16_t id, std::span<const std::byte> bytes) const {
  // A caller whose struct is newer finds zeros in the rest.
  std::vector<std::byte> fitted(bytes.begin(), bytes.end());
  fitted.resize(Room(id).size);
  if (!memory::Store(Room(id).start, fitted))
    return Refuse(EFAULT, "attribute {:#x} cannot be stored", id);
  return MarkFilled(id);
}

Result<> Attributes::MarkFilled(uint16_t id) const {
  if (!Has(id)) return {};
  const Given& given = given_.at(id);
  const uint16_t flags = given.attribute.flags | UVERBS_ATTR_F_VALID_OUTPUT;
  return Call::Respond({given.place + offsetof(ib_uverbs_attr, flags), sizeof(flags)}, flags);
}

Result<> Attributes::PutNew(uint16_t id, uint64_t handle) const {
  return Call::Respond({given_.at(id).place + offsetof(ib_uverbs_attr, data), sizeof(handle)},
                       handle);
}

}  // namespace urxe::kernel::uverbs
