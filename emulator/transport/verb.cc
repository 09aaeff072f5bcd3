#include "emulator/transport/verb.h"

#include <algorithm>
#include <array>

#include "emulator/profile/names.h"

namespace urxe::transport {
namespace {

using Wr = kabi::WrOpcode;
using Wc = kabi::WcOpcode;
using Op = wire::Operation;

// clang-format off
constexpr auto kVerbs = std::to_array<Verb>({
    {Wr::kWrite,              kabi::kOpWrite,              Wc::kWrite,           Op::kWrite,       0,                kabi::kOdpWrite},
    {Wr::kSend,               kabi::kOpSend,               Wc::kSend,            Op::kSend,        0,                kabi::kOdpSend},
    {Wr::kRead,               kabi::kOpRead,               Wc::kRead,            Op::kRead,        0,                kabi::kOdpRead},
    {Wr::kWriteWithImm,       kabi::kOpWriteWithImm,       Wc::kWrite,           Op::kWrite,       wire::kImmediate, kabi::kOdpWrite},
    {Wr::kSendWithImm,        kabi::kOpSendWithImm,        Wc::kSend,            Op::kSend,        wire::kImmediate, kabi::kOdpSend},
    {Wr::kSendWithInvalidate, kabi::kOpSendWithInvalidate, Wc::kSend,            Op::kSend,        wire::kIeth,      kabi::kOdpSend},
    {Wr::kCompareSwap,        kabi::kOpCompareSwap,        Wc::kCompareSwap,     Op::kCompareSwap, 0,                kabi::kOdpAtomic},
    {Wr::kFetchAdd,           kabi::kOpFetchAdd,           Wc::kFetchAdd,        Op::kFetchAdd,    0,                kabi::kOdpAtomic},
    {Wr::kFlush,              kabi::kOpFlush,              Wc::kFlush,           Op::kFlush,       0,                kabi::kOdpFlush},
    {Wr::kAtomicWrite,        kabi::kOpAtomicWrite,        Wc::kAtomicWrite,     Op::kAtomicWrite, 0,                kabi::kOdpAtomicWrite},
    {Wr::kLocalInvalidate,    kabi::kOpLocalInvalidate,    Wc::kLocalInvalidate, Op::kLocal,       0,                0},
    {Wr::kBindWindow,         kabi::kOpBindWindow,         Wc::kBindWindow,      Op::kLocal,       0,                0},
});
// clang-format on

}  // namespace

std::string Verb::Name() const { return OperationNames(operation_flag); }

const Verb* VerbFor(kabi::WrOpcode opcode) {
  const auto* verb = std::ranges::find(kVerbs, opcode, &Verb::opcode);
  return verb == kVerbs.end() ? nullptr : verb;
}

const Verb& VerbOf(const wire::Opcode& request) {
  const uint16_t extra = request.headers & (wire::kImmediate | wire::kIeth);
  return *std::ranges::find_if(kVerbs, [&](const Verb& verb) {
    return verb.operation == request.operation && verb.extra_header == extra;
  });
}

}  // namespace urxe::transport
