#include "learn/infer/embedder.h"

#include <cmath>

#include "base/text.h"
#include "engine/kernels/simd.h"
#include "learn/models/encoder.h"
#include "engine/sampling/chunks.h"
#include "learn/train/inputs.h"

namespace squall {
namespace {

void scale_to_unit_length(const Matrix& rows) {
  for (int64_t i = 0; i < rows.rows; ++i) {
    const float length = std::sqrt(simd::dot(rows.row(i), rows.row(i), rows.width));
    simd::scale(rows.row(i), 1 / std::max(length, 1e-12F), rows.width);
  }
}

void require_finite(const Job& job, int type, std::span<const GlobalId> nodes,
                    const Matrix& states) {
  const std::span<float> values = states.values();
  const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
  if (bad == values.end()) return;
  const RawIds id =
      job.graph.raw_ids(type, nodes.subspan((bad - values.begin()) / states.width, 1));
  fail(
      "the model gives NaN or infinity for the {} node {}. Look for missing or huge feature values "
      "in and around it, or train with a lower lr.",
      quote(job.graph.schema().node_types[type].name), quote(id.spell(0)));
}

/// Runs the stages [first, end) for the seeds. `previous` holds the stage before, if there is one.
std::vector<Matrix> compute(Job& job, const View& view, const NodeSet& seeds, int first, int end,
                            const OwnedRows* previous) {
  const ModelSpec& spec = job.plan.model;
  Sample sample = sample_blocks(job.graph, job.group(), seeds,
                                {view.fanouts, first, end, evaluation_key(job.key), job.hidden,
                                 ExcludedEdges(), spec.edge_features});
  use_partial_sums(job, first, sample);
  EncoderInputs inputs{.skip_last_self = view.skip_last_self};
  Group& group = job.group();
  if (previous == nullptr) {
    inputs.features = job.inputs->features(group, sample.inputs, sample.bags);
    inputs.rows =
        job.inputs->pull(group, job.rows.values.route_to(group, sample.inputs, sample.bags));
  } else {
    inputs.rows = as_rows(previous->fetch(group, sample.inputs, sample.bags));
  }
  std::vector<Matrix> states = encode(job.model, first, sample.blocks, std::move(inputs));
  for (int type = 0; type < std::ssize(states); ++type) {
    require_finite(job, type, seeds[type], states[type]);
    if (view.unit_length && end == spec.stages()) scale_to_unit_length(states[type]);
  }
  return states;
}

/// By stage: the types whose output is needed for the last to give `types`.
std::vector<std::vector<bool>> types_by_stage(const Job& job, const std::vector<bool>& types) {
  std::vector<std::vector<bool>> needed(std::max(1, job.plan.model.stages()), types);
  for (size_t stage = needed.size() - 1; stage > 0; --stage) {
    needed[stage - 1] = needed[stage];
    for (const Relation& relation : job.graph.schema().relations) {
      if (needed[stage][relation.dest_type]) needed[stage - 1][relation.source_type] = true;
    }
  }
  return needed;
}

/// Fills `output` for the owned nodes. A model without stages gives its inputs.
void compute_stage(Job& job, const View& view, int stage, const OwnedRows* previous,
                   const OwnedRows& output) {
  const Graph& graph = job.graph;
  const std::vector<int64_t> fanouts =
      view.fanouts.empty() ? std::vector<int64_t>() : view.fanouts[stage];
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (output.widths()[type] == 0) continue;
    int64_t next = 0;
    while (job.group().any("more nodes", next < graph.owned_count(type))) {
      const int64_t first = next;
      NodeSet chunk = graph.no_nodes();
      for (const int64_t end = end_of_chunk(graph, fanouts, type, first); next < end; ++next)
        chunk[type].push_back(graph.owned_node(type, next));
      const Matrix states = compute(job, view, chunk, stage,
                                    std::min(stage + 1, job.plan.model.stages()), previous)[type];
      std::ranges::copy(states.values(), output.of(type).row(first));
    }
  }
}

}  // namespace

Embedder::Embedder(Job& job, View view, const std::vector<bool>& types)
    : Embedder(job, std::move(view)) {
  const ModelSpec& spec = job.plan.model;
  const std::vector<std::vector<bool>> needed = types_by_stage(job, types);
  for (int stage = 0; stage < std::ssize(needed); ++stage) {
    std::vector<int64_t> widths;
    for (const bool need : needed[stage])
      widths.push_back(need ? spec.output_width(spec.layer_of(stage)) : 0);
    OwnedRows output(job.graph, widths, job.config.scratch_folder());
    compute_stage(job, view_, stage, table_ ? &*table_ : nullptr, output);
    table_ = std::move(output);
  }
}

bool Embedder::holds(const std::vector<bool>& types) const {
  const auto covered = [](bool needed, int64_t width) { return !needed || width > 0; };
  return table_ && std::ranges::equal(types, table_->widths(), covered);
}

Matrix Embedder::owned(int type) const { return table_ ? table_->of(type) : Matrix(); }

std::vector<RowView> Embedder::embed(const NodeSet& nodes) const {
  Job& job = *job_;
  if (table_) return table_->fetch(job.group(), nodes);
  const Route route = make_route(job.graph, job.group(), nodes, Holder::kOwner);
  const AskedNodes seeds = merge_asked(route);
  return pull_asked(job.group(), route, seeds,
                     compute(job, view_, seeds.nodes, 0, job.plan.model.stages(), nullptr));
}

const Embedder& Embedders::get(const View& view, const std::vector<bool>& types, bool whole) {
  if (last_ && last_->view() == view && last_->holds(types)) return *last_;
  if (!whole && !view.layerwise) return last_.emplace(job_, view);
  std::vector<bool> all = types;
  for (const Head& head : job_.plan.heads) {
    if (head.view != view ||
        head.eval_count(Split::kValidation) + head.eval_count(Split::kTest) == 0)
      continue;
    const std::vector<bool> read = head.types_read(job_.graph.schema());
    for (size_t type = 0; type < all.size(); ++type) all[type] = all[type] || read[type];
  }
  return last_.emplace(job_, view, all);
}

}  // namespace squall
