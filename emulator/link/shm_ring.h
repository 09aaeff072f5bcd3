// Packets from one process to another through memory that only those two share. Either may die or
// scribble on it at any time, so each end keeps its own position and checks what it reads.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "emulator/link/frame.h"
#include "emulator/os/mapping.h"

namespace urxe::link {

struct ShmRing {
  static constexpr size_t kLine = 64;
  static constexpr size_t kCapacity = 512 << 10;

  // An ACK or a short SEND fits one cache line, so one miss both announces and fetches it.
  struct Record {
    std::atomic<uint64_t> stamp;  // Its position, salted: no stale payload looks like that.
    wire::Route route;
    uint16_t size;
    uint8_t damaged;
    uint8_t count;
    alignas(8) std::array<std::byte, wire::kMaxTrainSize> packet;
  };
  enum class Reader : uint32_t { kAbsent, kAwake, kAsleep };

  Record& At(uint64_t position) {
    return *reinterpret_cast<Record*>(&records[position % kCapacity]);
  }

  uint64_t salt;  // Random, and never 0.
  alignas(kLine) std::atomic<Reader> reader;
  alignas(kLine) std::atomic<uint64_t> taken;
  // A record runs on past the end instead of wrapping.
  alignas(kLine) std::array<std::byte, kCapacity + sizeof(Record)> records;
};

class RingWriter {
 public:
  explicit RingWriter(Mapping memory) : memory_(std::move(memory)), salt_(Ring().salt) {}

  bool HasReader() const { return Ring().reader != ShmRing::Reader::kAbsent; }

  // Room for the next packet or train. Empty while the ring is full.
  wire::MutableBytes Buffer();
  // The packet may be in the buffer already. If there is no room it is lost, as in a full socket,
  // and the result is false.
  bool Write(const Frame& frame);
  // Whether the reader needs waking to see what has been written. Only the reader clears this,
  // since a wake-up may be lost.
  bool MustWake() const;

  Backlog Waiting() const;
  // How many packets were dropped because the ring was full.
  uint32_t Overflows() const { return overflows_; }

 private:
  ShmRing& Ring() const { return memory_.As<ShmRing>(); }

  Mapping memory_;
  uint64_t salt_;
  uint64_t written_ = 0;
  uint64_t known_taken_ = 0;
  uint32_t overflows_ = 0;
};

class RingReader {
 public:
  // Starts asleep.
  explicit RingReader(Mapping memory);

  bool Empty() const {
    return Ring().At(taken_).stamp.load(std::memory_order_acquire) != (taken_ ^ salt_);
  }
  // Takes about this many bytes at most, and returns whether there were any.
  bool Read(Listener& listener, size_t most);
  // Asks to be woken by the next packet. False if there is one already.
  bool Sleep();
  void WakeUp();

 private:
  ShmRing& Ring() const { return memory_.As<ShmRing>(); }

  Mapping memory_;
  uint64_t salt_;
  uint64_t taken_ = 0;
};

}  // namespace urxe::link
