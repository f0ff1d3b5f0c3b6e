// Each line of the list has a move's two paths, and a stamp of what each will hold when its turn
// comes. So a move that has been made is known by its source, which is gone or is another file.
#include "formats/files/moves.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "formats/files/claims.h"
#include "formats/files/earlier_files.h"
#include "formats/files/files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

fs::path list_of(const fs::path& staged) { return fs::path(staged).concat(".moves"); }

/// Tells one file from another, and survives a rename. It is empty if there is no such file.
std::string stamp_of(const fs::path& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return "";
  if (S_ISDIR(file.st_mode)) return std::to_string(file.st_ino);
  return fmt::format("{}:{}:{}.{}", file.st_ino, file.st_size, file.st_mtim.tv_sec,
                     file.st_mtim.tv_nsec);
}

std::string list_moves(const fs::path& folder, const std::vector<FileMove>& moves) {
  std::map<fs::path, std::string> stamps;
  std::ostringstream text;
  for (const auto& [from, to] : moves) {
    for (const fs::path& path : {from, to}) {
      stamps.emplace(path, stamp_of(path));
      text << path.lexically_relative(folder) << ' ' << std::quoted(stamps[path]) << ' ';
    }
    text << '\n';
    if (stamps[from].empty()) fail("{} was removed while files were put in place", from.string());
    stamps[to] = std::exchange(stamps[from], "");
  }
  return text.str();
}

fs::path folder_of(const fs::path& path) { return fs::absolute(path).parent_path(); }

/// The sweeper of a killed job and the next job may come at once. The result is empty if the other
/// has made the moves.
Descriptor claim_list(const fs::path& staged) {
  constexpr double kSecondsToWait = 30;
  return claim_existing_file(list_of(staged), "the list of moves", kSecondsToWait);
}

/// Stores a folder's new names before any are given in another, so that a power cut keeps the
/// order.
class MovesInOrder {
 public:
  void make(const fs::path& from, const fs::path& to) {
    if (folder_of(to) != unflushed_) flush();
    move_file(fs::absolute(from), fs::absolute(to));
    unflushed_ = folder_of(to);
  }

  void flush() const {
    if (!unflushed_.empty()) flush_to_disk(unflushed_);
  }

 private:
  fs::path unflushed_;
};

bool stays_within(const fs::path& path) {
  return path.is_relative() && std::ranges::count(path, "..") == 0;
}

}  // namespace

void move_together(const fs::path& staged, const std::vector<FileMove>& moves) {
  const std::string list = list_moves(staged.parent_path(), moves);
  std::set<fs::path> sources;
  for (const auto& [from, to] : moves) {
    sources.insert(folder_of(from));
    // A full disk must be met while nothing has changed.
    fs::create_directories(folder_of(to));
  }
  std::ranges::for_each(sources, flush_to_disk);
  replace_file(list_of(staged), list);
  const Descriptor claim = claim_list(staged);
  if (!claim) return;
  MovesInOrder mover;
  for (const auto& [from, to] : moves) mover.make(from, to);
  mover.flush();
  fs::remove(list_of(staged));
}

bool has_unfinished_moves(const fs::path& staged) {
  std::error_code error;
  return fs::exists(list_of(staged), error);
}

void finish_moves(const fs::path& staged) {
  if (!has_unfinished_moves(staged)) return;
  const Descriptor claim = claim_list(staged);
  if (!claim) return;
  const fs::path folder = staged.parent_path();
  std::ifstream list(list_of(staged));
  MovesInOrder mover;
  fs::path from, to;
  for (std::string moved, replaced;
       list >> from >> std::quoted(moved) >> to >> std::quoted(replaced);) {
    if (!stays_within(from) || !stays_within(to) || stamp_of(folder / from) != moved) continue;
    if (const std::string found = stamp_of(folder / to); !found.empty() && found != replaced) {
      const fs::path kept = unused_path((folder / to).concat(".kept-"));
      mover.make(folder / to, kept);
      log_warning("{} was in the way of a killed job's file, and is now {}", (folder / to).string(),
                  kept.string());
    }
    mover.make(folder / from, folder / to);
  }
  if (!list.eof()) fail("cannot read {}, a killed job's list of moves", list_of(staged).string());
  mover.flush();
  fs::remove(list_of(staged));
}

void discard_staged(const fs::path& staged) {
  std::error_code ignored;
  if (!has_unfinished_moves(staged)) fs::remove_all(staged, ignored);
}

}  // namespace squall
