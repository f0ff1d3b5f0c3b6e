#include "train/checkpoint_info.h"

#include "base/encoding.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kFormat = "squall-checkpoint";
constexpr std::string_view kBestFile = "best_checkpoint.txt";

Json to_json(const Scores& scores) {
  Json json = Json::object();
  for (const auto& [name, value] : scores) json[name] = value;
  return json;
}

Scores to_scores(const Json& json) {
  Scores scores;
  for (const auto& item : json.items()) scores.push_back({item.key(), item.value()});
  return scores;
}

Json describe_model(const Schema& schema, const ModelSpec& spec) {
  Json json = {{"relations", names_of(schema.relations)},
               {"rows", Json::object()},
               {"transforms", Json::object()}};
  for (const ParameterSpec& parameter : parameter_specs(schema, spec)) {
    json["parameters"][parameter.name] = parameter.shape;
  }
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    for (const int index : spec.features[t]) {
      const ColumnInfo& column = type.columns[index];
      json["transforms"][type.name + ":" + column.name] =
          column.transform.empty() ? Json() : Json::parse(column.transform);
    }
    if (spec.row_widths[t] == 0) continue;
    json["rows"][type.name] = {{"count", type.count()}, {"ids_hash", type.ids_hash}};
  }
  return json;
}

void compare_models(const Json& stored, const Json& wanted, const std::string& folder) {
  if (stored.at("relations") != wanted.at("relations")) {
    reject("the checkpoint {} was trained on the relations {}, and this graph has {}", folder,
           stored.at("relations").dump(), wanted.at("relations").dump());
  }
  for (const auto& item : wanted.at("transforms").items()) {
    if (stored.at("transforms").value(item.key(), item.value()) == item.value()) continue;
    reject(
        "the feature {} was transformed otherwise for the checkpoint {}, so its numbers would mean "
        "something else. Construct this graph from the data_transform_new.json of the graph that "
        "was trained on, or copy the transform from {} in the checkpoint.",
        quote(item.key()), folder, kCheckpointInfoFile);
  }
  Json either = stored.at("parameters");
  either.update(wanted.at("parameters"));
  for (const auto& item : either.items()) {
    const auto shape_in = [&](const Json& model) {
      const Json& parameters = model.at("parameters");
      return parameters.contains(item.key()) ? parameters.at(item.key()).dump() : "absent";
    };
    if (shape_in(stored) == shape_in(wanted)) continue;
    reject(
        "the checkpoint {} holds another model: {} is {} there, and {} with this config. Use "
        "the model options that it was trained with.",
        folder, quote(item.key()), shape_in(stored), shape_in(wanted));
  }
  for (const auto& item : wanted.at("rows").items()) {
    if (stored.at("rows").at(item.key()) == item.value()) continue;
    reject(
        "the checkpoint {} has learnable rows for other {} nodes than this graph's. Construct "
        "the graph from the same ids in the same order.",
        folder, quote(item.key()));
  }
}

}  // namespace

fs::path dense_file(const fs::path& folder) { return folder / "dense.squall"; }

fs::path rows_file(const fs::path& folder, int index) {
  return folder / fmt::format("rows-{:05}.squall", index);
}

void write_checkpoint_info(const fs::path& folder, const Schema& schema, const ModelSpec& spec,
                           const RunState& state, int row_files) {
  Json json = {{"format", kFormat},
               {"version", kCheckpointFormatVersion},
               {"epoch", state.epoch},
               {"step", state.step},
               {"row_files", row_files}};
  const Json best = {{"checkpoint", state.best_checkpoint},
                     {"epoch", state.best.epoch},
                     {"step", state.best.step},
                     {"val", to_json(state.best.validation)},
                     {"test", to_json(state.best.test)}};
  json["run"] = {{"seed", state.seed},
                 {"global_batch_size", state.global_batch_size},
                 {"token", state.token},
                 {"generation", state.generation},
                 {"best", best}};
  if (!state.class_names.empty()) json["class_names"] = state.class_names;
  json.update(describe_model(schema, spec));
  write_json_file(folder / kCheckpointInfoFile, json);
}

std::optional<RunState> read_run_state(const fs::path& folder) {
  const fs::path file = folder / kCheckpointInfoFile;
  if (!fs::exists(file)) return std::nullopt;
  const Json json = read_json_file(file, "the checkpoint's description");
  check_format(json, kFormat, kCheckpointFormatVersion, file);
  if (!json.contains("run")) return std::nullopt;
  try {
    const Json &run = json.at("run"), &best = run.at("best");
    return RunState{
        json.at("epoch"),
        json.at("step"),
        run.at("seed"),
        run.at("global_batch_size"),
        run.at("token"),
        run.at("generation"),
        {best.at("epoch"), best.at("step"), to_scores(best.at("val")), to_scores(best.at("test"))},
        best.at("checkpoint"),
        json.value("class_names", std::vector<std::string>())};
  } catch (const Json::exception& error) {
    reject("{} is damaged: {}", file.string(), json_message(error));
  }
}

fs::path newest_checkpoint(const fs::path& folder, const std::string& token) {
  std::tuple<int64_t, int64_t, fs::path> newest;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with("epoch-") || !entry.is_directory()) continue;
    const std::optional<RunState> state = read_run_state(entry.path());
    if (state && (token.empty() || state->token == token))
      newest = std::max(newest, {state->generation, state->step, entry.path()});
  }
  return std::get<fs::path>(newest);
}

void mark_best_checkpoint(const fs::path& folder) {
  replace_file(folder.parent_path() / kBestFile, folder.filename().string() + "\n");
}

fs::path find_checkpoint(const fs::path& path) {
  if (fs::exists(path / kCheckpointInfoFile)) return path;
  if (fs::exists(path / kBestFile)) {
    return path / trim(read_text_file(path / kBestFile, "the name of the best checkpoint"));
  }
  if (fs::exists(path / "model.bin")) {
    reject("restore_model_path {} is GraphStorm's checkpoint, which is not supported yet",
           quote(path.string()));
  }
  std::vector<std::string> found;
  std::error_code error;
  for (const fs::path& folder : {path, fs::absolute(path).parent_path()}) {
    for (const auto& entry : fs::directory_iterator(folder, error)) {
      if (fs::exists(entry.path() / kCheckpointInfoFile, error)) found.push_back(entry.path());
    }
  }
  reject("restore_model_path {} {}. {}", quote(path.string()),
         fs::exists(path) ? "holds no checkpoint" : "does not exist",
         found.empty()
             ? "Give the save_model_path of a training run, or a folder in it such as epoch-0."
             : offer_names(fs::absolute(path).string(), found));
}

int check_checkpoint(const fs::path& folder, const Schema& schema, const ModelSpec& spec) {
  const fs::path file = folder / kCheckpointInfoFile;
  const Json stored = read_json_file(file, "the checkpoint's description");
  check_format(stored, kFormat, kCheckpointFormatVersion, file);
  try {
    compare_models(stored, describe_model(schema, spec), folder.string());
    const int row_files = stored.at("row_files");
    require_file(dense_file(folder), "the checkpoint file");
    for (int i = 0; i < row_files; ++i) require_file(rows_file(folder, i), "the checkpoint file");
    return row_files;
  } catch (const Json::exception& error) {
    reject("{} is damaged: {}", file.string(), json_message(error));
  }
}

}  // namespace squall
