// Computes embeddings in one of two ways. In batches, the whole neighbourhood of the nodes that are
// asked for is sampled and encoded. Layer by layer, each rank computes one stage for all the nodes
// that it owns before any rank starts the next, so no node is computed twice.
//
// A node's sample depends only on the seed, the stage and the node. So the two ways agree, and
// neither depends on how nodes are grouped into batches.
#include "learn/infer/embedder.h"

#include <cmath>

#include "base/signals.h"
#include "base/text.h"
#include "engine/kernels/simd.h"
#include "engine/sampling/chunks.h"
#include "engine/sampling/item_order.h"
#include "learn/models/encoder.h"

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

void scale_to_unit_length(const Matrix& rows) {
  for (int64_t i = 0; i < rows.rows; ++i) {
    const float length = std::sqrt(simd::dot(rows.row(i), rows.row(i), rows.width));
    simd::scale(rows.row(i), 1 / std::max(length, 1e-12F), rows.width);
  }
}

void require_finite(const LoadedModel& model, int type, std::span<const GlobalId> nodes,
                    const Matrix& states) {
  const std::span<float> values = states.values();
  const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
  if (bad == values.end()) return;
  const RawIds id =
      model.graph.raw_ids(type, nodes.subspan((bad - values.begin()) / states.width, 1));
  fail(
      "the model gives NaN or infinity for the {} node {}. Look for missing or huge feature values "
      "in and around it, or train with a lower lr.",
      quote(model.graph.schema().node_types[type].name), quote(id.spell(0)));
}

/// The embeddings that this rank computed for a batch, with the batch, which says where they go.
struct Computed {
  Batch batch;
  std::vector<Matrix> states;
};

/// Runs the stages [first, end) for the targets. `previous` holds the stage before, if there is
/// one.
Computed compute(LoadedModel& model, const View& view, Targets targets, int first, int end,
                 const OwnedRows* previous) {
  const ModelSpec& spec = model.plan.model;
  const BatchRecipe recipe{.fanouts = view.fanouts,
                           .first_stage = first,
                           .end_stage = end,
                           .key = evaluation_key(model.key),
                           .partial_sums = end > first && spec.only_averages(first),
                           .states = previous};
  Batch batch = model.pipeline.make(model.group, recipe, std::move(targets));
  EncoderInputs inputs{.features = std::move(batch.features),
                       .rows = previous == nullptr
                                   ? model.pipeline.inputs().pull(model.group, batch.row_route)
                                   : as_rows(previous->pull(model.group, batch.row_route)),
                       .skip_last_self = view.skip_last_self};
  std::vector<Matrix> states = encode(model.dense, first, batch.sample.blocks, std::move(inputs));
  for (int type = 0; type < std::ssize(states); ++type) {
    require_finite(model, type, batch.seeds.nodes[type], states[type]);
    if (view.unit_length && end == view.stages()) scale_to_unit_length(states[type]);
  }
  return {std::move(batch), std::move(states)};
}

/// By stage: the types whose output is needed for the last to give `types`.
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

/// Fills `output` for the owned nodes. A view without stages gives its inputs.
void compute_stage(LoadedModel& model, const View& view, int stage, const OwnedRows* previous,
                   const OwnedRows& output) {
  const Graph& graph = model.graph;
  const std::vector<int64_t> fanouts =
      view.fanouts.empty() ? std::vector<int64_t>() : view.fanouts[stage];
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (output.widths()[type] == 0) continue;
    int64_t next = 0;
    while (model.group.any("more nodes", next < graph.owned_count(type))) {
      stop_if_warned(model);
      const int64_t first = next;
      NodeSet chunk = graph.no_nodes();
      for (const int64_t end = end_of_chunk(graph, fanouts, type, first); next < end; ++next)
        chunk[type].push_back(graph.owned_node(type, next));
      const Matrix states = compute(model, view, {std::move(chunk), Holder::kSelf}, stage,
                                    std::min(stage + 1, view.stages()), previous)
                                .states[type];
      std::ranges::copy(states.values(), output.of(type).row(first));
    }
  }
}

}  // namespace

Embedder::Embedder(LoadedModel& model, View view, const std::vector<bool>& types)
    : Embedder(model, std::move(view)) {
  const ModelSpec& spec = model.plan.model;
  const std::vector<std::vector<bool>> needed = types_by_stage(model, view_, types);
  for (int stage = 0; stage < std::ssize(needed); ++stage) {
    std::vector<int64_t> widths;
    const int64_t width = spec.width_after(std::min(stage + 1, view_.stages()));
    for (const bool need : needed[stage]) widths.push_back(need ? width : 0);
    OwnedRows output(model.graph, widths, model.config.scratch_folder());
    compute_stage(model, view_, stage, table_ ? &*table_ : nullptr, output);
    table_ = std::move(output);
  }
}

bool Embedder::holds(const std::vector<bool>& types) const {
  const auto covered = [](bool needed, int64_t width) { return !needed || width > 0; };
  return table_ && std::ranges::equal(types, table_->widths(), covered);
}

Matrix Embedder::owned(int type) const { return table_ ? table_->of(type) : Matrix(); }

std::vector<RowView> Embedder::embed(const NodeSet& nodes) const {
  LoadedModel& model = *model_;
  stop_if_warned(model);
  if (table_) return table_->fetch(model.group, nodes);
  const auto [batch, states] =
      compute(model, view_, {nodes, Holder::kOwner}, 0, view_.stages(), nullptr);
  return pull_asked(model.group, batch.target_route, batch.seeds, states);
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
  if (!whole && !view.layerwise) return last_.emplace(model_, view);
  std::vector<bool> all = types;
  for (const TaskPlan& task : model_.plan.tasks) {
    if (task.view != view || !task.is_scored()) continue;
    const std::vector<bool> read = task.types_read(model_.graph.schema());
    for (size_t type = 0; type < all.size(); ++type) all[type] = all[type] || read[type];
  }
  return last_.emplace(model_, view, all);
}

}  // namespace squall
