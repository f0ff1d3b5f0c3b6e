#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <variant>

#include "squall/ranks.h"
#include "squall/values.h"

namespace squall::api {

struct Column {
  int64_t width;
  bool is_feature;
  /// For a label of one class: more than the greatest. Otherwise zero.
  int64_t num_classes;
  /// If the labels were text.
  std::vector<std::string> class_names;
};

/// A node type or a relation.
struct Type {
  std::string name;
  int64_t count;
  std::map<std::string, Column> columns;
  /// The number of items in each.
  std::map<std::string, int64_t> splits;
};

/// A row for each of this rank's `nodes`: vectors or else classes.
struct Results {
  Nodes nodes;
  Values<const float> vectors;
  std::span<const int64_t> classes;
  std::vector<std::string> class_names;
};

enum class ResultKind : uint8_t { kEmbeddings, kPredictions };

/// A partitioned graph. Each host maps only its own partitions. Copies share everything.
class [[gnu::visibility("default")]] Graph {
 public:
  /// Collective.
  Graph(const Ranks& ranks, const std::filesystem::path& part_config);

  std::vector<Type> node_types() const;
  std::vector<Type> relations() const;
  /// Also takes the name that a homogeneous graph's type had in the input.
  Type node_type(const std::string& name) const;

  /// Those that this rank owns, of a split or of all. Every node has one owner.
  Ids nodes(const std::string& type, const std::optional<std::string>& split) const;

  /// Collective, as is all that follows. Any nodes' features or labels. A missing class is -1.
  Floats read(const std::string& type, const std::string& column, Nodes nodes) const;

  /// These two translate between global ids and the rows of the input tables.
  OriginalIds original_ids(const std::string& type, Nodes nodes) const;
  Ids global_ids(const std::string& type, Originals originals) const;

  std::variant<std::vector<int64_t>, std::vector<std::string>> raw_ids(const std::string& type,
                                                                       Nodes nodes) const;

  /// Writes `folder`/`type` as `squall infer` does, under the raw ids.
  void write(const std::filesystem::path& folder, const std::string& type, ResultKind kind,
             const Results& results) const;

  struct State;
  std::shared_ptr<const State> state;
};

}  // namespace squall::api
