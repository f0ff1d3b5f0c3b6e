#include "engine/output/result_record.h"

#include "base/error.h"
#include "formats/files/earlier_files.h"
#include "formats/files/moves.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// A task's folder, and a type's within it.
constexpr int kDeepestPlace = 2;

std::vector<fs::path> listed_files(const fs::path& folder) {
  const Json record = read_result_record(folder);
  std::vector<fs::path> files;
  for (const auto& item : record.at("files").items()) {
    const fs::path file = item.key();
    if (file.is_relative() && std::ranges::count(file, "..") == 0) files.push_back(file);
  }
  return files;
}

/// The names in a `place` of the `folder` that the records of other folders list.
std::set<std::string> neighbours_files(const fs::path& folder, const fs::path& place) {
  std::set<std::string> names;
  std::error_code error;
  const fs::path real = fs::canonical(folder / place, error);
  fs::path other = real;
  for (int depth = 0; !real.empty() && depth <= kDeepestPlace;
       ++depth, other = other.parent_path()) {
    if (!fs::exists(other / kResultRecordFile, error) || fs::equivalent(other, folder, error))
      continue;
    for (const fs::path& file : listed_files(other)) {
      if ((other / file).parent_path() == real) names.insert(file.filename());
    }
  }
  return names;
}

}  // namespace

fs::path record_staging(const fs::path& folder) { return folder / ".record.partial"; }

void recover_result_folder(const fs::path& folder) {
  // A folder of results around this one may have staged its files here.
  for (fs::path around :
       {fs::absolute(folder / "").lexically_normal(), fs::canonical(folder) / ""}) {
    for (int depth = 0; depth <= kDeepestPlace; ++depth) {
      around = around.parent_path();
      finish_moves(record_staging(around));
    }
  }
  fs::remove_all(record_staging(folder));
  for (const std::string& name : names_in(folder)) {
    const auto ends_it = [&](const char* sort) {
      return name.ends_with(fmt::format(".{}.partial", sort));
    };
    if (name.starts_with('.') && std::ranges::any_of(kSortNames, ends_it))
      fs::remove_all(folder / name);
  }
}

Json read_result_record(const fs::path& folder) {
  Json blank = {{"model", ""},
                {"is_whole", true},
                {"from_training", false},
                {"tables", Json::object()},
                {"files", Json::object()}};
  Json record;
  try {
    record = read_json_file(folder / kResultRecordFile, "the record of results");
  } catch (const InputError&) {
    return blank;
  }
  for (const auto& field : blank.items()) {
    if (!record.contains(field.key()) || record.at(field.key()).type() != field.value().type())
      return blank;
  }
  return record;
}

std::vector<FoundResult> find_results(const fs::path& folder, std::set<fs::path> places) {
  for (const fs::path& file : listed_files(folder)) places.insert(file.parent_path());
  std::vector<FoundResult> found;
  for (const fs::path& place : places) {
    const std::set<std::string> neighbours = neighbours_files(folder, place);
    for (const std::string& name : names_in(folder / place)) {
      if (const std::optional<ResultSort> sort = sort_of_file(name))
        found.push_back({place / name, *sort, neighbours.contains(name)});
    }
  }
  return found;
}

void move_results(const fs::path& from, const fs::path& to) {
  if (!fs::is_directory(fs::symlink_status(from))) return;
  if (has_unfinished_moves(record_staging(from))) recover_result_folder(from);
  for (const std::string& name : names_in(from)) move_results(from / name, to / name);
  std::error_code error;
  if (!fs::exists(from / kResultRecordFile, error)) return;
  std::vector<fs::path> files = listed_files(from);
  // The record goes last, so that a move that was killed can be completed.
  files.emplace_back(kResultRecordFile);
  for (const fs::path& file : files) {
    if (!fs::exists(from / file)) continue;
    move_file(from / file, to / file);
    const fs::path emptied = (from / file).parent_path();
    if (!fs::is_symlink(emptied)) fs::remove(emptied, error);
  }
}

}  // namespace squall
