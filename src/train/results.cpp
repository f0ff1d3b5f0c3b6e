#include "train/results.h"

#include "base/json.h"
#include "base/log.h"
#include "models/decoders.h"
#include "sampling/items.h"
#include "train/result_files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

struct Wish {
  bool embeddings = false;
  bool predictions = false;
};

void add_predictions(Job& job, const RawIds& ids, const RowView& rows, ResultFiles& files) {
  const Matrix probabilities = class_probabilities(job.model, rows);
  const auto shown =
      job.config.return_proba ? std::optional(RowView::of(probabilities)) : std::nullopt;
  std::vector<int64_t> classes(probabilities.rows);
  for (int64_t i = 0; i < probabilities.rows; ++i) classes[i] = likeliest_class(probabilities, i);
  if (job.class_names.empty()) return shown ? files.add(ids, *shown) : files.add(ids, classes);
  Texts names;
  for (const size_t index : classes) {
    // num_classes may allow for more classes than the labels have.
    names.push_back(index < job.class_names.size() ? job.class_names[index] : "");
  }
  files.add(ids, names, shown);
}

void write_nodes(Job& job, const Embedder& embedder, int type, const ItemSet& items, Wish wish) {
  const JobConfig& config = job.config;
  const std::string& name = job.graph.schema().node_types[type].name;
  std::optional<ResultFiles> embeddings, predictions;
  if (wish.embeddings) {
    embeddings.emplace(ResultKind{config.save_embed_path / name, "embed", "emb"}, config,
                       job.group());
  }
  if (wish.predictions) {
    predictions.emplace(ResultKind{config.save_prediction_path / name, "pred.predict", "pred"},
                        config, job.group());
  }
  for (int64_t first = 0; first < items.count(); first += config.eval_batch_size) {
    NodeSet nodes = job.graph.no_nodes();
    nodes[type] = owned_nodes(job.graph, type, items.range(first, first + config.eval_batch_size));
    const RawIds ids = job.graph.raw_ids(type, nodes[type]);
    const RowView rows = embedder.embed(nodes)[type];
    if (embeddings) embeddings->add(ids, rows);
    if (predictions) add_predictions(job, ids, rows, *predictions);
  }
  if (embeddings) embeddings->publish();
  if (predictions) predictions->publish();
}

fs::path relation_rows_file(const JobConfig& config) {
  return config.save_embed_path / ("rel_emb." + table_extension(config));
}

void write_relation_rows(Job& job) {
  Texts names;
  for (const Relation& relation : job.graph.schema().relations) names.push_back(relation.name);
  const fs::path file = relation_rows_file(job.config);
  TableWriter writer(staging_path(file), table_format(job.config));
  writer.write(
      {{"emb", Vectors{job.model.slice(job.model.values, kRelationRows), job.plan.model.out_size}},
       {"relation", &names}});
  writer.finish();
  fs::rename(staging_path(file), file);
}

void describe_embeddings(Job& job, const std::vector<bool>& types) {
  Json info = {{"format", table_extension(job.config)}, {"world_size", job.group().size()}};
  for (size_t type = 0; type < types.size(); ++type) {
    if (!types[type]) continue;
    const std::string& name = job.graph.schema().node_types[type].name;
    info["emb_name"].push_back(name);
    info["emb_dim"][name] = job.plan.model.out_size;
  }
  if (job.plan.model.decoder == Decoder::kDistMult) {
    write_relation_rows(job);
  } else {
    fs::remove(relation_rows_file(job.config));
  }
  write_json_file(job.config.save_embed_path / "emb_info.json", info);
  log_info("Embeddings are in {}", job.config.save_embed_path.string());
}

void describe_predictions(const Job& job) {
  const std::string& name = job.graph.schema().node_types[job.plan.target_type].name;
  Json info = {{"format", table_extension(job.config)},
               {"world_size", job.group().size()},
               {"ntypes", Json::array({name})}};
  if (!job.class_names.empty()) info["class_names"] = job.class_names;
  write_json_file(job.config.save_prediction_path / "result_info.json", info);
  log_info("Predictions are in {}", (job.config.save_prediction_path / name).string());
}

}  // namespace

void write_results(Job& job, std::optional<Embedder> earlier) {
  const JobConfig& config = job.config;
  const Wish wish{!config.save_embed_path.empty(), !config.save_prediction_path.empty()};
  if (!wish.embeddings && !wish.predictions) return;
  const int target = job.plan.target_type;
  const bool on_nodes = config.task == TaskKind::kNodeClassification;
  const bool test_only = on_nodes && !config.infer_all_target_nodes &&
                         job.graph.schema().node_types[target].split_count(kTestSplit) > 0;
  // Node inference embeds just the nodes that it predicts. Otherwise whole types are embedded.
  const bool whole_types = wish.embeddings && (!on_nodes || config.command != Command::kInfer);
  std::vector<bool> types(job.graph.schema().num_node_types(),
                          whole_types && (!on_nodes || config.command == Command::kTrain));
  types[target] = true;

  const bool layerwise = whole_types || !test_only || job.plan.evaluate_layerwise;
  if (!earlier || (layerwise && !earlier->holds(types))) {
    earlier.reset();
    earlier = layerwise ? Embedder::layerwise(job, types) : Embedder::sampled(job);
  }
  for (int type = 0; whole_types && type < std::ssize(types); ++type) {
    if (types[type])
      write_nodes(job, *earlier, type, ItemSet::all_nodes(job.graph, type), {.embeddings = true});
  }
  if (wish.predictions) {
    write_nodes(job, *earlier, target,
                test_only ? ItemSet::node_split(job.graph, target, kTestSplit)
                          : ItemSet::all_nodes(job.graph, target),
                {wish.embeddings && !whole_types, true});
  }
  if (job.leads() && wish.embeddings) describe_embeddings(job, types);
  if (job.leads() && wish.predictions) describe_predictions(job);
}

}  // namespace squall
