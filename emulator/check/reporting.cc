#include "emulator/check/reporting.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "emulator/check/stacks.h"

namespace urxe::check {
namespace {

FindingLog* the_log;
Stacks* the_stacks;
std::atomic<bool> names_wqes;

// Returns the count that it has raised.
std::atomic<int64_t>& Note(Kind kind, bool provisional, std::initializer_list<Place> places,
                           std::string_view message) {
  Finding finding{.kind = kind, .provisional = static_cast<uint8_t>(provisional)};
  std::ranges::copy_if(places, finding.places.begin(),
                       [](Place place) { return place.stack != StackId::kUnknown; });
  const uint64_t signature = static_cast<uint64_t>(finding.places.front().stack) << 16 |
                             static_cast<uint64_t>(kind) << 1 | finding.provisional;
  constexpr uint64_t kLargePrime = 1'000'000'007;
  FindingLog::Findings& findings = kind == Kind::kLeak ? the_log->leaks : the_log->findings;
  const auto index = findings.Add(signature * kLargePrime, [&](Finding& to) {
    to = finding;
    to.order = the_log->next_order++;
    to.process = getpid();
    message.copy(to.message.data(), to.message.size() - 1);
  });
  static std::atomic<int64_t> unheard;
  std::atomic<int64_t>& count = index                 ? findings.slots[*index].count
                                : kind == Kind::kLeak ? unheard
                                                      : the_log->dropped;
  ++count;
  return count;
}

}  // namespace

void StartReporting(FindingLog& log) {
  the_log = &log;
  the_stacks = new Stacks(log);
}

void ForgetStacksInChild() { the_stacks->AfterForkInChild(); }

uint32_t LogId() { return the_log->id; }

StackId Here() {
  return the_stacks != nullptr && !OutsideCall::Now() ? the_stacks->Here() : StackId::kUnknown;
}

void Report(Kind kind, std::initializer_list<Place> places, std::string_view message) {
  if (the_log != nullptr) Note(kind, /*provisional=*/false, places, message);
}

Suspicion::Suspicion(Kind kind, std::initializer_list<Place> places, std::string_view message)
    : count_(&Note(kind, /*provisional=*/true, places, message)), times_(1), process_(getpid()) {}

void Suspicion::Repeat() {
  ++*count_;
  ++times_;
}

void Suspicion::Withdraw() {
  // A forked child has only a copy of what is suspected.
  if (times_ != 0 && process_ == getpid()) *count_ -= times_;
  times_ = 0;
}

void NameRequestsByWqe() { names_wqes = true; }

std::string RequestName(uint64_t wr_id) {
  return names_wqes ? fmt::format("WQE {}", static_cast<uint16_t>(wr_id))
                    : fmt::format("wr_id {}", wr_id);
}

std::string Request::Label() const {
  const std::string queue = qpn == wire::Qpn{} ? "an SRQ" : fmt::format("qp {:#x}", Value(qpn));
  return wr_id ? fmt::format("{}, {}", queue, RequestName(*wr_id)) : queue;
}

}  // namespace urxe::check
