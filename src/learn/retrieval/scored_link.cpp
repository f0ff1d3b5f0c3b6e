#include "learn/retrieval/scored_link.h"

#include <numeric>

#include "base/text.h"
#include "engine/fetch/id_index.h"
#include "engine/ranking/scan.h"
#include "learn/checkpoint/stored_settings.h"
#include "learn/models/decoders.h"
#include "learn/plan/planning.h"

namespace squall {

ScoredLink ScoredLink::checked(LoadedModel& model, ScoredRelation scored) {
  const ScoredLink link{model, model.plan.tasks[scored.task], scored.relation};
  const DecoderSpec& decoder = link.task.decoder;
  const std::string checkpoint = model.config.restore_model_path, name = quote(link.info().name);
  for (const int type : {link.info().source_type, link.info().dest_type}) {
    if (model.depths[type] >= link.task.view.stages()) continue;
    reject(
        "the training of the checkpoint {} never reached {} in the last layer, so it cannot score "
        "{}",
        checkpoint, quote(model.graph.schema().node_types[type].name), name);
  }
  if (decoder.has_relation_rows() && !model.trained_before.is_null() &&
      std::ranges::count(trained_links(model.trained_before), link.info().name) == 0) {
    reject(
        "the checkpoint {} was not trained on {}, so its decoder has learned nothing to score it "
        "with",
        checkpoint, name);
  }
  if (decoder.feature_width > 0)
    reject(
        "this model reads decoder_edge_feat of {}, which a pair of ids does not have. Put the "
        "pairs in a graph, and run infer on that.",
        name);
  return link;
}

std::vector<bool> ScoredLink::ends() const { return end_types(model.graph.schema(), {relation}); }

Pairing ScoredLink::pairing() const { return pairing_of(task.decoder); }

Matrix ScoredLink::queries(const RowView& sources) const {
  const Matrix rows =
      !task.decoder.has_relation_rows() || sources.size() == 0
          ? sources.gather()
          : link_queries(model.dense, task.decoder, sources, relation, /*replace_source=*/false);
  require_scorable(rows.values());
  return rows;
}

float ScoredLink::margin() const {
  return pairing() == Pairing::kDot ? 0 : static_cast<float>(task.decoder.margin);
}

std::vector<float> ScoredLink::score(const RowView& sources, const RowView& dests) const {
  const Matrix asked = queries(sources);
  std::vector<float> scores(asked.rows);
  for (const float* row : dests.rows) require_scorable({row, static_cast<size_t>(dests.width)});
  for (int64_t i = 0; i < asked.rows; ++i)
    scores[i] = margin() + ordered_score(pairing(), asked.row(i), dests.rows[i], asked.width);
  return scores;
}

Matrix ScoredLink::predict(const RowView& sources, const RowView& dests) const {
  Examples examples{info().source_type, info().dest_type};
  std::vector<RowView> embeddings(model.graph.schema().num_node_types(), {{}, sources.width});
  const auto add = [&](int type, const RowView& rows, Buffer<LocalId>& places) {
    Buffer<const float*>& all = embeddings[type].rows;
    places.resize(rows.size());
    std::iota(places.begin(), places.end(), static_cast<LocalId>(all.size()));
    all.insert(all.end(), rows.rows.begin(), rows.rows.end());
  };
  add(examples.source_type, sources, examples.sources);
  add(examples.dest_type, dests, examples.dests);
  examples.ids.assign(sources.size(), OriginalId{});
  return squall::predict(model.dense, task.decoder, embeddings, examples);
}

void require_scorable(std::span<const float> values) {
  // The widest sum of squares of such numbers still fits in a float.
  constexpr float kLargest = 1e16F;
  if (std::ranges::all_of(values, [](float x) { return std::abs(x) < kLargest; })) return;
  fail(
      "the model gives embeddings so large that their scores would overflow. Look for huge feature "
      "values, or train with a lower lr.");
}

RowView embed_each(const Graph& graph, const Embedder& embedder, int type,
                   std::span<const GlobalId> nodes) {
  NodeIndex index;
  const Buffer<LocalId> places = index.add(nodes);
  NodeSet distinct = graph.no_nodes();
  distinct[type] = std::move(index).release();
  const RowView found = embedder.embed(distinct)[type];
  RowView rows{{}, found.width, found.owner};
  found.select(places, rows.rows);
  return rows;
}

}  // namespace squall
