#include "learn/infer/results.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "engine/fetch/directory.h"
#include "engine/output/result_files.h"
#include "formats/files/json.h"
#include "graph/type_file_name.h"
#include "learn/checkpoint/stored_settings.h"
#include "learn/infer/predicted_items.h"
#include "learn/infer/predictor.h"
#include "learn/infer/result_plan.h"
#include "learn/metrics/label_tally.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

Json describe_format(const LoadedModel& model) {
  return {{"format", model.config.do_nid_remap ? table_extension(model.config) : "pytorch"},
          {"world_size", model.group.size()}};
}

ResultRows own_ids(const Graph& graph, int type, std::span<const GlobalId> nodes) {
  ResultRows rows{{graph.raw_ids(type, nodes)}, {{}}};
  for (const GlobalId node : nodes) rows.originals[0].push_back(graph.original_id(type, node));
  return rows;
}

/// Collective.
ResultRows ids_of_ends(const LoadedModel& model, const OwnExamples& own) {
  const std::vector<RawIds> raw = find_raw_ids(model.graph, model.group, own.nodes);
  const auto originals = find_original_ids(model.graph, model.group, own.nodes);
  ResultRows rows;
  const auto add = [&](int type, std::span<const LocalId> places) {
    rows.ids.push_back(raw[type].select(places));
    Buffer<OriginalId>& numbers = rows.originals.emplace_back();
    for (const LocalId place : places) numbers.push_back(originals[type][place]);
  };
  add(own.examples.source_type, own.examples.sources);
  add(own.examples.dest_type, own.examples.dests);
  rows.table_rows = own.table_rows;
  return rows;
}

/// By relation. A checkpoint that does not say what it was trained on is taken at its word.
std::vector<bool> trained_rows(const LoadedModel& model, const TaskPlan& task) {
  const bool is_restored = !model.config.restore_model_path.empty() &&
                           has_part(model.plan.restoring.parts, ModelPart::kDecoder);
  const Words earlier = trained_links(model.trained_before);
  std::vector<bool> trained;
  for (const Relation& relation : model.graph.schema().relations) {
    trained.push_back(is_restored && (model.trained_before.is_null() ||
                                      std::ranges::count(earlier, relation.name) > 0));
  }
  if (!model.plan.changes_weights()) return trained;
  for (const int r : task.train_relations) trained[r] = true;
  return trained;
}

void write_relation_rows(LoadedModel& model, const TaskPlan& task, ResultFolder& folder) {
  const bool is_trained =
      model.plan.changes_weights() || has_part(model.plan.restoring.parts, ModelPart::kDecoder);
  if (!model.leads() || !task.decoder.has_relation_rows() || !is_trained) return;
  const auto& relations = model.graph.schema().relations;
  const std::span<const float> all =
      model.dense.slice(model.dense.values, task.decoder.scope() + "relations");
  const size_t width = all.size() / relations.size();
  // GraphStorm's file has a place for every relation, where an untrained one gets zeros.
  std::vector<float> values(all.size()), listed;
  Texts names;
  Json numbers = Json::object();
  const std::vector<bool> trained = trained_rows(model, task);
  for (size_t r = 0; r < relations.size(); ++r) {
    if (!trained[r]) continue;
    numbers[python_name(relations[r])] = r;
    names.push_back(relations[r].name);
    std::ranges::copy(all.subspan(r * width, width), &values[r * width]);
    std::ranges::copy(all.subspan(r * width, width), std::back_inserter(listed));
  }
  const Vectors rows{listed, static_cast<int64_t>(width)};
  const fs::path staged = folder.stage_summary(task_place(task), ResultSort::kEmbeddingSummary);
  TableWriter writer(staged / ("rel_emb." + table_extension(model.config)),
                     table_format(model.config), TableWriter::Formulas::kEscaped);
  writer.write({{"emb", rows}, {"relation", &names}});
  writer.finish();
  TorchWriter torch_writer(staged / "rel_emb.pt", rows.width);
  torch_writer.append(std::as_bytes(std::span(values)));
  torch_writer.finish();
  write_json_file(staged / "relation2id_map.json", numbers);
}

void describe_embeddings(const LoadedModel& model, const std::vector<bool>& types,
                         ResultFolder& folder, const fs::path& place) {
  if (!model.leads()) return;
  Json info = describe_format(model);
  for (size_t type = 0; type < types.size(); ++type) {
    if (!types[type]) continue;
    const std::string& name = model.graph.schema().node_types[type].name;
    if (const std::optional<int> depth = model.depths[type]) {
      info["emb_name"].push_back(name);
      info["emb_dim"][name] = model.plan.model.width_after(*depth);
    } else if (place.empty()) {
      log_info("note: {} gets no embeddings, since training never reaches that type", quote(name));
    }
  }
  write_json_file(folder.stage_summary(place, ResultSort::kEmbeddingSummary) / "emb_info.json",
                  info);
}

void write_whole_type(LoadedModel& model, const Embedder& embedder, int type, ResultFolder& folder,
                      const fs::path& place) {
  const int64_t batch = std::min(model.config.eval_batch_size, model.memory.most_items);
  ResultFiles files(ResultKind::kEmbeddings, folder,
                    place / type_file_name(model.graph.schema().node_types[type].name),
                    model.config, model.group);
  const ItemSet items = ItemSet::all_nodes(model.graph, type);
  for (int64_t first = 0; first < items.count(); first += batch) {
    NodeSet nodes = model.graph.no_nodes();
    nodes[type] = owned_nodes(model.graph, type, items.range(first, first + batch));
    ResultRows rows = own_ids(model.graph, type, nodes[type]);
    rows.vectors = embedder.embed(nodes)[type];
    files.add(rows);
  }
  files.finish();
}

void write_whole_types(LoadedModel& model, Embedders& embedders, const View& view,
                       const std::vector<bool>& types, ResultFolder& folder,
                       const fs::path& place) {
  for (const DepthGroup& group : group_by_depth(model.depths, view, types)) {
    const Embedder& embedder = embedders.get(group.view, group.types, true);
    for (int type = 0; type < std::ssize(types); ++type) {
      if (group.types[type]) write_whole_type(model, embedder, type, folder, place);
    }
  }
  describe_embeddings(model, types, folder, place);
}

/// Focal loss predicts one probability, that of class 1. Alone, it could be taken for that of a
/// class that is named or was chosen, so then the other class's is written too.
Matrix with_both_classes(LoadedModel& model, const TaskPlan& task, const Matrix& predictions) {
  if (task.decoder.loss.kind != LossSpec::Kind::kFocal ||
      (model.class_names[task.decoder.scope()].empty() && task.config.positive_class.empty())) {
    return predictions;
  }
  const Matrix both = Matrix::allocate(predictions.rows, 2);
  for (int64_t i = 0; i < both.rows; ++i) {
    both.row(i)[1] = *predictions.row(i);
    both.row(i)[0] = 1 - *predictions.row(i);
  }
  return both;
}

/// With a folder for `embeddings`, the predicted nodes' embeddings are written too.
void write_predictions(LoadedModel& model, const TaskPlan& task, Embedders& embedders,
                       ResultFolder& folder, ResultFolder* embeddings) {
  const Graph& graph = model.graph;
  const TaskConfig& config = task.config;
  const ItemType& type = task.target_type(graph.schema());
  const PredictedItems items(model, task);
  const Embedder& embedder = embedders.get(task.view, task.types_read(graph.schema()),
                                           task.predicts_by_layers(graph.schema(), items.count()));
  ResultFiles files(config.on_nodes() ? ResultKind::kNodePredictions : ResultKind::kEdgePredictions,
                    folder, prediction_place(task, graph.schema()), model.config, model.group);
  std::optional<ResultFiles> embedding_files;
  if (embeddings != nullptr) {
    const fs::path place = type_file_name(type.name);
    embedding_files.emplace(ResultKind::kEmbeddings, *embeddings, place, model.config, model.group);
    embeddings->note(place, ResultSort::kEmbeddings,
                     {{"all_nodes", items.count() == type.count()}});
  }
  const auto write = [&](const Predictions& batch) {
    const auto& [own, states, values] = batch;
    ResultRows rows = config.on_nodes() ? own_ids(graph, task.target, own.nodes[task.target])
                                        : ids_of_ends(model, own);
    if (embedding_files) {
      rows.vectors = states[task.target];
      embedding_files->add(rows);
    }
    set_predictions(model, task, values, rows);
    files.add(rows);
  };
  predict_items(model, task, embedder, items.end(), std::bind_front(&PredictedItems::range, &items),
                Labels::kWithout, write);
  if (embedding_files) embedding_files->finish();
  files.finish();
}

void write_all_predictions(LoadedModel& model, Embedders& embedders, ResultFolder& folder,
                           ResultFolder* embeddings) {
  std::map<fs::path, Json> infos;
  for (const TaskPlan& task : model.plan.tasks) {
    if (!task.predicts_labels()) continue;
    write_predictions(model, task, embedders, folder, embeddings);
    const std::string& name = task.target_type(model.graph.schema()).name;
    for (const fs::path& place : {task_place(task), fs::path()}) {
      Json& info = infos.try_emplace(place, describe_format(model)).first->second;
      Json& listed = info[task.config.on_nodes() ? "ntypes" : "etypes"];
      const Json entry = task.config.on_nodes() ? Json(name) : Json(split(name, ","));
      if (std::find(listed.begin(), listed.end(), entry) == listed.end()) listed.push_back(entry);
      const Words& classes = model.class_names[task.decoder.scope()];
      if (place == task_place(task) && !classes.empty()) info["class_names"][name] = classes;
    }
  }
  if (!model.leads()) return;
  for (const auto& [place, info] : infos) {
    write_json_file(
        folder.stage_summary(place, ResultSort::kPredictionSummary) / "result_info.json", info);
  }
}

/// Collective. Adds the types of which the folder holds every node, and says whether there are any.
/// Those are embedded whole again, so that a later job never narrows the folder.
bool add_held_types(const LoadedModel& model, const ResultFolder& folder,
                    std::vector<bool>& types) {
  std::vector<int> held;
  for (int type = 0; model.leads() && type < std::ssize(types); ++type) {
    if (folder.holds_all_nodes(type_file_name(model.graph.schema().node_types[type].name)))
      held.push_back(type);
  }
  held = model.group.gather("held types", held);
  for (const int type : held) types[type] = true;
  return !held.empty();
}

/// Returns whether the embeddings have been left to be written with the predictions.
bool write_embeddings(LoadedModel& model, Embedders& embedders, ResultFolder& folder) {
  const Plan& plan = model.plan;
  std::vector<bool> types = embedded_types(plan);
  if (!add_held_types(model, folder, types) && embeds_predicted_nodes(plan)) {
    describe_embeddings(model, types, folder, "");
    return true;
  }
  write_whole_types(model, embedders, plan.view, types, folder, "");
  for (const TaskPlan& task : plan.tasks) {
    if (plan.is_multi_task() && task.view.unit_length)
      write_whole_types(model, embedders, task.view, types, folder, task_place(task));
    write_relation_rows(model, task, folder);
  }
  return false;
}

}  // namespace

void set_predictions(LoadedModel& model, const TaskPlan& task, const Matrix& values,
                     ResultRows& rows) {
  const Matrix predictions = with_both_classes(model, task, values);
  const TaskConfig& config = task.config;
  const bool has_one_class = config.classifies() && !config.multilabel;
  for (int64_t i = 0; has_one_class && i < predictions.rows; ++i)
    rows.classes.push_back(likeliest_class(predictions, i));
  if (has_one_class) rows.class_names = model.class_names[task.decoder.scope()];
  if (config.multilabel && !config.return_proba) {
    for (float& value : predictions.values()) value = static_cast<float>(value > 0.5F);
  }
  rows.vectors = has_one_class && !config.return_proba ? RowView() : RowView::of(predictions);
}

// The hashes of the learnable rows are added up, so that the layout does not matter.
ResultOrigin origin_of(const LoadedModel& model, const std::string& run) {
  uint64_t own = model.leads() ? hash_bytes(std::as_bytes(std::span(model.dense.values))) : 0;
  for (int type = 0; type < model.graph.schema().num_node_types(); ++type) {
    model.rows.read_runs(type, [&](int64_t /*first*/, const Matrix& run) {
      for (int64_t i = 0; i < run.rows; ++i)
        own += hash_bytes(std::as_bytes(std::span(run.row(i), run.width)));
    });
  }
  uint64_t sum = 0;
  for (const uint64_t part : model.group.gather("model's hash", std::vector{own})) sum += part;
  return {fmt::format("{:016x} on {}", sum, model.plan.manifest.identity), model.plan.trains(), run,
          model.plan.trains() && model.config.overwrite};
}

void write_results(LoadedModel& model, Embedders& embedders, const std::string& run) {
  const fs::path &embed_path = model.config.save_embed_path,
                 &prediction_path = model.config.save_prediction_path;
  if (!model.config.writes_results()) return;
  const ResultOrigin origin = origin_of(model, run);
  ResultFolder embeddings(embed_path, origin, usual_places(model.graph.schema())),
      predictions(prediction_path, origin, usual_places(model.graph.schema()));
  const bool with_predictions =
      !embed_path.empty() && write_embeddings(model, embedders, embeddings);
  std::error_code absent;
  if (!prediction_path.empty()) {
    write_all_predictions(
        model, embedders,
        fs::equivalent(embed_path, prediction_path, absent) ? embeddings : predictions,
        with_predictions ? &embeddings : nullptr);
  }
  model.graph.require_unchanged();
  model.group.barrier("results");
  const DeferredSignals until_published;
  embeddings.publish();
  predictions.publish();
  if (!embed_path.empty()) log_info("Embeddings are in {}", embed_path.string());
  if (!prediction_path.empty()) log_info("Predictions are in {}", prediction_path.string());
}

}  // namespace squall
