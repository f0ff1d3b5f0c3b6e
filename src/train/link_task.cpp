// Link prediction. Every rank learns a training batch's edges, since all must exclude them, and
// scores an even slice. Each node's embedding is computed once, by its owner, however many ranks
// score it.
#include <algorithm>

#include "base/text.h"
#include "models/ranking.h"
#include "sampling/items.h"
#include "train/task.h"

namespace squall {
namespace {

struct BatchEdge {
  int64_t position;
  int64_t relation;
  EdgeEnds ends;
};

class LinkTask final : public Task {
 public:
  explicit LinkTask(Job& job) : job_(job), graph_(job.graph), config_(job.config) {
    if (config_.command != Command::kTrain) return;
    for (const int relation : job.plan.train_relations) {
      const bool has_split =
          find_named(graph_.schema().relations[relation].splits, kTrainSplit).has_value();
      train_.push_back(has_split ? ItemSet::edge_split(graph_, relation, kTrainSplit)
                                 : ItemSet::all_edges(graph_, relation));
      starts_.push_back(starts_.back() + train_.back().count());
    }
  }

  int64_t train_count() const override { return starts_.back(); }

  Targets targets(Group& group, std::span<const int64_t> ordinals, Key key) const override {
    std::vector<BatchEdge> batch = group.gather("batch edges", stored_here(ordinals));
    std::ranges::sort(batch, {}, &BatchEdge::position);
    std::vector<std::vector<EdgeEnds>> by_relation(graph_.schema().num_relations());
    for (const BatchEdge& edge : batch) by_relation[edge.relation].push_back(edge.ends);

    std::vector<LinkQuery> queries;
    for (const int relation : job_.plan.train_relations) {
      LinkQuery query = training_slice(relation, by_relation[relation], key.with(relation));
      if (!query.edges.empty()) queries.push_back(std::move(query));
    }
    auto [nodes, links] = make_links(graph_, group, queries, config_.num_negative_edges);
    Targets targets{std::move(nodes), Holder::kOwner, std::ssize(batch), {}, std::move(links)};
    if (config_.exclude_training_targets) targets.excluded = {by_relation, job_.plan.twins};
    return targets;
  }

  Loss loss(const Targets& targets, const std::vector<RowView>& embeddings) const override {
    return link_loss(job_.model, embeddings, targets.links, targets.count);
  }

  std::vector<bool> evaluated_types() const override {
    std::vector<bool> types(graph_.schema().num_node_types());
    for (const int r : job_.plan.eval_relations) {
      const Relation& relation = graph_.schema().relations[r];
      if (relation.splits.empty()) continue;
      types[relation.source_type] = true;
      types[relation.dest_type] = true;
    }
    return types;
  }

  std::vector<double> sum_metrics(std::string_view split, const Embedder& embedder) const override {
    std::vector<double> sums(job_.plan.metrics.size());
    for (const int relation : job_.plan.eval_relations) {
      const ItemSet items = ItemSet::edge_split(graph_, relation, split);
      const Key key = job_.key.with("candidates").with(split).with(relation);
      for (int64_t first = 0; first < items.count(); first += config_.eval_batch_size) {
        std::vector<Item> own = items.range(first, first + config_.eval_batch_size);
        std::erase_if(own, [&](const Item& item) { return !is_my_turn(item.ordinal); });
        const std::array queries = {candidates(relation, own, false, key, first),
                                    candidates(relation, own, true, key, first)};
        const auto [nodes, links] =
            make_links(graph_, job_.group(), queries, config_.num_negative_edges_eval);
        add_ranks(link_scores(job_.model, embedder.embed(nodes), links), sums);
      }
    }
    return sums;
  }

 private:
  /// Deals a host's items out to its ranks.
  bool is_my_turn(int64_t index) const {
    return index % graph_.layout().ranks_per_host == graph_.layout().local_rank();
  }

  int64_t nodes_at_end(int relation, bool source) const {
    const Relation& info = graph_.schema().relations[relation];
    return graph_.schema().node_types[source ? info.source_type : info.dest_type].count();
  }

  /// An edge that repeats or reverses a held-out one is not trained on.
  std::vector<BatchEdge> stored_here(std::span<const int64_t> ordinals) const {
    std::vector<BatchEdge> found;
    for (int64_t position = 0; position < std::ssize(ordinals); ++position) {
      if (!is_my_turn(position)) continue;
      const size_t index =
          std::ranges::upper_bound(starts_, ordinals[position]) - starts_.begin() - 1;
      const int relation = job_.plan.train_relations[index];
      const int64_t ordinal = ordinals[position] - starts_[index];
      for (const Item& edge : train_[index].range(ordinal, ordinal + 1)) {
        if (job_.hidden.hides(relation, edge.place)) continue;
        found.push_back({position, relation, ends_of(graph_, relation, edge.place)});
      }
    }
    return found;
  }

  LinkQuery training_slice(int relation, const std::vector<EdgeEnds>& edges, Key key) const {
    const Layout& layout = graph_.layout();
    const int64_t count = std::ssize(edges), negatives = config_.num_negative_edges;
    const int64_t begin = count * layout.rank / layout.world_size();
    const int64_t end = count * (layout.rank + 1) / layout.world_size();
    LinkQuery query{
        relation, false, {edges.begin() + begin, edges.begin() + end}, {.stride = negatives}};
    if (config_.train_negative_sampler == NegativeSampler::kJoint) {
      query.negatives.draw(key, nodes_at_end(relation, false), count);
      query.negatives.offset = begin * negatives;
      return query;
    }
    for (int64_t i = begin; i < end; ++i) {
      query.negatives.draw(key.with(i), nodes_at_end(relation, false), negatives);
    }
    return query;
  }

  LinkQuery candidates(int relation, std::span<const Item> edges, bool replace_source, Key key,
                       int64_t batch_start) const {
    const int64_t count = config_.num_negative_edges_eval,
                  nodes = nodes_at_end(relation, replace_source);
    const bool joint = config_.eval_negative_sampler == NegativeSampler::kJoint;
    const Key side = key.with(replace_source ? "source" : "dest");
    LinkQuery query{relation, replace_source, {}, {.stride = joint ? 0 : count}};
    if (joint && !edges.empty()) query.negatives.draw(side.with(batch_start), nodes, count);
    for (const Item& edge : edges) {
      query.edges.push_back(ends_of(graph_, relation, edge.place));
      if (!joint) query.negatives.draw(side.with(edge.ordinal), nodes, count);
    }
    return query;
  }

  /// An edge has one rank among the candidates of both `sides`.
  void add_ranks(const std::vector<Matrix>& sides, std::vector<double>& sums) const {
    for (int64_t edge = 0; edge < sides.front().rows; ++edge) {
      Standing standing;
      for (const Matrix& side : sides)
        standing.add({side.row(edge), static_cast<size_t>(side.width)});
      for (size_t i = 0; i < sums.size(); ++i) {
        const Metric& metric = job_.plan.metrics[i];
        sums[i] += metric.kind == Metric::Kind::kMrr
                       ? 1 / standing.rank()
                       : int{standing.rank() <= static_cast<double>(metric.k)};
      }
    }
  }

  Job& job_;
  const Graph& graph_;
  const JobConfig& config_;
  /// For each training relation. Their ordinals are laid end to end, from `starts_`.
  std::vector<ItemSet> train_;
  std::vector<int64_t> starts_ = {0};
};

}  // namespace

std::unique_ptr<Task> make_link_task(Job& job) { return std::make_unique<LinkTask>(job); }

}  // namespace squall
