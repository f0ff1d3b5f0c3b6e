#pragma once

#include <filesystem>
#include <string>

namespace squall {

/// A hash of all that a file holds, by which Squall knows that it is still the one that it wrote.
/// It is empty for anything but a file that can be read.
std::string file_fingerprint(const std::filesystem::path& file);

}  // namespace squall
