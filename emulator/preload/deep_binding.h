#pragma once

namespace urxe::preload {

// A library that is opened with RTLD_DEEPBIND finds glibc's functions before ours. This makes
// glibc's own symbols lead to the hooks. What is bound already stays as it is.
// Returns the path of a library whose own wrappers keep some of them as they are, or null.
const char* RedirectGlibcSymbols();

}  // namespace urxe::preload
