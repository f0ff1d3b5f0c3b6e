#include "formats/files/leftovers.h"

#include <gtest/gtest.h>
#include <unistd.h>

namespace squall {
namespace {
namespace fs = std::filesystem;

TEST(Leftovers, OnlyWhatIsStillListedIsSwept) {
  const fs::path root = fs::path(testing::TempDir()) / ("leftovers" + std::to_string(getpid()));
  fs::create_directories(root / "scratch" / "inner");
  fs::create_directories(root / "finished");
  const LeftoverList list;
  const Leftover scratch(root / "scratch");
  {
    const Leftover finished(root / "finished");
  }
  list.sweep();
  const std::vector<fs::path> left(fs::directory_iterator(root), fs::directory_iterator{});
  EXPECT_EQ(left, std::vector{root / "finished"});
  fs::remove_all(root);
}

}  // namespace
}  // namespace squall
