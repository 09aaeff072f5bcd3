#pragma once

namespace urxe::preload {

// A library that is opened with RTLD_DEEPBIND finds glibc's functions before ours. This makes
// glibc's own symbols lead to the hooks. What is bound already stays as it is.
void RedirectGlibcSymbols();

}  // namespace urxe::preload
