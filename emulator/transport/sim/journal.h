#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "emulator/transport/sim/clock.h"

namespace urxe::transport::sim {

// How often each thing has happened, which shows what the seeds have covered.
using Tally = std::map<std::string, uint64_t>;

// Counts what happens in a run and, if asked, prints it.
class Journal {
 public:
  Journal(const Clock& clock, Tally& tally, bool tracing)
      : clock_(clock), tally_(tally), tracing_(tracing) {}

  void Note(std::string_view what, uint64_t times = 1) {
    tally_[std::string(what)] += times;
    Trace("  ({})", what);
  }

  bool Tracing() const { return tracing_; }
  template <typename... Args>
  void Trace(fmt::format_string<Args...> line, Args&&... args) const {
    if (!tracing_) return;
    fmt::print("{:12.3f} ms  {}\n", clock_.Elapsed().count() / 1e6,
               fmt::format(line, std::forward<Args>(args)...));
  }

 private:
  const Clock& clock_;
  Tally& tally_;
  bool tracing_;
};

}  // namespace urxe::transport::sim
