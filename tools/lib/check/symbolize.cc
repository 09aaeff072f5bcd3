// urxe-symbolize MODULE OFFSET...
//
// Prints, in JSON, a list of frames for each offset: the function, the file and the line, from the
// innermost that was inlined there.

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

// libiberty's, which knows Rust's names too. Its header clashes with glibc's.
extern "C" char* Demangle(const char* name, int options) __asm__("cplus_demangle");

namespace urxe::check {
namespace {

using nlohmann::json;

std::string Demangled(const char* name) {
  if (name == nullptr) return "";
  const std::unique_ptr<char, decltype(&std::free)> plain(Demangle(name, 0), std::free);
  const std::string text = plain ? plain.get() : name;
  // Less a symbol's version, or the mark of a compiler's copy.
  return plain ? text : text.substr(0, text.find_first_of("@."));
}

const char* TextOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word NumberOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

// Adds the functions below `parent` that hold the address, from the outermost. libdw's own search
// looks into no namespace, and into no function for the lambdas that it defines.
bool FindFunctions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    const bool holds = (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
                       dwarf_haspc(&die, address) > 0;
    if (holds) functions.push_back(die);
    if (FindFunctions(die, address, functions) || holds) return true;
  }
  return false;
}

json Frame(const std::string& function, const char* file, uint64_t line) {
  return {{"function", function}, {"file", file != nullptr ? file : ""}, {"line", line}};
}

json FramesIn(Dwarf_Die& unit, Dwarf_Addr address, const char* symbol) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  const char* file = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  dwarf_lineno(row, &line);
  std::vector<Dwarf_Die> functions;
  if (!FindFunctions(unit, address, functions))
    return json::array({Frame(Demangled(symbol), file, line)});

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  json frames = json::array();
  for (; !functions.empty(); functions.pop_back()) {
    Dwarf_Die& function = functions.back();
    const char* name = TextOf(function, DW_AT_linkage_name);
    if (name == nullptr)
      name = functions.size() == 1 && symbol != nullptr ? symbol : TextOf(function, DW_AT_name);
    frames.push_back(Frame(Demangled(name), file, line));
    file = dwarf_filesrc(files, NumberOf(function, DW_AT_call_file), nullptr, nullptr);
    line = static_cast<int>(NumberOf(function, DW_AT_call_line));
  }
  return frames;
}

json FramesAt(Dwfl_Module* module, Dwarf_Addr address) {
  GElf_Off offset = 0;
  GElf_Sym entry;
  const char* symbol =
      dwfl_module_addrinfo(module, address, &offset, &entry, nullptr, nullptr, nullptr);
  if (symbol != nullptr && offset >= entry.st_size) symbol = nullptr;
  // One by one, since clang writes no index of the units' addresses.
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) > 0) return FramesIn(*unit, address - bias, symbol);
  }
  return json::array({Frame(Demangled(symbol), nullptr, 0)});
}

int Main(std::span<char*> arguments) {
  static constexpr Dwfl_Callbacks kCallbacks{.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
  if (arguments.size() < 2) return EXIT_FAILURE;
  Dwfl* session = dwfl_begin(&kCallbacks);
  Dwfl_Module* module = dwfl_report_elf(session, arguments[1], arguments[1], -1, 0, true);
  if (module == nullptr || dwfl_report_end(session, nullptr, nullptr) != 0) return EXIT_FAILURE;
  json answer = json::array();
  for (const char* offset : arguments.subspan(2))
    answer.push_back(FramesAt(module, std::strtoull(offset, nullptr, 0)));
  std::cout << answer.dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace urxe::check

int main(int argc, char** argv) { return urxe::check::Main({argv, static_cast<size_t>(argc)}); }
