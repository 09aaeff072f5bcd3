#include "emulator/check/holds.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace urxe::check {
namespace {

using std::chrono::microseconds;

// The first requests from each place wait long enough for a page fault, a line of output or a poll
// whose result is ignored. The others wait so briefly that the program keeps its speed.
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
  thread.stat = Fd(open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC));
  return thread;
}

void Holds::Add(Queue& queue, uint64_t serial, StackId posted, Time now, bool prompt) {
  Thread* known = Caller();
  Thread& thread = known != nullptr ? *known : AddCaller();
  uint8_t& posts = posts_[static_cast<size_t>(posted)];
  const Patience patience = posts < kPatientPosts ? kPatient : kBrief;
  if (posts < kPatientPosts) ++posts;
  thread.holds.push_back({&queue, serial, now, thread.polls + patience.empty_polls,
                          patience.run_time, prompt ? thread.RunTime() : std::nullopt});
  thread.last_run_time.reset();
  deadline_ = std::min(Deadline(), now + kShortestWait);
  ++count_;
}

void Holds::Forget(const Queue& queue) {
  if (count_ == 0) return;
  for (auto& [number, thread] : threads_)
    count_ -= std::erase_if(thread.holds, [&](const Hold& hold) { return hold.queue == &queue; });
}

template <typename IsDue>
void Holds::Release(Thread& thread, IsDue is_due) {
  std::deque<Hold>& holds = thread.holds;
  while (!holds.empty() && is_due(holds.front())) {
    const Hold hold = holds.front();
    holds.pop_front();
    --count_;
    // Those of one queue go in one batch.
    if (holds.empty() || holds.front().queue != hold.queue || !is_due(holds.front()))
      hold.queue->Release(hold.serial);
  }
}

void Holds::OnEmptyPoll() {
  Thread* thread = count_ != 0 ? Caller() : nullptr;
  if (thread == nullptr) return;
  Release(*thread, [polls = ++thread->polls](const Hold& hold) { return hold.last_poll <= polls; });
}

void Holds::OnSleep() {
  if (Thread* thread = Caller()) Release(*thread, [](const Hold&) { return true; });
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
    Release(thread, [&](const Hold& hold) {
      return idle || run_time >= hold.run_time_before.value_or(Duration()) + hold.patience;
    });
    if (thread.holds.empty()) continue;
    const Duration waited = now - thread.holds.front().since;
    deadline_ = std::min(deadline_, now + std::clamp(waited / 4, kShortestWait, kLongestWait));
  }
}

void Holds::ReleaseAll() {
  for (auto& [number, thread] : threads_) Release(thread, [](const Hold&) { return true; });
}

}  // namespace urxe::check
