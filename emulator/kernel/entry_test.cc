#include "emulator/kernel/entry.h"

#include <new>
#include <stdexcept>
#include <string>
#include <system_error>

#include <gtest/gtest.h>

namespace urxe::kernel {
namespace {

int ErrnoAfter(const auto& exception) {
  return Enter([](int error) { return error; }, [&]() -> int { throw exception; });
}

TEST(EntryTest, OnlyAnInternalFaultGivesEioAndIsExplained) {
  static std::string explained;
  Entry::explain_internal_fault = [](const char* what) { explained += what; };

  EXPECT_EQ(ErrnoAfter(std::bad_alloc()), ENOMEM);
  EXPECT_EQ(ErrnoAfter(std::system_error(EAGAIN, std::system_category())), EAGAIN);
  EXPECT_EQ(ErrnoAfter(std::out_of_range("no such slot")), EIO);
  EXPECT_EQ(explained, "no such slot");
}

TEST(EntryTest, FailureToExplainDoesNotEscape) {
  Entry::explain_internal_fault = [](const char*) { throw std::bad_alloc(); };

  EXPECT_EQ(ErrnoAfter(std::logic_error("a bug")), EIO);
}

}  // namespace
}  // namespace urxe::kernel
