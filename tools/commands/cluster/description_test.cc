#include "tools/commands/cluster/description.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace urxe::cluster {
namespace {

using testing::StartsWith;

// The host's keys begin on line 3.
std::string WhyRefused(const std::string& host) {
  const auto groups = ParseDescription("version = 1\n[[host]]\n" + host, "f", {});
  return groups ? "" : groups.error().cause;
}

TEST(DescriptionTest, NamesTheLineAndTheCause) {
  EXPECT_EQ(WhyRefused("count = 2"), "");
  EXPECT_EQ(WhyRefused("count = 0"), "f:3: count takes an integer from 1 to 64");
  EXPECT_EQ(WhyRefused("count = \"2\""), "f:3: count takes an integer from 1 to 64");
  EXPECT_EQ(WhyRefused("count = 64\n[[host]]"), "f:4: a cluster has at most 64 hosts");
  EXPECT_THAT(WhyRefused("name = \"../x\""), StartsWith("f:3: a host's name has"));
  EXPECT_THAT(WhyRefused("\nprofile = \"conectx-5\""), StartsWith("f:4: there is no profile"));
  EXPECT_EQ(WhyRefused("nics = []"), "f:2: the host has no NIC");
  EXPECT_THAT(WhyRefused("nics = [\"a\"]"), StartsWith("f:3: nics takes a list of"));
  EXPECT_EQ(WhyRefused("nics = [\n{},\n{socket = 1}]"), "f:5: socket takes an integer from 0 to 0");
  EXPECT_THAT(WhyRefused("nics = [{name = \"a\"},\n{name = \"a\"}]"),
              StartsWith("f:4: two devices are named a"));
  EXPECT_THAT(WhyRefused("gpus = [{swich = 0}]"), testing::EndsWith("the nearest is switch"));
  EXPECT_THAT(WhyRefused("nics = ["), StartsWith("f:3: not TOML"));
}

TEST(DescriptionTest, TakesAFileAsWindowsSavesIt) {
  const auto groups =
      ParseDescription("\xef\xbb\xbfversion = 1\r\n[[host]]\r\nnics = 3\r\n", "f", {});
  EXPECT_EQ(groups.value().at(0).machine.devices.at(2).name, "urxe2");
}

TEST(DescriptionTest, OptionsApplyToEveryNic) {
  const auto nic = [](const launch::RunOptions& options) {
    return LoadDescription("gpu", options).value().at(0).machine.devices.at(7).profile;
  };
  EXPECT_TRUE(nic({}).IsInfiniBand());
  EXPECT_FALSE(nic({.profile = "connectx-6"}).IsInfiniBand());
  EXPECT_TRUE(nic({}).Has(Capability::kDmaBuf));
  EXPECT_FALSE(nic({.without = {"dmabuf"}}).Has(Capability::kDmaBuf));
}

}  // namespace
}  // namespace urxe::cluster
