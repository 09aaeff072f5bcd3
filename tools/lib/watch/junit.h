// JUnit XML, as CI services read it.
#pragma once

#include <string>
#include <vector>

namespace urxe::watch {

// The strings may hold any bytes.
struct JunitCase {
  std::string classname;
  std::string name;
  double seconds = 0;
  const char* verdict = nullptr;  // "failure", "error" or "skipped". Null for a pass.
  std::string type;               // Of the verdict, like the next two. May be empty.
  std::string message;
  std::string details;
  std::string output;
};

struct JunitSuite {
  std::string name;
  std::vector<JunitCase> cases;
};

std::string Junit(const std::vector<JunitSuite>& suites);

}  // namespace urxe::watch
