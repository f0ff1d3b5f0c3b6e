// Some writers leave files in a table's folder that are not part of it, and say which are in a log:
// Delta in _delta_log, Spark's streaming in _spark_metadata, and Databricks in _committed_ files.
#include "construct/description/live_files.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "construct/description/delta_log.h"
#include "formats/files/earlier_files.h"
#include "formats/files/json.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using NameSet = std::set<std::string>;

constexpr const char* kStreamLog = "_spark_metadata";

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

/// The folder of the Delta table that holds `folder`, if any.
std::optional<fs::path> delta_table_above(const fs::path& folder) {
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (is_there(above / kDeltaLog)) return above;
    const auto is_snapshot = [](const std::string& name) {
      return name.ends_with(".metadata.json");
    };
    const bool is_iceberg =
        is_there(above / "data") && std::ranges::any_of(names_in(above / "metadata"), is_snapshot);
    if (is_iceberg || is_there(above / ".hoodie")) {
      reject("{} is {} table, which keeps replaced rows. Save its rows as plain Parquet.",
             above.string(), is_iceberg ? "an Iceberg" : "a Hudi");
    }
  }
  return std::nullopt;
}

/// Each batch's log has a line for its version, and then a line of JSON for each file. The paths
/// are those of where the table was written, but every file has a name of its own.
NameSet streamed_names(const fs::path& table) {
  NameSet live, deleted;
  for (const std::string& name : names_in(table / kStreamLog)) {
    if (!parse_integer(replace_all(name, ".compact", ""))) continue;
    const fs::path log = table / kStreamLog / name;
    std::ifstream stream(log);
    std::string line;
    if (!std::getline(stream, line) || trim(line) != "v1") {
      reject("{} is damaged, or is no log of a stream of Spark's", log.string());
    }
    while (std::getline(stream, line)) {
      const Json entry = parse_json(line, "the log " + log.string());
      const fs::path file = arrow::util::UriUnescape(entry.at("path").get<std::string>());
      (entry.value("action", "add") == "add" ? live : deleted).insert(file.filename());
    }
  }
  std::erase_if(live, [&](const std::string& name) { return deleted.contains(name); });
  return live;
}

/// A job of Databricks' writes _started_ID, then files with -tid-ID- in their names, and at last
/// _committed_ID, which lists the files that it has added and those that they replace.
class Commits {
 public:
  explicit Commits(const fs::path& folder) {
    for (const std::string& name : names_in(folder)) {
      const std::string job = name.substr(name.rfind('_') + 1);
      if (name.starts_with("_started_")) jobs_.insert(job);
      if (!name.starts_with("_committed_")) continue;
      jobs_.insert(job);
      const Json commit = read_json_file(folder / name, "the log");
      added_.merge(commit.value("added", NameSet()));
      removed_.merge(commit.value("removed", NameSet()));
    }
  }

  bool is_live(const std::string& name) const {
    constexpr std::string_view kMark = "-tid-";
    if (removed_.contains(name)) return false;
    if (added_.contains(name) || name.find(kMark) == std::string::npos) return true;
    // The markers of old jobs are cleared away, and their files stay.
    const size_t start = name.find(kMark) + kMark.size();
    return !jobs_.contains(name.substr(start, name.find('-', start) - start));
  }

 private:
  NameSet jobs_, added_, removed_;
};

class TableLogs {
 public:
  bool is_live(const fs::path& file) {
    const Folder& folder = folder_of(file);
    const std::string name = file.filename();
    if (folder.delta) {
      if (file.extension() != ".parquet") return true;
      if (!live_.contains(*folder.delta)) live_[*folder.delta] = live_delta_files(*folder.delta);
      return live_[*folder.delta].contains(file.lexically_relative(*folder.delta));
    }
    if (!folder.stream || !name.starts_with("part-")) return folder.commits.is_live(name);
    if (!live_.contains(*folder.stream)) live_[*folder.stream] = streamed_names(*folder.stream);
    return live_[*folder.stream].contains(name);
  }

 private:
  struct Folder {
    /// The table that the folder is part of, by the kind of its log.
    std::optional<fs::path> delta, stream;
    Commits commits;
  };

  const Folder& folder_of(const fs::path& file) {
    const fs::path folder = file.parent_path();
    if (folders_.contains(folder)) return folders_.at(folder);
    fs::path table = folder;
    while (is_partition(table) && !is_there(table / kStreamLog)) table = table.parent_path();
    if (is_there(table / "_temporary") && !is_there(table / "_SUCCESS")) {
      reject("{} has _temporary and no _SUCCESS, so the job that writes it has not finished",
             table.string());
    }
    const auto stream = is_there(table / kStreamLog) ? std::optional(table) : std::nullopt;
    return folders_.emplace(folder, Folder{delta_table_above(folder), stream, Commits(folder)})
        .first->second;
  }

  std::map<fs::path, Folder> folders_;
  /// By the folder of the table.
  std::map<fs::path, NameSet> live_;
};

}  // namespace

bool is_partition(const fs::path& folder) {
  return folder.filename().string().find('=') != std::string::npos;
}

void keep_live_files(std::vector<fs::path>& files) {
  TableLogs logs;
  std::erase_if(files, [&](const fs::path& file) {
    try {
      return !logs.is_live(fs::absolute(file).lexically_normal());
    } catch (const Json::exception& error) {
      reject("the log of the table that holds {} is damaged: {}", file.string(),
             json_message(error));
    }
  });
}

}  // namespace squall
