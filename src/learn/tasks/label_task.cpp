// Classification, regression and reconstruction, of nodes or of edges.
#include "learn/metrics/label_tally.h"
#include "learn/infer/examples.h"
#include "learn/tasks/task.h"

namespace squall {
namespace {

class LabelTask final : public Task {
 public:
  LabelTask(Job& job, const Head& head)
      : Task(job, head), train_(items_in(job.graph, head, Split::kTrain)) {}

  std::vector<int64_t> train_counts() const override { return {train_.count()}; }

  Targets targets(Group& group, std::span<const int64_t> ordinals, Key /*key*/) const override {
    auto [nodes, examples] = own_examples(job.graph, head, train_.at(ordinals), Labels::kWith);
    const bool on_nodes = head.config.on_nodes();
    Targets targets{std::move(nodes), on_nodes ? Holder::kSelf : Holder::kOwner, 0,
                    std::move(examples)};
    targets.global_size = std::ssize(ordinals);
    targets.divisor = divisor(group, targets.examples.labels, std::ssize(ordinals));
    if (!on_nodes && head.config.exclude_training_targets && !head.config.remove_target_edge_type)
      exclude(group, targets);
    return targets;
  }

  Loss loss(const Targets& targets, const std::vector<RowView>& embeddings,
            Key dropout) const override {
    return label_loss(job.model, head.spec, embeddings, targets.examples, targets.divisor, dropout);
  }

  Scores score(Split split, const Embedder& embedder) const override {
    const ItemSet items = items_in(job.graph, head, split);
    LabelTally tally(head.config, head.metrics, head.spec.outputs);
    for (int64_t first = 0; first < items.count(); first += head.config.eval_batch_size) {
      const auto [nodes, examples] = own_examples(
          job.graph, head, items.range(first, first + head.config.eval_batch_size), Labels::kWith);
      tally.add(predict(job.model, head.spec, embedder.embed(nodes), examples), examples.labels);
    }
    return tally.finish(job.group());
  }

 private:
  /// Only weighted classes need the other ranks' labels.
  double divisor(Group& group, const Matrix& labels, int64_t count) const {
    if (head.spec.loss.class_weights.empty())
      return static_cast<double>(count) * loss_share(head.spec, nullptr);
    double sum = 0;
    for (int64_t i = 0; i < labels.rows; ++i) sum += loss_share(head.spec, labels.row(i));
    return group.sum("class weights", {sum})[0];
  }

  void exclude(Group& group, Targets& targets) const {
    const Examples& examples = targets.examples;
    std::vector<EdgeEnds> own;
    for (size_t i = 0; i < examples.dests.size(); ++i) {
      own.push_back({targets.nodes[examples.dest_type][examples.dests[i]],
                     targets.nodes[examples.source_type][examples.sources[i]]});
    }
    std::vector<std::vector<EdgeEnds>> by_relation(job.graph.schema().num_relations());
    by_relation[head.target] = group.gather("batch edges", own);
    targets.excluded = {by_relation, job.plan.twins};
  }

  ItemSet train_;
};

}  // namespace

std::unique_ptr<Task> make_label_task(Job& job, const Head& head) {
  return std::make_unique<LabelTask>(job, head);
}

}  // namespace squall
