// Usage: log_check FILE
// Succeeds if FILE is a sound log.

#include <inttypes.h>
#include <stdio.h>

#include "log.h"

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  uint64_t count = 0;
  if (file == NULL || fread(&count, sizeof count, 1, file) != 1) {
    fprintf(stderr, "usage: log_check FILE, with a file that log_append has made\n");
    return 2;
  }
  for (uint64_t i = 1; i <= count; ++i) {
    struct record record;
    if (fread(&record, sizeof record, 1, file) != 1 || record.checksum != checksum_of(&record)) {
      printf("the log counts %" PRIu64 ", but record %" PRIu64 " is damaged\n", count, i);
      return 1;
    }
  }
  printf("%" PRIu64 " records\n", count);
  return 0;
}
