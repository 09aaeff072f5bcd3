#include <features.h>

// Debian's static GoogleTest reads this, which came with glibc 2.32. Zero is always safe.
#if !__GLIBC_PREREQ(2, 32)
char single_threaded __asm__("__libc_single_threaded") = 0;
#endif
