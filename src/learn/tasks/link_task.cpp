// Link prediction. Each node's embedding is computed once, by its owner, however many ranks score
// it.
#include "learn/tasks/link_evaluation.h"
#include "engine/sampling/link_targets.h"
#include "learn/tasks/task.h"

namespace squall {
namespace {

class LinkTask final : public Task {
 public:
  LinkTask(Job& job, const Head& head) : Task(job, head) {
    if (!job.plan.trains()) return;
    links_ =
        std::make_unique<LinkTargets>(job.graph, head, job.hidden, job.plan.twins, Split::kTrain);
  }

  std::vector<int64_t> train_counts() const override { return links_->counts(); }

  Targets targets(Group& group, std::span<const int64_t> ordinals, Key key) const override {
    return links_->draw(group, ordinals, key);
  }

  Loss loss(const Targets& targets, const std::vector<RowView>& embeddings,
            Key /*dropout*/) const override {
    return link_loss(job.model, head.spec, embeddings, targets.links, targets.divisor);
  }

  Scores score(Split split, const Embedder& embedder) const override {
    return score_links(job, head, split, embedder);
  }

 private:
  /// Only in training.
  std::unique_ptr<LinkTargets> links_;
};

}  // namespace

std::unique_ptr<Task> make_link_task(Job& job, const Head& head) {
  return std::make_unique<LinkTask>(job, head);
}

}  // namespace squall
