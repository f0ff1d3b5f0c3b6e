#include "formats/files/earlier_files.h"

#include <sys/stat.h>

#include <algorithm>

#include "formats/files/files.h"
#include "formats/files/leftovers.h"

namespace squall {
namespace fs = std::filesystem;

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
  for (const std::string& name : names_in(target)) {
    if (!is_own(name)) carry_over(target / name, staged / name);
  }
  publish_folder(staged, target);
}

}  // namespace squall
