#include "construct/description/find_files.h"

#include <glob.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

std::string escape_pattern(std::string text) {
  for (const std::string special : {"\\", "*", "?", "["}) {
    text = replace_all(text, special, "\\" + special);
  }
  return text;
}

std::vector<fs::path> matches(const fs::path& folder, const std::string& name) {
  std::vector<fs::path> found;
  std::error_code error;
  if (fs::is_directory(folder / name, error)) {
    for (const auto& entry : fs::directory_iterator(folder / name, error)) {
      // Spark and Hadoop leave markers and checksums beside their tables, under names that start
      // with '.' or '_'. Those are skipped.
      const char first = entry.path().filename().string().front();
      if (entry.is_regular_file() && first != '.' && first != '_') found.push_back(entry.path());
    }
  } else if (fs::exists(folder / name, error)) {
    found.push_back(folder / name);
  } else {
    glob_t paths{};
    if (glob((fs::path(escape_pattern(folder)) / name).c_str(), 0, nullptr, &paths) == 0) {
      found.assign(paths.gl_pathv, paths.gl_pathv + paths.gl_pathc);
    }
    globfree(&paths);
  }
  return found;
}

}  // namespace

std::vector<fs::path> find_files(std::span<const std::string> names, const fs::path& base,
                                 const std::string& role) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const std::string& name : names) {
    std::vector<fs::path> found = matches({}, name);
    if (found.empty()) found = matches(base, name);
    if (found.empty()) {
      if (fs::is_directory(base / name)) reject("{} {} is an empty folder", role, quote(name));
      require_file(base / name, role);
    }
    for (const fs::path& file : found) {
      if (seen.insert(fs::weakly_canonical(file)).second) files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace squall
