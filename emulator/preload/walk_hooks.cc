// The calls that walk a tree. They walk the run's files, and give the program the paths it knows.
#include <alloca.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>

#include <cstring>
#include <utility>

#include "emulator/preload/hook.h"
#include "emulator/preload/paths.h"

namespace urxe::preload {
namespace {

using Visitor = int (*)(const char*, const struct stat*, int, FTW*);
using PlainVisitor = int (*)(const char*, const struct stat*, int);
using EntryOrder = int (*)(const FTSENT**, const FTSENT**);

template <typename Function>
[[gnu::tls_model("initial-exec")]] thread_local Function visitor;

template <typename Function, typename Call>
int Walk(const char* path, Function of_program, Function ours, Call call) {
  return WithRealPath(AT_FDCWD, path, [&](const char* real) {
    if (real == path) return call(path, of_program);
    const Function outer = std::exchange(visitor<Function>, of_program);
    const int result = call(real, ours);
    visitor<Function> = outer;
    return result;
  });
}

void Shift(FTSENT& entry, ptrdiff_t by) {
  entry.fts_path += by;
  entry.fts_pathlen -= by;
}

// The entry that was returned last must be as glibc left it.
void Unshift(const FTS* walk) {
  FTSENT* last = walk->fts_cur;
  const size_t shift =
      last != nullptr && last->fts_info != FTS_INIT ? RelocationOf(walk->fts_path) : 0;
  if (shift != 0 && last->fts_path == walk->fts_path + shift)
    Shift(*last, -static_cast<ptrdiff_t>(shift));
}

}  // namespace

URXE_HOOK(int, nftw, (const char* path, Visitor visit, int most_open, int flags), "GLIBC_2.3.3") {
  const Visitor ours = [](const char* found, const struct stat* status, int type, FTW* at) {
    const size_t shift = RelocationOf(found);
    FTW shifted{at->base - static_cast<int>(shift), at->level};
    return visitor<Visitor>(found + shift, status, type, &shifted);
  };
  return Walk(path, visit, ours, [&](const char* real, Visitor each) {
    return next_nftw(real, each, most_open, flags);
  });
}
URXE_ALIAS(nftw64, nftw);

URXE_HOOK(int, ftw, (const char* path, PlainVisitor visit, int most_open)) {
  const PlainVisitor ours = [](const char* found, const struct stat* status, int type) {
    return visitor<PlainVisitor>(found + RelocationOf(found), status, type);
  };
  return Walk(path, visit, ours,
              [&](const char* real, PlainVisitor each) { return next_ftw(real, each, most_open); });
}
URXE_ALIAS(ftw64, ftw);

URXE_HOOK(FTS*, fts_open, (char* const* paths, int options, EntryOrder order)) {
  size_t count = 0;
  bool any = false;
  for (; paths[count] != nullptr; ++count) any |= HasRdmaName(paths[count]);
  if (!any) return next_fts_open(paths, options, order);
  auto* real = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  real[count] = nullptr;
  PathBuffer buffer;
  for (size_t i = 0; i < count; ++i) {
    const char* relocated = Relocate(AT_FDCWD, paths[i], buffer);
    real[i] = relocated == paths[i] ? paths[i] : strdupa(relocated);
  }
  return next_fts_open(real, options, order);
}
URXE_ALIAS(fts64_open, fts_open);

URXE_HOOK(FTSENT*, fts_read, (FTS * walk)) {
  Unshift(walk);
  FTSENT* entry = next_fts_read(walk);
  if (entry != nullptr) Shift(*entry, static_cast<ptrdiff_t>(RelocationOf(entry->fts_path)));
  return entry;
}
URXE_ALIAS(fts64_read, fts_read);

URXE_HOOK(FTSENT*, fts_children, (FTS * walk, int options)) {
  Unshift(walk);
  return next_fts_children(walk, options);
}
URXE_ALIAS(fts64_children, fts_children);

}  // namespace urxe::preload
