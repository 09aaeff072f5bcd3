#include "tools/conform/catalogue.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <utility>

#include "tools/conform/case.h"
#include "tools/conform/isolated.h"

namespace urxe::conform {
namespace {

// By GoogleTest's name. Cases add to it before main.
std::map<std::string, Rule>& Rules() {
  static std::map<std::string, Rule> rules;
  return rules;
}

class RowTest : public testing::Test {
 public:
  explicit RowTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

class FailureListener : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (!part.failed()) return;
    const char* file = part.file_name();  // Null for an exception.
    Fail(file == nullptr ? part.summary()
                         : fmt::format("{}:{}: {}", file, part.line_number(), part.summary()));
  }
};

void StartGoogleTest() {
  // Variables that are meant for a test around this program must not choose or report its cases.
  for (const char* name : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE",
                           "TEST_PREMATURE_EXIT_FILE"}) {
    unsetenv(name);
  }
  GTEST_FLAG_SET(output, "");
  GTEST_FLAG_SET(repeat, 1);
  GTEST_FLAG_SET(list_tests, false);
  GTEST_FLAG_SET(catch_exceptions, true);
  GTEST_FLAG_SET(break_on_failure, false);
  testing::InitGoogleTest();
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new FailureListener);
}

Result<Case> Describe(const testing::TestInfo& info) {
  std::string suite = info.test_suite_name();
  const std::string test = suite + "." + info.name();
  auto rule = Rules().find(test);
  // The instances of a CASE_P share one.
  if (rule == Rules().end()) rule = Rules().find(test.substr(0, test.find('/')));
  if (rule == Rules().end()) return Refuse(EINVAL, "{} states no rule; write it with CASE", test);
  std::string area = std::filesystem::path(info.file()).stem();
  std::ranges::replace(area, '_', '-');
  if (suite.ends_with("Test")) suite.resize(suite.rfind("Test"));
  return Case{area, fmt::format("{}.{}.{}", area, suite, info.name()), test, rule->second};
}

}  // namespace

bool StateRule(const std::string& suite, const std::string& name, Rule rule) {
  Rules().emplace(suite + "." + name, std::move(rule));
  return true;
}

bool AddCase(const std::string& suite, const std::string& name, Rule rule,
             std::function<void()> body, const char* file) {
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, file, 0,
                        [body = std::move(body)] { return new RowTest(body); });
  return StateRule(suite, name, std::move(rule));
}

bool Case::Matches(const std::string& glob) const {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

void Case::RunHere() const {
  GTEST_FLAG_SET(filter, test);
  const bool passed = RUN_ALL_TESTS() == 0;
  if (passed && testing::UnitTest::GetInstance()->successful_test_count() != 1)
    Fail("GoogleTest did not run it");
}

Result<std::vector<Case>> Catalogue() {
  StartGoogleTest();
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  std::vector<Case> cases;
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      auto described = Describe(*suite.GetTestInfo(j));
      if (!described) return Pass(described);
      cases.push_back(std::move(*described));
    }
  }
  std::ranges::stable_sort(cases, {}, &Case::area);
  return cases;
}

Result<std::vector<Case>> Select(std::vector<Case> cases, std::span<const std::string> filters) {
  if (filters.empty()) return cases;
  const auto matches_any = [&](const std::string& glob) {
    return std::ranges::any_of(cases, [&](const Case& one) { return one.Matches(glob); });
  };
  for (const std::string& filter : filters) {
    if (matches_any(filter)) continue;
    const std::string wider = "*" + filter + "*";
    return Refuse(EINVAL, "no case matches {:?}; {}`urxe conform --list` prints their names",
                  filter, matches_any(wider) ? fmt::format("try {:?}, or ", wider) : "");
  }
  std::erase_if(cases, [&](const Case& one) {
    return std::ranges::none_of(filters,
                                [&](const std::string& glob) { return one.Matches(glob); });
  });
  return cases;
}

}  // namespace urxe::conform
