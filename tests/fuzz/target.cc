#include "tests/fuzz/target.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>

namespace urxe::fuzz {
namespace {

// Fewer are a replay, or too few to reach the goals.
constexpr uint64_t kInputsOfARun = 500;

Start (*prepare_target)();
void (*fuzz_target)(Input&);
std::map<std::string, uint64_t, std::less<>> counts;
std::vector<std::string> goals;

void Report() {
  for (const auto& [what, count] : counts) fmt::print(stderr, "counted {}: {}\n", what, count);
  if (counts["inputs"] < kInputsOfARun) return;
  for (const std::string& goal : goals) Require(counts.contains(goal), "no input led to " + goal);
}

std::string Dictionary(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    text += '"';
    for (const unsigned char letter : word) text += fmt::format("\\x{:02x}", letter);
    text += "\"\n";
  }
  return text;
}

// From an empty input, a search would stay long with the first of every choice.
std::vector<std::string> RandomSeeds(size_t longest) {
  std::vector<std::string> seeds(100);
  std::minstd_rand random;
  for (std::string& seed : seeds) {
    seed.resize(1 + random() % longest);
    // Half are zeros, which choose what is valid.
    for (char& byte : seed) byte = static_cast<char>(random() % 2 * random());
  }
  return seeds;
}

// Seeds and words are made by code, so a target is one file that can run anywhere.
std::vector<std::string> FlagsFor(const Start& start) {
  std::vector<std::string> flags = {
      fmt::format("-max_len={}", start.longest_input), "-len_control=0", "-print_final_stats=1",
      // With this many edges, that schedule would take most of the time.
      "-entropic=0",
      // Leaks are looked for at the end.
      "-detect_leaks=0",
      // These are for the emulator's guard, which passes the real faults on to ASan.
      "-handle_segv=0", "-handle_bus=0"};
  if (!start.words.empty()) flags.push_back("-dict=" + FileWith(Dictionary(start.words)));
  std::string seeds;
  for (const std::string& seed :
       start.seeds.empty() ? RandomSeeds(start.longest_input) : start.seeds)
    seeds += (seeds.empty() ? "" : ",") + FileWith(seed);
  flags.push_back("-seed_inputs=" + seeds);
  return flags;
}

}  // namespace

Target::Target(Start (*prepare)(), void (*fuzz)(Input&)) noexcept {
  prepare_target = prepare;
  fuzz_target = fuzz;
}

void Count(std::string_view what, uint64_t times) {
  if (times != 0) counts[std::string(what)] += times;
}

void Fail(std::string_view what) {
  fmt::print(stderr, "FAILED: {}\n", what);
  std::abort();
}

std::string FileWith(std::string_view content) {
  const int file = memfd_create("fuzz", 0);
  Require(write(file, content.data(), content.size()) == std::ssize(content),
          "a file cannot be written");
  return fmt::format("/proc/self/fd/{}", file);
}

// NOLINTBEGIN(readability-identifier-naming): the runtimes choose these names.
extern "C" {

// The command line's flags come after ours, and so win.
int LLVMFuzzerInitialize(int* count, char*** given) {
  // First, so that it runs after any handler with which a target adds its last counts.
  std::atexit(Report);
  const Start start = prepare_target();
  goals = start.goals;
  static std::vector<std::string> flags = FlagsFor(start);
  static std::vector<char*> arguments(*given, *given + *count + 1);
  for (std::string& flag : flags) arguments.insert(arguments.begin() + 1, flag.data());
  *count += std::ssize(flags);
  *given = arguments.data();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input(data, size);
  fuzz_target(input);
  Count("inputs");
  return 0;
}

const char* __asan_default_options() { return "quarantine_size_mb=32:malloc_context_size=8"; }
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
}
// NOLINTEND(readability-identifier-naming)

}  // namespace urxe::fuzz
