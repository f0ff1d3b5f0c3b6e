#include "learn/model/loaded_model.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/output/shared_files.h"
#include "engine/supply/device_data.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/run_folder.h"
#include "learn/memory/device_budget.h"
#include "learn/memory/memory_report.h"
#include "learn/model/degrees.h"
#include "learn/model/held_out.h"
#include "learn/model/pretrained_weights.h"
#include "learn/model/trained_items.h"
#include "learn/model/trained_weights.h"

namespace squall {
namespace {

/// A restored decoder may go on to learn other classes, but those that it knows keep their places.
void check_class_order(const ClassNames& learned, const ClassNames& wanted) {
  for (const auto& [scope, names] : wanted) {
    if (!learned.contains(scope)) continue;
    std::map<std::string, size_t> places;
    for (const std::string& name : learned.at(scope)) places.emplace(name, places.size());
    for (size_t place = 0; place < names.size(); ++place) {
      const auto known = places.find(names[place]);
      if (known == places.end() || known->second == place) continue;
      reject(
          "the class {} has the number {} in the checkpoint, and {} in this graph. List the "
          "checkpoint's order under the label's 'classes', or leave decoder out of "
          "restore_model_layers.",
          quote(names[place]), known->second, place);
    }
  }
}

/// Collective.
MemoryPlan settle_memory(const Plan& plan, Group& group, const Layout& layout) {
  MemoryPlan memory = agree_on_memory(plan, group, layout);
  check_memory(plan, memory);
  if (const std::string disk = describe_disk(memory); !disk.empty()) log_info("{}", disk);
  return memory;
}

RowHome home_of_rows(const LoadedModel& model) {
  if (!model.memory.rows_on_disk) return {};
  return {model.disk, model.config.scratch_folder(),
          model.plan.trains() ? RowOptimiser::kTables : 1};
}

PagedFeatures page_features(const LoadedModel& model) {
  const std::filesystem::path folder = model.config.scratch_folder();
  return {model.graph, model.plan.model.features, model.disk, is_in_memory(folder) ? "" : folder};
}

}  // namespace

LoadedModel::LoadedModel(const Plan& plan, Group& group, const Layout& layout,
                         const DeviceRequest& request)
    : plan(plan),
      config(plan.config),
      group(group),
      device(choose_device(group, request)),
      memory(settle_memory(plan, group, layout)),
      graph(Graph::verified(plan.manifest, layout, {memory.arrays_on_disk, disk})),
      key(config.seed),
      hidden(hold_out(plan, graph, group)),
      dense(graph.schema(), plan.model, key.with("parameters")),
      rows(graph, plan.model.row_widths, home_of_rows(*this)),
      degrees(count_degrees(plan, graph, hidden)),
      pipeline(graph, hidden,
               {plan.model.features, plan.model.edge_features, plan.model.encoded_types()}, rows,
               page_features(*this)),
      encoders(graph, dense,
               memory.rows_on_disk ? RowHome{disk, config.scratch_folder()} : RowHome()),
      depths(trained_depths(plan)) {
  for (const TaskPlan& task : plan.tasks) {
    if (!task.label_column || !task.config.classifies()) continue;
    const Words& names = task.target_type(graph.schema()).columns[*task.label_column].class_names;
    if (!names.empty()) class_names[task.decoder.scope()] = names;
  }
}

LoadedModel::~LoadedModel() = default;

void LoadedModel::take_weights(Optimiser* optimiser) {
  const ModelParts& parts = plan.restoring.parts;
  if (config.restore_model_path.empty() || !has_part(parts, ModelPart::kRows))
    initialise_rows(graph, key.with("rows"), rows);
  if (config.restore_model_path.empty() || !has_part(parts, ModelPart::kText))
    model_files = load_pretrained(dense, group);
  if (config.restore_model_path.empty()) return;
  const std::filesystem::path folder = leads() ? find_checkpoint(config.restore_model_path) : "";
  log_info("Restoring {}", folder.string());
  const auto info = load(folder, plan.restoring, parts == kWholeModel ? optimiser : nullptr);
  if (!plan.changes_weights()) {
    depths = restored_depths(info ? info->run.subject : Json(), folder, plan, group);
    check_targets_are_trained(depths, plan);
  }
  if (!info) return;
  if (info->run.subject.contains("trained")) trained_before = info->run.subject.at("trained");
  if (!config.answer.hide_splits.empty()) check_hidden_splits(plan, graph, group, trained_before);
  if (!plan.changes_weights())
    check_relations_are_trained(info->run, plan, config.restore_model_path);
  if (!has_part(parts, ModelPart::kDecoder)) return;
  check_scored_links_are_trained(info->run, plan, config.restore_model_path);
  if (plan.trains()) return check_class_order(info->class_names, class_names);
  take_class_names(info->class_names);
}

void LoadedModel::take_class_names(ClassNames learned) {
  for (const TaskPlan& task : plan.tasks) {
    const std::string scope = task.decoder.scope();
    if (!task.label_column || learned[scope] == class_names[scope]) continue;
    reject(
        "label_field: {} has other classes than the checkpoint was trained on. Construct this "
        "graph with --restore-model-path, and list any new class under missing_values.",
        quote(task.config.label_field));
  }
  class_names = std::move(learned);
}

std::optional<CheckpointInfo> LoadedModel::load(const std::filesystem::path& folder,
                                                const Restoring& restoring, Optimiser* optimiser) {
  const bool is_foreign =
      group.any("kind of checkpoint", leads() && is_graphstorm_checkpoint(folder));
  const ReadableFolder readable(group, folder,
                                is_foreign ? kGraphStormModelFile : kCheckpointInfoFile,
                                config.scratch_folder());
  encoders.forget_tuned();
  const bool needs_files =
      leads() && model_files.empty() && has_part(restoring.parts, ModelPart::kText);
  if (!is_foreign) {
    CheckpointInfo info =
        load_checkpoint(readable.path(), graph, group, {dense, rows, optimiser}, restoring);
    if (needs_files) model_files = files_in_checkpoint(plan.model, readable.path());
    return info;
  }
  if (needs_files && plan.trains()) model_files = files_of_pretrained(plan.model);
  load_graphstorm_checkpoint(readable.path(), graph, {dense, rows}, restoring.parts);
  return std::nullopt;
}

void LoadedModel::move_to_device() {
  if (!device) {
    if (config.feature_precision == Precision::kHalf ||
        config.compute_precision == Precision::kHalf)
      log_info("note: the CPU works in fp32, whatever feature_precision and compute_precision say");
    if (config.backend == Collectives::kNccl)
      log_info("note: on the CPU, gradients go through Gloo");
    return;
  }
  std::vector<Matrix> expected;
  for (int index = 0; const LanguageModelSpec& model : plan.model.language_models)
    expected.push_back(encoders.transformer(index++).encode(probe_texts(model.architecture)));
  dense.move_to(*device, plan.model.fused, config.compute_precision);
  for (int index = 0; const Matrix& vectors : expected)
    encoders.transformer(index++).check_against(vectors);
  const Residency residency = residency_of(plan, device->share_bytes);
  const ResidencyPlan held = pipeline.move_to(group, *device, residency);
  log_info("{}", describe(held));
  if (!residency.reaches_peers) {
    if (plan.model.fused) {
      const char* cause =
          plan.model.is_light() ? "lightgcn" : "inputs that have their own encoders or rates";
      log_info("note: with {} the step is not fused, and may be slower",
               plan.can_be_fused() ? "compute_precision bf16" : cause);
    }
    return;
  }
  fused = std::make_unique<DeviceData>(*device, group, graph, hidden, plan.model.edge_features,
                                       *pipeline.inputs().resident(), rows, held.gpu_bytes());
}

EncoderInputs LoadedModel::inputs_of(Batch& batch, const OwnedRows* states) {
  return {.features = std::move(batch.features),
          .rows = states == nullptr ? pipeline.inputs().pull(group, batch.row_route)
                                    : as_rows(states->pull(group, batch.row_route)),
          .encoded = batch.encoded_route ? encoders.pull(group, *batch.encoded_route)
                                         : std::vector<Rows>(),
          .degrees = degrees_of(batch)};
}

std::vector<RowView> LoadedModel::degrees_of(const Batch& batch) const {
  return degrees ? degrees->fetch(group, batch.sample.inputs) : std::vector<RowView>();
}

void LoadedModel::use_cached_texts(bool with_tuned) {
  if (config.text.cache_lm_embed) encoders.fill_from_cache(text_cache_folder(config), with_tuned);
}

RowHome LoadedModel::home_of_layers() const {
  const std::filesystem::path folder = config.scratch_folder();
  // Reading ahead takes mapped files for the graph's, which a host's ranks share.
  if (!memory.layers_on_disk) return {.folder = memory.reads_ahead ? "" : folder};
  return {disk, folder};
}

SampleForm LoadedModel::sample_form(const BatchRecipe& recipe, std::vector<bool> seed_types) const {
  return {.fanouts = recipe.fanouts,
          .first_stage = recipe.first_stage,
          .end_stage = recipe.end_stage,
          .seed_types = std::move(seed_types),
          .edge_columns = plan.model.edge_features,
          .partial_sums = recipe.partial_sums && group.size() > 1,
          .with_input_ids = recipe.with_originals};
}

void LoadedModel::download() {
  dense.download();
  pipeline.inputs().download();
}

void LoadedModel::upload() {
  encoders.forget_tuned();
  dense.upload();
  pipeline.inputs().upload();
}

}  // namespace squall
