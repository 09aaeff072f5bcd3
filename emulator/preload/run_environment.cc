#include "emulator/preload/run_environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "emulator/preload/loader.h"

namespace urxe::preload {
namespace {

struct Variable {
  const char* name;
  // For a list that colons separate: what our items have in them. The others are the user's.
  const char* mark;
};

constexpr auto kVariables = std::to_array<Variable>({
    {kernel::kRunVariable, nullptr},
    {"URXE_PORT", nullptr},
    {"URXE_CLUSTER", nullptr},
    {"URXE_JOURNAL", nullptr},
    {"URXE_WATCHED", nullptr},
    {"RDMAV_DRIVERS", nullptr},
    {"VALGRIND_OPTS", nullptr},
    {"LD_PRELOAD", "/liburxe-"},
    {"ASAN_OPTIONS", "verify_asan_link_order="},
});

// Copies, because programs clear their environment, and some write over it.
std::array<std::array<char, PATH_MAX>, kVariables.size()> run_values;

[[gnu::constructor]] void RememberVariables() {
  for (size_t i = 0; i < kVariables.size(); ++i) {
    const auto& [name, mark] = kVariables[i];
    const char* value = std::getenv(name);
    if (value == nullptr || std::strlen(value) >= PATH_MAX) continue;
    char* end = run_values[i].data();
    for (std::string_view rest = value; !rest.empty();) {
      const std::string_view item =
          rest.substr(0, mark != nullptr ? rest.find_first_of(": ") : rest.size());
      rest.remove_prefix(std::min(item.size() + 1, rest.size()));
      if (mark != nullptr && item.find(mark) == std::string_view::npos) continue;
      if (end != run_values[i].data()) *end++ = ':';
      end += item.copy(end, item.size());
    }
  }
}

const char* ValueIf(const char* entry, const char* name) {
  const size_t length = std::strlen(name);
  return std::strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1
                                                                        : nullptr;
}

size_t CountOf(char* const* environment) {
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return count;
}

const char* Lookup(char* const* environment, const char* name) {
  for (size_t i = CountOf(environment); i > 0; --i) {
    if (const char* value = ValueIf(environment[i - 1], name)) return value;
  }
  return nullptr;
}

bool IsMissing(char* const* environment, size_t variable) {
  const auto& [name, mark] = kVariables[variable];
  const char* value = Lookup(environment, name);
  return run_values[variable][0] != '\0' &&
         (value == nullptr || (mark != nullptr && std::strstr(value, mark) == nullptr));
}

// Returns the size of the entry, as snprintf does.
size_t Compose(char* const* environment, size_t variable, char* entry, size_t room) {
  const char* name = kVariables[variable].name;
  const char* theirs = Lookup(environment, name);
  return std::snprintf(entry, room, "%s=%s%s%s", name, run_values[variable].data(),
                       theirs != nullptr ? ":" : "", theirs != nullptr ? theirs : "");
}

}  // namespace

size_t RoomToComplete(char* const* environment) {
  const char* run = Lookup(environment, kernel::kRunVariable);
  if (RunDirectory() == nullptr || (run != nullptr && std::strcmp(run, RunDirectory()) != 0))
    return 0;
  size_t room = 0;
  for (size_t i = 0; i < kVariables.size(); ++i) {
    if (IsMissing(environment, i)) room += Compose(environment, i, nullptr, 0) + 1;
  }
  // After a chroot, or as another user, the dynamic linker would only complain.
  if (room == 0 || access(InRun(kernel::kPreloadInRun).data(), R_OK) != 0) return 0;
  return room + (CountOf(environment) + kVariables.size() + 1) * sizeof(char*);
}

char** Complete(char* const* environment, void* room) {
  char** const entries = static_cast<char**>(room);
  const size_t count = CountOf(environment);
  char** end = std::copy_n(environment, count, entries);
  char* text = reinterpret_cast<char*>(end + kVariables.size() + 1);
  for (size_t i = 0; i < kVariables.size(); ++i) {
    if (!IsMissing(environment, i)) continue;
    end = std::remove_if(entries, end, [&](const char* entry) {
      return ValueIf(entry, kVariables[i].name) != nullptr;
    });
    *end++ = text;
    text += Compose(environment, i, text, Compose(environment, i, nullptr, 0) + 1) + 1;
  }
  *end = nullptr;
  return entries;
}

}  // namespace urxe::preload
