// What valgrind's tools and ThreadSanitizer cannot see for themselves. Outside them, each of these
// is a few instructions that do nothing.
#pragma once

#include <cstddef>

#include <valgrind/helgrind.h>
#include <valgrind/memcheck.h>

// Null unless the program is built with ThreadSanitizer.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}

namespace urxe {

// For memcheck. Bytes that have been freed stay so.
inline void MarkDefined(const void* start, size_t size) {
  VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, size);
}

// For helgrind and drd, which take atomic loads and stores for plain ones. It lasts until the
// memory is freed.
inline void IgnoreRacesOn(const void* start, size_t size) {
  VALGRIND_HG_DISABLE_CHECKING(start, size);
}

// For helgrind and drd: an order that they miss, between the threads that name the same `tag`.
inline void HappensBefore(const void* tag) { ANNOTATE_HAPPENS_BEFORE(tag); }
inline void HappensAfter(const void* tag) { ANNOTATE_HAPPENS_AFTER(tag); }

// While it lives, valgrind reports nothing on this thread.
class UnreportedByValgrind {
 public:
  UnreportedByValgrind() { VALGRIND_DISABLE_ERROR_REPORTING; }
  UnreportedByValgrind(const UnreportedByValgrind&) = delete;
  ~UnreportedByValgrind() { VALGRIND_ENABLE_ERROR_REPORTING; }
};

// While it lives, ThreadSanitizer sees neither the reads nor the writes of this thread. It would
// see those of memcpy even in a library that was built without it.
class UnseenByTsan {
 public:
  UnseenByTsan() {
    if (AnnotateIgnoreWritesBegin != nullptr) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  UnseenByTsan(const UnseenByTsan&) = delete;
  ~UnseenByTsan() {
    if (AnnotateIgnoreWritesEnd != nullptr) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  }
};

}  // namespace urxe
