#include "emulator/kernel/mlx5/doorbells.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>

#include "emulator/memory/fault_guard.h"
#include "emulator/os/annotations.h"
#include "emulator/os/own_proc.h"

namespace urxe::kernel::mlx5 {
namespace {

constexpr auto kLookPeriod = std::chrono::milliseconds(1);
constexpr auto kLongestLookPeriod = std::chrono::milliseconds(250);
constexpr auto kTracerPeriod = std::chrono::milliseconds(100);

// What the signal handler shares.
std::array<std::atomic<const Doorbells::Page*>, 256> files;
std::atomic<const Fd*> wake_up;
std::atomic<int> files_in_use;
std::atomic<bool> any_whole;
// Counts each shrinking twice, and is odd meanwhile.
std::atomic<uint64_t> phase;

void ResizeFiles(void (Doorbells::Page::*resize)() const) {
  ++files_in_use;
  for (const auto& slot : files) {
    if (const Doorbells::Page* pages = slot) (pages->*resize)();
  }
  --files_in_use;
}

bool OnBusError(uintptr_t address) {
  struct Fault {
    uintptr_t address;
    uint64_t phase;
  };
  [[gnu::tls_model("initial-exec")]] static thread_local Fault last;
  const Fault fault{address, phase};
  // If it is back although the files have been whole since, it is no doorbell.
  if (wake_up == nullptr ||
      (fault.phase % 2 == 0 && last.address == address && last.phase == fault.phase)) {
    last = {};
    return false;
  }
  const int program_errno = errno;
  ResizeFiles(&Doorbells::Page::Grow);
  any_whole = true;
  last = fault;
  eventfd_write(**wake_up, 1);
  errno = program_errno;
  return true;
}

}  // namespace

Doorbells::Queue::Queue(Doorbells& doorbells, uintptr_t user_handle)
    : doorbells_(doorbells), user_handle_(user_handle), place_(doorbells.queues_.size()) {
  doorbells_.queues_.push_back(this);
  doorbells_.by_handle_[user_handle] = this;
}

Doorbells::Queue::~Queue() {
  std::vector<Queue*>& queues = doorbells_.queues_;
  // A forked child has forgotten its parent's.
  if (place_ >= queues.size() || queues[place_] != this) return;
  queues[place_] = queues.back();
  queues[place_]->place_ = place_;
  queues.pop_back();
  doorbells_.by_handle_.erase(user_handle_);
}

Doorbells::Page::Page(std::atomic<const Page*>& slot, Fd file, off_t offset)
    : slot_(slot), file_(std::move(file)), offset_(offset) {
  slot_ = this;
}

void Doorbells::Page::Grow() const {
  std::ignore = ftruncate(*file_, offset_ + static_cast<off_t>(PageSize()));
}

void Doorbells::Page::Shrink() const { std::ignore = ftruncate(*file_, offset_); }

Doorbells::Page::~Page() {
  const Page* own = this;
  slot_.compare_exchange_strong(own, nullptr);
  while (files_in_use != 0) sched_yield();
}

Result<std::unique_ptr<Doorbells::Page>> Doorbells::Watch(int uverbs_fd, off_t offset) {
  if (wake_up == nullptr) {
    Fd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!event) return Cannot("create an eventfd");
    wake_up = new Fd(std::move(event));
    memory::ClaimFaultsWith(SIGBUS, OnBusError);
  }
  auto* slot = std::ranges::find(files, nullptr, [](const auto& each) { return each.load(); });
  if (slot == files.end())
    return Refuse(ENOMEM, "a process has at most {} contexts under mlx5", files.size());
  Fd file(fcntl(uverbs_fd, F_DUPFD_CLOEXEC, 0));
  if (!file) return Cannot("keep the device's descriptor");
  // It is whole, so the engine must not sleep on.
  any_whole = true;
  if (process::Engine* engine = process_.GetShards().First()) engine->Rewatch();
  return Resize(*file, offset + static_cast<off_t>(PageSize())).map([&] {
    return std::make_unique<Page>(*slot, std::move(file), offset);
  });
}

void Doorbells::LookAgain(Time& quiet_since) {
  const Time now = process_.Now();
  quiet_since = std::min(quiet_since, now);
  deadline_ = std::min(deadline_, now + std::clamp<Duration>((now - quiet_since) / 2, kLookPeriod,
                                                             kLongestLookPeriod));
}

void Doorbells::AfterForkInChild() {
  // The files are the parent's too. As on Linux, a child that rings one of its doorbells crashes.
  for (auto& slot : files) slot = nullptr;
  delete wake_up.exchange(nullptr);
  files_in_use = 0;
  queues_.clear();
  by_handle_.clear();
  deadline_ = kNever;
}

bool Doorbells::Answer() {
  deadline_ = kNever;
  bool any = false;
  for (Queue* queue : queues_) any |= queue->Answer();
  return any;
}

void Doorbells::OnRing(uintptr_t user_handle, Ring ring) {
  if (const auto found = by_handle_.find(user_handle); found != by_handle_.end())
    found->second->OnRing(ring);
}

// A debugger would stop at each fault, and valgrind does not resume one exactly.
bool Doorbells::MayFault() {
  if (const Time now = process_.Now(); now >= tracer_known_until_) {
    tracer_known_until_ = now + kTracerPeriod;
    std::array<char, 512> status{};
    std::ignore = pread(*OwnProc::Files().status, status.data(), status.size() - 1, 0);
    constexpr std::string_view kField = "\nTracerPid:\t";
    const char* field = std::strstr(status.data(), kField.data());
    is_traced_ = field != nullptr && field[kField.size()] != '0';
  }
  return !is_traced_ && RUNNING_ON_VALGRIND == 0;
}

bool Doorbells::Sleep(std::vector<pollfd>& watched) {
  eventfd_t rings = 0;
  eventfd_read(**wake_up, &rings);
  const bool may_fault = MayFault();
  if (may_fault && any_whole.exchange(false)) {
    ++phase;
    ResizeFiles(&Page::Shrink);
    ++phase;
  }
  watched.push_back({**wake_up, POLLIN});
  const bool rung = Answer();
  if (!may_fault) deadline_ = process_.Now() + kLookPeriod;
  return !rung;
}

}  // namespace urxe::kernel::mlx5
