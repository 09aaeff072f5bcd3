// How the rules report. Any thread may call these, under any of our locks.
#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "emulator/check/finding_log.h"
#include "emulator/wire/numbers.h"

namespace urxe::check {

// Until this, Here and Report do nothing. The log is kept for good.
void StartReporting(FindingLog& log);
void ForgetStacksInChild();
uint32_t LogId();

StackId Here();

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
