// Computes embeddings in one of two ways. In batches, the whole neighbourhood of the nodes that are
// asked for is sampled and encoded. Layer by layer, each rank computes one stage for all the nodes
// that it owns before any rank starts the next, so no node is computed twice.
//
// A node's sample depends only on the seed, the stage and the node. So the two ways agree, and
// neither depends on how nodes are grouped into batches.
#include "learn/infer/embedder.h"

#include "base/signals.h"
#include "formats/disk/direct_file.h"

namespace squall {
namespace {

/// Collective.
void stop_if_warned(const LoadedModel& model) {
  if (!model.config.saves_on_signal()) return;
  const int signal = std::ranges::max(model.group.gather("signal", std::vector{take_signal()}));
  if (signal == 0) return;
  model.group.barrier("stop");
  throw Interrupted(signal, fmt::format("stopped by signal {}. Go on with --resume.", signal));
}

/// Collective. A batch would hold all of a hub's edges at once, where layers take them in slices.
bool meets_hubs(const LoadedModel& model, const View& view) {
  constexpr int64_t kSlicesOfHub = 4;
  return !model.fused && takes_all_neighbours(view.fanouts) &&
         model.group.any(
             "hubs", has_hub(model.graph, view.fanouts, kSlicesOfHub * model.memory.slice_edges));
}

/// Collective.
bool has_place_for_layers(const LoadedModel& model) {
  return !model.memory.layers_on_disk ||
         !model.group.any("scratch in memory", is_in_memory(model.config.scratch_folder()));
}

}  // namespace

std::vector<std::vector<bool>> types_by_stage(const LoadedModel& model, const View& view,
                                              const std::vector<bool>& types) {
  std::vector<std::vector<bool>> needed(std::max(1, view.stages()), types);
  for (size_t stage = needed.size() - 1; stage > 0; --stage) {
    needed[stage - 1] = needed[stage];
    for (const Relation& relation : model.graph.schema().relations) {
      if (needed[stage][relation.dest_type]) needed[stage - 1][relation.source_type] = true;
    }
  }
  return needed;
}

std::unique_ptr<StageStates> compute_stage(LoadedModel& model, const View& view, int stage,
                                           const std::vector<bool>& types,
                                           const StageStates* previous) {
  const int end = std::min(stage + 1, view.stages());
  std::vector<int64_t> widths;
  for (const bool need : types) widths.push_back(need ? model.plan.model.width_after(end) : 0);
  auto output = std::make_unique<StageStates>(model, widths, end == view.stages());
  for (int type = 0; type < std::ssize(types); ++type) {
    if (!types[type]) continue;
    Stages stages(model, view, stage, end, previous);
    stages.fill(type, *output, [&] { stop_if_warned(model); });
    stages.check(type, *output);
  }
  return output;
}

Embedder::Embedder(LoadedModel& model, View view)
    : model_(&model),
      view_(std::move(view)),
      in_batches_(std::make_unique<Stages>(model, view_, 0, view_.stages(), nullptr)) {}

Embedder::Embedder(LoadedModel& model, View view, const std::vector<bool>& types)
    : model_(&model), view_(std::move(view)) {
  std::unique_ptr<StageStates> previous;
  for (int stage = 0; const std::vector<bool>& needed : types_by_stage(model, view_, types))
    previous = compute_stage(model, view_, stage++, needed, previous.get());
  table_ = std::move(previous->host);
}

bool Embedder::holds(const std::vector<bool>& types) const {
  const auto covered = [](bool needed, int64_t width) { return !needed || width > 0; };
  return table_ && std::ranges::equal(types, table_->widths(), covered);
}

const OwnedRows& Embedder::owned() const {
  if (!table_) fail_invariant("the embedder works by layers", std::source_location::current());
  return *table_;
}

std::vector<std::vector<RowView>> Embedder::embed(std::span<const NodeSet> batches) const {
  LoadedModel& model = *model_;
  if (!table_) return in_batches_->embed(batches, [&] { stop_if_warned(model); });
  stop_if_warned(model);
  std::vector<std::vector<RowView>> all;
  for (const NodeSet& nodes : batches) all.push_back(table_->fetch(model.group, nodes));
  return all;
}

int64_t Embedder::batches_at_once(int64_t items) const {
  if (table_ || !model_->memory.reads_ahead) return 1;
  // Their embeddings wait in memory. An edge has two.
  const int64_t bytes = model_->memory.limit_bytes / 64 / model_->graph.layout().ranks_per_host;
  return std::clamp<int64_t>(
      bytes / (2 * int64_t{sizeof(float)} * model_->plan.model.out_size) / items, 1,
      kMostStepsAhead);
}

int64_t layerwise_bytes(const LoadedModel& model, const View& view,
                        const std::vector<bool>& types) {
  const ModelSpec& spec = model.plan.model;
  int64_t most = 0, previous = 0;
  for (int stage = 0; const std::vector<bool>& needed : types_by_stage(model, view, types)) {
    int64_t rows = 0;
    for (int type = 0; type < std::ssize(needed); ++type)
      rows += needed[type] ? model.graph.host_count(type) : 0;
    const int64_t floats = rows * spec.width_after(std::min(++stage, view.stages()));
    most = std::max(most, std::exchange(previous, floats) + floats);
  }
  return most * int64_t{sizeof(float)};
}

const Embedder& Embedders::get(const View& view, const std::vector<bool>& types, bool whole) {
  if (last_ && last_->view() == view && last_->holds(types)) return *last_;
  const bool by_layers =
      view.layerwise || ((whole || meets_hubs(model_, view)) && has_place_for_layers(model_));
  if (!by_layers) return last_.emplace(model_, view);
  std::vector<bool> all = types;
  for (const TaskPlan& task : model_.plan.tasks) {
    if (task.view != view || !task.is_scored()) continue;
    const std::vector<bool> read = task.types_read(model_.graph.schema());
    for (size_t type = 0; type < all.size(); ++type) all[type] = all[type] || read[type];
  }
  return last_.emplace(model_, view, all);
}

}  // namespace squall
