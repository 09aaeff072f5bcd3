// The text of --fault. What it yields is then put in force, and meets packets and calls.
#include <algorithm>
#include <memory>

#include "emulator/run/faults.h"
#include "emulator/transport/counter.h"
#include "tests/fuzz/target.h"
#include "tools/lib/launch/fault_spec.h"

namespace urxe::fuzz::fault_specs_target {
namespace {

using run::Fault;

auto MeaningOf(const Fault& fault) {
  return std::tie(fault.type, fault.verb, fault.outcome, fault.chance, fault.nth, fault.kinds,
                  fault.qpn, fault.nth_qp, fault.host, fault.device, fault.peer);
}

void Check(const Fault& fault) {
  Require(fault.Is(run::FaultType::kVerb) == InfoOf(fault.verb).Has(run::VerbInfo::kInjectable) &&
              fault.outcome >= 0 && fault.chance >= 0 && fault.chance <= 1 && fault.kinds.any() &&
              fault.nth_qp <= Fault::kLastNthQp && fault.text.back() == 0,
          "a fault is out of range");
  // `urxe ctl` shows this text, which a user may give again unless it was cut.
  const std::string_view text = fault.text.data();
  if (text.size() + 1 == fault.text.size()) return;
  const std::vector<Fault> again = Must(launch::ParseFaults(text));
  Require(again.size() == 1 && MeaningOf(again[0]) == MeaningOf(fault),
          "a fault's text means something else");
}

void Apply(std::span<const Fault> faults) {
  static const auto in_force = std::make_unique<run::Faults>();
  const run::Name name{"a"};
  in_force->Set(faults, /*seed=*/1);
  std::array<std::byte, wire::kCmPacketSize> packet{};
  in_force->ImpairmentFor(packet, wire::Qpn{2}, {&name, &name}, {});
  wire::EncodeCm({.kind = wire::CmKind::kRtu}, wire::Psn(), packet);
  in_force->ImpairmentFor(packet, wire::kManagementQpn, {}, {&name, &name});
  for (const Fault& fault : faults) in_force->Strike({&name, &name}, fault.type, fault.verb);
  for (const run::Faults::Score& score : in_force->Scores()) Count("strikes", score.strikes);
}

Start Prepare() {
  Start start{.longest_input = 256,
              .seeds = {"drop=0.05,duplicate=5%:nth-qp=2", "delay=1.5ms:qp=0x2:chance=1e-1",
                        "ordering", "drop:host=a:device=a:peer=b", "reorder:opcode=write_last",
                        "corrupt:opcode=cm:nth=1", "ibv_create_cq=ENOMEM:nth=3",
                        "completion=IBV_WC_REM_ACCESS_ERR"},
              .words = {":nth=", ":chance=", ":opcode=", ":qp=", ":nth-qp=", "µs", "nan", "inf",
                        "1e309", "-0", "18446744073709551615", "\xef\xbb\xbf", "\r\n"},
              .goals = {"faults", "refusals", "strikes"}};
  for (const Fault& subject : launch::FaultSubjects()) start.words.emplace_back(subject.Name());
  start.words.insert(start.words.end(), transport::kCmMessageNames.begin(),
                     transport::kCmMessageNames.end());
  return start;
}

void Fuzz(Input& input) {
  const auto faults = launch::ParseFaults(input.Rest());
  if (!faults) {
    const std::string& cause = faults.error().cause;
    Require(!cause.empty() && std::ranges::count(cause, '\n') == 0, "a refusal is not one line");
    return Count("refusals");
  }
  Count("faults", faults->size());
  std::ranges::for_each(*faults, Check);
  Apply(*faults);
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::fault_specs_target
