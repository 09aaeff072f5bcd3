#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "emulator/check/finding_log.h"
#include "tools/lib/check/suppressions.h"
#include "tools/lib/check/symbols.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace urxe::check {

struct Options {
  std::vector<std::string> allowed;
  std::vector<std::string> suppression_files;
};

void AddOptions(CLI::App& command, Options& options);

// What the checker has found in a run, each list in the order of first occurrence.
struct Verdict {
  bool Failed() const { return !mistakes.empty() || dropped != 0; }
  // As in "2 findings, 1 set aside".
  std::string Summary() const;
  // Adds "findings", "leaks", "set_aside" and "dropped".
  void AddTo(nlohmann::ordered_json& report) const;

  std::vector<Mistake> mistakes;
  std::vector<Mistake> leaks;
  std::vector<Mistake> set_aside;
  uint64_t dropped = 0;
  bool lacks_places = false;
};

class Reader {
 public:
  // With the installation's own suppressions.
  static Result<Reader> Create(const Options& options);

  // Until the run is `over`, it leaves out what the program may yet make good.
  Verdict Read(const FindingLog& log, bool over);

 private:
  std::vector<SourceFrame> FramesOf(const FindingLog& log, StackId stack);

  std::vector<Suppression> suppressions_;
  Symbols symbols_;
};

}  // namespace urxe::check
