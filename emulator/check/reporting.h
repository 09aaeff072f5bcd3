// How the rules report. Any thread may call these, under any of our locks.
#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "emulator/check/finding_log.h"
#include "emulator/wire/numbers.h"

namespace urxe::check {

// Until this, Here and Report do nothing. The log is kept for good.
void StartReporting(FindingLog& log);
void ForgetStacksInChild();
uint32_t LogId();

StackId Here();

// While one lives, its thread acts on what the program did elsewhere, so Here knows no place.
class OutsideCall {
 public:
  explicit OutsideCall(bool outside = true) : before_(std::exchange(now, outside)) {}
  OutsideCall(const OutsideCall&) = delete;
  ~OutsideCall() { now = before_; }
  static bool Now() { return now; }

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local bool now;
  bool before_;
};

// The first known place tells one finding from another.
void Report(Kind kind, std::initializer_list<Place> places, std::string_view message);

// A finding that stands unless the program makes amends. It needs no code to run at exit.
class Suspicion {
 public:
  Suspicion() = default;
  Suspicion(Kind kind, std::initializer_list<Place> places, std::string_view message);

  explicit operator bool() const { return times_ != 0; }
  void Repeat();
  void Withdraw();

 private:
  std::atomic<int64_t>* count_ = nullptr;
  uint32_t times_ = 0;
  pid_t process_ = 0;
};

// From now on a wr_id is the provider's secret, and ours hold the WQE's counter in their low bits.
void NameRequestsByWqe();
// As in "wr_id 7".
std::string RequestName(uint64_t wr_id);

// A work request, as findings name it.
struct Request {
  // As in "qp 0x4011, wr_id 7".
  std::string Label() const;
  Place Posted() const { return {Role::kPosted, posted}; }

  std::string_view name;  // As in "a WRITE".
  wire::Qpn qpn;          // 0 in an SRQ.
  std::optional<uint64_t> wr_id;
  StackId posted;
};

}  // namespace urxe::check
