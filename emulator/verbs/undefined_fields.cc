#include "emulator/verbs/undefined_fields.h"

#include <type_traits>

namespace urxe::verbs {
namespace {

using kabi::WcOpcode;

// Of a completion that has succeeded.
uint64_t DefinedFields(const ib_uverbs_wc& completion, bool received) {
  constexpr uint64_t kAlways = kabi::kWcQpNumber | kabi::kWcTimestamp | kabi::kWcWallClock;
  if (received) {
    const bool has_word = (completion.wc_flags & (kabi::kWcWithImm | kabi::kWcWithInvalidate)) != 0;
    return kAlways | (kabi::kWcStandardFields & ~(has_word ? 0 : kabi::kWcImmediate));
  }
  const WcOpcode opcode{completion.opcode};
  const bool fetched = opcode == WcOpcode::kRead || opcode == WcOpcode::kCompareSwap ||
                       opcode == WcOpcode::kFetchAdd;
  return kAlways | (fetched ? kabi::kWcByteLength : 0);
}

}  // namespace

void SpoilUndefinedFields(kabi::TimedCompletion& entry, uint64_t wc_fields) {
  ib_uverbs_wc& completion = entry.completion;
  const bool failed = completion.status != 0;
  const bool received = (completion.opcode & static_cast<uint32_t>(WcOpcode::kReceive)) != 0;
  // As an opcode, each has the wrong IBV_WC_RECV bit.
  const uint64_t junk = received ? 0x5a5a'5a5a'5a5a'5a5a : 0xa5a5'a5a5'a5a5'a5a5;
  const uint64_t defined =
      wc_fields & (failed ? kabi::kWcQpNumber : DefinedFields(completion, received));
  const auto spoil_unless = [&](bool keep, auto& field) {
    if (!keep) field = static_cast<std::remove_reference_t<decltype(field)>>(junk);
  };
  const auto has = [&](uint64_t field) { return (defined & field) != 0; };
  spoil_unless(!failed, completion.opcode);
  spoil_unless(!failed, completion.wc_flags);
  spoil_unless(!failed && received, completion.pkey_index);
  spoil_unless(has(kabi::kWcByteLength), completion.byte_len);
  spoil_unless(has(kabi::kWcImmediate), completion.ex.imm_data);
  spoil_unless(has(kabi::kWcQpNumber), completion.qp_num);
  spoil_unless(has(kabi::kWcSourceQp), completion.src_qp);
  spoil_unless(has(kabi::kWcSourceLid), completion.slid);
  spoil_unless(has(kabi::kWcServiceLevel), completion.sl);
  spoil_unless(has(kabi::kWcPathBits), completion.dlid_path_bits);
  spoil_unless(has(kabi::kWcTimestamp), entry.device_clock);
  spoil_unless(has(kabi::kWcWallClock), entry.wall_clock);
}

}  // namespace urxe::verbs
