#include <algorithm>
#include <cstring>
#include <random>
#include <set>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/commands/crashtest/plan.h"

namespace urxe::crashtest {
namespace {

using testing::Contains;
using testing::UnorderedElementsAre;
using Images = std::set<std::string>;

constexpr uint64_t kInode = 7;

// A journal of a file of dots.
class ModelTest : public testing::Test {
 protected:
  void Put(wire::Operation operation, uint64_t offset, const std::string& bytes, uint32_t qpn = 1,
           bool continues = false) {
    Append({.kind = Kind::kStore,
            .operation = operation,
            .continues = static_cast<uint8_t>(continues),
            .qpn = qpn,
            .inode = kInode,
            .offset = offset,
            .size = bytes.size()});
    journal_ += bytes + file_.substr(offset, bytes.size());
    file_.replace(offset, bytes.size(), bytes);
  }
  void Write(uint64_t offset, const std::string& bytes, uint32_t qpn = 1) {
    Put(wire::Operation::kWrite, offset, bytes, qpn);
  }
  void StartFlush(uint64_t offset, uint64_t size, Kind kind = Kind::kPersistentFlush) {
    Append({.kind = kind, .qpn = 1, .inode = kInode, .offset = offset, .size = size});
  }
  void EndFlush() { Append({.kind = Kind::kPersisted, .qpn = 1}); }
  void Flush(uint64_t offset, uint64_t size) {
    StartFlush(offset, size);
    EndFlush();
  }
  void Append(const journal::JournalEntry& entry) {
    journal_.append(reinterpret_cast<const char*>(&entry), sizeof(entry));
  }

  Result<History> Read(uint64_t inode = kInode) const {
    return History::Read(std::as_bytes(std::span(journal_)), inode, file_.size());
  }

  Images ImagesOf(size_t most = 100'000, uint64_t seed = 1) const {
    const History history = Read().value();
    const auto apply = [](std::string& image, const Patch& patch) {
      std::memcpy(&image[patch.offset], patch.bytes.data(), patch.bytes.size());
    };
    Images images;
    std::string persistent(file_.size(), '.');
    Replay replay(history);
    for (const Recipe& recipe : Plan::For(history, most, seed).recipes) {
      while (replay.Position() < recipe.position) {
        for (const Piece& piece : replay.Step())
          apply(persistent, history.stores[piece.store].patch.Part(piece.range));
      }
      std::string image = persistent;
      for (const Patch& patch : Survivors(CutBy(recipe, replay), replay)) apply(image, patch);
      images.insert(image);
    }
    return images;
  }

  std::string file_ = "..";
  std::string journal_;
};

TEST_F(ModelTest, WritesSurviveInAnyOrder) {
  Write(0, "a");
  Write(1, "b");
  EXPECT_THAT(ImagesOf(), UnorderedElementsAre("..", "a.", ".b", "ab"));
}

TEST_F(ModelTest, PersistentFlushOrdersThem) {
  Write(0, "a");
  Flush(0, 1);
  Write(1, "b");
  EXPECT_THAT(ImagesOf(), UnorderedElementsAre("..", "a.", "ab"));
}

TEST_F(ModelTest, VisibilityFlushAndFailedFlushPersistNothing) {
  Write(0, "a");
  StartFlush(0, 1, Kind::kVisibilityFlush);
  StartFlush(0, 1);
  Flush(1, 1);
  Write(1, "b");
  EXPECT_THAT(ImagesOf(), Contains(".b"));
}

TEST_F(ModelTest, FlushCoversNoWriteThatCameWhileItWasAtWork) {
  StartFlush(0, 2);
  Write(0, "a", 2);
  EndFlush();
  Write(1, "b");
  EXPECT_THAT(ImagesOf(), Contains(".b"));
}

TEST_F(ModelTest, FlushCompletesAlsoIfItsQpReadsMeanwhile) {
  Write(0, "a");
  StartFlush(0, 1);
  Put(wire::Operation::kRead, 1, ".");
  EndFlush();
  Write(1, "b");
  EXPECT_THAT(ImagesOf(), UnorderedElementsAre("..", "a.", "ab"));
}

TEST_F(ModelTest, FlushThatIsTooShortLeavesTheRestAtRisk) {
  file_ = "......";
  Write(0, "abcdef");
  Flush(2, 2);
  EXPECT_THAT(ImagesOf(), Contains("..cd.."));
}

TEST_F(ModelTest, WriteTearsAtEitherEndAndInTheMiddle) {
  file_ = "...";
  Put(wire::Operation::kWrite, 0, "ab");
  Put(wire::Operation::kWrite, 2, "c", 1, /*continues=*/true);
  ASSERT_EQ(Read()->operations.size(), 1);
  Images all;
  for (uint64_t seed = 0; seed < 50; ++seed) all.merge(ImagesOf(100, seed));
  EXPECT_THAT(all, UnorderedElementsAre("...", "a..", "ab.", "..c", ".bc", "a.c", "abc"));
}

TEST_F(ModelTest, AtomicWriteIsWholeOrAbsentEvenIfHalfIsFlushed) {
  file_ = "........";
  Put(wire::Operation::kAtomicWrite, 0, "aaaaaaaa");
  Flush(0, 4);
  Put(wire::Operation::kAtomicWrite, 0, "bbbbbbbb");
  Flush(6, 1);
  EXPECT_THAT(ImagesOf(), UnorderedElementsAre("........", "aaaaaaaa", "bbbbbbbb"));
}

// Against every subset of the unflushed writes, at every moment.
TEST_F(ModelTest, ImagesOfRandomHistoriesAreExactlyThePossibleOnes) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random(seed);
    file_ = "....";
    journal_.clear();
    Images now{file_};
    Images ever = now;
    for (char value = 'a'; value < 'k'; ++value) {
      const size_t at = random() % file_.size();
      if (random() % 3 == 0) {
        const size_t size = 1 + random() % (file_.size() - at);
        Flush(at, size);
        std::erase_if(now, [&](const std::string& image) {
          return image.substr(at, size) != file_.substr(at, size);
        });
        continue;
      }
      Write(at, {value});
      for (std::string image : Images(now)) now.insert(image.replace(at, 1, 1, value));
      ever.insert(now.begin(), now.end());
    }
    ASSERT_EQ(ImagesOf(), ever) << "seed " << seed;
  }
}

TEST_F(ModelTest, SmallSampleFindsTheOneCommitThatLacksItsFlush) {
  constexpr uint64_t kRecords = 2000;
  constexpr uint64_t kCareless = 1234;
  file_.assign(8 + 8 * kRecords, '.');
  for (uint64_t i = 1; i <= kRecords; ++i) {
    Write(8 * i, "recorded");
    if (i != kCareless) Flush(8 * i, 8);
    Put(wire::Operation::kAtomicWrite, 0, fmt::format("{:8}", i));
    Flush(0, file_.size());
  }
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const Images images = ImagesOf(10, seed);
    EXPECT_LE(images.size(), 10);
    EXPECT_TRUE(std::ranges::any_of(images, [](const std::string& image) {
      return image.starts_with("    1234") && image[8 * kCareless] == '.';
    }));
  }
  EXPECT_EQ(ImagesOf(50, 1), ImagesOf(50, 1));
  EXPECT_NE(ImagesOf(50, 1), ImagesOf(50, 2));
}

TEST_F(ModelTest, CutsThatCannotBeCountedAreSampled) {
  for (int i = 0; i < 5000; ++i) Write(0, "ab");
  const Plan plan = Plan::For(Read().value(), 100, 1);
  EXPECT_TRUE(plan.IsSample());
  EXPECT_EQ(plan.recipes.size(), 100);
}

TEST_F(ModelTest, JournalThatIsCutOffEndsEarlyAndOneThatIsGarbledIsRefused) {
  Write(0, "a");
  Write(1, "b");
  journal_.pop_back();
  EXPECT_EQ(Read()->stores.size(), 1);
  Write(1, "c");
  EXPECT_FALSE(Read());
}

TEST_F(ModelTest, StoresToAnEarlierFileAreLeftOut) {
  Write(0, "ab");
  EXPECT_FALSE(Read()->lost_stores);
  EXPECT_TRUE(Read(kInode + 1)->stores.empty());
  file_.pop_back();
  EXPECT_TRUE(Read()->lost_stores);
  EXPECT_THAT(ImagesOf(), UnorderedElementsAre(".", "a"));
}

}  // namespace
}  // namespace urxe::crashtest
