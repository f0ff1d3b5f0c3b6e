// Classification, regression and reconstruction, of nodes or of edges.
#include "learn/infer/predictor.h"
#include "learn/metrics/label_tally.h"
#include "learn/tasks/task.h"

namespace squall {
namespace {

class LabelTask final : public Task {
 public:
  LabelTask(LoadedModel& model, const TaskPlan& plan)
      : Task(model, plan), train_(items_in(model.graph, plan, Split::kTrain)) {}

  std::vector<int64_t> train_counts() const override { return {train_.count()}; }

  Targets targets(Group& group, std::span<const int64_t> ordinals, Key /*key*/) const override {
    auto [nodes, examples] = own_examples(model.graph, plan, train_.at(ordinals), Labels::kWith);
    const bool on_nodes = plan.config.on_nodes();
    Targets targets{std::move(nodes), on_nodes ? Holder::kSelf : Holder::kOwner, 0,
                    std::move(examples)};
    targets.global_size = std::ssize(ordinals);
    targets.divisor = divisor(group, targets.examples.labels, std::ssize(ordinals));
    if (!on_nodes && plan.config.exclude_training_targets && !plan.config.remove_target_edge_type)
      exclude(group, targets);
    return targets;
  }

  Loss loss(const Targets& targets, const std::vector<RowView>& embeddings,
            Key dropout) const override {
    return label_loss(model.dense, plan.decoder, embeddings, targets.examples, targets.divisor,
                      dropout);
  }

  Scores score(Split split, const Embedder& embedder) const override {
    const ItemSet items = items_in(model.graph, plan, split);
    LabelTally tally(plan.config, plan.metrics, plan.decoder.outputs);
    for (int64_t first = 0; first < items.count(); first += plan.config.eval_batch_size) {
      const Predictions predictions =
          predict_items(model, plan, embedder,
                        items.range(first, first + plan.config.eval_batch_size), Labels::kWith);
      tally.add(predictions.values, predictions.own.examples.labels);
    }
    return tally.finish(model.group);
  }

 private:
  /// Only weighted classes need the other ranks' labels.
  double divisor(Group& group, const Matrix& labels, int64_t count) const {
    if (plan.decoder.loss.class_weights.empty())
      return static_cast<double>(count) * loss_share(plan.decoder, nullptr);
    double sum = 0;
    for (int64_t i = 0; i < labels.rows; ++i) sum += loss_share(plan.decoder, labels.row(i));
    return group.sum("class weights", {sum})[0];
  }

  void exclude(Group& group, Targets& targets) const {
    const Examples& examples = targets.examples;
    std::vector<EdgeEnds> own;
    for (size_t i = 0; i < examples.dests.size(); ++i) {
      own.push_back({targets.nodes[examples.dest_type][examples.dests[i]],
                     targets.nodes[examples.source_type][examples.sources[i]]});
    }
    std::vector<std::vector<EdgeEnds>> by_relation(model.graph.schema().num_relations());
    by_relation[plan.target] = group.gather("batch edges", own);
    targets.excluded = {by_relation, model.plan.twins};
  }

  ItemSet train_;
};

}  // namespace

std::unique_ptr<Task> make_label_task(LoadedModel& model, const TaskPlan& plan) {
  return std::make_unique<LabelTask>(model, plan);
}

}  // namespace squall
