#include "engine/output/result_names.h"

#include "formats/files/earlier_files.h"
#include "graph/type_file_name.h"

namespace squall {

ResultNames result_names(ResultKind kind) {
  using enum ResultSort;
  if (kind == ResultKind::kEmbeddings)
    return {kEmbeddings, "embed", "emb", {"nid"}, {"embed", "embed_nids"}};
  if (kind == ResultKind::kScores) return {kScores, "scores", "score", {"src_nid", "dst_nid"}};
  if (kind == ResultKind::kLists) return {kLists, "recommend", "score", {"src_nid", "dst_nid"}};
  if (kind == ResultKind::kNodePredictions)
    return {kPredictions, "pred.predict", "pred", {"nid"}, {"predict", "predict_nids"}};
  return {kPredictions,
          "pred.predict",
          "pred",
          {"src_nid", "dst_nid"},
          {"predict", "src_nids", "dst_nids"}};
}

std::optional<ResultSort> sort_of_file(const std::string& name) {
  using enum ResultKind;
  if (name == "result_info.json") return ResultSort::kPredictionSummary;
  if (names_a_result_file(name)) return ResultSort::kEmbeddingSummary;
  const std::string pattern = name_pattern(name, 5);
  for (const ResultKind kind : {kEmbeddings, kNodePredictions, kEdgePredictions, kScores, kLists}) {
    const ResultNames names = result_names(kind);
    if (pattern == names.table + "-#_#.parquet" || pattern == names.table + "-#_#.csv")
      return names.sort;
    for (const std::string& tensor : names.tensors) {
      if (pattern == tensor + "-#.pt") return names.sort;
    }
  }
  return std::nullopt;
}

}  // namespace squall
