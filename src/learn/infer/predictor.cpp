#include "learn/infer/predictor.h"

namespace squall {

Predictions predict_items(LoadedModel& model, const TaskPlan& task, const Embedder& embedder,
                          std::vector<Item> items, Labels labels) {
  Predictions result{own_examples(model.graph, task, std::move(items), labels)};
  result.embeddings = embedder.embed(result.own.nodes);
  result.values = predict(model.dense, task.decoder, result.embeddings, result.own.examples);
  return result;
}

}  // namespace squall
