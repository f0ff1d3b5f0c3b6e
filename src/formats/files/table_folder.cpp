#include "formats/files/table_folder.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/hash.h"
#include "formats/files/fingerprint.h"
#include "formats/files/moves.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr const char* kWriter = "written_by";

std::string fingerprint_without_writer(Json description) {
  description.erase(kWriter);
  const std::string text = description.dump(-1, ' ', false, Json::error_handler_t::replace);
  return fmt::format("{:016x}", hash_bytes(std::as_bytes(std::span(text))));
}

/// Returns an empty object if there is no description, or it is not a JSON object.
Json read_description(const fs::path& folder) {
  if (!fs::is_regular_file(folder / kDescriptionFile)) return Json::object();
  Json json = Json::parse(std::ifstream(folder / kDescriptionFile), nullptr, false, true);
  return json.is_object() ? json : Json::object();
}

/// The value under `key`, or null.
Json member(const Json& json, const std::string& key) {
  return json.is_object() ? json.value(key, Json()) : Json();
}

/// Each file that the description lists, with the fingerprints that it may have.
Json listed_files(const Json& description) {
  const Json files = member(member(description, kWriter), "files");
  return files.is_object() ? files : Json::object();
}

/// Writes a description to `staged`, and returns the move that puts it in place.
FileMove stage_description(const fs::path& staged, const TableDestination& destination,
                           Json description, const Json& files) {
  const std::string own = fingerprint_without_writer(description);
  description[kWriter] = {{"command", destination.command}, {"description", own}, {"files", files}};
  write_json_file(staged, description);
  return {staged, destination.folder / kDescriptionFile};
}

}  // namespace

void TableDestination::check(const std::vector<std::string>& names) const {
  require_writable_folder(folder, flag);
  const auto require = [&](bool holds, const std::string& name, std::string_view problem) {
    if (holds) return;
    reject("{} {}, so it is left alone. Remove it, or choose another {}.", (folder / name).string(),
           problem, flag);
  };
  const std::string foreign = fmt::format("exists and was not written by '{}'", command);
  constexpr std::string_view kChanged = "has been changed since Squall wrote it";
  const Json description = read_description(folder), writer = member(description, kWriter);
  // An export by the first release lists no files.
  if (writer == "squall" && command == "squall export") return;
  if (fs::exists(folder / kDescriptionFile)) {
    require(member(writer, "command") == command, kDescriptionFile, foreign);
    require(member(writer, "description") == fingerprint_without_writer(description),
            kDescriptionFile, kChanged);
  }
  const Json files = listed_files(description);
  for (const std::string& name : names) {
    bool is_known = !fs::exists(folder / name);
    for (const auto& [file, prints] : files.items()) {
      if (file != name && !file.starts_with(name + "/")) continue;
      is_known = true;
      if (!fs::exists(folder / file)) continue;
      require(std::ranges::count(prints, Json(file_fingerprint(folder / file))) > 0, file,
              kChanged);
    }
    require(is_known, name, foreign);
  }
}

StagedTables::StagedTables(TableDestination destination)
    : destination_(std::move(destination)),
      turn_(destination_.folder),
      staging_(destination_.folder / "tables") {}

fs::path StagedTables::add(const std::string& name) {
  destination_.check({name});
  names_.push_back(name);
  fs::create_directories((staging_.path() / name).parent_path());
  return staging_.path() / name;
}

void StagedTables::publish(Json description) const {
  const fs::path& folder = destination_.folder;
  Json files = listed_files(read_description(folder)), old_or_new = files;
  for (const std::string& name : names_) {
    flush_to_disk(staging_.path() / name);
    files[name] = old_or_new[name] = Json::array({file_fingerprint(staging_.path() / name)});
    if (fs::exists(folder / name)) old_or_new[name].push_back(file_fingerprint(folder / name));
    stop_if_signalled();
  }
  destination_.check(names_);
  const fs::path& staged = staging_.path();
  std::vector moves = {
      stage_description(staged / ".meanwhile", destination_, Json::object(), old_or_new)};
  for (const std::string& name : names_) moves.push_back({staged / name, folder / name});
  moves.push_back(stage_description(staged / ".next", destination_, std::move(description), files));
  move_together(staged, moves);
  stop_if_signalled();
}

}  // namespace squall
