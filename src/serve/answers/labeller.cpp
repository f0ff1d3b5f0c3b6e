#include "serve/answers/labeller.h"

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "learn/infer/results.h"
#include "learn/models/decoders.h"
#include "serve/answers/overlay_embedder.h"

namespace squall {
namespace {

/// A pair's features are those of its edge in the request or else in the graph. Several edges would
/// leave open which is meant.
void read_pair_features(const Labeller& labeller, const Overlay& overlay, const TaskPlan& task,
                        EdgeEnds pair, float* out) {
  const Graph& graph = labeller.model.graph;
  const Relation& info = graph.schema().relations[task.target];
  RawRows sent{fmt::format("the request's {} edges", quote(info.input_name))};
  for (const NewEdge& edge : overlay.into(task.target, pair.dest)) {
    if (edge.source == pair.source && !edge.is_copy)
      sent.rows.push_back(overlay.relations[task.target].raw[edge.row]);
  }
  int64_t count = std::ssize(sent.rows);
  if (count == 1)
    std::ranges::copy(labeller.raw.features(info, task.decoder.features, sent).values(), out);
  if (count == 0 && !overlay.is_new(info.dest_type, pair.dest)) {
    const auto [partition, row] = graph.locate(info.dest_type, pair.dest);
    const EdgePart& edges = graph.partitions()[partition].edges[task.target];
    const EdgeRun run = edges.into(row);
    for (int64_t edge = run.first; edge < run.end; ++edge) {
      if (edges.sources[edge] != value(pair.source) || edges.original[edge] >= info.input_count)
        continue;
      read_floats(edges, task.decoder.features, edge, out);
      ++count;
    }
  }
  if (count == 1) return;
  reject(
      "this model reads the features of the edge that it predicts for, and the pair {}, {} has {} "
      "edges. Send one under 'edges'.",
      text_of(labeller.names.spell(overlay, info.source_type, pair.source)),
      text_of(labeller.names.spell(overlay, info.dest_type, pair.dest)), count);
}

Matrix decode(const Labeller& labeller, const Inquiry& inquiry, const Overlay& overlay) {
  LoadedModel& model = labeller.model;
  const TaskPlan& task = *inquiry.task;
  const int64_t count = std::ssize(inquiry.nodes);
  OverlayEmbedder embedder(model, labeller.stored, overlay, task.view);
  std::vector<RowView> embeddings(model.graph.schema().num_node_types(),
                                  {{}, model.plan.model.width_after(task.view.stages())});
  const auto add = [&](int type, const RowView& rows, Buffer<LocalId>& places) {
    RowView& all = embeddings[type];
    places.resize(count);
    std::iota(places.begin(), places.end(), static_cast<LocalId>(all.size()));
    all.rows.insert(all.rows.end(), rows.rows.begin(), rows.rows.end());
    all.owner = both(all.owner, rows.owner);
  };
  Examples examples{task.target, task.target};
  examples.ids.assign(count, OriginalId{});
  examples.features = Matrix::allocate(count, task.decoder.feature_width);
  if (task.config.on_nodes()) {
    add(task.target, embedder.embed_each(task.target, inquiry.nodes), examples.dests);
  } else {
    const Relation& relation = model.graph.schema().relations[task.target];
    for (int64_t i = 0; examples.features.width > 0 && i < count; ++i)
      read_pair_features(labeller, overlay, task, {inquiry.dests[i], inquiry.nodes[i]},
                         examples.features.row(i));
    const auto [sources, dests] = embedder.embed_ends(relation, inquiry.nodes, inquiry.dests);
    add(examples.source_type = relation.source_type, sources, examples.sources);
    add(examples.dest_type = relation.dest_type, dests, examples.dests);
  }
  return predict(model.dense, task.decoder, embeddings, examples);
}

}  // namespace

Reply Labeller::predict(const Inquiry& inquiry, const Overlay& overlay) const {
  const TaskConfig& config = inquiry.task->config;
  const Matrix values = inquiry.nodes.empty() ? Matrix::allocate(0, inquiry.task->decoder.outputs)
                                              : decode(*this, inquiry, overlay);
  ResultRows rows;
  set_predictions(model, *inquiry.task, values, rows);
  if (!config.classifies() || config.multilabel) return {{"predictions", as_reply(rows.vectors)}};
  Reply classes = Reply::array();
  for (const int64_t label : rows.classes)
    classes.push_back(label < std::ssize(rows.class_names) ? Reply(rows.class_names[label])
                                                           : Reply(label));
  Reply reply;
  reply["predictions"] = config.return_proba ? as_reply(rows.vectors) : Reply(rows.classes);
  reply["classes"] = std::move(classes);
  return reply;
}

Reply as_reply(const RowView& rows) {
  Reply all = Reply::array();
  for (const float* row : rows.rows) {
    if (!std::all_of(row, row + rows.width, [](float x) { return std::isfinite(x); }))
      reject(
          "the model gives NaN or infinity for this request. Look for huge feature values in it.");
    all.push_back(Reply::array_t(row, row + rows.width));
  }
  return all;
}

}  // namespace squall
