// What a gconstruct JSON file asks for.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/schema.h"
#include "tables/table_file.h"

namespace squall {

enum class Transform : uint8_t { kNone, kMaxMinNorm, kCategorical };

struct FeatureSpec {
  std::string name;
  std::vector<std::string> columns;
  DType dtype = DType::kFloat32;
  Transform transform = Transform::kNone;
  std::optional<std::string> separator;
  std::optional<int64_t> truncate_dim;
  /// For max_min_norm: empty, one value for all columns, or one for each.
  std::vector<double> min_val, max_val;
  std::optional<double> min_bound, max_bound;
  /// For to_categorical. Empty means that the data decides.
  std::map<std::string, int64_t> mapping;
};

/// Files that list the members of the training, validation and test splits.
struct CustomSplit {
  std::array<std::vector<std::filesystem::path>, 3> files;
  std::vector<std::string> columns;
};

struct LabelSpec {
  /// Empty for link prediction, which has splits and no label.
  std::string column;
  ColumnRole role = ColumnRole::kClassLabel;
  std::array<double, 3> shares = {0.8, 0.1, 0.1};
  std::optional<CustomSplit> custom;
  std::array<std::string, 3> split_names = {std::string(kTrainSplit), std::string(kValidationSplit),
                                            std::string(kTestSplit)};
};

/// One entry of `nodes` or `edges`.
struct TableSpec {
  /// Where it stands in the file, for errors.
  std::string where;
  /// The node type, or the source type, relation and destination type.
  std::vector<std::string> type;
  /// One for nodes and two for edges. Empty if the rows line up with an earlier table's.
  std::vector<std::string> id_columns;
  std::vector<TableFile> files;
  std::vector<FeatureSpec> features;
  std::vector<LabelSpec> labels;
};

struct GraphSpec {
  std::vector<TableSpec> nodes;
  std::vector<TableSpec> edges;
  bool add_reverse_edges = false;
};

/// Also checks that every file exists and has the columns named.
GraphSpec read_graph_spec(const std::filesystem::path& file);

}  // namespace squall
