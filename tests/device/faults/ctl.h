// Disturbs the fabric that the test runs on.
#pragma once

#include <array>
#include <cstdio>
#include <string>

#include "tests/harness/cm.h"        // IWYU pragma: export
#include "tests/harness/profiles.h"  // IWYU pragma: export

namespace urxe::test {

// Runs `urxe ctl ARGUMENTS`, which must succeed, and returns what it prints.
inline std::string Ctl(const std::string& arguments) {
  const std::string command = "tools/dist/bin/urxe ctl " + arguments;
  FILE* output = CheckCreated(popen(command.c_str(), "r"), "popen");
  std::string text;
  for (std::array<char, 256> line; fgets(line.data(), line.size(), output) != nullptr;)
    text += line.data();
  EXPECT_EQ(pclose(output), 0) << command;
  return text;
}

// Leaves the fabric in good order for the next test.
class Disturbing : public testing::Test {
 protected:
  void TearDown() override {
    for (const char* order : {"fault none", "heal", "port up"}) Ctl(order);
  }
};

}  // namespace urxe::test
