#include "tools/cli/reference.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "tools/lib/text/quoting.h"

namespace urxe::cli {
namespace {

std::vector<const CLI::App*> Subcommands(const CLI::App& command) {
  return command.get_subcommands([](const CLI::App* inner) { return !inner->get_group().empty(); });
}

// Each is followed by those inside it.
std::vector<const CLI::App*> Tree(const CLI::App& command) {
  std::vector tree{&command};
  for (const CLI::App* inner : Subcommands(command))
    std::ranges::copy(Tree(*inner), std::back_inserter(tree));
  return tree;
}

std::vector<const CLI::Option*> OptionsOf(const CLI::App& command) {
  return command.get_options([&](const CLI::Option* option) {
    return option != command.get_help_ptr() && !option->get_group().empty();
  });
}

// As in "FILE" or "{urxe,rxe}". Empty for a flag, and for an operand that its name describes.
std::string ValueOf(const CLI::Option& option) {
  if (option.get_items_expected_max() == 0) return "";
  const std::string type = option.get_type_name();
  return type.substr(type.starts_with(':') ? 1 : 0);
}

// `Code` becomes bold.
std::string Roff(std::string_view text) {
  std::string roff = "\\&";
  bool bold = false;
  for (const char c : text) {
    if (c == '`') {
      bold = !bold;
      roff += bold ? "\\fB" : "\\fR";
    } else if (c == '\\' || c == '-' || c == '^' || c == '\'') {
      roff += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '^' ? "\\(ha" : "\\(aq";
    } else {
      roff += c == '\n' ? ' ' : c;
    }
  }
  return roff;
}

std::string Synopsis(const CLI::App& command) {
  std::string text = Spelled(command);
  const std::vector<const CLI::Option*> options = OptionsOf(command);
  if (std::ranges::any_of(options, &CLI::Option::nonpositional)) text += " [OPTIONS]";
  for (const CLI::Option* option : options) {
    if (option->nonpositional()) continue;
    const std::string name = option->get_name() + (option->get_expected_max() > 1 ? "..." : "");
    text += option->get_required() ? " " + name : " [" + name + "]";
  }
  return TakesCommand(command) ? text + " -- COMMAND..." : text;
}

std::string Entry(const CLI::Option& option) {
  std::string meaning = option.get_description();
  if (const std::string value = option.get_default_str(); !value.empty())
    meaning += " (default: " + value + ")";
  return fmt::format(".TP\n{}\n{}\n",
                     Roff(fmt::format("`{}` {}", option.get_name(), ValueOf(option))),
                     Roff(meaning));
}

// Options that mean what they do for `run` are only named.
std::string Section(const CLI::App& command, const CLI::App& run) {
  const std::string description = command.get_description();
  std::string text = fmt::format(".SS \"{}\"\n{}.\n", Roff(Synopsis(command)),
                                 Roff(description.substr(0, description.find(": urxe "))));
  std::string shared;
  for (const CLI::Option* option : OptionsOf(command)) {
    const CLI::Option* same = run.get_option_no_throw(option->get_name());
    if (same != nullptr && same != option && Entry(*same) == Entry(*option)) {
      shared += fmt::format("{}`{}`", shared.empty() ? "" : ", ", option->get_name());
    } else {
      text += Entry(*option);
    }
  }
  if (shared.empty()) return text;
  return text + fmt::format(".PP\n{}\n", Roff("As for `urxe run`: " + shared + "."));
}

}  // namespace

std::string Spelled(const CLI::App& command) {
  std::string words = command.get_name();
  for (const CLI::App* outer = command.get_parent(); outer != nullptr; outer = outer->get_parent())
    words.insert(0, outer->get_name() + " ");
  return words;
}

bool TakesCommand(const CLI::App& command) {
  return command.get_description().ends_with("-- COMMAND...");
}

std::string ManualOf(const CLI::App& app) {
  std::string text;
  for (const CLI::App* command : Tree(app)) {
    if (command != &app) text += Section(*command, *app.get_subcommand("run"));
  }
  return text;
}

std::string CompletionsOf(const CLI::App& app) {
  std::string text;
  const auto add = [&](const std::string& key, const std::string& value) {
    text += fmt::format("    [{}]={}\n", text::ShellQuoted(key), text::ShellQuoted(value));
  };
  for (const CLI::App* command : Tree(app)) {
    std::vector<const CLI::Option*> options = OptionsOf(*command);
    if (command->get_fallthrough() && command->get_parent() != &app)
      std::ranges::copy(OptionsOf(*command->get_parent()), std::back_inserter(options));
    const std::string name = Spelled(*command);
    bool has_operand = false;
    std::string words = TakesCommand(*command) ? "-- --help" : "--help";
    for (const CLI::App* inner : Subcommands(*command)) words += " " + inner->get_name();
    for (const CLI::Option* option : options) {
      const std::string value = ValueOf(*option);
      if (option->nonpositional()) {
        words += " " + option->get_name();
        if (option->get_items_expected_max() != 0) add(name + " " + option->get_name(), value);
      } else if (!std::exchange(has_operand, true)) {
        add(name + " *", value.empty() ? option->get_name() : value);
      }
    }
    add(name, words);
  }
  return text;
}

}  // namespace urxe::cli
