#include "learn/tasks/link_evaluation.h"

#include "base/text.h"
#include "learn/infer/examples.h"
#include "learn/memory/memory_report.h"
#include "learn/tasks/filtered_ranking.h"
#include "learn/tasks/list_evaluation.h"

namespace squall {
namespace {

/// One relation's edges in one split.
class RelationRanker {
 public:
  RelationRanker(LoadedModel& model, const TaskPlan& task, Split split, int relation)
      : model_(model),
        graph_(model.graph),
        task_(task),
        config_(task.config),
        relation_(relation),
        items_(ItemSet::split(graph_, TypeIndex::edges(relation), task.mask(split))),
        key_(model.key.with("candidates").with(task.mask(split)).with(relation)) {}

  void run(const Embedder& embedder, RankTally& tally) const {
    const int64_t count =
        std::min(items_.count(),
                 model_.plan.trains() ? config_.fixed_test_size.value_or(INT64_MAX) : INT64_MAX);
    std::optional<FilteredRanking> among_all;
    if (config_.eval_negative_sampler == Candidates::kFiltered && count > 0)
      among_all.emplace(model_, task_, embedder, relation_);
    for (int64_t first = 0, end = 0; first < count; first = end) {
      // Joint negatives belong to a whole batch, however many pieces it is cut into.
      const int64_t batch = first - first % config_.eval_batch_size;
      end = std::min(count, batch + config_.eval_batch_size);
      end = first + std::min(end - first, model_.memory.most_items);
      std::vector<Item> own =
          count == items_.count() ? items_.range(first, end) : chosen(first, end);
      std::erase_if(own, [&](const Item& item) { return !is_my_turn(graph_, item.ordinal); });
      if (among_all) {
        among_all->add(own, tally);
      } else if (const auto column = task_.link_columns[relation_].fixed_negatives) {
        add_ranks(embedder, std::array{fixed(own, *column)}, tally);
      } else {
        add_ranks(embedder, std::array{drawn(own, false, batch), drawn(own, true, batch)}, tally);
      }
    }
  }

 private:
  std::vector<Item> chosen(int64_t first, int64_t end) const {
    const Permutation order(key_.with("subset"), items_.count());
    std::vector<Item> items;
    for (int64_t i = first; i < end; ++i)
      std::ranges::copy(items_.range(order(i), order(i) + 1), std::back_inserter(items));
    return items;
  }

  LinkQuery drawn(std::span<const Item> edges, bool replace_source, int64_t batch_start) const {
    const Relation& info = graph_.schema().relations[relation_];
    const int64_t count = config_.num_negative_edges_eval;
    const int64_t nodes =
        graph_.schema().node_types[replace_source ? info.source_type : info.dest_type].count();
    const bool joint = config_.eval_negative_sampler == Candidates::kJoint;
    const Key side = key_.with(replace_source ? "source" : "dest");
    LinkQuery query{relation_, replace_source, {}, count, {.stride = joint ? 0 : count}};
    if (joint && !edges.empty()) query.negatives.draw(side.with(batch_start), nodes, count);
    for (const Item& edge : edges) {
      query.edges.push_back(ends_of(graph_, relation_, edge.place));
      if (!joint) query.negatives.draw(side.with(edge.ordinal), nodes, count);
    }
    return query;
  }

  LinkQuery fixed(std::span<const Item> edges, int column) const {
    const Relation& info = graph_.schema().relations[relation_];
    const int64_t count = info.columns[column].width;
    LinkQuery query{relation_, false, {}, count, {.stride = count}};
    for (const auto& [ordinal, place] : edges) {
      const EdgePart& part = graph_.partitions()[place.partition].edges[relation_];
      const Buffer<OriginalId> stored = stored_negatives(part.columns[column], place.row);
      if (std::ssize(stored) != count) {
        reject(
            "eval_etypes_negative_dstnode: row {} of {} has {} negatives, and every evaluated edge "
            "needs {}",
            part.original[place.row] + 1, quote(info.name), stored.size(), count);
      }
      query.edges.push_back(ends_of(graph_, relation_, place));
      std::ranges::copy(stored, std::back_inserter(query.negatives.pool));
    }
    return query;
  }

  /// An edge has one rank among the candidates of all the `sides`, other than itself.
  void add_ranks(const Embedder& embedder, std::span<const LinkQuery> sides,
                 RankTally& tally) const {
    const auto [nodes, links] = make_links(graph_, model_.group, sides);
    const std::vector<RowView> embeddings = embedder.embed(nodes);
    std::vector<Standing> standings(sides.front().edges.size());
    for (const Links& side : links) {
      const Matrix scores = link_scores(model_.dense, task_.decoder, embeddings, side);
      watch_memory(model_.plan, model_.memory);
      for (int64_t i = 0; i < scores.rows; ++i) {
        const LocalId* candidates = &side.candidates[i * side.width];
        for (int64_t j = 1; j < side.width; ++j) {
          if (candidates[j] != candidates[0]) standings[i].add(scores.row(i)[0], scores.row(i)[j]);
        }
      }
    }
    for (const Standing& standing : standings) tally.add(standing);
  }

  LoadedModel& model_;
  const Graph& graph_;
  const TaskPlan& task_;
  const TaskConfig& config_;
  int relation_;
  ItemSet items_;
  Key key_;
};

}  // namespace

Scores score_links(LoadedModel& model, const TaskPlan& task, Split split,
                   const Embedder& embedder) {
  RankTally all(task.metrics);
  Scores by_relation;
  for (const int relation : task.eval_relations) {
    RankTally tally(task.metrics);
    if (!std::ranges::all_of(task.metrics, &Metric::is_of_lists))
      RelationRanker(model, task, split, relation).run(embedder, tally);
    judge_lists({model, task, relation}, split, embedder, tally);
    tally.sums = model.group.sum("metrics", tally.sums);
    all.add(tally);
    if (!task.config.report_eval_per_type || tally.empty()) continue;
    std::ranges::move(tally.scores("/" + model.graph.schema().relations[relation].name),
                      std::back_inserter(by_relation));
  }
  Scores scores = all.scores("");
  std::ranges::move(by_relation, std::back_inserter(scores));
  return scores;
}

}  // namespace squall
