#include "learn/checkpoint/checkpoint_info.h"

#include "base/text.h"
#include "config/job_config.h"
#include "formats/files/earlier_files.h"
#include "graph/fitted_description.h"
#include "learn/checkpoint/migration.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kFormat = "squall-checkpoint";

/// Throws a Json::exception if it is anything but an object.
const Json::object_t& members(const Json& json) { return json.get_ref<const Json::object_t&>(); }

[[noreturn]] void reject_as_newer(const fs::path& file, std::string_view what,
                                  const std::string& name) {
  reject("{} has the {} {}, which this Squall does not know. Upgrade Squall.", file.string(), what,
         quote(name));
}

/// An option that is unknown here may change what the model computes.
void check_options(const Json& options, const fs::path& file) {
  for (const auto& [name, value] : members(options)) {
    if (!describes_model(name)) reject_as_newer(file, "model option", name);
  }
}

/// Checks the record's outline, so that those who read it need not.
Json parse_record(const Json& json, const fs::path& file) {
  Json record;
  for (const char* field : {"model", "graph", "parameters", "rows", "transforms"})
    record[field] = members(json.at(field));
  if (json.contains("joins")) record["joins"] = members(json.at("joins"));
  Json& model = record.at("model");
  if (!model.contains("lm")) model["lm"] = Json::object();
  for (const auto& [name, options] : members(model)) {
    if (name != "decoders" && !find_named(kEncoderParts, name))
      reject_as_newer(file, "model part", name);
  }
  for (const NamedPart& part : kEncoderParts) check_options(model.at(part.name), file);
  for (const auto& [scope, options] : members(model.at("decoders"))) check_options(options, file);
  for (const auto& [name, type] : members(record.at("graph").at("node_types"))) members(type);
  for (const auto& [name, type] : members(record.at("graph").at("relations")))
    type.at("index").get<int>();
  for (const auto& [type, rows] : members(record.at("rows"))) members(rows);
  return record;
}

CheckpointInfo parse(const Json& json, const fs::path& file) {
  CheckpointInfo info;
  info.parts = json.at("parts");
  for (const auto& [name, part] : members(info.parts)) {
    if (part.at("required").get<bool>() && name != kFittedDescriptionPart &&
        name != kLanguageModelsPart)
      reject_as_newer(file, "part", name);
  }
  info.record = parse_record(json, file);
  check_options(json.at("config"), file);
  for (const auto& [name, words] : members(json.at("config")))
    info.config.push_back({name, words.get<Words>(), fmt::format("{}: {}", file.string(), name)});
  info.class_names = json.at("class_names");
  info.run = parse_run(json);
  info.row_files = json.at("row_files");
  info.files = json.value("files", info.files);
  return info;
}

}  // namespace

CheckpointInfo read_checkpoint_info(const fs::path& folder) {
  const fs::path file = folder / kCheckpointInfoFile;
  const Json json = read_json_file(file, "the checkpoint's description");
  check_format(json, kFormat, kCheckpointFormatVersion, file);
  try {
    return parse(json.at("version") == 1 ? migrate_from_format_1(json) : json, file);
  } catch (const Json::exception& error) {
    reject("{} is damaged: {}", file.string(), json_message(error));
  }
}

std::optional<RunState> read_run_state(const fs::path& folder) {
  const fs::path file = folder / kCheckpointInfoFile;
  Json json;
  try {
    json = read_json_file(file, "the checkpoint's description");
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (!json.contains("version") || json.value("format", Json()) != kFormat) return std::nullopt;
  // The checkpoint of a later Squall is not damaged, and must not be trained over.
  check_format(json, kFormat, kCheckpointFormatVersion, file);
  try {
    return parse_run(json.at("version") == 1 ? migrate_from_format_1(json) : json);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool is_checkpoint_file(const std::string& name) {
  return name == kCheckpointInfoFile || name == kDenseFile || name == kFittedDescriptionFile ||
         name_pattern(name, 5) == "rows-#.squall";
}

void write_checkpoint_info(const fs::path& folder, const CheckpointInfo& info) {
  Json json = {{"format", kFormat}, {"version", kCheckpointFormatVersion}};
  json.update(describe_run(info.run));
  json["config"] = Json::object();
  for (const Setting& setting : info.config) json["config"][setting.name] = setting.values;
  json.update(info.record);
  json["class_names"] = info.class_names;
  json["row_files"] = info.row_files;
  json["files"] = info.files;
  json["parts"] = info.parts;
  write_json_file(folder / kCheckpointInfoFile, json);
}

}  // namespace squall
