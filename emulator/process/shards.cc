#include "emulator/process/shards.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "emulator/check/checker.h"
#include "emulator/os/annotations.h"
#include "emulator/process/poll_backoff.h"

namespace urxe::process {
namespace {

using Polled = Engine::Polled;

struct Poller {
  PollBackoff backoff;
  uint8_t visited = 0;  // The shard that it has helped last.
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Poller poller;

bool HasFound(Polled polled) { return polled != Polled::kBusy && polled != Polled::kNothing; }

size_t MostShards(const Device& device) {
  // The checker's tables are the whole process's. And a NIC's receive offload joins the packets of
  // different QPs, which then all reach one socket.
  const bool virtual_link =
      device.Run().cluster || device.Host().netdev.data() == std::string_view("lo");
  cpu_set_t allowed;
  if (check::Checker::OfProcess() != nullptr || !virtual_link) return 1;
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) != 0) return kMostShards;
  // A thread may have more than one CQ.
  constexpr size_t kLeast = 4;
  return std::clamp<size_t>(CPU_COUNT(&allowed), kLeast, kMostShards);
}

}  // namespace

Home::Home() { IgnoreRacesOn(&shard, sizeof(shard)); }

Shards::Shards(ProcessLock& lock, net::Fabric& fabric, const run::RunDirectory& directory)
    : lock_(lock), fabric_(fabric), directory_(directory) {
  IgnoreRacesOn(&count_, sizeof(count_));
}

Result<Engine*> Shards::StartNext(Device& device) {
  const uint8_t shard = count_;
  const auto earlier = std::span(engines_).first(shard);
  lock_.Cover(shard + 1);
  auto started =
      lock_.Released([&] { return Engine::Start(lock_, earlier, fabric_, device, directory_); });
  if (!started) return Pass(started);
  engines_[shard] = std::move(*started);
  return engines_[count_++].get();
}

Result<Engine*> Shards::StartFirst(Device& device) {
  if (First() != nullptr) return First();
  return StartNext(device).map([&](Engine* first) {
    // A later shard might lack the rights to join the capture.
    most_ = first->Port().IsCaptured() ? 1 : MostShards(device);
    return first;
  });
}

// Counted for each device, so that QP numbers still collide between devices.
uint8_t Shards::LeastBusy(Device& device) {
  const auto least_of = [&](size_t shards) {
    const auto counts = std::span(device.qps_in_shard).first(shards);
    return static_cast<uint8_t>(std::ranges::min_element(counts) - counts.begin());
  };
  try {
    if (least_of(most_) < count_ || StartNext(device)) return least_of(count_);
  } catch (const std::system_error&) {
    // No thread could be started.
  }
  // The QP can do without.
  most_ = count_;
  return least_of(count_);
}

Result<Engine*> Shards::Place(Device& device, std::span<Home* const> homes, bool spread) {
  if (auto first = StartFirst(device); !first) return first;
  // A forked child has the parent's homes, but not its engines.
  const auto is_settled = [&](Home* home) {
    return home != nullptr && home->settled && home->shard < count_;
  };
  const auto settled = std::ranges::find_if(homes, is_settled);
  uint8_t shard = 0;
  if (settled != homes.end()) {
    shard = (*settled)->shard;
  } else if (spread && !lock_.IsMerged()) {
    shard = LeastBusy(device);
  }
  for (Home* home : homes) {
    if (home == nullptr) continue;
    if (!is_settled(home)) home->shard = shard;
    home->settled = true;
    if (home->shard != shard) Merge();
  }
  return engines_[shard].get();
}

Shards::Engines Shards::Stop() {
  count_ = 0;
  lock_.SetMerged(false);
  return std::exchange(engines_, {});
}

void Shards::CatchUp() const {
  // One shard's answers may be for another.
  for (int round = 0; round < (count_ > 1 ? 2 : 1); ++round)
    ForEach([](Engine& engine) { engine.CatchUp(); });
}

void Shards::Transmit() const {
  ForEach([](Engine& engine) { engine.Port().Transmit(); });
}

void Shards::SuspendStandby(const Home& home) const {
  ForEach([&](Engine& engine) {
    if (engine.Shard() == home.shard || lock_.IsMerged()) engine.SuspendStandby(engine.Now());
  });
}

Polled Shards::PollOnce(uint8_t shard, bool own) {
  if (!lock_.ClaimPolling(shard, &poller, own)) return Polled::kBusy;
  const ProcessLock::HeldShard held(lock_, shard, ProcessLock::Purpose::kPoll);
  if (!held) return Polled::kBusy;
  return engines_[shard] ? engines_[shard]->Poll() : Polled::kNothing;
}

// A thread with several CQs would otherwise wait for engines' threads to wake up. Each poll visits
// one other shard, unless another thread takes care of that.
bool Shards::PollAnother(uint8_t own) {
  const uint8_t count = count_;
  if (count <= 1) return false;
  do {
    poller.visited = (poller.visited + 1) % count;
  } while (poller.visited == own);
  return HasFound(PollOnce(poller.visited, /*own=*/false));
}

void Shards::Poll(uint8_t own) {
  Polled polled = PollOnce(own, /*own=*/true);
  const bool found = HasFound(polled) || PollAnother(own);
  if (found || polled != Polled::kBusy) {
    while (polled == Polled::kAnswerDue) polled = PollOnce(own, /*own=*/true);
    if (poller.backoff.KeepsCpu(found)) return;
  }
  // Whoever we are waiting for may need this processor.
  sched_yield();
}

void Shards::AfterForkInChild() {
  for (std::unique_ptr<Engine>& engine : std::span(engines_).first(count_.exchange(0))) {
    engine->AbandonInChild();
    abandoned_.push_back(engine.release());
  }
}

}  // namespace urxe::process
