#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "emulator/transport/sim/effects.h"
#include "emulator/transport/sim/journal.h"
#include "emulator/transport/sim/pauses.h"
#include "emulator/transport/sim/script.h"

namespace urxe::transport::sim {

// Posts a script, as the requester's program would, and checks all that it sees. A broken rule
// throws.
class Stream {
 public:
  struct Options {
    Mistake mistake = Mistake::kNone;
    bool lossy = false;
    // Something else may take either QP to the error state.
    bool may_be_cut_off = false;
    bool partitioned_for_good = false;
  };

  Stream(Random& random, Journal& journal, Path path, const Options& options);
  Stream(const Stream&) = delete;

  // Posts what is due, and says whether there was any.
  bool Step();
  // Call when no event is left.
  void CheckEnd();

  // How many packets the script takes at most if none is repeated, in both directions.
  uint64_t PacketsNeeded() const;

 private:
  void Post(const Action& action);

  void CheckSend(const ib_uverbs_wc& completion);
  void CheckSuccess(const Action& action);
  void CheckFailure(const Action& action, kabi::WcStatus status) const;
  void CheckRetries(const Action& action) const;
  void CheckWindow(const View& view, const Action& action) const;

  Random& random_;
  Journal& journal_;
  Path path_;
  Options options_;
  Script script_;
  Effects effects_;
  Pauses pauses_;

  std::vector<Time> posted_at_;
  size_t completed_ = 0;
  size_t succeeded_ = 0;
};

}  // namespace urxe::transport::sim
