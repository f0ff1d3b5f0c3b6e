// Gives a program the sample that the host drew. The host sends only the segments as it has them,
// and the device works out the ways back.
#include "engine/supply/wired_sample.h"

namespace squall {
namespace {

using BlockOf = std::function<const Block&()>;

BlockOf block_of(const SampleForm& form, int stage) {
  return [batch = form.batch, index = stage - form.first_stage]() -> const Block& {
    return batch().sample.blocks[index];
  };
}

/// By type: whether the stage's inputs can have any, given its destinations.
std::vector<bool> sources_of(const Schema& schema, const SampleForm& form, int stage,
                             const std::vector<bool>& dests) {
  std::vector<bool> types = dests;
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    if (dests[relation.dest_type] && form.samples(schema, stage, r))
      types[relation.source_type] = true;
  }
  return types;
}

std::vector<WiredNodes> feed_dests(Feeds& feeds, const SampleForm& form, int stage,
                                   const std::vector<bool>& types) {
  std::vector<WiredNodes> all(types.size());
  for (size_t type = 0; type < types.size(); ++type) {
    if (!types[type]) continue;
    const auto ids = [=, block = block_of(form, stage)] { return std::span(block().dests[type]); };
    all[type].count = feeds.count([=] { return std::ssize(ids()); });
    if (form.with_dest_ids) all[type].originals = feeds.list<int64_t>(ids).items;
  }
  return all;
}

std::vector<WiredNodes> feed_inputs(Feeds& feeds, const SampleForm& form,
                                    const std::vector<bool>& types) {
  std::vector<WiredNodes> all(types.size());
  for (size_t type = 0; type < types.size(); ++type) {
    if (!types[type]) continue;
    all[type].count = feeds.count([=, batch = form.batch] {
      const Sample& sample = batch().sample;
      return std::ssize(sample.inputs[type]) + (sample.bags.empty() ? 0 : sample.bags[type].size());
    });
    if (!form.with_input_ids) continue;
    all[type].originals =
        feeds.list<int64_t>([=, batch = form.batch] { return std::span(batch().originals[type]); })
            .items;
  }
  return all;
}

WiredEdges feed_edges(Program& program, Feeds& feeds, const Schema& schema, const SampleForm& form,
                      int stage, int relation, const Extent& dests, const Extent& sources) {
  const BlockOf block = block_of(form, stage);
  const List rows = feeds.list([=] { return std::span(block().relations[relation].rows); });
  Runs runs{
      .runs = rows.count,
      .offsets = feeds.list([=] { return std::span(block().relations[relation].offsets); }).items,
      .sources = feeds.list([=] { return std::span(block().relations[relation].sources); }),
      .source_rows = sources,
      .may_run_long = form.may_run_long(stage, relation)};
  if (form.partial_sums && stage == form.first_stage) {
    runs.degrees =
        feeds
            .list([=] {
              const Segments& edges = block().relations[relation];
              return std::views::iota(int64_t{0}, edges.size()) |
                     std::views::transform([&edges](int64_t i) { return edges.degree(i); });
            })
            .items;
  }
  WiredEdges wired{wire_runs(program, runs), wire_pairs(invert(program, rows, dests), rows)};
  const int64_t width = feature_width(schema.relations[relation], form.edge_columns[relation]);
  if (width == 0) return wired;
  const List features =
      feeds.list<float>([=] { return block().edge_features[relation].values(); }, width);
  wired.features = Value::of(features.items, runs.sources.count, width);
  if (form.with_dest_ids)
    wired.ids = feeds.list<int64_t>([=] { return std::span(block().edge_ids[relation]); }).items;
  return wired;
}

}  // namespace

WiredSample feed_sample(Program& program, Feeds& feeds, const Schema& schema,
                        const SampleForm& form) {
  WiredSample sample{std::vector<WiredBlock>(form.end_stage - form.first_stage)};
  std::vector<bool> types = form.seed_types;
  for (int stage = form.end_stage - 1; stage >= form.first_stage; --stage) {
    sample.blocks[stage - form.first_stage].dests = feed_dests(feeds, form, stage, types);
    types = sources_of(schema, form, stage, types);
  }
  sample.inputs = feed_inputs(feeds, form, types);
  const std::vector<WiredNodes>* sources = &sample.inputs;
  for (int stage = form.first_stage; WiredBlock& block : sample.blocks) {
    block.relations.resize(schema.num_relations());
    for (int r = 0; r < schema.num_relations(); ++r) {
      const Relation& relation = schema.relations[r];
      const WiredNodes& dests = block.dests[relation.dest_type];
      if (!dests || !form.samples(schema, stage, r)) continue;
      block.relations[r] = feed_edges(program, feeds, schema, form, stage, r, dests.count,
                                      (*sources)[relation.source_type].count);
    }
    sources = &block.dests;
    ++stage;
  }
  return sample;
}

}  // namespace squall
