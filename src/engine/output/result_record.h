// The hidden record in a folder of results, which lists the files that Squall wrote there.
// docs/formats.md gives its fields. A `place` is a folder within it, such as a node type's.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "engine/output/result_names.h"
#include "formats/files/json.h"

namespace squall {

inline constexpr const char* kResultRecordFile = ".squall-results.json";

/// Where the next record is staged. The moves that publish results are listed beside that folder.
std::filesystem::path record_staging(const std::filesystem::path& folder);

/// Puts in place the results that a killed job had begun to publish, and removes what else it had
/// staged. The caller must have claimed the folder.
void recover_result_folder(const std::filesystem::path& folder);

/// A record that is missing or damaged vouches for no file, so nothing is deleted.
Json read_result_record(const std::filesystem::path& folder);

struct FoundResult {
  /// Within the folder.
  std::filesystem::path file;
  ResultSort sort;
  /// Whether it is listed by another folder of results, which lies around or within this one.
  bool is_neighbours = false;
};

/// Whatever is named like a result, in the `places` and in those that the record names.
std::vector<FoundResult> find_results(const std::filesystem::path& folder,
                                      std::set<std::filesystem::path> places);

/// Moves every folder of results that lies in `from`, as far as its record lists it, to the same
/// place in `to`.
void move_results(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace squall
