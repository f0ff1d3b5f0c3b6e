// Publishing that takes several renames. They are listed on disk before the first is made, so that
// another process can make the rest if this one dies. The list lies beside a `staged` folder, which
// must not be removed while it has one.
#pragma once

#include <filesystem>
#include <vector>

namespace squall {

/// The list has the staged folder's name, with this added.
inline constexpr const char* kMovesExtension = ".moves";

/// Both paths lie within the staged folder's parent.
struct FileMove {
  std::filesystem::path from, to;
};

/// Makes the moves in their order. What they move must have been flushed to disk.
void move_together(const std::filesystem::path& staged, const std::vector<FileMove>& moves);

bool has_unfinished_moves(const std::filesystem::path& staged);

/// Makes the moves that are left, if any are. If one of their files has changed meanwhile, it
/// makes none, and rejects the folder.
void finish_moves(const std::filesystem::path& staged);

/// Removes a staged folder, unless its files have yet to be moved.
void discard_staged(const std::filesystem::path& staged);

}  // namespace squall
