#include "tools/conform/harness/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

namespace urxe::test {
namespace {

std::span<uint8_t> Map(size_t size, int flags, int fd) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  Check(start != MAP_FAILED, "mmap");
  return {static_cast<uint8_t*>(start), size};
}

}  // namespace

Fd TemporaryFile(size_t size) {
  // Unlike /tmp, /var/tmp is on a disk nearly everywhere.
  const char* directory = getenv("TEST_TMPDIR");
  std::string path = std::string(directory != nullptr ? directory : "/var/tmp") + "/urxe-XXXXXX";
  const int named = mkostemp(path.data(), O_CLOEXEC);
  if (named >= 0) unlink(path.c_str());
  Fd file(named >= 0 ? named : memfd_create("urxe", MFD_CLOEXEC));
  Check(ftruncate(file.get(), static_cast<off_t>(size)) == 0, "ftruncate");
  return file;
}

Mapping::Mapping(size_t size)
    : bytes_(Map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1)) {}

Mapping::Mapping(const Fd& file, size_t size) : bytes_(Map(size, MAP_SHARED, file.get())) {}

Mapping::~Mapping() { Unmap(); }

void Mapping::Protect(int protection) const {
  Check(mprotect(data(), size(), protection) == 0, "mprotect");
}

void Mapping::Unmap() {
  if (!bytes_.empty()) munmap(data(), size());
  bytes_ = {};
}

Slice Slice::Part(size_t offset, size_t length) const {
  return {data + offset, address + offset, length, lkey, rkey};
}

Slice Slice::WithBadKey() const {
  constexpr uint32_t kDamage = 0x00abcd01;
  return {data, address, size, lkey ^ kDamage, rkey ^ kDamage};
}

void Slice::Fill(uint32_t seed) const {
  constexpr uint64_t kOddBytes = 0x0101010101010101;
  uint64_t state = seed;
  for (size_t offset = 0; offset < size; offset += sizeof(state)) {
    state = state * 0x5851f42d4c957f2d + 0x9e3779b97f4a7c15;
    const uint64_t word = (state ^ (state >> 32)) | kOddBytes;
    memcpy(data + offset, &word, std::min(sizeof(word), size - offset));
  }
}

bool Slice::IsZero() const {
  return std::all_of(data, data + size, [](uint8_t byte) { return byte == 0; });
}

uint64_t Slice::Word(size_t index) const {
  uint64_t value = 0;
  memcpy(&value, data + index * sizeof(value), sizeof(value));
  return value;
}

void Slice::SetWord(uint64_t value, size_t index) const {
  memcpy(data + index * sizeof(value), &value, sizeof(value));
}

std::vector<ibv_sge> ToSges(const std::vector<Slice>& slices) {
  std::vector<ibv_sge> sges;
  sges.reserve(slices.size());
  for (const Slice& slice : slices) {
    sges.push_back({slice.address, static_cast<uint32_t>(slice.size), slice.lkey});
  }
  return sges;
}

int Advise(const Pd& pd, const std::vector<Slice>& ranges, ibv_advise_mr_advice advice,
           uint32_t flags) {
  Needs(Ability::kAdvice);
  std::vector<ibv_sge> sges = ToSges(ranges);
  return ibv_advise_mr(pd.get(), advice, flags, sges.data(), sges.size());
}

ibv_mr* RegisterMemory(ibv_pd* pd, void* start, size_t size, int access,
                       std::optional<uint64_t> iova) {
  if ((access & IBV_ACCESS_ON_DEMAND) != 0) Needs(Ability::kOdp);
  if ((access & IBV_ACCESS_ZERO_BASED) != 0) Needs(Ability::kZeroBased);
  if ((access & IBV_ACCESS_MW_BIND) != 0 && !subject.Has(Ability::kWindowType2))
    Needs(Ability::kWindowType1);
  if ((access & IBV_ACCESS_FLUSH_GLOBAL) != 0) Needs(Ability::kFlushGlobal);
  if ((access & IBV_ACCESS_FLUSH_PERSISTENT) != 0) Needs(Ability::kPersistentMemory);
  // Most tests have the flag only as a part of kReadWrite.
  if (!subject.Has(Ability::kAtomicAccess) && (access & IBV_ACCESS_LOCAL_WRITE) != 0)
    access &= ~IBV_ACCESS_REMOTE_ATOMIC;
  if (!subject.Has(Ability::kOrderedMemory)) access |= kUnorderedAccess;
  return ibv_reg_mr_iova2(pd, start, size, iova.value_or(AddressOf(start)), access);
}

Slice SliceOf(const ibv_mr* mr, uint64_t address) {
  return {static_cast<uint8_t*>(mr->addr), address, mr->length, mr->lkey, mr->rkey};
}

Region::Region(Pd pd, Mapping mapping, int access, std::optional<uint64_t> iova)
    : pd_(std::move(pd)), mapping_(std::move(mapping)) {
  data = mapping_.data();
  address = iova.value_or(reinterpret_cast<uintptr_t>(data));
  size = mapping_.size();
  mr_.reset(CheckCreated(RegisterMemory(pd_.get(), data, size, access, address), "ibv_reg_mr"));
  lkey = mr_->lkey;
  rkey = mr_->rkey;
}

}  // namespace urxe::test
