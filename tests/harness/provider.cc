#include "tests/harness/provider.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tools/conform/harness/posix.h"
#include "tools/conform/harness/subject.h"

namespace urxe::test {
namespace {

// No verb tells the release, but the library's file is named libibverbs.so.1.ABI.RELEASE.PATCH.
int LoadedRelease() {
  const std::string maps = ReadFile("/proc/self/maps");
  const size_t name = maps.find("libibverbs.so.1.");
  int release = 0;
  if (name == std::string::npos || sscanf(&maps[name], "libibverbs.so.1.%*d.%d", &release) != 1) {
    throw std::runtime_error("cannot tell the release of libibverbs");
  }
  return release;
}

// Keeps the harness from asking for FLUSH on every QP.
[[maybe_unused]] const bool kSubjectKnows = [] {
  subject.Set(Ability::kFlush, !ProviderLacksFlush());
  return true;
}();

}  // namespace

bool IsStockProvider() {
  const char* provider = getenv("URXE_TEST_PROVIDER");
  return provider != nullptr && std::string_view(provider) == "rxe";
}

bool IsStockProviderBefore(int release) {
  if (!IsStockProvider()) return false;
  static const int loaded = LoadedRelease();
  return loaded < release;
}

}  // namespace urxe::test
