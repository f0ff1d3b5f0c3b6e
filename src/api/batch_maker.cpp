#include "api/batch_maker.h"

#include "api/convert.h"
#include "base/text.h"
#include "config/task_config.h"
#include "engine/sampling/item_order.h"

namespace squall::api {
namespace {

Fanouts plan_fanouts(const Schema& schema, const Sampling& sampling) {
  constexpr int64_t kUnset = INT64_MIN;
  Fanouts fanouts;
  for (const ByName<int64_t>& layer : sampling.fanouts) {
    auto& counts =
        fanouts.emplace_back(schema.num_relations(), layer.contains("") ? layer.at("") : kUnset);
    for (const auto& [name, count] : layer) {
      if (count < kAllNeighbours) reject("a fanout is {}, and must be -1 for all, or more", count);
      if (!name.empty()) counts[schema.relation(name, "fanouts")] = count;
    }
    if (const auto unset = std::ranges::find(counts, kUnset); unset != counts.end()) {
      reject("fanouts: layer {} leaves out {}. List every relation; 0 takes no neighbours.",
             fanouts.size(), quote(schema.relations[unset - counts.begin()].name));
    }
  }
  return fanouts;
}

Twins plan_twins(const Schema& schema, const Sampling& sampling) {
  std::vector<std::pair<int, int>> pairs;
  for (const auto& [forward, backward] : sampling.reverses)
    pairs.emplace_back(schema.relation(forward, "reverses"), schema.relation(backward, "reverses"));
  return find_twins(schema, std::move(pairs));
}

std::vector<int> plan_columns(const ItemType& type, const Words& names, std::string_view asked_by) {
  std::vector<int> columns;
  for (const std::string& name : names) columns.push_back(find_readable(type, name, asked_by));
  return columns;
}

/// A misspelt one would hide nothing. A graph need not have all of the usual three.
void check_link_splits(const Schema& schema, const Words& splits) {
  if (splits.size() != 3)
    reject("link_splits must name three splits: for training, validation and test");
  Words known = TaskConfig().mask_fields;
  for (const Relation& relation : schema.relations) {
    for (const SplitInfo& split : relation.splits) {
      if (std::ranges::count(known, split.name) == 0) known.push_back(split.name);
    }
  }
  for (const std::string& split : splits) {
    if (std::ranges::count(known, split) == 0)
      reject("link_splits: no relation has the split {}. {}", quote(split),
             offer_names(split, known));
  }
}

Ids to_edge_index(const Segments& segments) {
  Ids edges = allocate_ids(2, std::ssize(segments.sources));
  std::ranges::copy(segments.sources, edges.data);
  int64_t* dests = edges.data + edges.width;
  for (int64_t i = 0; i < segments.size(); ++i)
    std::fill(dests + segments.offsets[i], dests + segments.offsets[i + 1], segments.rows[i]);
  return edges;
}

std::vector<Block> to_blocks(const Schema& schema, const Sample& sample) {
  std::vector<Block> blocks;
  for (const squall::Block& sampled : sample.blocks) {
    Block block;
    for (int type = 0; type < schema.num_node_types(); ++type) {
      const std::string& name = schema.node_types[type].name;
      block.num_sources[name] =
          blocks.empty() ? std::ssize(sample.inputs[type]) : blocks.back().num_dests[name];
      block.num_dests[name] = std::ssize(sampled.dests[type]);
    }
    for (int r = 0; r < schema.num_relations(); ++r) {
      const std::string& name = schema.relations[r].name;
      block.edges[name] = to_edge_index(sampled.relations[r]);
      if (sampled.edge_features[r].width > 0)
        block.edge_features[name] = to_floats(sampled.edge_features[r]);
    }
    blocks.push_back(std::move(block));
  }
  return blocks;
}

Links to_links(std::span<const squall::Links> all, int relation, int64_t num_negatives) {
  int64_t count = 0;
  for (const squall::Links& some : all) count += std::ranges::count(some.relations, relation);
  Links links{allocate_ids(2, count), allocate_ids(count, num_negatives)};
  for (int64_t next = 0; const squall::Links& some : all) {
    for (int64_t i = 0; i < std::ssize(some.relations); ++i) {
      if (some.relations[i] != relation) continue;
      const auto candidates = std::span(some.candidates).subspan(i * some.width, some.width);
      links.edges.row(0)[next] = some.anchors[i];
      links.edges.row(1)[next] = candidates.front();
      std::ranges::copy(candidates.subspan(1), links.negatives.row(next++).begin());
    }
  }
  return links;
}

}  // namespace

BatchMaker::BatchMaker(const Graph& graph, const Sampling& sampling)
    : shared(graph.state),
      key(sampling.seed),
      fanouts(plan_fanouts(shared->graph.schema(), sampling)),
      twins(plan_twins(shared->graph.schema(), sampling)),
      features_(shared->graph.schema().num_node_types()),
      edge_features_(shared->graph.schema().num_relations()),
      cache_bytes_(sampling.cache_bytes) {
  const Schema& schema = shared->graph.schema();
  for (const auto& [name, columns] : sampling.features) {
    const int type = schema.node_type(name, "features");
    features_[type] = plan_columns(schema.node_types[type], columns, "features");
  }
  for (const auto& [name, columns] : sampling.edge_features) {
    const int relation = schema.relation(name, "edge_features");
    edge_features_[relation] = plan_columns(schema.relations[relation], columns, "edge_features");
  }
  if (cache_bytes_.value_or(0) < 0) reject("cache_bytes must not be negative");
  prefault_graph(shared->graph, features_);
  if (sampling.link_splits.empty()) return;
  check_link_splits(schema, sampling.link_splits);
  hidden = HiddenEdges(shared->graph, shared->ranks->group(), twins, {&sampling.link_splits, 1});
}

Sample BatchMaker::sample(Group& group, const SeedSource& source, const Targets& targets,
                          int64_t index) const {
  const Key draws = source.shuffles ? step_key(key, "neighbours", 0, index) : evaluation_key(key);
  return sample_blocks(graph, group, targets.nodes,
                       {fanouts, 0, static_cast<int>(fanouts.size()), draws, hidden,
                        targets.excluded, edge_features_});
}

Batch BatchMaker::make(Group& group, const SeedSource& source, int64_t index) {
  if (!cache_) {
    const int64_t bytes = cache_bytes_.value_or(
        source.shuffles ? usual_cache_bytes(remote_feature_bytes(graph, features_), 1) : 0);
    cache_ = cache_hot_features(graph, group, features_, bytes, source.steps, [&](int64_t trial) {
      return std::vector<NodeSet>{sample(group, source, source.draw(group, trial), trial).inputs};
    });
  }
  const Schema& schema = graph.schema();
  const Targets targets = source.draw(group, index);
  const Sample drawn = sample(group, source, targets, index);
  const std::vector<RowView> rows = cache_->fetch(graph, group, features_, drawn.inputs, {});
  Batch batch{targets.global_size, to_blocks(schema, drawn)};
  for (int type = 0; type < schema.num_node_types(); ++type) {
    const NodeType& info = schema.node_types[type];
    batch.inputs[info.name] = to_ids(drawn.inputs[type]);
    batch.num_seeds[info.name] = std::ssize(targets.nodes[type]);
    if (features_[type].empty()) continue;
    (batch.features[info.name] = to_floats(rows[type].gather())).width =
        feature_width(info, features_[type]);
  }
  if (targets.examples.labels.width > 0) batch.labels = to_floats(targets.examples.labels);
  for (const int relation : source.relations) {
    batch.links[schema.relations[relation].name] =
        to_links(targets.links, relation, source.num_negatives);
  }
  return batch;
}

}  // namespace squall::api
