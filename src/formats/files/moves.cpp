// Each line of the list has a move's two paths, and a stamp of what each held before the first
// move. From that follows what they hold after any number of moves, and so how far a killed process
// came. If no number fits, somebody has changed the files, and nothing is guessed.
#include "formats/files/moves.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "formats/files/claims.h"
#include "formats/files/earlier_files.h"
#include "formats/files/files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using Stamps = std::map<fs::path, std::string>;

fs::path list_of(const fs::path& staged) { return fs::path(staged).concat(kMovesExtension); }
fs::path folder_of(const fs::path& path) { return fs::absolute(path).parent_path(); }

/// It is empty if there is no such file. It survives a move to another disk, and `cp -a`.
std::string stamp_of(const fs::path& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return "";
  if (S_ISLNK(file.st_mode)) return "link";
  if (S_ISDIR(file.st_mode))
    return fmt::format("folder of {}.{:09}", file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  return fmt::format("{} bytes of {}", file.st_size, file.st_mtim.tv_sec);
}

struct MoveList {
  std::vector<FileMove> moves;
  Stamps at_start;
};

std::string spell(const fs::path& folder, const std::vector<FileMove>& moves) {
  std::ostringstream text;
  for (const auto& [from, to] : moves) {
    text << from.lexically_relative(folder) << ' ' << std::quoted(stamp_of(from)) << ' '
         << to.lexically_relative(folder) << ' ' << std::quoted(stamp_of(to)) << '\n';
  }
  return text.str();
}

[[noreturn]] void refuse(const fs::path& list, const std::string& cause) {
  reject(
      "a job was killed while it put files in place in {}, and that cannot be finished, because "
      "{}. Nothing has been deleted. Save what you need from the hidden folders there, and then "
      "remove {}.",
      folder_of(list).string(), cause, list.string());
}

MoveList read_list(const fs::path& file) {
  const auto resolve = [&](const fs::path& path) {
    if (path.is_absolute() || std::ranges::count(path, "..") > 0)
      refuse(file, "its list of moves is damaged");
    return file.parent_path() / path;
  };
  MoveList list;
  std::ifstream text(file);
  fs::path from, to;
  for (std::string moved, replaced; !(text >> std::ws).eof();) {
    if (!(text >> from >> std::quoted(moved) >> to >> std::quoted(replaced)))
      refuse(file, "its list of moves cannot be read");
    list.moves.push_back({resolve(from), resolve(to)});
    list.at_start.insert({{resolve(from), moved}, {resolve(to), replaced}});
  }
  return list;
}

size_t count_made(const MoveList& list, const fs::path& file) {
  Stamps expected = list.at_start, found;
  std::set<fs::path> differing;
  const auto compare = [&](const fs::path& path) {
    differing.erase(path);
    if (found.at(path) != expected.at(path)) differing.insert(path);
  };
  for (const auto& [path, stamp] : expected) {
    found[path] = stamp_of(path);
    compare(path);
  }
  std::pair<size_t, fs::path> nearest(SIZE_MAX, {});
  size_t made = 0;
  for (; !differing.empty(); ++made) {
    nearest = std::min(nearest, {differing.size(), *differing.begin()});
    if (made == list.moves.size())
      refuse(file, nearest.second.string() + " is not as the job left it");
    const auto& [from, to] = list.moves[made];
    // A move to another disk is a copy and then a removal.
    if (differing.size() == 1 && differing.contains(to) && found.at(to) == expected.at(from)) break;
    expected.at(to) = std::exchange(expected.at(from), "");
    compare(from);
    compare(to);
  }
  return made;
}

/// The sweeper of a killed job and the next job may come at once. The result is empty if the other
/// has made the moves.
Descriptor claim_list(const fs::path& list) {
  constexpr double kSecondsToWait = 30;
  return claim_existing_file(list, "the list of moves", kSecondsToWait);
}

/// A folder's new names are stored before any are given in another, so a power cut keeps the order.
void make_moves(std::span<const FileMove> moves, const fs::path& list) {
  try {
    for (size_t i = 0; i < moves.size(); ++i) {
      move_file(fs::absolute(moves[i].from), fs::absolute(moves[i].to));
      const fs::path folder = folder_of(moves[i].to);
      if (i + 1 == moves.size() || folder_of(moves[i + 1].to) != folder) flush_to_disk(folder);
    }
  } catch (const fs::filesystem_error& error) {
    fail(
        "cannot move {}: {}. Once that is mended, the next job that writes to {} goes on from "
        "here.",
        error.path1().string(), error.code().message(), folder_of(list).string());
  }
  fs::remove(list);
}

}  // namespace

void move_together(const fs::path& staged, const std::vector<FileMove>& moves) {
  std::set<fs::path> sources, destinations;
  for (const auto& [from, to] : moves) {
    sources.insert(folder_of(from));
    destinations.insert(folder_of(to));
  }
  std::ranges::for_each(sources, flush_to_disk);
  // If the disk has no room for these, it is better to fail before the first move.
  for (const fs::path& folder : destinations) fs::create_directories(folder);
  const fs::path list = list_of(staged);
  replace_file(list, spell(staged.parent_path(), moves));
  if (const Descriptor claim = claim_list(list)) return make_moves(moves, list);
  if (!fs::exists(moves.back().to))
    fail("{} was removed while files were put in place there", folder_of(list).string());
}

bool has_unfinished_moves(const fs::path& staged) {
  std::error_code error;
  return fs::exists(list_of(staged), error);
}

void finish_moves(const fs::path& staged) {
  const fs::path file = list_of(staged);
  const Descriptor claim = has_unfinished_moves(staged) ? claim_list(file) : Descriptor();
  if (!claim) return;
  const MoveList list = read_list(file);
  make_moves(std::span(list.moves).subspan(count_made(list, file)), file);
}

void discard_staged(const fs::path& staged) {
  std::error_code ignored;
  if (!has_unfinished_moves(staged)) fs::remove_all(staged, ignored);
}

}  // namespace squall
