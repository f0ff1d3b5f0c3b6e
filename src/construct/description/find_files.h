#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace squall {

struct FoundFile {
  std::filesystem::path path;
  /// As in `TableFile`: the folders below what was named, and the KEY=VALUE that the name ends in.
  std::filesystem::path table_folders;
};

/// Returns the files that `names` stand for, in the order of the names and without repeats. A name
/// is a file, a folder or a shell pattern, in the working folder or in `base`. Its own files are
/// sorted, with part-2 before part-10. A name that matches nothing is rejected, with `role` saying
/// what it was for.
std::vector<FoundFile> find_files(std::span<const std::string> names,
                                  const std::filesystem::path& base, const std::string& role);

}  // namespace squall
