#include "emulator/link/shm_ring.h"

#include <algorithm>

namespace urxe::link {
namespace {

// What Linux gives a packet whose sender has not chosen.
constexpr uint8_t kDefaultHopLimit = 64;

constexpr size_t RecordSize(size_t packet_size) {
  return (offsetof(ShmRing::Record, packet) + packet_size + ShmRing::kLine - 1) & -ShmRing::kLine;
}

}  // namespace

wire::MutableBytes RingWriter::Buffer() {
  constexpr size_t kMostWaiting = ShmRing::kCapacity - RecordSize(wire::kMaxTrainSize);
  if (written_ - known_taken_ > kMostWaiting)
    known_taken_ = Ring().taken.load(std::memory_order_acquire);
  if (written_ - known_taken_ > kMostWaiting) return {};
  return Ring().At(written_).packet;
}

bool RingWriter::Write(const Frame& frame) {
  const wire::MutableBytes buffer = Buffer();
  if (buffer.empty()) {
    ++overflows_;
    return false;
  }
  if (frame.packet.data() != buffer.data()) wire::Copy(frame.packet, buffer.data());
  ShmRing::Record& record = Ring().At(written_);
  record.route = frame.route;
  if (frame.route.hop_limit == 0) record.route.hop_limit = kDefaultHopLimit;
  record.size = frame.packet.size();
  record.damaged = frame.damaged ? 1 : 0;
  record.count = frame.count;
  record.stamp.store(written_ ^ salt_, std::memory_order_release);
  written_ += RecordSize(frame.packet.size());
  return true;
}

bool RingWriter::MustWake() const {
  // With the one in Sleep: either the reader sees the packet, or we see it asleep.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return Ring().reader.load(std::memory_order_relaxed) != ShmRing::Reader::kAwake;
}

Backlog RingWriter::Waiting() const {
  const uint64_t used = std::min<uint64_t>(written_ - Ring().taken, ShmRing::kCapacity);
  return {static_cast<uint32_t>(used), ShmRing::kCapacity};
}

RingReader::RingReader(Mapping memory) : memory_(std::move(memory)), salt_(Ring().salt) { Sleep(); }

bool RingReader::Read(Listener& listener, size_t most) {
  const uint64_t start = taken_;
  while (taken_ - start < most && !Empty()) {
    ShmRing::Record& record = Ring().At(taken_);
    const wire::Route route = record.route;
    const size_t size = std::min<size_t>(std::atomic_ref(record.size).load(), wire::kMaxTrainSize);
    taken_ += RecordSize(size);
    __builtin_prefetch(&Ring().At(taken_));
    listener.OnFrame({.route = route,
                      .packet = std::span(record.packet).first(size),
                      .damaged = record.damaged != 0,
                      .count = std::atomic_ref(record.count).load()});
  }
  if (taken_ == start) return false;
  Ring().taken.store(taken_, std::memory_order_release);
  return true;
}

bool RingReader::Sleep() {
  Ring().reader.store(ShmRing::Reader::kAsleep, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return Empty();
}

void RingReader::WakeUp() {
  // A store would take the line from the writer's cache.
  std::atomic<ShmRing::Reader>& reader = Ring().reader;
  if (reader.load(std::memory_order_relaxed) != ShmRing::Reader::kAwake)
    reader.store(ShmRing::Reader::kAwake, std::memory_order_relaxed);
}

}  // namespace urxe::link
