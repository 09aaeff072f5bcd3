// The calls that walk a tree. They walk the run's files, and give the program the paths it knows.
#include <alloca.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "emulator/preload/hook.h"
#include "emulator/preload/paths.h"

namespace urxe::preload {
namespace {

using Visitor = int (*)(const char*, const struct stat*, int, FTW*);
using PlainVisitor = int (*)(const char*, const struct stat*, int);
using EntryOrder = int (*)(const FTSENT**, const FTSENT**);

// A walk that has been led into the run's files.
struct Detour {
  // Gives the path as it begins with the program's root, and returns how much longer it has become.
  int Restore(const char* found, PathBuffer& path) const {
    std::snprintf(path.data(), path.size(), "%.*s%s", root_size, root, found + real_root_size);
    return root_size - real_root_size;
  }

  Visitor visit;
  PlainVisitor visit_plainly;
  const char* root;
  int root_size;
  int real_root_size;
};
[[gnu::tls_model("initial-exec")]] thread_local const Detour* detour;

int SizeWithoutSlashes(std::string_view path) {
  return static_cast<int>(path.find_last_not_of('/') + 1);
}

// `call` gets the real root, and whether it is another.
template <typename Call>
int Walk(Detour taken, Call call) {
  return WithRealPath(AT_FDCWD, taken.root, [&](const char* real) {
    if (real == taken.root) return call(real, false);
    taken.root_size = SizeWithoutSlashes(taken.root);
    taken.real_root_size = SizeWithoutSlashes(real);
    const Detour* outer = std::exchange(detour, &taken);
    const int result = call(real, true);
    detour = outer;
    return result;
  });
}

void Shift(FTSENT& entry, ptrdiff_t by) {
  entry.fts_path += by;
  entry.fts_pathlen -= by;
}

// The entry that was returned last must be as glibc left it.
// Returns by how much it had been shifted.
ptrdiff_t Unshift(const FTS* walk) {
  FTSENT* last = walk->fts_cur;
  const size_t shift =
      last != nullptr && last->fts_info != FTS_INIT ? RelocationOf(walk->fts_path) : 0;
  if (shift == 0 || last->fts_path != walk->fts_path + shift) return 0;
  Shift(*last, -static_cast<ptrdiff_t>(shift));
  return static_cast<ptrdiff_t>(shift);
}

}  // namespace

URXE_HOOK(int, nftw, (const char* path, Visitor visit, int most_open, int flags), "GLIBC_2.3.3") {
  const Visitor ours = [](const char* found, const struct stat* status, int type, FTW* at) {
    PathBuffer known;
    FTW shifted{std::max(at->base + detour->Restore(found, known), 0), at->level};
    return detour->visit(known.data(), status, type, &shifted);
  };
  return Walk({.visit = visit, .root = path}, [&](const char* real, bool moved) {
    return next_nftw(real, moved ? ours : visit, most_open, flags);
  });
}
URXE_ALIAS(nftw64, nftw);

URXE_HOOK(int, ftw, (const char* path, PlainVisitor visit, int most_open)) {
  const PlainVisitor ours = [](const char* found, const struct stat* status, int type) {
    PathBuffer known;
    detour->Restore(found, known);
    return detour->visit_plainly(known.data(), status, type);
  };
  return Walk({.visit_plainly = visit, .root = path}, [&](const char* real, bool moved) {
    return next_ftw(real, moved ? ours : visit, most_open);
  });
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
  const ptrdiff_t shift = Unshift(walk);
  FTSENT* children = next_fts_children(walk, options);
  if (shift != 0) Shift(*walk->fts_cur, shift);
  return children;
}
URXE_ALIAS(fts64_children, fts_children);

}  // namespace urxe::preload
