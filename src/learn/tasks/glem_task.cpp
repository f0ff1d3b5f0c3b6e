// GLEM (Zhao et al., 2023) trains a language model and a GNN in turn, and each also learns from the
// classes that the other predicts.
#include "base/text.h"
#include "engine/kernels/simd.h"
#include "learn/infer/examples.h"
#include "learn/tasks/task.h"

namespace squall {
namespace {

class GlemTask final : public Task {
 public:
  GlemTask(LoadedModel& model, const TaskPlan& plan)
      : Task(model, plan),
        labelled_(make_label_task(model, plan)),
        train_(items_in(model.graph, plan, Split::kTrain)),
        all_(ItemSet::all_nodes(model.graph, plan.target)) {}

  std::vector<int64_t> train_counts() const override { return labelled_->train_counts(); }

  Targets targets(Group& group, std::span<const int64_t> ordinals, Key key) const override {
    const TaughtOrdinals starts(train_.count());
    std::vector<int64_t> labelled, training, any;
    for (const int64_t ordinal : ordinals) {
      if (ordinal >= starts.all) {
        any.push_back(ordinal - starts.all);
      } else {
        (ordinal >= starts.training ? training : labelled).push_back(ordinal % starts.training);
      }
    }
    Targets targets = labelled_->targets(group, labelled, key);
    std::vector<Item> items = all_.at(any);
    std::erase_if(items, [&](const Item& item) { return is_for_training(item); });
    std::ranges::copy(train_.at(training), std::back_inserter(items));
    OwnExamples taught = own_examples(model.graph, plan, std::move(items), Labels::kWithout);
    Buffer<GlobalId>& nodes = targets.nodes[plan.target];
    for (LocalId& place : taught.examples.dests) place += static_cast<LocalId>(nodes.size());
    std::ranges::copy(taught.nodes[plan.target], std::back_inserter(nodes));
    targets.taught = std::move(taught.examples);
    return targets;
  }

  /// Collective.
  Loss loss(const Targets& targets, const std::vector<RowView>& embeddings,
            Key dropout) const override {
    const Matrix& labels = targets.taught.labels;
    double divisor = 0;
    for (int64_t i = 0; i < labels.rows; ++i) divisor += loss_share(plan.decoder, labels.row(i));
    divisor = model.group.sum("taught items", {divisor})[0];
    if (divisor == 0) return labelled_->loss(targets, embeddings, dropout);
    const double weight = model.plan.glem.value_or(GlemConfig()).pl_weight;
    const auto part = [&](const Examples& examples, double count, double share) {
      return label_loss(model.dense, plan.decoder, embeddings, examples,
                        share > 0 ? count / share : 0, dropout);
    };
    Loss total = part(targets.examples, targets.divisor, 1 - weight);
    const Loss taught = part(targets.taught, divisor, weight);
    const Matrix sum = total.gradients[plan.target].gather();
    for (int64_t i = 0; i < sum.rows; ++i)
      simd::add_scaled(sum.row(i), taught.gradients[plan.target].rows[i], 1, sum.width);
    total.gradients[plan.target] = RowView::of(sum);
    total.value += taught.value;
    return total;
  }

  Scores score(Split split, const Embedder& embedder) const override {
    return labelled_->score(split, embedder);
  }

 private:
  bool is_for_training(const Item& item) const {
    const auto split =
        find_named(plan.target_type(model.graph.schema()).splits, plan.mask(Split::kTrain));
    const IdArray& rows = model.graph.partitions()[item.place.partition]
                              .nodes[plan.target]
                              .splits[split.value_or(0)]
                              .rows;
    const int64_t place = rows.find(item.place.row);
    return place < rows.size() && rows[place] == item.place.row;
  }

  std::unique_ptr<Task> labelled_;
  ItemSet train_, all_;
};

}  // namespace

std::unique_ptr<Task> make_glem_task(LoadedModel& model, const TaskPlan& plan) {
  return std::make_unique<GlemTask>(model, plan);
}

Matrix teach(const Task& task, Batch& batch) {
  LoadedModel& model = task.model;
  const std::vector<Matrix> states =
      encode(model.dense, 0, batch.sample.blocks, model.inputs_of(batch));
  const Matrix chances = predict(model.dense, task.plan.decoder,
                                 pull_asked(model.group, batch.target_route, batch.seeds, states),
                                 batch.targets.taught);
  const bool picks_one = task.plan.decoder.loss.kind == LossSpec::Kind::kCrossEntropy;
  Matrix labels = Matrix::allocate(chances.rows, picks_one ? 1 : chances.width);
  for (int64_t i = 0; picks_one && i < labels.rows; ++i)
    labels.data[i] =
        static_cast<float>(std::max_element(chances.row(i), chances.row(i + 1)) - chances.row(i));
  if (!picks_one)
    std::ranges::transform(chances.values(), labels.data,
                           [](float chance) { return float(chance > 0.5); });
  return labels;
}

}  // namespace squall
