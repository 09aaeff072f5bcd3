#include "emulator/kernel/mlx5/doorbells.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "emulator/memory/fault_guard.h"

namespace urxe::kernel::mlx5 {
namespace {

constexpr auto kLookPeriod = std::chrono::milliseconds(5);

// The offset of a page has a command above its index, and the last that we grant is ALLOC_WC.
off_t FileSize() { return static_cast<off_t>(((MLX5_IB_MMAP_ALLOC_WC + 1) << 8) * PageSize()); }

// What the signal handler shares.
std::array<std::atomic<const Fd*>, 256> files;
std::atomic<const Fd*> wake_up;
std::atomic<int> files_in_use;
// Counts each shrinking twice, and is odd meanwhile.
std::atomic<uint64_t> phase;

void ResizeFiles(off_t size) {
  ++files_in_use;
  for (const std::atomic<const Fd*>& slot : files) {
    if (const Fd* file = slot) std::ignore = ftruncate(**file, size);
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
  ResizeFiles(FileSize());
  last = fault;
  eventfd_write(**wake_up, 1);
  errno = program_errno;
  return true;
}

}  // namespace

Doorbells::Queue::Queue(Doorbells& doorbells)
    : doorbells_(doorbells), place_(doorbells.queues_.size()) {
  doorbells_.queues_.push_back(this);
}

Doorbells::Queue::~Queue() {
  std::vector<Queue*>& queues = doorbells_.queues_;
  // A forked child has forgotten its parent's.
  if (place_ >= queues.size() || queues[place_] != this) return;
  queues[place_] = queues.back();
  queues[place_]->place_ = place_;
  queues.pop_back();
}

Doorbells::Pages::Pages(std::atomic<const Fd*>& slot, Fd file)
    : slot_(slot), file_(std::move(file)) {
  slot_ = &file_;
}

Doorbells::Pages::~Pages() {
  const Fd* own = &file_;
  slot_.compare_exchange_strong(own, nullptr);
  while (files_in_use != 0) sched_yield();
}

Result<std::unique_ptr<Doorbells::Pages>> Doorbells::Watch(int uverbs_fd) {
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
  // Its pages are whole, so the engine must not sleep on.
  if (process::Engine* engine = process_.RunningEngine()) engine->Rewatch();
  return Resize(*file, FileSize()).map([&] {
    return std::make_unique<Pages>(*slot, std::move(file));
  });
}

void Doorbells::LookAgain() { deadline_ = std::min(deadline_, process_.Now() + kLookPeriod); }

void Doorbells::AfterForkInChild() {
  // The files are the parent's too. As on Linux, a child that rings one of its doorbells crashes.
  for (std::atomic<const Fd*>& slot : files) slot = nullptr;
  delete wake_up.exchange(nullptr);
  files_in_use = 0;
  queues_.clear();
  deadline_ = kNever;
}

bool Doorbells::Answer() {
  deadline_ = kNever;
  bool any = false;
  for (Queue* queue : queues_) any |= queue->Answer();
  return any;
}

void Doorbells::OnPosted(uintptr_t qp) {
  for (Queue* queue : queues_) queue->OnPosted(qp);
}

bool Doorbells::Sleep(std::vector<pollfd>& watched) {
  eventfd_t rings = 0;
  eventfd_read(**wake_up, &rings);
  ++phase;
  ResizeFiles(0);
  ++phase;
  watched.push_back({**wake_up, POLLIN});
  const bool had_deadline = deadline_ != kNever;
  return !Answer() && (had_deadline || deadline_ == kNever);
}

}  // namespace urxe::kernel::mlx5
