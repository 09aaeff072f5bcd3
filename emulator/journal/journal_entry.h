// The journal in which the processes under `urxe crashtest` note what peers do to one file.
#pragma once

#include <cstdint>

#include "emulator/wire/opcode.h"

namespace urxe::journal {

// Names a directory with the journal, and a link to the file. A process that cannot append to
// the journal removes it.
inline constexpr const char* kJournalVariable = "URXE_JOURNAL";
inline constexpr const char* kJournalName = "journal";
inline constexpr const char* kJournalledFileName = "file";

// A store's entry is followed by its bytes, and then by those that they replace.
struct JournalEntry {
  static constexpr uint32_t kMark = 0x7572'7865;

  enum class Kind : uint8_t {
    kStore,
    kVisibilityFlush,
    kPersistentFlush,
    kPersisted,  // The QP's latest persistent FLUSH has completed.
  };

  bool IsStore() const { return kind == Kind::kStore; }

  uint32_t mark = kMark;
  Kind kind;
  wire::Operation operation;  // The request that has caused it.
  uint8_t continues;          // The QP's previous entry may be of the same request.
  uint8_t replaces_zeros;     // If set, the replaced bytes are left out.
  uint32_t pid;
  uint32_t qpn;
  uint64_t inode;
  uint64_t offset;
  uint64_t size;
};

}  // namespace urxe::journal
