#include "tools/lib/watch/junit.h"

#include <pugixml.hpp>
#include <sstream>

#include <fmt/format.h>

#include "tools/lib/watch/report.h"

namespace urxe::watch {
namespace {

void Set(pugi::xml_node node, const char* attribute, const auto& value) {
  node.append_attribute(attribute) = AsText(fmt::to_string(value)).c_str();
}

void SetTime(pugi::xml_node node, double seconds) {
  Set(node, "time", fmt::format("{:.3f}", seconds));
}

void SetText(pugi::xml_node node, std::string_view text) {
  node.text() = AsText(text, "\n\t").c_str();
}

void AddCase(pugi::xml_node suite, const JunitCase& test) {
  pugi::xml_node node = suite.append_child("testcase");
  Set(node, "classname", test.classname);
  Set(node, "name", test.name);
  SetTime(node, test.seconds);
  if (test.verdict != nullptr) {
    const pugi::xml_node verdict = node.append_child(test.verdict);
    Set(verdict, "message", test.message);
    if (!test.type.empty()) Set(verdict, "type", test.type);
    SetText(verdict, test.details);
  }
  SetText(node.append_child("system-out"), test.output);
}

void AddSuite(pugi::xml_node root, const JunitSuite& suite) {
  const pugi::xml_node node = root.append_child("testsuite");
  Set(node, "name", suite.name);
  double seconds = 0;
  for (const JunitCase& test : suite.cases) {
    AddCase(node, test);
    seconds += test.seconds;
  }
  Set(node, "tests", suite.cases.size());
  Set(node, "failures", node.select_nodes("testcase/failure").size());
  Set(node, "errors", node.select_nodes("testcase/error").size());
  Set(node, "skipped", node.select_nodes("testcase/skipped").size());
  SetTime(node, seconds);
}

}  // namespace

std::string Junit(const std::vector<JunitSuite>& suites) {
  pugi::xml_document document;
  const pugi::xml_node root = document.append_child("testsuites");
  for (const JunitSuite& suite : suites) AddSuite(root, suite);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace urxe::watch
