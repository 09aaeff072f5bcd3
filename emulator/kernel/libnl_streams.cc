// Debian compiles the static libnl for programs, so it expects `stdout` and `stderr` to be in its
// own module. The linker's --wrap gives it these.
#include <cstdio>

[[gnu::visibility("default")]] extern FILE standard_output __asm__("_IO_2_1_stdout_");
[[gnu::visibility("default")]] extern FILE standard_error __asm__("_IO_2_1_stderr_");
FILE* own_stdout __asm__("__wrap_stdout") = &standard_output;
FILE* own_stderr __asm__("__wrap_stderr") = &standard_error;
