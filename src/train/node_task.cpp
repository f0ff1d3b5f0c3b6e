// Node classification. A node is trained on and evaluated by the rank that owns it.
#include <algorithm>
#include <cstring>

#include "sampling/items.h"
#include "train/task.h"

namespace squall {
namespace {

class NodeTask final : public Task {
 public:
  explicit NodeTask(Job& job)
      : job_(job),
        type_(job.plan.target_type),
        train_(ItemSet::node_split(job.graph, type_, kTrainSplit)) {}

  int64_t train_count() const override { return train_.count(); }

  Targets targets(Group& /*group*/, std::span<const int64_t> ordinals, Key /*key*/) const override {
    std::vector<Item> items;
    for (const int64_t ordinal : ordinals) {
      std::ranges::copy(train_.range(ordinal, ordinal + 1), std::back_inserter(items));
    }
    Targets targets{job_.graph.no_nodes(), Holder::kSelf, std::ssize(ordinals)};
    targets.nodes[type_] = owned_nodes(job_.graph, type_, items);
    for (const GlobalId node : targets.nodes[type_]) targets.labels.push_back(label_of(node));
    return targets;
  }

  Loss loss(const Targets& targets, const std::vector<RowView>& embeddings) const override {
    return class_loss(job_.model, embeddings, type_, targets.labels, targets.count);
  }

  std::vector<bool> evaluated_types() const override {
    std::vector<bool> types(job_.graph.schema().num_node_types());
    types[type_] = true;
    return types;
  }

  std::vector<double> sum_metrics(std::string_view split, const Embedder& embedder) const override {
    const ItemSet items = ItemSet::node_split(job_.graph, type_, split);
    const int64_t batch = job_.config.eval_batch_size;
    double correct = 0;
    for (int64_t first = 0; first < items.count(); first += batch) {
      NodeSet nodes = job_.graph.no_nodes();
      nodes[type_] = owned_nodes(job_.graph, type_, items.range(first, first + batch));
      const Matrix probabilities = class_probabilities(job_.model, embedder.embed(nodes)[type_]);
      for (int64_t i = 0; i < probabilities.rows; ++i) {
        correct += int{likeliest_class(probabilities, i) == label_of(nodes[type_][i])};
      }
    }
    return std::vector(job_.plan.metrics.size(), correct);
  }

 private:
  int32_t label_of(GlobalId node) const {
    int32_t label = 0;
    std::memcpy(&label, job_.graph.column_row(type_, job_.plan.label_column.value_or(0), node),
                sizeof label);
    // The plan checked only the nodes in the label's own splits, which may have other names.
    if (label < 0 || label >= job_.plan.model.classes) {
      reject("node '{}' is in a split, but its '{}' is not a class from 0 to {}",
             job_.graph.raw_ids(type_, {&node, 1}).spell(0), job_.config.label_field,
             job_.plan.model.classes - 1);
    }
    return label;
  }

  Job& job_;
  int type_;
  ItemSet train_;
};

}  // namespace

std::unique_ptr<Task> make_node_task(Job& job) { return std::make_unique<NodeTask>(job); }

}  // namespace squall
