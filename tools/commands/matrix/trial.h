// One run of the matrix, and what became of it.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "emulator/profile/profile.h"
#include "tools/lib/check/reader.h"
#include "tools/lib/watch/findings.h"

namespace urxe::matrix {

using Seconds = std::chrono::duration<double>;

enum class Outcome { kPassed, kFailed, kCrashed, kHung, kUnfinished };

std::string_view Name(Outcome outcome);

struct Trial {
  // From the command's wait status, and the findings.
  void Judge(int status);

  bool Failed() const { return outcome != Outcome::kPassed && outcome != Outcome::kUnfinished; }
  // A run that never touched the device says nothing about it, however it ends.
  bool MetDevice() const { return findings.opened_device || !findings.last_refusal.text.empty(); }
  bool AsExpected() const {
    return expected_failure ? Failed() && MetDevice() : outcome == Outcome::kPassed;
  }
  // As in "exit status 1", "SIGSEGV" or "stopped at the time limit". Empty after a pass.
  std::string Ending() const;
  // What the device had to do with a failure.
  std::string Clue() const;
  // That, unless the command succeeded, and the first finding.
  std::vector<std::string> Causes() const;

  std::string name;
  Profile profile;
  std::string provider;
  std::optional<std::string> expected_failure;  // The reason, which may be empty.
  std::string log;

  Outcome outcome = Outcome::kUnfinished;
  bool started = false;
  std::optional<int> exit_status;
  std::optional<int> signal;  // Of a crash.
  Seconds time{};
  watch::Findings findings;
  check::Verdict verdict;
  size_t leftovers = 0;  // Processes that outlived the command.
  std::string output_tail;
};

}  // namespace urxe::matrix
