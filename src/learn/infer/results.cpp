#include "learn/infer/results.h"

#include "formats/files/json.h"
#include "base/log.h"
#include "base/text.h"
#include "learn/metrics/label_tally.h"
#include "engine/fetch/directory.h"
#include "learn/infer/examples.h"
#include "engine/output/result_files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

Json describe_format(const Job& job) {
  return {{"format", job.config.do_nid_remap ? table_extension(job.config) : "pytorch"},
          {"world_size", job.group().size()}};
}

ResultRows own_ids(const Graph& graph, int type, std::span<const GlobalId> nodes) {
  ResultRows rows{{graph.raw_ids(type, nodes)}, {{}}};
  for (const GlobalId node : nodes) rows.originals[0].push_back(graph.original_id(type, node));
  return rows;
}

/// Collective.
ResultRows ids_of_ends(const Job& job, const OwnExamples& own) {
  const std::vector<RawIds> raw = find_raw_ids(job.graph, job.group(), own.nodes);
  const auto originals = find_original_ids(job.graph, job.group(), own.nodes);
  ResultRows rows;
  const auto add = [&](int type, std::span<const LocalId> places) {
    rows.ids.push_back(raw[type].select(places));
    Buffer<OriginalId>& numbers = rows.originals.emplace_back();
    for (const LocalId place : places) numbers.push_back(originals[type][place]);
  };
  add(own.examples.source_type, own.examples.sources);
  add(own.examples.dest_type, own.examples.dests);
  return rows;
}

void write_relation_rows(Job& job, const Head& head, const fs::path& folder) {
  const fs::path table = folder / ("rel_emb." + table_extension(job.config)),
                 tensor = folder / "rel_emb.pt";
  const fs::path map = folder / "relation2id_map.json";
  if (!head.spec.has_relation_rows()) {
    for (const fs::path& stale : {table, tensor, map}) fs::remove(stale);
    return;
  }
  Texts names;
  Json numbers;
  for (const Relation& relation : job.graph.schema().relations) {
    numbers[python_name(relation)] = names.size();
    names.push_back(relation.name);
  }
  const std::span<const float> values =
      job.model.slice(job.model.values, head.spec.scope() + "relations");
  const Vectors rows{values, std::ssize(values) / names.size()};
  fs::create_directories(folder);
  TableWriter writer(staging_path(table), table_format(job.config));
  writer.write({{"emb", rows}, {"relation", &names}});
  writer.finish();
  fs::rename(staging_path(table), table);
  TorchWriter torch_writer(tensor, rows.width);
  torch_writer.append(std::as_bytes(values));
  torch_writer.finish();
  write_json_file(map, numbers);
}

void describe_embeddings(const Job& job, const std::vector<bool>& types, const fs::path& folder) {
  Json info = describe_format(job);
  for (size_t type = 0; type < types.size(); ++type) {
    if (!types[type]) continue;
    const std::string& name = job.graph.schema().node_types[type].name;
    info["emb_name"].push_back(name);
    info["emb_dim"][name] = job.plan.model.out_size;
  }
  if (job.leads()) write_json_file(folder / "emb_info.json", info);
  log_info("Embeddings are in {}", folder.string());
}

void write_whole_types(Job& job, const Embedder& embedder, const std::vector<bool>& types,
                       const fs::path& folder) {
  const int64_t batch = job.config.eval_batch_size;
  for (int type = 0; type < std::ssize(types); ++type) {
    if (!types[type]) continue;
    ResultFiles files(ResultKind::kEmbeddings, folder / job.graph.schema().node_types[type].name,
                      job.config, job.group());
    const ItemSet items = ItemSet::all_nodes(job.graph, type);
    for (int64_t first = 0; first < items.count(); first += batch) {
      NodeSet nodes = job.graph.no_nodes();
      nodes[type] = owned_nodes(job.graph, type, items.range(first, first + batch));
      ResultRows rows = own_ids(job.graph, type, nodes[type]);
      rows.vectors = embedder.embed(nodes)[type];
      files.add(rows);
    }
    files.publish();
  }
  describe_embeddings(job, types, folder);
}

void set_predictions(Job& job, const Head& head, const Matrix& predictions, ResultRows& rows) {
  const TaskConfig& config = head.config;
  const bool has_one_class = config.classifies() && !config.multilabel;
  for (int64_t i = 0; has_one_class && i < predictions.rows; ++i)
    rows.classes.push_back(likeliest_class(predictions, i));
  if (has_one_class) rows.class_names = job.class_names[head.spec.scope()];
  if (config.multilabel && !config.return_proba) {
    for (float& value : predictions.values()) value = static_cast<float>(value > 0.5F);
  }
  rows.vectors = has_one_class && !config.return_proba ? RowView() : RowView::of(predictions);
}

/// With `embeddings`, the predicted nodes' embeddings are written too.
void write_predictions(Job& job, const Head& head, Embedders& embedders, bool embeddings) {
  const Graph& graph = job.graph;
  const TaskConfig& config = head.config;
  const ItemType& type = head.target_type(graph.schema());
  const bool all = config.infer_all_target_nodes || type.split_count(head.mask(Split::kTest)) == 0;
  const ItemSet items =
      all ? (config.on_nodes() ? ItemSet::all_nodes : ItemSet::all_edges)(graph, head.target)
          : items_in(graph, head, Split::kTest);
  const Relation* relation = config.on_nodes() ? nullptr : &graph.schema().relations[head.target];
  // Edges that were added as reversed copies come last.
  const int64_t count = all && relation != nullptr && relation->input_count > 0
                            ? relation->input_count
                            : items.count();
  const Embedder& embedder = embedders.get(head.view, head.types_read(graph.schema()), all);
  const fs::path folder =
      job.config.save_prediction_path / head.task_id / replace_all(type.name, ",", "_");
  ResultFiles files(config.on_nodes() ? ResultKind::kNodePredictions : ResultKind::kEdgePredictions,
                    folder, job.config, job.group());
  std::optional<ResultFiles> embedding_files;
  if (embeddings)
    embedding_files.emplace(ResultKind::kEmbeddings, job.config.save_embed_path / type.name,
                            job.config, job.group());
  for (int64_t first = 0; first < count; first += config.eval_batch_size) {
    const OwnExamples own = own_examples(
        graph, head, items.range(first, std::min(count, first + config.eval_batch_size)),
        Labels::kWithout);
    const std::vector<RowView> states = embedder.embed(own.nodes);
    ResultRows rows = config.on_nodes() ? own_ids(graph, head.target, own.nodes[head.target])
                                        : ids_of_ends(job, own);
    if (embedding_files) {
      rows.vectors = states[head.target];
      embedding_files->add(rows);
    }
    set_predictions(job, head, predict(job.model, head.spec, states, own.examples), rows);
    files.add(rows);
  }
  if (embedding_files) embedding_files->publish();
  files.publish();
  log_info("Predictions are in {}", folder.string());
}

void write_all_predictions(Job& job, Embedders& embedders, bool embeddings) {
  std::map<fs::path, Json> infos;
  for (const Head& head : job.plan.heads) {
    if (head.config.on_links() || head.config.reconstructs()) continue;
    write_predictions(job, head, embedders, embeddings);
    const std::string& name = head.target_type(job.graph.schema()).name;
    for (const std::string& id : {head.task_id, std::string()}) {
      Json& info = infos
                       .try_emplace(job.config.save_prediction_path / id / "result_info.json",
                                    describe_format(job))
                       .first->second;
      Json& listed = info[head.config.on_nodes() ? "ntypes" : "etypes"];
      const Json entry = head.config.on_nodes() ? Json(name) : Json(split(name, ","));
      if (std::find(listed.begin(), listed.end(), entry) == listed.end()) listed.push_back(entry);
      const Words& classes = job.class_names[head.spec.scope()];
      if (id == head.task_id && !classes.empty()) info["class_names"][name] = classes;
    }
  }
  for (const auto& [file, info] : infos) {
    if (job.leads()) write_json_file(file, info);
  }
}

/// Training, links and several tasks embed every type. Otherwise it is those that the decoders
/// read.
std::vector<bool> embedded_types(const Plan& plan) {
  const Schema& schema = plan.manifest.schema;
  std::vector<bool> types(schema.num_node_types(),
                          plan.trains() || plan.config.on_links() || plan.is_multi_task());
  for (const Head& head : plan.heads) {
    const std::vector<bool> read = head.types_read(schema);
    for (size_t type = 0; type < types.size(); ++type) types[type] = types[type] || read[type];
  }
  return types;
}

}  // namespace

void write_results(Job& job, Embedders& embedders) {
  const Plan& plan = job.plan;
  const fs::path& folder = job.config.save_embed_path;
  const std::vector<bool> types = embedded_types(plan);
  const bool predicted_only =
      !folder.empty() && job.config.on_nodes() && job.config.command == Command::kInfer;
  const bool whole_types = !folder.empty() && !predicted_only;
  if (whole_types) write_whole_types(job, embedders.get(plan.view, types, true), types, folder);
  if (!job.config.save_prediction_path.empty())
    write_all_predictions(job, embedders, predicted_only);
  if (predicted_only) describe_embeddings(job, types, folder);
  for (const Head& head : plan.heads) {
    if (folder.empty()) return;
    if (plan.is_multi_task() && head.view.unit_length)
      write_whole_types(job, embedders.get(head.view, types, true), types, folder / head.task_id);
    if (job.leads()) write_relation_rows(job, head, folder / head.task_id);
  }
}

}  // namespace squall
