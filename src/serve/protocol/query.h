// A request as either protocol gives it: well formed and within the limits, but with names and ids
// that have not been looked up in a graph.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/files/json.h"
#include "serve/protocol/refusal.h"

namespace squall {

/// `kInvoke` is GraphStorm's request, which brings its whole graph along.
enum class Ask : uint8_t { kPredict, kEmbed, kScore, kRecommend, kInvoke };

/// Ids are kept as they are spelled, so 7 and "7" are one id.
struct SentNode {
  std::string type, id;
  /// An object, by the names of the tables' columns.
  Json features = Json::object();
};

struct SentEdge {
  std::string relation, source, dest;
  Json features = Json::object();
};

struct Query {
  Ask ask = Ask::kPredict;
  /// A node type or a relation. If it is empty, the model must have only one that fits.
  std::string type;
  /// The name of a task among several. For `kInvoke`, the kind of task.
  std::string task;
  /// The nodes, or the sources of the pairs.
  std::vector<std::string> ids;
  /// It is set if pairs are asked about.
  std::optional<std::vector<std::string>> dests;

  int64_t top_k = 10;
  bool include_seen = false, exclude_self = false;
  /// Whether stored candidates keep the embeddings that they have without the new edges.
  bool stored_candidates = false;

  /// For `kInvoke`: the type of each of the `ids`, and the id as it was sent.
  std::vector<std::string> target_types;
  std::vector<Json> target_ids;

  /// They join the graph for this request alone.
  std::vector<SentNode> nodes;
  std::vector<SentEdge> edges;

  bool adds() const { return !nodes.empty() || !edges.empty(); }
};

/// JSON whose numbers are floats, which then print with no more digits than they have.
using Reply = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t,
                                   uint64_t, float>;

/// Bytes that are not UTF-8, which an error may quote, are replaced.
std::string text_of(const Reply& reply);

}  // namespace squall
