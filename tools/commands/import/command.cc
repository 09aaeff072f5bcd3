#include "tools/commands/import/command.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include <CLI/CLI.hpp>

#include "emulator/os/fd.h"
#include "tools/lib/profile/keys.h"

namespace urxe::importer {
namespace {

constexpr size_t kMostBytes = 1 << 20;

Result<std::string> Read(const std::string& file) {
  const std::string name = file == "-" ? "standard input" : profile::Quoted(file);
  const Fd input(file == "-" ? dup(STDIN_FILENO) : open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input) return Cannot("read " + name);
  std::string text(kMostBytes + 1, '\0');
  for (size_t size = 0; size < text.size();) {
    const ssize_t got = read(*input, &text[size], text.size() - size);
    if (got < 0) return Cannot("read " + name);
    if (got == 0) return text.substr(0, size);
    size += got;
  }
  return Refuse(EFBIG, "{} is over 1 MiB; cut the listing out of it", name);
}

}  // namespace

CLI::App* AddCommand(CLI::App& profile, Options& options) {
  CLI::App* command =
      profile.add_subcommand("import", "Turn the output of `ibv_devinfo -v` into a profile");
  command->add_option("FILE", options.file, "The listing, or - for standard input")
      ->type_name("")
      ->required();
  command->add_option("--device", options.choices.device, "Which of several, by name or number")
      ->type_name("NAME");
  command->add_option("--port", options.choices.port, "Which of its ports")->type_name("N");
  command
      ->add_option("--like", options.choices.like,
                   "Supplies what the listing lacks (default: the nearest built-in)")
      ->type_name("PROFILE");
  return command;
}

Result<> Run(const Options& options) {
  auto imported = Read(options.file).and_then([&](const std::string& listing) {
    return Import(listing, options.choices);
  });
  if (!imported) return Pass(imported);
  if (std::fputs(imported->profile.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    return Cannot("write the profile");
  for (const std::string& note : imported->notes) fmt::print(stderr, "urxe: {}\n", note);
  return {};
}

}  // namespace urxe::importer
