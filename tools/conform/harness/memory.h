// Mappings, memory regions and pieces of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tools/conform/harness/device.h"
#include "tools/conform/harness/flush.h"
#include "tools/conform/harness/posix.h"

namespace urxe::test {

inline constexpr size_t kPage = 4096;
inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr size_t kGiB = size_t{1} << 30;

inline constexpr int kRemoteAccess =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr int kReadWrite = IBV_ACCESS_LOCAL_WRITE | kRemoteAccess;
inline constexpr int kOnDemand = kReadWrite | IBV_ACCESS_ON_DEMAND;
inline constexpr int kFlushAccess = IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT;

// Proposed for rdma-core. It includes IBV_ACCESS_RELAXED_ORDERING.
inline constexpr int kUnorderedAccess = 1 << 21 | 1 << 20;

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// A sparse file without a name, in a temporary directory if there is one.
Fd TemporaryFile(size_t size);

class Mapping {
 public:
  explicit Mapping(size_t size);         // Private, anonymous and zero.
  Mapping(const Fd& file, size_t size);  // Shared.
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  ~Mapping();

  uint8_t* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

  void Protect(int protection) const;
  void Unmap();

 private:
  std::span<uint8_t> bytes_;
};

// Registered bytes, as a work request names them. Another process may use all but `data`.
struct Slice {
  uint8_t* data = nullptr;
  uint64_t address = 0;
  size_t size = 0;
  uint32_t lkey = 0;
  uint32_t rkey = 0;

  // Checks no bounds, so that a test can overstep them.
  Slice Part(size_t offset, size_t length) const;
  Slice WithBadKey() const;

  // Writes bytes that are not zero and do not repeat with any MTU.
  void Fill(uint32_t seed = 1) const;
  bool IsZero() const;
  uint64_t Word(size_t index = 0) const;
  void SetWord(uint64_t value, size_t index = 0) const;
};

std::vector<ibv_sge> ToSges(const std::vector<Slice>& slices);

[[nodiscard]] int Advise(const Pd& pd, const std::vector<Slice>& ranges,
                         ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH,
                         uint32_t flags = IBV_ADVISE_MR_FLAG_FLUSH);

// ibv_reg_mr, with the flags that the subject insists on.
ibv_mr* RegisterMemory(ibv_pd* pd, void* start, size_t size, int access,
                       std::optional<uint64_t> iova = {});

// All of `mr`, which work requests know to start at `address`.
Slice SliceOf(const ibv_mr* mr, uint64_t address);

// Owns a mapping and its registration, and is the slice of all of it.
class Region : public Slice {
 public:
  Region(Pd pd, Mapping mapping, int access = kReadWrite, std::optional<uint64_t> iova = {});

  ibv_mr* mr() const { return mr_.get(); }
  Mapping& mapping() { return mapping_; }
  void Deregister() { mr_.reset(); }

 private:
  Pd pd_;
  Mapping mapping_;
  Owned<ibv_mr> mr_;
};

}  // namespace urxe::test
