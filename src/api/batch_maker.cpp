#include "api/batch_maker.h"

#include <c10/core/DeviceGuard.h>

#include "api/convert.h"
#include "base/log.h"
#include "base/text.h"
#include "config/task_config.h"
#include "engine/sampling/item_order.h"
#include "engine/sampling/split_overlap.h"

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
  return find_twins(schema, pairs);
}

std::vector<int> plan_columns(const ItemType& type, const Words& names, std::string_view asked_by) {
  std::vector<int> columns;
  for (const std::string& name : names) {
    const auto feature = std::ranges::find_if(type.columns, [&](const ColumnInfo& column) {
      return column.role == ColumnRole::kFeature && column.name == name;
    });
    columns.push_back(feature == type.columns.end()
                          ? find_readable(type, name, asked_by)
                          : static_cast<int>(feature - type.columns.begin()));
  }
  return columns;
}

Pipeline::Columns plan_inputs(const Schema& schema, const Sampling& sampling) {
  Pipeline::Columns columns{FeatureColumns(schema.num_node_types()),
                            FeatureColumns(schema.num_relations())};
  for (const auto& [name, names] : sampling.features) {
    const int type = schema.node_type(name, "features");
    columns.nodes[type] = plan_columns(schema.node_types[type], names, "features");
  }
  for (const auto& [name, names] : sampling.edge_features) {
    const int relation = schema.relation(name, "edge_features");
    columns.edges[relation] = plan_columns(schema.relations[relation], names, "edge_features");
  }
  return columns;
}

/// A misspelt split would hide nothing. A graph need not have all of the usual three.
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

/// An edge is not its own rival. Where its true end was drawn, another of its negatives stands in.
void replace_true_end(std::span<int64_t> negatives, int64_t truth) {
  const auto other = std::ranges::find_if(negatives, [&](int64_t node) { return node != truth; });
  if (other != negatives.end()) std::ranges::replace(negatives, truth, int64_t{*other});
}

Links to_links(std::span<const squall::Links> all, int relation, const SeedSource& source) {
  const int64_t num_negatives = source.num_negatives;
  int64_t count = 0;
  for (const squall::Links& some : all) count += std::ranges::count(some.relations, relation);
  Links links{allocate_ids(2, count), allocate_ids(count, num_negatives)};
  for (int64_t next = 0; const squall::Links& some : all) {
    for (int64_t i = 0; i < std::ssize(some.relations); ++i) {
      if (some.relations[i] != relation) continue;
      const auto candidates = std::span(some.candidates).subspan(i * some.width, some.width);
      links.edges.row(0)[next] = some.anchors[i];
      links.edges.row(1)[next] = candidates.front();
      std::ranges::copy(candidates.subspan(1), links.negatives.row(next).begin());
      if (source.is_held_out) replace_true_end(links.negatives.row(next), candidates.front());
      ++next;
    }
  }
  return links;
}

}  // namespace

BatchMaker::BatchMaker(const Graph& opened, const Sampling& sampling)
    : shared(opened.state),
      key(sampling.seed),
      fanouts(plan_fanouts(graph.schema(), sampling)),
      pipeline_(graph, hidden, plan_inputs(graph.schema(), sampling), no_rows_),
      cache_bytes_(sampling.cache_bytes),
      resident_bytes_(sampling.resident_bytes),
      device_(sampling.device) {
  if (resident_bytes_.value_or(0) < 0) reject("resident_bytes must not be negative");
  if (cache_bytes_.value_or(0) < 0) reject("cache_bytes must not be negative");
  Hiding hiding{plan_twins(graph.schema(), sampling)};
  const Words& splits = sampling.link_splits;
  if (splits.empty()) return;
  check_link_splits(graph.schema(), splits);
  hiding.held_out = held_out_links(graph.schema(), splits);
  Group& group = shared->ranks->group();
  for (const HeldOut& held : hiding.held_out) {
    for (const int first : {0, 1, 2})
      require_apart(graph, group, {true, held.relation}, splits[first], splits[(first + 1) % 3]);
  }
  hidden = HiddenEdges(graph, group, hiding);
}

BatchRecipe BatchMaker::recipe(const SeedSource& source, int64_t index) const {
  return {fanouts, 0, static_cast<int>(fanouts.size()),
          source.shuffles ? step_key(key, "neighbours", 0, index) : evaluation_key(key)};
}

std::shared_ptr<const BatchMaker> BatchMaker::find_alike() const {
  std::erase_if(shared->on_devices, [](const auto& maker) { return maker.expired(); });
  for (const auto& maker : shared->on_devices) {
    std::shared_ptr<const BatchMaker> other = maker.lock();
    if (other && other->device_ == device_ && other->resident_bytes_ == resident_bytes_ &&
        other->columns().nodes == columns().nodes) {
      return other;
    }
  }
  return nullptr;
}

bool BatchMaker::move_to_device() {
  if (!device_) return false;
  Device device;
  shared->ranks->check_together([&] {
    device = open_device(*device_);
    if (!device.facts.why_not.empty())
      reject("device is {}, but {}", quote(*device_), device.facts.why_not);
  });
  placer_.emplace(device);
  Group& group = shared->ranks->group();
  const std::shared_ptr<const BatchMaker> alike = find_alike();
  // Ranks may let go of an earlier loader at different times.
  if (!group.any("no loader alike", alike == nullptr)) {
    pipeline_.move_beside(alike->pipeline_);
    return true;
  }
  const int64_t sharers = std::ranges::count(
      group.gather("devices", std::vector{device.facts.identity}), device.facts.identity);
  const c10::DeviceGuard guard(torch_device(&device));
  const ResidencyPlan plan =
      pipeline_.move_to(group, device,
                        {.bytes = resident_bytes_.value_or(device.facts.free_bytes / sharers / 2),
                         .fanouts = fanouts});
  const bool has_features =
      std::ranges::any_of(columns().nodes, [](const auto& some) { return !some.empty(); });
  if (group.rank() == 0 && has_features) log_info("{}", describe(plan));
  return true;
}

MadeBatch BatchMaker::make(Group& group, const SeedSource& source, int64_t index) {
  if (!std::exchange(has_filled_cache_, true)) {
    const CacheLimit limit{source.shuffles ? cache_bytes_ : cache_bytes_.value_or(0)};
    pipeline_.fill_cache(group, limit, source.steps, [&](int64_t trial) {
      squall::Batch batch = pipeline_.aim(group, recipe(source, trial), source.draw(group, trial));
      pipeline_.draw(group, recipe(source, trial), batch);
      return std::vector<NodeSet>{std::move(batch.sample.inputs)};
    });
  }
  const Schema& schema = graph.schema();
  const FeatureColumns& columns = pipeline_.columns().nodes;
  const squall::Batch made =
      pipeline_.make(group, recipe(source, index), source.draw(group, index));
  const Targets& targets = made.targets;
  Batch batch{targets.global_size, to_blocks(schema, made.sample)};
  ByName<squall::Rows> on_device;
  for (int type = 0; type < schema.num_node_types(); ++type) {
    const NodeType& info = schema.node_types[type];
    batch.inputs[info.name] = to_ids(made.sample.inputs[type]);
    batch.num_seeds[info.name] = std::ssize(targets.nodes[type]);
    if (columns[type].empty()) continue;
    if (placer_) {
      on_device[info.name] = made.features[type];
      continue;
    }
    (batch.features[info.name] = to_floats(made.features[type].host.gather())).width =
        feature_width(info, columns[type]);
  }
  if (targets.examples.labels.width > 0) batch.labels = to_floats(targets.examples.labels);
  for (const int relation : source.relations) {
    batch.links[schema.relations[relation].name] = to_links(targets.links, relation, source);
  }
  std::function<void()> hand_over = placer_ ? placer_->place(batch, on_device) : nullptr;
  return {std::move(batch), std::move(hand_over)};
}

}  // namespace squall::api
