#include "emulator/process/persister.h"

#include <future>
#include <vector>

#include <gtest/gtest.h>

namespace urxe::process {
namespace {

TEST(PersisterTest, ReportsEachRangeInTurnFromItsOwnThreadAndSurvivesAnException) {
  const uint64_t word = 0;
  std::vector<memory::Persisted> results;
  std::promise<std::thread::id> finished;
  Persister persister;

  persister.Start(
      {memory::Pin(memory::DmaRange{{reinterpret_cast<uintptr_t>(&word), sizeof(word)}}),
       [&](memory::Persisted result) {
         results.push_back(result);
         throw std::bad_alloc();
       }});
  persister.Start(
      {memory::Pin(memory::DmaRange{{/*start=*/1, /*size=*/1}}), [&](memory::Persisted result) {
         results.push_back(result);
         finished.set_value(std::this_thread::get_id());
       }});

  EXPECT_NE(finished.get_future().get(), std::this_thread::get_id());
  EXPECT_EQ(results, (std::vector{memory::Persisted::kYes, memory::Persisted::kNotMapped}));
}

}  // namespace
}  // namespace urxe::process
