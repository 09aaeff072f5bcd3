#include "tools/lib/launch/packet_names.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "emulator/transport/counter.h"
#include "tools/lib/text/nearest.h"

namespace urxe::launch {
namespace {

using Names = std::map<std::string, run::PacketKinds>;

// Short names for all the packets of an operation. Any other goes by the name of its opcode.
constexpr auto kShortNames = std::to_array<std::pair<wire::Operation, const char*>>({
    {wire::Operation::kSend, "send"},
    {wire::Operation::kWrite, "write"},
    {wire::Operation::kRead, "read"},
    {wire::Operation::kReadResponse, "read_response"},
    {wire::Operation::kAcknowledge, "ack"},
    {wire::Operation::kAtomicAcknowledge, "atomic_ack"},
});

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char c : name) folded += c == '-' || c == ' ' ? '_' : std::tolower(c);
  return folded;
}

Names AllNames() {
  Names names;
  for (size_t code = 0; code <= UINT8_MAX; ++code) {
    const wire::Opcode* opcode = wire::OpcodeByCode(code);
    if (opcode == nullptr) continue;
    run::PacketKinds kinds;
    kinds.set(code);
    for (const auto& [operation, name] : kShortNames)
      if (operation == opcode->operation) names[name] |= kinds;
    if (opcode->operation == wire::Operation::kAcknowledge)
      kinds.set(run::kNakKind).set(run::kRnrNakKind);
    const std::string full = Folded(opcode->name);
    for (const std::string& name : {full, full.substr(full.find('_') + 1),
                                    fmt::format("{:#04x}", code), std::to_string(code)})
      names[name] |= kinds;
  }
  names["nak"].set(run::kNakKind);
  names["rnr_nak"].set(run::kRnrNakKind);
  for (size_t i = 0; i < wire::kCmKinds; ++i) {
    names["cm"].set(run::kFirstCmKind + i);
    names[std::string(transport::kCmMessageNames[i])].set(run::kFirstCmKind + i);
  }
  return names;
}

}  // namespace

Result<run::PacketKinds> PacketsNamed(std::string_view name) {
  const Names names = AllNames();
  if (const auto found = names.find(Folded(name)); found != names.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& entry : names) known.push_back(entry.first);
  return text::Unknown("opcode", name, known);
}

std::vector<std::string> PacketNames() {
  std::vector<std::string> names;
  for (const auto& [name, kinds] : AllNames()) {
    if (std::isdigit(static_cast<unsigned char>(name.front())) == 0) names.push_back(name);
  }
  return names;
}

}  // namespace urxe::launch
