// The layout of the log file. It is sound if each of the first `count` records is whole.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct record {
  uint64_t checksum;
  char text[56];
};

struct log {
  uint64_t count;
  struct record records[];
};

static inline uint64_t checksum_of(const struct record* record) {
  uint64_t sum = 1;
  for (size_t i = 0; i < sizeof record->text; ++i) sum = sum * 257 + (uint8_t)record->text[i];
  return sum;
}
