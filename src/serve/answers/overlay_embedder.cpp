// Works back from the nodes that are asked for, a stage at a time: it draws their block, gets the
// states of the block's inputs in the same way, and runs the stage. After the first stage, only the
// nodes that the overlay touches can differ from the stored graph, so the others are looked up.
#include "serve/answers/overlay_embedder.h"

#include <cmath>

#include "engine/fetch/id_index.h"
#include "learn/infer/embedder.h"

namespace squall {
namespace {

/// Takes the next of the `first` rows for each node that `is_first`, and else that of `second`.
RowView interleave(std::span<const GlobalId> nodes, const auto& is_first, const RowView& first,
                   const RowView& second) {
  RowView all{{}, std::max(first.width, second.width), both(first.owner, second.owner)};
  auto from_first = first.rows.begin(), from_second = second.rows.begin();
  for (const GlobalId node : nodes)
    all.rows.push_back(is_first(node) ? *from_first++ : *from_second++);
  return all;
}

/// The nodes for which `holds(type, node)` is this `wanted`.
NodeSet those(NodeSet nodes, const auto& holds, bool wanted) {
  for (int type = 0; type < std::ssize(nodes); ++type)
    std::erase_if(nodes[type], [&](GlobalId node) { return holds(type, node) != wanted; });
  return nodes;
}

bool has_any(const NodeSet& nodes) { return !std::ranges::all_of(nodes, &Buffer<GlobalId>::empty); }

/// Marks the destinations of the stored edges that leave a marked source.
void mark_reached(const Graph& graph, int relation, const std::vector<bool>& sources,
                  std::vector<bool>& dests) {
  const int dest_type = graph.schema().relations[relation].dest_type;
  for (const Partition& partition : graph.partitions()) {
    const EdgePart& edges = partition.edges[relation];
    edges.for_runs([&](int64_t row, EdgeRun run) {
      const int64_t dest = partition.nodes[dest_type].first + row;
      for (int64_t edge = run.first; edge < run.end && !dests[dest]; ++edge) {
        if (sources[edges.sources[edge]]) dests[dest] = true;
      }
    });
  }
}

}  // namespace

OverlayEmbedder::OverlayEmbedder(LoadedModel& model, const StoredStates& stored,
                                 const Overlay& overlay, const View& view)
    : model_(model),
      stored_(stored),
      overlay_(overlay),
      view_(view),
      sampler_(model, overlay, model.config.answer.serve.max_edges) {}

RowView OverlayEmbedder::embed_each(int type, std::span<const GlobalId> nodes) {
  return embed_ends({{}, type, type}, nodes, {}).sources;
}

OverlayEmbedder::EndRows OverlayEmbedder::embed_ends(const Relation& relation,
                                                     std::span<const GlobalId> sources,
                                                     std::span<const GlobalId> dests) {
  std::vector<NodeIndex> indices(overlay_.nodes.size());
  const Buffer<LocalId> source_places = indices[relation.source_type].add(sources),
                        dest_places = indices[relation.dest_type].add(dests);
  NodeSet distinct;
  for (NodeIndex& index : indices) distinct.push_back(std::move(index).release());
  const std::vector<RowView> found = embed(distinct);
  const auto select = [&](int type, const Buffer<LocalId>& places) {
    RowView rows{{}, model_.plan.model.width_after(view_.stages()), found[type].owner};
    found[type].select(places, rows.rows);
    return rows;
  };
  return {select(relation.source_type, source_places), select(relation.dest_type, dest_places)};
}

std::vector<RowView> OverlayEmbedder::embed(const NodeSet& nodes) {
  // With no more than one stage, or without new edges, a change goes no further than it is made.
  const bool stays_local =
      !has_any(overlay_.entered) || view_.stages() < (model_.plan.model.is_light() ? 1 : 2);
  return stays_local ? compute_touched(stored_.last(view_), view_.stages(), nodes)
                     : compute(view_.stages(), nodes);
}

std::vector<RowView> OverlayEmbedder::states_after(int stages, const NodeSet& nodes) {
  const OwnedRows* table = stages == 1 ? stored_.first(view_) : nullptr;
  return table != nullptr ? compute_touched(*table, stages, nodes) : compute(stages, nodes);
}

std::vector<RowView> OverlayEmbedder::compute_touched(const OwnedRows& table, int stages,
                                                      const NodeSet& nodes) {
  const auto touches = std::bind_front(&Overlay::touches, &overlay_);
  const NodeSet touched = those(nodes, touches, true), others = those(nodes, touches, false);
  std::vector<RowView> states =
      has_any(touched) ? compute(stages, touched) : std::vector<RowView>(nodes.size());
  for (int type = 0; type < std::ssize(nodes); ++type) {
    const RowView kept = others[type].empty() ? RowView{{}, model_.plan.model.width_after(stages)}
                                              : table.read(type, others[type]);
    states[type] = interleave(nodes[type], std::bind_front(touches, type), states[type], kept);
  }
  return states;
}

std::vector<RowView> OverlayEmbedder::compute(int stages, const NodeSet& nodes) {
  const int stage = std::max(0, stages - 1);
  const Sample sample =
      stages == 0 ? Sample{.inputs = nodes} : sampler_.draw(view_.fanouts, stage, nodes);
  EncoderInputs inputs = stage == 0
                             ? inputs_of(sample.inputs)
                             : EncoderInputs{.rows = as_rows(states_after(stage, sample.inputs))};
  inputs.degrees = degrees_of(sample.inputs);
  inputs.skip_last_self = view_.skip_last_self;
  std::vector<RowView> states;
  for (const Matrix& rows : encode(model_.dense, stage, sample.blocks, std::move(inputs))) {
    if (!std::ranges::all_of(rows.values(), [](float x) { return std::isfinite(x); }))
      reject(
          "the model gives NaN or infinity for this request. Look for huge feature values in it.");
    if (view_.unit_length && stages == view_.stages()) scale_to_unit_length(rows);
    states.push_back(RowView::of(rows));
  }
  return states;
}

EncoderInputs OverlayEmbedder::inputs_of(const NodeSet& nodes) const {
  const auto is_new = std::bind_front(&Overlay::is_new, &overlay_);
  Batch batch{.sample = {.inputs = those(nodes, is_new, false)}};
  model_.pipeline.fetch(model_.group, {view_.fanouts, 0, 0, model_.key}, batch);
  EncoderInputs inputs = model_.inputs_of(batch);
  const NodeSet added = those(nodes, is_new, true);
  for (int type = 0; type < std::ssize(nodes); ++type) {
    const auto join = [&](const Matrix& sent, std::vector<Rows>& all) {
      if (sent.width == 0 || added[type].empty()) return;
      RowView own{{}, sent.width, sent.owner};
      for (const GlobalId node : added[type])
        own.rows.push_back(sent.row(overlay_.place_of(type, node)));
      all[type].host = interleave(nodes[type], std::bind_front(is_new, type), own, all[type].host);
    };
    join(overlay_.nodes[type].features, inputs.features);
    join(overlay_.nodes[type].rows, inputs.rows);
    join(overlay_.nodes[type].encoded, inputs.encoded);
  }
  return inputs;
}

std::vector<RowView> OverlayEmbedder::degrees_of(const NodeSet& nodes) const {
  if (!model_.degrees) return {};
  const Schema& schema = model_.graph.schema();
  std::vector<RowView> all;
  for (int type = 0; type < std::ssize(nodes); ++type) {
    const Matrix degrees = Matrix::zeros(std::ssize(nodes[type]), model_.degrees->widths()[type]);
    const Matrix stored = degrees.width > 0 ? model_.degrees->of(type) : Matrix();
    for (int64_t i = 0; i < degrees.rows && degrees.width > 0; ++i) {
      const GlobalId node = nodes[type][i];
      float* degree = degrees.row(i);
      if (!overlay_.is_new(type, node)) std::copy_n(stored.row(value(node)), degrees.width, degree);
      if (!overlay_.touches(type, node)) continue;
      for (int r = 0; r < schema.num_relations(); ++r) {
        if (schema.relations[r].dest_type != type) continue;
        const auto uses = [r](const TaskPlan& task) {
          return passes_messages(task.view.fanouts, r);
        };
        *degree++ +=
            std::ranges::any_of(model_.plan.tasks, uses) ? float(overlay_.into(r, node).size()) : 0;
      }
    }
    all.push_back(RowView::of(degrees));
  }
  return all;
}

Buffer<GlobalId> OverlayEmbedder::changed(int type) const {
  if (!has_any(overlay_.entered)) return overlay_.new_nodes(type);
  const Schema& schema = model_.graph.schema();
  // A new edge's destination is marked from the start, so only stored edges need to be followed.
  std::vector<std::vector<bool>> marks;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    std::vector<bool>& own = marks.emplace_back(overlay_.stored_count(t));
    own.resize(own.size() + overlay_.nodes[t].ids.size(), true);
    for (const GlobalId node : overlay_.entered[t]) own[value(node)] = true;
  }
  std::vector<bool> wanted(marks.size());
  wanted[type] = true;
  const std::vector<std::vector<bool>> needed = types_by_stage(model_, view_, wanted);
  // LightGCN's first stage reads its sources' degrees, so a change spreads from there already.
  for (int stage = model_.plan.model.is_light() ? 0 : 1; stage < view_.stages(); ++stage) {
    const std::vector<std::vector<bool>> before = marks;
    for (int r = 0; r < schema.num_relations(); ++r) {
      const Relation& relation = schema.relations[r];
      if (view_.fanouts[stage][r] != 0 && needed[stage][relation.dest_type])
        mark_reached(model_.graph, r, before[relation.source_type], marks[relation.dest_type]);
    }
  }
  Buffer<GlobalId> nodes;
  for (int64_t node = 0; node < std::ssize(marks[type]); ++node) {
    if (marks[type][node]) nodes.push_back(GlobalId{node});
  }
  return nodes;
}

}  // namespace squall
