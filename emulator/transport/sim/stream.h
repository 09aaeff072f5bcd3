#ifndef URXE_EMULATOR_TRANSPORT_SIM_STREAM_H_
#define URXE_EMULATOR_TRANSPORT_SIM_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "emulator/transport/sim/script.h"

namespace urxe::transport::sim {

// Plays a script from one QP to another, as the programs at both ends would, and checks all that
// they see. A broken rule throws.
class Stream {
 public:
  struct Options {
    Mistake mistake = Mistake::kNone;
    bool late_receives = false;
    bool lossy = false;
    // Something else may take either QP to the error state.
    bool may_be_cut_off = false;
  };

  Stream(Random& random, Qp& requester, Qp& responder, const Options& options);
  Stream(const Stream&) = delete;

  // Call after every event.
  void Step();
  // Call when no event is left.
  void CheckEnd();

  // How many packets the script takes at most if none is repeated, in both directions.
  uint64_t PacketsNeeded() const;

 private:
  void PostSend(Action& action);
  Time NextTurn(unsigned chance_of_pause);

  void CheckReceive(const Qp::Received& received);
  void CheckSend(const ib_uverbs_wc& completion);
  void CheckEffect(const Action& action) const;
  void CheckFailure(const Action& action, kabi::WcStatus status) const;
  void CheckPersisted(memory::UserRange range);
  bool TargetMatchesModel();
  void Require(bool holds, std::string_view rule, const Action* action = nullptr) const;

  Random& random_;
  Qp& requester_;
  Qp& responder_;
  Options options_;
  Script script_;
  std::vector<const Action*> receives_;
  std::vector<const Action*> persists_;

  Time send_at_;
  Time receive_at_;
  size_t sends_posted_ = 0;
  size_t sends_completed_ = 0;
  size_t sends_succeeded_ = 0;
  size_t receives_posted_ = 0;
  size_t receives_completed_ = 0;
  size_t receives_succeeded_ = 0;
  size_t persisted_ = 0;
};

}  // namespace urxe::transport::sim

#endif  // URXE_EMULATOR_TRANSPORT_SIM_STREAM_H_
