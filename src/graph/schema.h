#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/arrays/array.h"

namespace squall {

inline constexpr std::string_view kTrainSplit = "train_mask";
inline constexpr std::string_view kValidationSplit = "val_mask";
inline constexpr std::string_view kTestSplit = "test_mask";

/// What a class label holds where the table had none.
inline constexpr int32_t kNoClass = INT32_MIN;

enum class ColumnRole : uint8_t {
  kFeature,
  kClassLabel,
  kRegressionLabel,
  /// For each edge, original ids of the destination type, padded with -1.
  kHardNegatives,
  /// For each node, a list of its text's tokens or of its categories. See `ListPlace`.
  kTokens,
  kCategories,
  /// For each node of an imported graph, its partitioned id in DGL.
  kDglId,
  /// For each edge of a relation from which some were dropped, its row in the tables.
  kTableRow
};

/// Options separate names with ',' and ':', and a type's name becomes a file's.
bool is_type_name(std::string_view name);

struct ColumnInfo {
  std::string name;
  ColumnRole role = ColumnRole::kFeature;
  DType dtype = DType::kFloat32;
  int64_t width = 1;
  /// For class labels: the least and greatest class among the items in its splits.
  int64_t least_class = 0;
  int64_t greatest_class = 0;
  /// For features: the transform as it was fitted, in gconstruct's JSON, or empty.
  std::string transform;
  /// For class labels that were text: the name of each class.
  std::vector<std::string> class_names;
  /// The labels and features that were read from the same column of the tables as this, each as
  /// TYPE:NAME with the type's `input_name`.
  std::vector<std::string> made_from;
  /// For a feature that joins several columns of a table: their names, in order.
  std::vector<std::string> joins;
  /// For features: how many of the values are NaN or infinite.
  int64_t not_finite = 0;
  /// As `ContentTerms` defines it. Format 1 has none, here or in a split or a relation.
  std::optional<uint64_t> content_hash;

  /// For lists: how many ids they hold together, the most in one, and the bound that all are below.
  struct Lists {
    int64_t items = 0, longest = 0, bound = 0;
  } lists;

  bool holds_lists() const {
    return role == ColumnRole::kTokens || role == ColumnRole::kCategories;
  }
  /// Whether it came from a table's `features`, and a model may read it.
  bool is_input() const { return role == ColumnRole::kFeature || holds_lists(); }

  /// Whether it is only Squall's own record, and nothing that the tables held.
  bool is_record() const { return role >= ColumnRole::kDglId; }

  /// For a label of one class. Named classes count even if no item in a split has them.
  int64_t num_classes() const { return std::max(greatest_class + 1, std::ssize(class_names)); }
};

struct SplitInfo {
  std::string name;
  int64_t count = 0;
  std::optional<uint64_t> content_hash;
};

/// What node types and relations have in common.
struct ItemType {
  /// "paper", or "author,writes,paper".
  std::string name;
  /// The name in the input, which differs when a homogeneous graph was renamed to _N and _E.
  std::string input_name;
  /// Partition p owns items [part_offsets[p], part_offsets[p + 1]).
  std::vector<int64_t> part_offsets;
  std::vector<ColumnInfo> columns;
  std::vector<SplitInfo> splits;

  int64_t count() const { return part_offsets.back(); }
  int64_t count_in(int part) const { return part_offsets[part + 1] - part_offsets[part]; }

  /// Zero if there is no such split.
  int64_t split_count(std::string_view split) const;

  /// The name of a column's array in a partition. A feature and a label may have the same name.
  std::string array_of(const ColumnInfo& column) const;
  /// The same for the array that has the ids of its lists.
  static std::string items_of(const ColumnInfo& column) { return "items/" + column.name; }
};

/// Whether a `column` of the `holder` is, or was made from, the `label` of a `labelled` type.
bool gives_away(const ItemType& holder, const ColumnInfo& column, const ItemType& labelled,
                std::string_view label);

/// The index of the column with this name and one of the `roles`, which `what` describes. Any other
/// name is rejected, as a fault of the `option` that gave it.
int find_column(const ItemType& type, const std::string& name,
                std::initializer_list<ColumnRole> roles, std::string_view what,
                std::string_view option);

struct NodeType : ItemType {
  bool text_ids = false;
  /// A hash of the raw ids in input order. Equal hashes mean that original ids mean the same nodes.
  std::string ids_hash;
};

struct Relation : ItemType {
  int source_type = 0;
  int dest_type = 0;
  /// Edges with an original id from here on are reversed copies that construction added.
  int64_t input_count = 0;
  /// The relation that holds this one's edges reversed. It may be this one.
  std::optional<int> reverse;
  /// In an imported graph, DGL's number for it.
  std::optional<int> dgl_id;
  /// Of the ends of its edges.
  std::optional<uint64_t> content_hash;
};

/// Node types and relations are sorted by name; code refers to them by index.
struct Schema {
  std::vector<NodeType> node_types;
  std::vector<Relation> relations;

  int num_node_types() const { return static_cast<int>(node_types.size()); }
  int num_relations() const { return static_cast<int>(relations.size()); }

  /// These reject an unknown name; `asked_by` is the option that gave it.
  int node_type(std::string_view name, std::string_view asked_by) const;
  int relation(std::string_view name, std::string_view asked_by) const;
};

}  // namespace squall
