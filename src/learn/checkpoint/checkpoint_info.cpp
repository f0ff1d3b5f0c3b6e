#include "learn/checkpoint/checkpoint_info.h"

#include <cmath>

#include "formats/files/encoding.h"
#include "formats/files/files.h"
#include "formats/files/json.h"
#include "base/text.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"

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
  for (const auto& item : json.items())
    scores.push_back(
        {item.key(), item.value().is_null() ? std::nan("") : item.value().get<double>()});
  return scores;
}

/// What decides the model's function and does not show in the parameters' shapes, by scope.
Json describe_forms(const ModelSpec& spec) {
  constexpr std::array kDecoders = {
      "linear",      "DenseBiDecoder", "MLPDecoder", "MLPEFeatEdgeDecoder", "reconstruction",
      "dot_product", "distmult",       "rotate",     "transe_l1",           "transe_l2"};
  Json json = {{"input/input_activate", spec.input_relu},
               {"layer/model_encoder_type", kEncoderNames.at(static_cast<size_t>(spec.encoder))},
               {"layer/use_residual", spec.residual}};
  if (spec.has_edge_features())
    json["layer/edge_feat_mp_op"] = kEdgeOpNames.at(static_cast<size_t>(spec.edge_op));
  for (const HeadSpec& head : spec.heads)
    json[head.scope() + "type"] = kDecoders.at(static_cast<size_t>(head.decoder));
  return json;
}

Json describe_model(const Schema& schema, const ModelSpec& spec) {
  Json json = {{"relations", names_of(schema.relations)},
               {"forms", describe_forms(spec)},
               {"parameters", Json::object()},
               {"rows", Json::object()},
               {"transforms", Json::object()}};
  for (const ParameterSpec& parameter : parameter_specs(schema, spec)) {
    json["parameters"][parameter.name] = parameter.shape;
  }
  const auto add_transforms = [&](const ItemType& type, const std::vector<int>& columns) {
    for (const int index : columns) {
      const ColumnInfo& column = type.columns[index];
      json["transforms"][type.name + ":" + column.name] =
          column.transform.empty() ? Json() : Json::parse(column.transform);
    }
  };
  for (int r = 0; r < schema.num_relations(); ++r)
    add_transforms(schema.relations[r], spec.edge_features[r]);
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    add_transforms(type, spec.features[t]);
    if (spec.row_widths[t] == 0) continue;
    json["rows"][type.name] = {{"count", type.count()}, {"ids_hash", type.ids_hash}};
  }
  return json;
}

void compare_inputs(const Json& stored, const Json& wanted, const std::string& folder,
                    const ModelParts& parts) {
  for (const auto& item : wanted.at("transforms").items()) {
    if (!has_part(parts, ModelPart::kNodeInput) ||
        stored.at("transforms").value(item.key(), item.value()) == item.value())
      continue;
    reject(
        "the feature {} was transformed otherwise for the checkpoint {}, so its numbers would mean "
        "something else. Construct this graph from the data_transform_new.json of the graph that "
        "was trained on, or copy the transform from {} in the checkpoint.",
        quote(item.key()), folder, kCheckpointInfoFile);
  }
  for (const auto& item : wanted.at("rows").items()) {
    if (!has_part(parts, ModelPart::kRows) ||
        stored.at("rows").value(item.key(), Json()) == item.value())
      continue;
    reject(
        "the checkpoint {} has learnable rows for other {} nodes than this graph's. Construct "
        "the graph from the same ids in the same order.",
        folder, quote(item.key()));
  }
}

void compare_models(const Json& stored, const Json& wanted, const std::string& folder,
                    const ModelParts& parts) {
  const auto differ = [&](const std::string& name, const Json& there, const Json& here) {
    if (there == here || !has_part(parts, part_of(name))) return;
    const auto show = [](const Json& json) { return json.is_null() ? "absent" : json.dump(); };
    reject(
        "the checkpoint {} holds another model: {} is {} there, and {} with this config. Use the "
        "model options that it was "
        "trained with, or leave that part out of restore_model_layers.",
        folder, quote(name), show(there), show(here));
  };
  const bool by_relation = has_part(parts, ModelPart::kGnn) || has_part(parts, ModelPart::kDecoder);
  if (by_relation && stored.at("relations") != wanted.at("relations")) {
    reject("the checkpoint {} was trained on the relations {}, and this graph has {}", folder,
           stored.at("relations").dump(), wanted.at("relations").dump());
  }
  for (const Json* either : {&stored, &wanted}) {
    for (const auto& item : either->at("parameters").items()) {
      differ(item.key(), stored.at("parameters").value(item.key(), Json()),
             wanted.at("parameters").value(item.key(), Json()));
    }
  }
  const Json forms = stored.value("forms", Json::object());
  for (const auto& item : wanted.at("forms").items())
    differ(item.key(), forms.value(item.key(), item.value()), item.value());
  compare_inputs(stored, wanted, folder, parts);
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
  json["run"] = {{"seed", state.seed},   {"global_batch_size", state.global_batch_size},
                 {"token", state.token}, {"generation", state.generation},
                 {"best", best},         {"merits", state.merits},
                 {"kept", Json::array()}};
  for (const auto& [name, merit] : state.kept)
    json["run"]["kept"].push_back(Json::array({name, merit}));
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
        json.value("class_names", ClassNames()),
        run.value("merits", std::vector<double>()),
        run.value("kept", decltype(RunState::kept)())};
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
  const auto is_checkpoint = [](const fs::path& folder) {
    std::error_code unreadable;
    return fs::exists(folder / kCheckpointInfoFile, unreadable) || is_graphstorm_checkpoint(folder);
  };
  if (is_checkpoint(path)) return path;
  if (fs::exists(path / kBestFile)) {
    return path / trim(read_text_file(path / kBestFile, "the name of the best checkpoint"));
  }
  std::vector<std::string> found;
  std::error_code error;
  for (const fs::path& folder : {path, fs::absolute(path).parent_path()}) {
    for (const auto& entry : fs::directory_iterator(folder, error)) {
      if (is_checkpoint(entry.path())) found.push_back(entry.path());
    }
  }
  reject("restore_model_path {} {}. {}", quote(path.string()),
         fs::exists(path) ? "holds no checkpoint" : "does not exist",
         found.empty()
             ? "Give the save_model_path of a training run, or a folder in it such as epoch-0."
             : offer_names(fs::absolute(path).string(), found));
}

int check_checkpoint(const fs::path& folder, const Schema& schema, const ModelSpec& spec,
                     const ModelParts& parts) {
  const fs::path file = folder / kCheckpointInfoFile;
  const Json stored = read_json_file(file, "the checkpoint's description");
  check_format(stored, kFormat, kCheckpointFormatVersion, file);
  try {
    compare_models(stored, describe_model(schema, spec), folder.string(), parts);
    const int row_files = stored.at("row_files");
    require_file(dense_file(folder), "the checkpoint file");
    for (int i = 0; i < row_files; ++i) require_file(rows_file(folder, i), "the checkpoint file");
    return row_files;
  } catch (const Json::exception& error) {
    reject("{} is damaged: {}", file.string(), json_message(error));
  }
}

}  // namespace squall
