// Turns the names in a description into files. Arrow lists each folder. What is decided here is
// which of its entries belong to the table, and in what order.
#include "construct/description/find_files.h"

#include <arrow/filesystem/localfs.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/text.h"
#include "construct/description/delta_log.h"
#include "construct/description/live_files.h"
#include "formats/files/files.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/table_file.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using Paths = std::vector<fs::path>;

/// A link to a folder above it would lead on for ever.
constexpr int kDeepestFolders = 32;

/// Whether the name is that of an editor's copy of a file, or of a note that goes with one.
bool is_side_file(std::string_view name) {
  return std::ranges::any_of(
      std::array{"~", ".bak", ".orig", ".crc", ".md5", ".sha256", ":Zone.Identifier"},
      [&](const char* ending) { return name.ends_with(ending); });
}

/// Whether the name is that of a marker, a checksum or a lock that programs leave beside tables.
bool is_marker(const std::string& name) {
  if (name.starts_with('_')) return !is_partition(name);
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with("_$folder$") ||
         name == "Thumbs.db" || name == "desktop.ini";
}

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

/// The names in a folder, with numbers in them sorted by value.
std::vector<std::string> names_by_number(const fs::path& folder) {
  arrow::fs::FileSelector selector;
  selector.base_dir = fs::absolute(folder / ".");
  std::vector<std::string> names;
  for (const auto& entry :
       check_read(arrow::fs::LocalFileSystem().GetFileInfo(selector), selector.base_dir)) {
    names.push_back(entry.base_name());
  }
  // Arrow passes over a link whose file is gone, and its rows would be missed.
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(selector.base_dir, error)) {
    if (entry.is_symlink(error) && !entry.exists(error)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return names;
}

void require_depth(const fs::path& folder, int depth) {
  if (depth <= kDeepestFolders) return;
  reject("{} is more than {} folders deep. Does a link lead in a circle?", folder.string(),
         kDeepestFolders);
}

/// Rejects a file such as a.csv.gz, a.csv.old or "a copy.csv" beside a.csv. `names` are the
/// folder's.
void require_no_copy(const fs::path& file, const std::set<std::string>& names) {
  const std::string name = file.filename();
  for (const std::string& original :
       {file.stem().string(), replace_all(name, " - Copy", ""), replace_all(name, " copy", "")}) {
    if (original == name || !names.contains(original) || !format_by_extension(original)) continue;
    reject("{} may be a copy of {}. Remove one, or name the files with a list or a pattern.",
           file.string(), quote(original));
  }
}

/// Adds the files in a folder and below it.
void add_folder(const fs::path& folder, int depth, Paths& found) {
  require_depth(folder, depth);
  bool has_files = false;
  fs::path other_folder;
  const std::vector<std::string> names = names_by_number(folder);
  const std::set<std::string> name_set(names.begin(), names.end());
  for (const std::string& name : names) {
    if (is_marker(name) || (is_side_file(name) && !is_partition(name))) continue;
    const size_t before = found.size();
    if (is_folder(folder / name)) {
      add_folder(folder / name, depth + 1, found);
      if (found.size() > before && !is_partition(name)) other_folder = folder / name;
    } else {
      require_no_copy(folder / name, name_set);
      found.push_back(folder / name);
      has_files = true;
    }
  }
  // Arrow would read such a folder and Spark would not, and it may well hold old copies.
  if (has_files && !other_folder.empty() && !is_present(folder / kDeltaLog)) {
    reject("{} has files, and more in {}. Name {} to read them all, or a pattern such as {}.",
           folder.string(), other_folder.string(), quote((folder / "**").string()),
           quote((folder / "*.*").string()));
  }
}

/// Adds what the `parts` of a pattern match below `start`. A part ** stands for any folders.
void add_matches(const fs::path& start, std::span<const std::string> parts, int depth,
                 Paths& found) {
  if (parts.empty()) {
    return is_folder(start) ? add_folder(start, 0, found) : found.push_back(start);
  }
  require_depth(start, depth);
  const std::string& part = parts.front();
  if (is_present(start / part)) return add_matches(start / part, parts.subspan(1), depth, found);
  if (!is_folder(start / ".") || part.find_first_of("*?[\\") == std::string::npos) return;
  const bool is_any_depth = part == "**";
  if (is_any_depth && parts.size() > 1) add_matches(start, parts.subspan(1), depth, found);
  for (const std::string& name : names_by_number(start)) {
    const bool is_table = name.starts_with('_') && format_by_extension(name).has_value();
    if (is_marker(name) && !is_table && name.front() != part.front()) continue;
    if (is_side_file(name) && !is_side_file(part) && !is_partition(name)) continue;
    if (fnmatch(part.c_str(), name.c_str(), 0) != 0) continue;
    const bool descends = is_any_depth && is_folder(start / name);
    add_matches(start / name, descends ? parts : parts.subspan(1), depth + (descends ? 1 : 0),
                found);
  }
}

/// The folder that a name starts with, short of any pattern and of the KEY=VALUE that it ends in.
fs::path table_root(const fs::path& start, std::span<const std::string> parts) {
  size_t fixed = 0;
  for (fs::path path = start; fixed < parts.size() && is_folder(path /= parts[fixed]);) ++fixed;
  while (fixed > 0 && is_partition(parts[fixed - 1])) --fixed;
  fs::path root = start;
  for (const std::string& part : parts.first(fixed)) root /= part;
  return root;
}

std::vector<FoundFile> matches(const fs::path& start, const fs::path& name) {
  std::vector<std::string> parts;
  for (const fs::path& part : name) {
    if (!part.empty()) parts.push_back(part);
  }
  Paths found;
  if (is_present(start / name) && !is_folder(start / name)) {
    found = {start / name};
  } else if (!parts.empty()) {
    add_matches(start, parts, 0, found);
    keep_live_files(found);
  }
  const fs::path root = table_root(start, parts);
  std::vector<FoundFile> files;
  for (const fs::path& file : found) {
    files.push_back({file, file.lexically_relative(root).parent_path()});
  }
  return files;
}

/// What a name stands for in the working folder or in `base`. It must not be two different things.
std::vector<FoundFile> find_name(const std::string& name, const fs::path& base,
                                 const std::string& role) {
  std::vector<FoundFile> here = matches({}, name);
  std::error_code error;
  if (fs::path(name).is_absolute() || fs::equivalent(base / ".", ".", error)) return here;
  std::vector<FoundFile> beside = matches(base, name);
  if (here.empty()) return beside;
  const auto is_same = [&](const auto& a, const auto& b) {
    return fs::equivalent(a.path, b.path, error);
  };
  if (beside.empty() || std::ranges::equal(here, beside, is_same)) return here;
  reject(
      "{} {} may be {} in the working folder, or {} beside the description. Give a full path, or "
      "run from the description's folder.",
      role, quote(name), fs::absolute(here.front().path).string(), beside.front().path.string());
}

}  // namespace

std::vector<FoundFile> find_files(std::span<const std::string> names, const fs::path& base,
                                  const std::string& role) {
  std::vector<FoundFile> files;
  std::set<fs::path> seen;
  for (const std::string& name : names) {
    std::vector<FoundFile> found = find_name(name, base, role);
    // A description that was written on Windows has backslashes between folders.
    if (found.empty()) found = find_name(replace_all(name, "\\", "/"), base, role);
    if (found.empty()) {
      if (is_folder(name) || is_folder(base / name)) {
        reject("{} {} is an empty folder, or none of its files was committed", role, quote(name));
      }
      require_file(base / name, role);
    }
    for (const auto& [file, table_folders] : found) {
      if (std::error_code error; !fs::is_regular_file(file, error)) {
        reject("{} {} is {}", role, quote(file.string()),
               fs::exists(file, error) ? "a pipe or a device, and a table is read several times"
                                       : "a link to a file that is missing");
      }
      if (seen.insert(fs::weakly_canonical(file)).second) files.push_back({file, table_folders});
    }
  }
  return files;
}

}  // namespace squall
