#include "formats/files/earlier_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "formats/files/files.h"
#include "formats/files/leftovers.h"
#include "formats/files/moves.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// Links or copies `from` to `to`, so that a staged folder keeps what the one it replaces has.
void carry_over(const fs::path& from, const fs::path& to) {
  constexpr auto kAll = fs::copy_options::recursive | fs::copy_options::copy_symlinks;
  std::error_code error;
  if (!fs::is_symlink(from)) fs::create_hard_link(from, to, error);
  if (fs::is_symlink(from) || error) fs::copy(from, to, kAll);
}

/// The `target` is never absent meanwhile, so nobody concludes that nothing has been saved.
void replace_file_by_file(const fs::path& staged, const fs::path& target,
                          std::vector<std::string> written,
                          const std::function<bool(const std::string&)>& is_own) {
  std::vector<FileMove> moves;
  for (const std::string& name : names_in(target)) {
    if (is_own(name) && (!fs::exists(staged / name) || fs::is_directory(target / name)))
      moves.push_back({target / name, staged / ".replaced" / name});
  }
  // A description comes after the files that it vouches for.
  std::ranges::stable_partition(written,
                                [](const std::string& name) { return !name.ends_with(".json"); });
  for (const std::string& name : written) moves.push_back({staged / name, target / name});
  move_together(staged, moves);
}

}  // namespace

std::string name_pattern(std::string_view name, size_t digits) {
  std::string pattern;
  if (name.find('#') != std::string_view::npos) return pattern;
  while (!name.empty()) {
    const size_t run = std::min(name.find_first_not_of("0123456789"), name.size());
    const size_t taken = std::max<size_t>(run, 1);
    pattern += run >= digits ? "#" : name.substr(0, taken);
    name.remove_prefix(taken);
  }
  return pattern;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

fs::path unused_path(const fs::path& prefix, const std::string& suffix) {
  for (int64_t number = 1;; ++number) {
    fs::path path = prefix.string() + std::to_string(number) + suffix;
    if (!fs::exists(fs::symlink_status(path))) return path;
  }
}

bool are_on_one_mount(const fs::path& one, const fs::path& other) {
  struct stat first{}, second{};
  if (stat(one.c_str(), &first) != 0 || stat(other.c_str(), &second) != 0 ||
      first.st_dev != second.st_dev) {
    return false;
  }
  // A bind mount keeps its disk's number. Linux compares the mounts before it looks for the file.
  std::error_code error;
  fs::rename(one / ".squall-no-such-file", other / ".squall-no-such-file", error);
  return error != std::errc::cross_device_link;
}

void move_file(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  if (fs::is_symlink(from)) {
    // A relative link must still lead where it did.
    const fs::path back = fs::relative(from.parent_path(), to.parent_path());
    fs::remove(to);
    fs::create_symlink(back / fs::read_symlink(from), to);
    fs::remove(from);
    return;
  }
  if (are_on_one_mount(from.parent_path(), to.parent_path())) return fs::rename(from, to);
  const StagingFolder staging(to);
  const Leftover leftover(staging.path());
  const fs::path copy = staging.path() / to.filename();
  fs::copy_file(from, copy);
  fs::last_write_time(copy, fs::last_write_time(from));
  flush_to_disk(copy);
  fs::rename(copy, to);
  flush_to_disk(to.parent_path());
  fs::remove(from);
}

void publish_beside_others(const fs::path& staged, const fs::path& target,
                           const std::function<bool(const std::string&)>& is_own) {
  if (!fs::is_directory(target)) return publish_folder(staged, target);
  const std::vector<std::string> written = names_in(staged);
  for (const std::string& name : names_in(target)) {
    if (!is_own(name)) carry_over(target / name, staged / name);
  }
  flush_folder(staged);
  // NFS cannot swap two folders.
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0)
    replace_file_by_file(staged, target, written, is_own);
  flush_to_disk(fs::absolute(target).parent_path());
  fs::remove_all(staged);
}

}  // namespace squall
