#include "engine/batches/pipeline.h"

#include "engine/fetch/directory.h"
#include "engine/sampling/partial_sums.h"

namespace squall {

Pipeline::Pipeline(const Graph& graph, const HiddenEdges& hidden, Columns columns,
                   const OwnedRows& rows, PagedFeatures paged)
    : graph_(graph),
      hidden_(hidden),
      columns_(std::move(columns)),
      rows_(rows),
      paged_(std::move(paged)),
      inputs_(std::make_unique<InputStore>(graph, columns_.nodes, cache_, paged_, rows)) {
  prefault_graph(graph, columns_.nodes);
}

Batch Pipeline::aim(Group& group, const BatchRecipe& recipe, Targets targets) const {
  Batch batch{.targets = std::move(targets), .key = recipe.key};
  batch.target_route = make_route(graph_, group, batch.targets.nodes, batch.targets.holder);
  batch.seeds = merge_asked(batch.target_route);
  return batch;
}

void Pipeline::bound_all_ranks(Group& group, Batch& batch) {
  const bool is_sampled = !batch.sample.inputs.empty();
  // Nodes that are their own examples are no more than the batch has, which every rank knows.
  if (!is_sampled && batch.targets.holder == Holder::kSelf && batch.targets.global_size > 0)
    return batch.all_ranks.assign(batch.seeds.nodes.size(), batch.targets.global_size);
  std::vector<double> counts;
  for (const Buffer<GlobalId>& nodes : is_sampled ? batch.sample.inputs : batch.seeds.nodes)
    counts.push_back(static_cast<double>(nodes.size()));
  counts = group.sum("sizes of batches", counts);
  batch.all_ranks.assign(counts.begin(), counts.end());
}

void Pipeline::draw(Group& group, const BatchRecipe& recipe, Batch& batch) const {
  draw(group, std::array{Aimed{recipe, batch}});
}

void Pipeline::draw(Group& group, std::span<const Aimed> batches) const {
  std::vector<SampleRequest> requests;
  for (const auto& [recipe, batch] : batches) {
    requests.push_back({batch.seeds.nodes,
                        {recipe.fanouts, recipe.first_stage, recipe.end_stage, recipe.key, hidden_,
                         batch.targets.excluded, columns_.edges}});
  }
  std::vector<Sample> samples = sample_blocks(graph_, group, requests);
  for (size_t i = 0; i < samples.size(); ++i) batches[i].batch.sample = std::move(samples[i]);
}

void Pipeline::route(Group& group, const BatchRecipe& recipe, Batch& batch) const {
  Sample& sample = batch.sample;
  if (recipe.partial_sums) bag_remote_sources(graph_, holders(recipe), cache_, sample);
  if (recipe.with_originals) batch.originals = find_original_ids(graph_, group, sample.inputs);
  const OwnedRows& rows = recipe.states != nullptr ? *recipe.states : rows_;
  batch.row_route = rows.route_to(group, sample.inputs, sample.bags);
  if (recipe.states != nullptr || columns_.encoded_types.empty()) return;
  NodeSet nodes = graph_.no_nodes();
  std::vector<Bags> bags(sample.bags.size());
  for (const int type : columns_.encoded_types) {
    nodes[type] = sample.inputs[type];
    if (!bags.empty()) bags[type] = sample.bags[type];
  }
  batch.encoded_route = make_route(graph_, group, nodes, Holder::kOwner, bags);
}

void Pipeline::fetch_features(Group& group, const BatchRecipe& recipe, Batch& batch) const {
  if (recipe.states == nullptr)
    batch.features = inputs_->features(group, batch.sample.inputs, batch.sample.bags);
}

NodeSet Pipeline::features_asked(Group& group, const BatchRecipe& recipe,
                                 const Batch& batch) const {
  NodeSet nodes = graph_.no_nodes();
  if (recipe.states != nullptr) return nodes;
  for (int type = 0; type < std::ssize(nodes); ++type) {
    if (columns_.nodes[type].empty()) continue;
    nodes[type] = batch.sample.inputs[type];
    std::erase_if(nodes[type], [&](GlobalId node) {
      return cache_.holds(type, node) || inputs_->holds_features(type, node);
    });
  }
  const Route route = route_to_features(graph_, group, columns_.nodes, nodes, batch.sample.bags);
  for (int type = 0; type < std::ssize(nodes); ++type) nodes[type] = route.all_asked(type);
  return nodes;
}

/// By node type: which rank can sum its inputs.
std::vector<Holder> Pipeline::holders(const BatchRecipe& recipe) const {
  std::vector<Holder> holders;
  for (size_t type = 0; type < columns_.nodes.size(); ++type) {
    if (recipe.states != nullptr || rows_.widths()[type] > 0 ||
        std::ranges::count(columns_.encoded_types, type) > 0) {
      holders.push_back(Holder::kOwner);
    } else {
      holders.push_back(columns_.nodes[type].empty() ? Holder::kSelf : mapped_holder(graph_));
    }
  }
  return holders;
}

SampleSize Pipeline::measure(const Sample& sample) const {
  SampleSize size;
  if (!sample.blocks.empty()) size.first_layer_dests = sample.blocks.front().num_dests();
  for (const Block& block : sample.blocks) {
    size.edges += block.num_edges();
    size.segments += block.num_dests();
    for (const Segments& edges : block.relations) size.segments += edges.size();
  }
  for (int type = 0; type < std::ssize(sample.inputs); ++type) {
    const Buffer<GlobalId>& nodes = sample.inputs[type];
    size.inputs += std::ssize(nodes);
    if (rows_.widths()[type] > 0) size.learnable_inputs += std::ssize(nodes);
    if (columns_.nodes[type].empty() || graph_.layout().hosts == 1) continue;
    for (const GlobalId node : nodes) {
      size.remote_inputs += int{!graph_.is_local(type, node)};
      size.cache_hits += int{cache_.holds(type, node)};
    }
  }
  return size;
}

void Pipeline::fill_cache(Group& group, const CacheLimit& limit, int64_t steps_in_epoch,
                          const InputsOfStep& inputs_of_step) {
  cache_ = cache_hot_features(graph_, group, columns_.nodes, limit, steps_in_epoch, inputs_of_step);
}

ResidencyPlan Pipeline::move_to(Group& group, const Device& device, Residency residency) {
  residency.bytes = std::ranges::min(group.gather("budgets", std::vector{residency.bytes}));
  ResidencyPlan plan = plan_residency(graph_.manifest(), graph_.layout(), columns_, rows_.widths(),
                                      residency, device.ring != nullptr);
  inputs_ = move_inputs(*inputs_, group, device, plan, residency);
  return plan;
}

}  // namespace squall
