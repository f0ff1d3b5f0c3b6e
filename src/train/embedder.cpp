#include "train/embedder.h"

#include <cmath>

#include "base/text.h"
#include "models/encoder.h"

namespace squall {
namespace {

/// A chunk ends once its nodes and their edges add up to this.
constexpr int64_t kChunkCost = 1 << 19;

Sample sample_layers(const Job& job, const NodeSet& seeds, int first_layer, int end_layer) {
  return sample_blocks(job.graph, job.group(), seeds,
                       {job.plan.eval_fanouts, first_layer, end_layer, job.key.with("evaluation"),
                        job.hidden, ExcludedEdges()});
}

EncoderInputs first_inputs(const Job& job, const NodeSet& nodes) {
  return {fetch_features(job.graph, job.group(), job.plan.model.features, nodes),
          job.rows.values.fetch(job.group(), nodes)};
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

/// By layer: the types whose output is needed for the last layer to give `types`.
std::vector<std::vector<bool>> types_by_layer(const Job& job, const std::vector<bool>& types) {
  std::vector<std::vector<bool>> needed(job.plan.model.layers, types);
  for (size_t layer = needed.size() - 1; layer > 0; --layer) {
    needed[layer - 1] = needed[layer];
    for (const Relation& relation : job.graph.schema().relations) {
      if (needed[layer][relation.dest_type]) needed[layer - 1][relation.source_type] = true;
    }
  }
  return needed;
}

int64_t cost_of(const Job& job, int layer, int type, GlobalId node) {
  const auto [partition, row] = job.graph.locate(type, node);
  int64_t cost = 4;
  for (int r = 0; r < job.graph.schema().num_relations(); ++r) {
    if (job.graph.schema().relations[r].dest_type != type) continue;
    const auto offsets = job.graph.partitions()[partition].edges[r].offsets;
    const int64_t degree = offsets[row + 1] - offsets[row],
                  fanout = job.plan.eval_fanouts[layer][r];
    cost += fanout == kAllNeighbours ? degree : std::min(degree, fanout);
  }
  return cost;
}

/// Fills `output` for the owned nodes. `previous` holds the layer before, if there is one.
void compute_layer(Job& job, int layer, const OwnedRows* previous, const OwnedRows& output) {
  const Graph& graph = job.graph;
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (output.widths()[type] == 0) continue;
    int64_t next = 0;
    while (job.group().any("more nodes", next < graph.owned_count(type))) {
      const int64_t first = next;
      NodeSet chunk = graph.no_nodes();
      for (int64_t cost = 0; cost < kChunkCost && next < graph.owned_count(type); ++next) {
        cost += cost_of(job, layer, type, chunk[type].emplace_back(graph.owned_node(type, next)));
      }
      const Sample sample = sample_layers(job, chunk, layer, layer + 1);
      const EncoderInputs inputs =
          previous == nullptr ? first_inputs(job, sample.inputs)
                              : EncoderInputs{{}, previous->fetch(job.group(), sample.inputs)};
      const Matrix states = encode(job.model, layer, sample.blocks, inputs)[type];
      require_finite(job, type, chunk[type], states);
      std::ranges::copy(states.values(), output.of(type).row(first));
    }
  }
}

}  // namespace

Embedder Embedder::layerwise(Job& job, const std::vector<bool>& types) {
  Embedder embedder(job);
  std::optional<OwnedRows>& table = embedder.table_;
  const std::vector<std::vector<bool>> needed = types_by_layer(job, types);
  for (int layer = 0; layer < job.plan.model.layers; ++layer) {
    std::vector<int64_t> widths;
    for (const bool need : needed[layer])
      widths.push_back(need ? job.plan.model.output_width(layer) : 0);
    OwnedRows output(job.graph, widths, job.config.scratch_folder());
    compute_layer(job, layer, table ? &*table : nullptr, output);
    table = std::move(output);
  }
  return embedder;
}

bool Embedder::holds(const std::vector<bool>& types) const {
  const auto covered = [](bool needed, int64_t width) { return !needed || width > 0; };
  return table_ && std::ranges::equal(types, table_->widths(), covered);
}

std::vector<RowView> Embedder::embed(const NodeSet& nodes) const {
  Job& job = *job_;
  if (table_) return table_->fetch(job.group(), nodes);
  const Route route = make_route(job.graph, job.group(), nodes, Holder::kOwner);
  const Wanted seeds = merge_asked(route);
  const Sample sample = sample_layers(job, seeds.nodes, 0, job.plan.model.layers);
  const std::vector<Matrix> embeddings =
      encode(job.model, 0, sample.blocks, first_inputs(job, sample.inputs));
  for (int type = 0; type < std::ssize(embeddings); ++type)
    require_finite(job, type, seeds.nodes[type], embeddings[type]);
  return pull_wanted(job.group(), route, seeds, embeddings);
}

}  // namespace squall
