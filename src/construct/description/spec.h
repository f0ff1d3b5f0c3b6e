// What a gconstruct JSON file asks for.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "construct/description/feature_spec.h"
#include "formats/tables/table_file.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"

namespace squall {

/// Files that list the members of the training, validation and test splits.
struct CustomSplit {
  std::array<std::vector<TableFile>, 3> files;
  std::vector<std::string> columns;
};

struct LabelSpec {
  /// Empty for link prediction, which has splits and no label.
  std::string column;
  ColumnRole role = ColumnRole::kClassLabel;
  SplitShares shares = {0.8, 0.1, 0.1};
  std::optional<CustomSplit> custom;
  SplitNames split_names = usual_split_names();
  std::optional<std::string> separator;
  /// The names of the classes. Empty means that the data decides.
  std::vector<std::string> classes;
  bool wants_counts = false;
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
  /// Columns of 0 and 1, each a split of its own name.
  std::vector<std::string> masks;

  std::string name() const;

  /// All that are used, each once.
  std::vector<std::string> columns() const;
};

struct GraphSpec {
  std::vector<TableSpec> nodes;
  std::vector<TableSpec> edges;
  bool add_reverse_edges = false;
  ReverseStyle reverse_style = ReverseStyle::kSuffix;
  /// The description itself, in gconstruct's schema.
  Json document;
};

/// Also checks that every file exists and has the columns named.
GraphSpec read_graph_spec(const std::filesystem::path& file);

}  // namespace squall
