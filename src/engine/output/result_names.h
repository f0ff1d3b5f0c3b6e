// What the files of results are called, which is as GraphStorm calls those that it has.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace squall {

enum class ResultKind : uint8_t {
  kEmbeddings,
  kNodePredictions,
  kEdgePredictions,
  kScores,
  kLists
};

/// Files that belong together, and that replace earlier ones of the same sort in their folder. A
/// summary is what goes beside the types' folders.
enum class ResultSort : uint8_t {
  kEmbeddings,
  kPredictions,
  kEmbeddingSummary,
  kPredictionSummary,
  kScores,
  kLists
};

/// For staging folders and the record, in the order of ResultSort.
inline constexpr std::array kSortNames = {"embed",        "pred.predict", "embed.summary",
                                          "pred.summary", "scores",       "recommend"};

struct ResultNames {
  ResultSort sort;
  /// The tables are `table`-RANK_CHUNK.
  std::string table, column;
  std::vector<std::string> id_columns;
  /// The .pt files of the values and then of the ids are NAME-RANK.
  std::vector<std::string> tensors;
};

ResultNames result_names(ResultKind kind);

/// The sort of the results that a file of this name holds, if any.
std::optional<ResultSort> sort_of_file(const std::string& name);

inline bool is_of_embeddings(ResultSort sort) {
  return sort == ResultSort::kEmbeddings || sort == ResultSort::kEmbeddingSummary;
}

}  // namespace squall
