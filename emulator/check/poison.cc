#include "emulator/check/poison.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <valgrind/memcheck.h>

#include "emulator/os/annotations.h"

// Null unless the program has that sanitizer.
extern "C" {
[[gnu::weak]] void AsanPoison(uintptr_t start, size_t size) __asm__("__asan_poison_memory_region");
[[gnu::weak]] void AsanUnpoison(uintptr_t start,
                                size_t size) __asm__("__asan_unpoison_memory_region");
[[gnu::weak]] uintptr_t AsanFirstPoisoned(uintptr_t start,
                                          size_t size) __asm__("__asan_region_is_poisoned");
[[gnu::weak]] void AsanOnReport(void (*callback)(const char*)) __asm__(
    "__asan_set_error_report_callback");
[[gnu::weak]] uintptr_t AsanReportAddress() __asm__("__asan_get_report_address");
[[gnu::weak]] void MsanPoison(const void* start, size_t size) __asm__("__msan_poison");
[[gnu::weak]] void MsanUnpoison(const void* start, size_t size) __asm__("__msan_unpoison");
}

namespace urxe::check {
namespace {

constexpr size_t kMostLifted = 1024;

Poison* the_poison;

template <typename Field>
void Undefine(Field* first, const void* end) {
  const size_t size = static_cast<const char*>(end) - reinterpret_cast<const char*>(first);
  VALGRIND_MAKE_MEM_UNDEFINED(first, size);
  if (MsanPoison != nullptr) MsanPoison(first, size);
}

}  // namespace

Poison::Poison() : available_(AsanPoison != nullptr || RUNNING_ON_VALGRIND != 0) {
  if (!available_) return;
  the_poison = this;
  memory::HideAccessesFromSanitizers();
  if (AsanOnReport != nullptr) AsanOnReport(OnAsanReport);
}

Poison::Buffers::iterator Poison::FirstIn(memory::UserRange range) {
  auto buffer = buffers_.upper_bound(range.start);
  if (buffer != buffers_.begin() && std::prev(buffer)->second.range.End() > range.start) --buffer;
  return buffer != buffers_.end() && buffer->first < range.End() ? buffer : buffers_.end();
}

void Poison::Add(memory::UserRange buffer, const Request& request) {
  if (!available_ || buffer.size == 0) return;
  Lift(buffer);
  // Lifting the poison would hide that it has been freed.
  if (IsForbidden(buffer)) return;
  if (AsanPoison != nullptr) AsanPoison(buffer.start, buffer.size);
  VALGRIND_MAKE_MEM_NOACCESS(buffer.start, buffer.size);
  const std::string text = fmt::format("buffer of {} that has not completed (urxe check: {})",
                                       request.name, InfoOf(Kind::kBufferTouched).name);
  const std::lock_guard lock(mutex_);
  buffers_[buffer.start] = {buffer, request,
                            VALGRIND_CREATE_BLOCK(buffer.start, buffer.size, text.c_str())};
}

void Poison::Lift(memory::UserRange range) {
  if (!available_) return;
  const std::lock_guard lock(mutex_);
  for (auto buffer = FirstIn(range); buffer != buffers_.end(); buffer = FirstIn(range)) {
    const auto [start, size] = buffer->second.range;
    if (AsanUnpoison != nullptr) AsanUnpoison(start, size);
    VALGRIND_MAKE_MEM_DEFINED(start, size);
    VALGRIND_DISCARD(buffer->second.valgrind_block);
    if (lifted_.size() == kMostLifted) lifted_.pop_back();
    lifted_.push_front(buffer->second);
    buffers_.erase(buffer);
  }
}

bool Poison::IsForbidden(memory::UserRange range) {
  if (!available_) return false;
  const std::lock_guard lock(mutex_);
  if (FirstIn(range) != buffers_.end()) return false;
  if (AsanFirstPoisoned != nullptr) return AsanFirstPoisoned(range.start, range.size) != 0;
  const UnreportedByValgrind unreported;
  return VALGRIND_CHECK_MEM_IS_ADDRESSABLE(range.start, range.size) != 0;
}

void Poison::OnAsanReport(const char* text) {
  // The second is its word for poison that has been lifted while it prepared the report.
  if (std::strstr(text, "use-after-poison") == nullptr &&
      std::strstr(text, "unknown-crash") == nullptr)
    return;
  const memory::UserRange byte{AsanReportAddress(), 1};
  Poison& poison = *the_poison;
  const std::lock_guard lock(poison.mutex_);
  const auto current = poison.FirstIn(byte);
  const auto lifted = std::ranges::find_if(
      poison.lifted_, [&](const Buffer& each) { return (each.range & byte).size != 0; });
  if (current == poison.buffers_.end() && lifted == poison.lifted_.end()) return;
  const Buffer& buffer = current != poison.buffers_.end() ? current->second : *lifted;
  Report(Kind::kBufferTouched, {{Role::kTouched, Here()}, buffer.request.Posted()},
         fmt::format("the buffer of {} was touched before its completion ({}, byte {})",
                     buffer.request.name, buffer.request.Label(), byte.start - buffer.range.start));
}

void MarkUndefinedFields(ib_uverbs_wc& completion) {
  // MemorySanitizer has not seen us write it.
  if (MsanUnpoison != nullptr) MsanUnpoison(&completion, sizeof(completion));
  if (completion.status == 0) return;
  Undefine(&completion.opcode, &completion.vendor_err);
  Undefine(&completion.byte_len, &completion.qp_num);
  Undefine(&completion.src_qp, &completion.port_num);
}

void MarkUndefinedFields(kabi::TimedCompletion& completion) {
  MarkUndefinedFields(completion.completion);
}

}  // namespace urxe::check
