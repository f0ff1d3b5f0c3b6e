#include "formats/files/leftovers.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <list>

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

TEST(Leftovers, OnlyAFolderWhoseMovesCannotBeFinishedIsSpared) {
  const fs::path root = fs::path(testing::TempDir()) / ("spared" + std::to_string(getpid()));
  const std::vector paths = {root / "out/staged", root / "out/tables", root / "outer/scratch"};
  const LeftoverList list;
  std::list<Leftover> leftovers(paths.begin(), paths.end());
  for (const fs::path& path : paths) fs::create_directories(path);
  std::ofstream(root / "out/staged.moves") << "damaged";
  list.sweep();
  EXPECT_TRUE(fs::exists(paths[0]) && fs::exists(paths[1]));
  EXPECT_TRUE(fs::is_empty(root / "outer"));
  fs::remove_all(root);
}

}  // namespace
}  // namespace squall
