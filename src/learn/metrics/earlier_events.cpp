#include "learn/metrics/earlier_events.h"

#include <fstream>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/files/earlier_files.h"
#include "formats/files/files.h"
#include "formats/files/json.h"
#include "formats/files/mapping.h"
#include "formats/files/streams.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// In a folder for TensorBoard, this has the id of the run whose events lie there.
constexpr const char* kBoardsRunFile = ".squall-run";

bool has_lines(const fs::path& path) {
  return !is_stream(path) && fs::is_regular_file(path) && !fs::is_empty(path);
}

std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

bool is_of_run(const fs::path& path, const std::string& run) {
  const Json start = Json::parse(first_line(path), nullptr, false);
  return start.is_object() && start.value("run", Json("")) == run;
}

fs::path earlier_prefix(const fs::path& file) {
  return fs::path(file).replace_extension().concat(".earlier-");
}

/// The file that the run's lines were last moved to, or an empty path.
fs::path find_earlier_events(const fs::path& file, const std::string& run) {
  const fs::path prefix = earlier_prefix(file);
  fs::path found;
  for (const std::string& name : names_in(file.parent_path())) {
    const fs::path other = file.parent_path() / name;
    if (name.starts_with(prefix.filename().string()) && has_lines(other) && is_of_run(other, run) &&
        (found.empty() || fs::file_size(other) > fs::file_size(found))) {
      found = other;
    }
  }
  return found;
}

}  // namespace

void check_metrics_file(const fs::path& path) {
  if (!has_lines(path)) return;
  // A job that was killed may have written only a part of this, and an editor may have added to it.
  constexpr std::string_view kStart = R"({"event":)", kByteOrderMark = "\xef\xbb\xbf";
  std::string start(kByteOrderMark.size() + kStart.size(), 0);
  std::ifstream stream(path);
  if (!stream) reject("cannot read metrics_file {}: {}", quote(path.string()), system_message());
  start.resize(stream.read(start.data(), std::ssize(start)).gcount());
  if (start.starts_with(kByteOrderMark)) start.erase(0, kByteOrderMark.size());
  if (start.starts_with(kStart) || kStart.starts_with(trim(start))) return;
  reject("metrics_file {} holds something other than a job's metrics. Name a new file.",
         quote(path.string()));
}

/// The file is copied, not renamed, because it may be a link, and this job's claim is on it.
void keep_earlier_events(const fs::path& path) {
  const fs::path file = fs::canonical(path);
  const fs::path aside = unused_path(earlier_prefix(file), file.extension());
  std::error_code error;
  if (!fs::copy_file(file, aside, error)) {
    reject("metrics_file {} is not empty, and cannot be kept as {}: {}. Name a new file.",
           quote(path.string()), aside.string(), error.message());
  }
  flush_to_disk(aside);
  log_info("What {} held is now in {}", path.string(), aside.string());
}

void take_up_events(const fs::path& path, const std::string& run) {
  if (is_stream(path) || !fs::exists(path) || is_of_run(path, run)) return;
  if (has_lines(path)) keep_earlier_events(path);
  OutputFile file(path);
  const fs::path earlier = run.empty() ? fs::path() : find_earlier_events(fs::canonical(path), run);
  if (!earlier.empty()) file.write(Mapping::of_file(earlier).bytes());
}

void take_over_board(const fs::path& folder, const std::string& run) {
  if (folder.empty() || first_line(folder / kBoardsRunFile) == run) return;
  fs::create_directories(folder);
  const fs::path aside = unused_path(folder / "earlier-events-");
  for (const std::string& name : names_in(folder)) {
    if (name_pattern(name, 1) != "events.out.tfevents.#.#.squall.#") continue;
    // Jobs may share the folder, so another may be moving the same file.
    std::error_code ignored;
    fs::create_directory(aside, ignored);
    fs::rename(folder / name, aside / name, ignored);
  }
  OutputFile(folder / kBoardsRunFile).write(run);
}

}  // namespace squall
