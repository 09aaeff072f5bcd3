// The file of a program that a run starts.
#include "emulator/kernel/reach.h"
#include "tests/fuzz/target.h"

namespace urxe::fuzz::programs_target {
namespace {

std::string ProgramWith(uint32_t type, std::string_view content) {
  struct {
    ElfW(Ehdr) header{.e_ident = ELFMAG,
                      .e_phoff = sizeof(header),
                      .e_shoff = sizeof(header) + sizeof(ElfW(Phdr)),
                      .e_phentsize = sizeof(ElfW(Phdr)),
                      .e_phnum = 1};
    ElfW(Phdr) segment{};
    ElfW(Shdr) names{};
  } start;
  start.segment = {.p_type = type};
  start.names = {.sh_offset = sizeof(start), .sh_size = content.size()};
  return std::string(reinterpret_cast<const char*>(&start), sizeof(start)).append(content);
}

Start Prepare() {
  return {.longest_input = 512,
          .seeds = {ProgramWith(PT_INTERP, "/lib/ld.so"),
                    ProgramWith(PT_LOAD, ".go.buildinfo class/infiniband")},
          .goals = {"static", "go", "others"}};
}

void Fuzz(Input& input) {
  // On the heap and of its own size, so that a read past its end shows.
  const std::string text = input.Rest();
  const std::vector<char> image(text.begin(), text.end());
  const kernel::ProgramTraits traits = kernel::TraitsOf({image.data(), image.size()});
  Require(traits.MakesOwnCalls() || !traits.reads_sysfs, "an ordinary program was searched");
  Count(traits.is_static ? "static" : "others");
  if (traits.is_go) Count("go");
}

const Target kTarget(Prepare, Fuzz);

}  // namespace
}  // namespace urxe::fuzz::programs_target
