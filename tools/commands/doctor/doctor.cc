#include "tools/commands/doctor/doctor.h"

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "emulator/link/udp_socket.h"
#include "tools/commands/doctor/checks.h"
#include "tools/commands/doctor/program.h"
#include "tools/lib/launch/fabric_choice.h"
#include "tools/lib/launch/port.h"

namespace urxe::doctor {
namespace {

class Report {
 public:
  // Returns whether all is well with the subject.
  bool Add(std::string_view subject, const Finding& finding) {
    const bool failed = finding.verdict == Verdict::kFailed;
    const bool ok = finding.verdict == Verdict::kOk;
    failed_ |= failed;
    Print(ok ? "ok" : failed ? "FAILED" : "warning", subject, finding.fact);
    if (!finding.remedy.empty()) Print("", "", "remedy: " + finding.remedy);
    return ok;
  }

  void Skip(std::string_view subject) { Print("skipped", subject, "for the cause above"); }

  bool Failed() const { return failed_; }

 private:
  static void Print(std::string_view verdict, std::string_view subject, std::string_view text) {
    fmt::print("{:<9}{:<13}{}\n", verdict, subject, text);
    std::fflush(stdout);
  }

  bool failed_ = false;
};

// Returns whether a fabric can be on the interface.
bool ExamineNetwork(const std::string& netdev, std::optional<uint16_t> udp_port, Report& report) {
  const Result<link::Interface> interface = launch::UsableInterface(netdev);
  if (!report.Add("interface", CheckInterface(interface))) return false;
  const Result<Fd> socket = link::FindPortFree(netdev, 0).and_then(
      [&](uint16_t free_port) { return link::JoinSocketGroup(netdev, free_port); });
  if (!socket) {
    return report.Add("sockets", Failure(socket.error(),
                                         "use Linux 5.7 or later, and no sandbox that forbids it"));
  }
  report.Add("port", CheckUdpPort(netdev, udp_port));
  report.Add("offloads", CheckOffloads(*socket));
  report.Add("buffers", CheckBuffers(*socket));
  return true;
}

}  // namespace

int Run(const Options& options) {
  const std::string netdev = options.netdev.value_or(launch::DefaultInterface());
  Report report;
  report.Add("environment", CheckEnvironment());
  std::vector<Diagnosis> programs;
  std::ranges::transform(options.programs, std::back_inserter(programs), ExamineProgram);
  Finding library = CheckLibibverbs();
  // They may bring their own.
  if (!programs.empty() && std::ranges::all_of(programs, &Diagnosis::links_verbs))
    library.verdict = std::min(library.verdict, Verdict::kWarning);
  const bool has_our_provider = report.Add("libibverbs", library);
  if (ExamineNetwork(netdev, options.port, report) && has_our_provider) {
    report.Add("device", CheckDevice(netdev));
  } else {
    report.Skip("device");
  }
  for (const Diagnosis& program : programs) {
    for (const Finding& finding : program.findings) report.Add("program", finding);
  }
  return report.Failed() ? 1 : 0;
}

}  // namespace urxe::doctor
