// Publishing only renames files, so the folder may be a mount point, and the user's own files in it
// are never touched. Halfway through, the folder holds a part of one model's results, without
// summaries, and its record says that they are not whole. If the job is killed then, its sweeper or
// the next job makes the remaining moves.
#include "engine/output/result_folder.h"

#include <map>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "engine/output/result_record.h"
#include "formats/files/earlier_files.h"
#include "formats/files/files.h"
#include "formats/files/fingerprint.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using enum ResultSort;

/// Within a staging folder, this gets the files that are replaced. Deleting them takes a while.
constexpr const char* kReplacedFolder = "replaced";

std::string name_of(ResultSort sort) { return kSortNames.at(static_cast<size_t>(sort)); }
bool is_summary(ResultSort sort) { return sort >= kEmbeddingSummary; }

std::string table_key(const fs::path& place, ResultSort sort) { return place / name_of(sort); }

}  // namespace

struct ResultFolder::Earlier {
  enum class Fate : uint8_t { kStays, kDeleted, kMovedAside };

  /// Within the folder.
  fs::path file;
  ResultSort sort;
  Fate fate;
  /// The staging folder of the files that replace it, if any do.
  fs::path successor;
};

ResultFolder::ResultFolder(fs::path path, ResultOrigin origin, std::vector<fs::path> usual_places)
    : path_(std::move(path)), origin_(std::move(origin)), usual_places_(std::move(usual_places)) {}

ResultFolder::~ResultFolder() {
  if (staged_.empty() || has_unfinished_moves(record_staging(path_))) return;
  for (const Staged& staged : staged_) discard_staged(staged.folder);
  discard_staged(record_staging(path_));
}

bool ResultFolder::holds_all_nodes(const fs::path& place) const {
  const auto embeds = [](const std::string& name) { return sort_of_file(name) == kEmbeddings; };
  if (std::ranges::none_of(names_in(path_ / place), embeds)) return false;
  const Json facts =
      read_result_record(path_).at("tables").value(table_key(place, kEmbeddings), Json());
  return !facts.contains("all_nodes") || facts.at("all_nodes") != false;
}

fs::path ResultFolder::stage(const fs::path& place, ResultSort sort) {
  const fs::path folder = path_ / place;
  const bool is_apart = fs::exists(folder) && !are_on_one_mount(folder.parent_path(), folder);
  const fs::path beside = is_apart || is_summary(sort) ? folder : folder.parent_path();
  fs::path target = beside / (place.filename().string() + "." + name_of(sort));
  staged_.push_back({place, sort, staging_path(target)});
  leftovers_.emplace_back(staging_path(target));
  return target;
}

fs::path ResultFolder::stage_summary(const fs::path& place, ResultSort sort) {
  for (const Staged& staged : staged_) {
    if (staged.place == place && staged.sort == sort) return staged.folder;
  }
  begin_folder(stage(place, sort));
  return staged_.back().folder;
}

void ResultFolder::note(const fs::path& place, ResultSort sort, const Json& facts) {
  facts_[table_key(place, sort)].update(facts);
}

bool ResultFolder::may_delete(const Json& record) const {
  if (record.value("question", Json("")) != origin_.question) return false;
  if (record.at("from_training") == false || origin_.replaces_training) return true;
  if (!origin_.run.empty() && record.value("run", Json()) == origin_.run) return true;
  return record.at("is_whole") == true && record.at("model") == origin_.model;
}

std::vector<ResultFolder::Earlier> ResultFolder::find_earlier(const Json& record) const {
  const auto prints = record.at("files").get<std::map<std::string, Json>>();
  std::set<fs::path> places(usual_places_.begin(), usual_places_.end());
  for (const Staged& staged : staged_) places.insert(staged.place);
  const bool is_same_model = record.at("is_whole") == true && record.at("model") == origin_.model;
  std::vector<Earlier> all;
  for (const auto& [file, sort, is_neighbours] : find_results(path_, std::move(places))) {
    Earlier& earlier = all.emplace_back(file, sort, Earlier::Fate::kMovedAside);
    bool is_kind_written = false;
    for (const Staged& staged : staged_) {
      if (staged.place == file.parent_path() && staged.sort == sort)
        earlier.successor = staged.folder;
      is_kind_written |= is_of_embeddings(staged.sort) == is_of_embeddings(sort);
    }
    if (!earlier.successor.empty()) {
      if (may_delete(record) && prints.contains(file) &&
          prints.at(file) == file_fingerprint(path_ / file)) {
        earlier.fate = Earlier::Fate::kDeleted;
      }
    } else if (is_neighbours || (is_same_model && (origin_.model.empty() || !is_kind_written))) {
      earlier.fate = Earlier::Fate::kStays;
    }
  }
  // Summaries leave first, so that none lists what has gone.
  std::ranges::stable_partition(all, is_summary, &Earlier::sort);
  return all;
}

Json ResultFolder::describe(const Json& record, const std::vector<Earlier>& earlier) const {
  const auto prints = record.at("files").get<std::map<std::string, Json>>();
  std::map<std::string, Json> files;
  Json tables = facts_;
  for (const Earlier& one : earlier) {
    if (one.fate != Earlier::Fate::kStays || !prints.contains(one.file)) continue;
    files[one.file] = prints.at(one.file);
    const std::string key = table_key(one.file.parent_path(), one.sort);
    if (record.at("tables").contains(key)) tables[key] = record.at("tables").at(key);
  }
  for (const Staged& staged : staged_) {
    for (const std::string& name : names_in(staged.folder))
      files[staged.place / name] = file_fingerprint(staged.folder / name);
  }
  const bool was_trained =
      record.at("model") == origin_.model && record.at("from_training") == true;
  return {{"model", origin_.model},
          {"question", origin_.question},
          {"is_whole", true},
          {"from_training", origin_.is_training || was_trained},
          {"run",
           was_trained && !origin_.is_training ? record.value("run", Json("")) : Json(origin_.run)},
          {"tables", tables},
          {"files", files}};
}

void ResultFolder::check_movable(const std::vector<Earlier>& earlier) const {
  std::set<fs::path> places;
  for (const Staged& staged : staged_) places.insert(staged.place);
  for (const Earlier& one : earlier) {
    if (one.fate != Earlier::Fate::kStays) places.insert(one.file.parent_path());
  }
  for (const fs::path& place : places)
    require_writable_folder(path_ / place, "the folder for results");
}

std::vector<FileMove> ResultFolder::moves_of(const std::vector<Earlier>& earlier,
                                             const fs::path& aside) const {
  std::vector<FileMove> moves;
  for (const auto& [file, sort, fate, successor] : earlier) {
    if (fate == Earlier::Fate::kMovedAside) moves.push_back({path_ / file, aside / file});
    if (fate == Earlier::Fate::kDeleted)
      moves.push_back({path_ / file, successor / kReplacedFolder / file.filename()});
  }
  for (const bool summaries : {false, true}) {
    for (const Staged& staged : staged_) {
      if (is_summary(staged.sort) != summaries) continue;
      for (const std::string& name : names_in(staged.folder))
        moves.push_back({staged.folder / name, path_ / staged.place / name});
    }
  }
  return moves;
}

FileMove ResultFolder::stage_record(const std::string& name, const Json& record) const {
  write_json_file(record_staging(path_) / name, record);
  return {record_staging(path_) / name, path_ / kResultRecordFile};
}

void ResultFolder::remove_emptied_places(const std::vector<Earlier>& earlier) const {
  std::set<fs::path> places;
  for (const Earlier& one : earlier) places.insert(one.file.parent_path());
  for (const Staged& staged : staged_) places.erase(staged.place);
  std::error_code not_empty;
  for (const fs::path& place : places) {
    if (!place.empty() && !fs::is_symlink(path_ / place)) fs::remove(path_ / place, not_empty);
  }
}

void ResultFolder::publish() {
  if (staged_.empty()) return;
  for (const Staged& staged : staged_) {
    if (!fs::is_directory(staged.folder))
      fail("{} was removed while results were written to it", staged.folder.string());
    for (const std::string& name : names_in(staged.folder)) flush_to_disk(staged.folder / name);
    fs::create_directories(path_ / staged.place);
  }
  const Json record = read_result_record(path_);
  const std::vector<Earlier> earlier = find_earlier(record);
  check_movable(earlier);
  const Json next = describe(record, earlier);
  // Lists and scores lie in the folder itself. pandas and Spark read all that is in it as one
  // table, except what starts with an underscore.
  const fs::path aside =
      unused_path(path_ / (origin_.question.empty() ? "earlier-results-" : "_earlier-results-"));
  if (std::ranges::count(earlier, Earlier::Fate::kMovedAside, &Earlier::fate) > 0) {
    log_info("Earlier results go to {}", aside.string());
    fs::create_directories(aside);
    write_json_file(aside / kResultRecordFile, record);
  }
  Json meanwhile = record;
  meanwhile["is_whole"] = false;
  leftovers_.emplace_back(record_staging(path_));
  fs::create_directories(record_staging(path_));
  std::vector<FileMove> moves = moves_of(earlier, aside);
  moves.insert(moves.begin(), stage_record("meanwhile", meanwhile));
  moves.push_back(stage_record("next", next));
  move_together(record_staging(path_), moves);
  remove_emptied_places(earlier);
  fs::remove_all(record_staging(path_));
  for (const Staged& staged : std::exchange(staged_, {})) fs::remove_all(staged.folder);
}

}  // namespace squall
