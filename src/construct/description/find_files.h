#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace squall {

/// The files that `names` stand for, sorted, each once. Each is a file, a folder or a shell
/// pattern, from the working folder or else from `base`. One that matches nothing is rejected under
/// `role`.
std::vector<std::filesystem::path> find_files(std::span<const std::string> names,
                                              const std::filesystem::path& base,
                                              const std::string& role);

}  // namespace squall
