// A folder of tables with the graph.json that describes them. Under "written_by", that file lists
// what Squall wrote. A file is replaced only if it is listed there and has not been changed since.
#pragma once

#include <string>
#include <vector>

#include "formats/files/folder_turn.h"
#include "formats/files/json.h"

namespace squall {

inline constexpr const char* kDescriptionFile = "graph.json";

struct TableDestination {
  std::filesystem::path folder;
  /// The command that writes. It does not replace another command's tables.
  std::string command;
  /// What the user calls the folder, for error messages.
  std::string flag;

  /// Rejects a folder that cannot be written, or in which the description, or a file or folder
  /// among `names`, may not be replaced.
  void check(const std::vector<std::string>& names) const;
};

/// Files that are being written. The destructor removes them, unless they have been published.
class StagedTables {
 public:
  explicit StagedTables(TableDestination destination);

  /// Returns where to write the file that is to become `name` in the folder.
  std::filesystem::path add(const std::string& name);

  /// Puts the files in place. Meanwhile the description names no tables, so that old and new ones
  /// are never read together.
  void publish(Json description) const;

 private:
  TableDestination destination_;
  FolderTurn turn_;
  StagingFolder staging_;
  Leftover leftover_{staging_.path()};
  std::vector<std::string> names_;
};

}  // namespace squall
