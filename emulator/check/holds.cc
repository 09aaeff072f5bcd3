#include "emulator/check/holds.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "emulator/os/fd.h"
#include "emulator/os/thread.h"

namespace urxe::check {
namespace {

using std::chrono::microseconds;

// The first requests from each place wait long enough for a page fault, a line of output, a poll
// whose result is ignored, or a completion that is taken for theirs. The others wait so briefly
// that the program keeps its speed.
struct Patience {
  Duration run_time;
  uint64_t empty_polls;
};
constexpr uint8_t kPatientPosts = 16;
constexpr Patience kPatient{microseconds(2000), 3};
constexpr Patience kBrief{microseconds(10), 1};
constexpr Duration kShortestWait = microseconds(15);
constexpr Duration kLongestWait = microseconds(500);

// Unlike a thread's id, it is never used again. 0 until the thread has posted.
[[gnu::tls_model("initial-exec")]] thread_local uint64_t thread_number;
uint64_t last_thread_number;

}  // namespace

std::optional<Duration> Holds::Thread::RunTime() const {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

bool Holds::Thread::IsAsleep() const {
  const Fd stat(
      open(("/proc/self/task/" + std::to_string(id) + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 64> text{};
  std::ignore = pread(*stat, text.data(), text.size() - 1, 0);
  const std::string_view line = text.data();
  const size_t name_end = line.rfind(") ");
  // D is mostly a page fault.
  return name_end == std::string_view::npos ||
         line.substr(name_end + 2, 1).find_first_of("RD") != 0;
}

Holds::Thread* Holds::Caller() {
  const auto found = threads_.find(thread_number);
  return found != threads_.end() ? &found->second : nullptr;
}

Holds::Thread& Holds::AddCaller() {
  std::erase_if(threads_, [](const auto& each) {
    return each.second.holds.empty() && !each.second.RunTime();
  });
  thread_number = ++last_thread_number;
  Thread& thread = threads_[thread_number];
  pthread_getcpuclockid(pthread_self(), &thread.clock);
  thread.id = ThreadId();
  return thread;
}

void Holds::Add(Queue& queue, uint64_t first, uint64_t last, StackId posted, Time now,
                bool prompt) {
  Thread* known = Caller();
  Thread& thread = known != nullptr ? *known : AddCaller();
  History& history = places_[static_cast<size_t>(posted)];
  const bool patient = history.posts < kPatientPosts;
  if (patient) ++history.posts;
  // A program that polls or waits after this place is spared a system call and a wake-up.
  const bool timed = prompt && (patient || history.released_by_timer);
  thread.holds.push_back({&queue, first, last, posted, patient, now, thread.polls,
                          timed ? thread.RunTime() : std::nullopt});
  thread.last_run_time.reset();
  deadline_ = std::min(Deadline(),
                       now + (patient || history.released_by_timer ? kShortestWait : kLongestWait));
  ++count_;
}

void Holds::Forget(const Queue& queue) {
  if (count_ == 0) return;
  for (auto& [number, thread] : threads_)
    count_ -= std::erase_if(thread.holds, [&](const Hold& hold) { return hold.queue == &queue; });
}

template <typename IsDue>
void Holds::Release(Thread& thread, bool by_timer, IsDue is_due) {
  std::deque<Hold>& holds = thread.holds;
  while (!holds.empty() && is_due(holds.front())) {
    const Hold hold = holds.front();
    holds.pop_front();
    --count_;
    places_[static_cast<size_t>(hold.posted)].released_by_timer = by_timer;
    // Those of one queue go in one batch.
    if (holds.empty() || holds.front().queue != hold.queue || !is_due(holds.front()))
      hold.queue->Release(hold.last);
  }
}

void Holds::OnEmptyPoll() {
  Thread* thread = count_ != 0 ? Caller() : nullptr;
  if (thread == nullptr) return;
  Release(*thread, /*by_timer=*/false, [polls = ++thread->polls](Hold& hold) {
    if (hold.patient && hold.queue->FollowsSignalled(hold.first)) hold.polls_before = polls;
    return polls - hold.polls_before >= (hold.patient ? kPatient : kBrief).empty_polls;
  });
}

void Holds::OnSleep() {
  if (Thread* thread = Caller())
    Release(*thread, /*by_timer=*/false, [](const Hold&) { return true; });
}

void Holds::OnTimer(Time now) {
  deadline_ = kNever;
  for (auto& [number, thread] : threads_) {
    if (thread.holds.empty()) continue;
    const std::optional<Duration> run_time = thread.RunTime();
    // It may be waiting for our lock, so one look is not enough.
    const bool still = std::exchange(thread.last_run_time, run_time) == run_time;
    const bool idle = !run_time || (still && thread.IsAsleep());
    for (Hold& hold : thread.holds) {
      if (!hold.run_time_before) hold.run_time_before = run_time;
    }
    Release(thread, /*by_timer=*/true, [&](const Hold& hold) {
      return idle || run_time >= hold.run_time_before.value_or(Duration()) +
                                     (hold.patient ? kPatient : kBrief).run_time;
    });
    if (thread.holds.empty()) continue;
    const Duration waited = now - thread.holds.front().since;
    deadline_ = std::min(deadline_, now + std::clamp(waited / 4, kShortestWait, kLongestWait));
  }
}

void Holds::ReleaseAll() {
  for (auto& [number, thread] : threads_)
    Release(thread, /*by_timer=*/false, [](const Hold&) { return true; });
}

}  // namespace urxe::check
