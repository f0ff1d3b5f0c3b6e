// What a gconstruct JSON file asks for.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"
#include "construct/description/feature_spec.h"
#include "formats/tables/table_file.h"

namespace squall {

class TableSources;

/// Files that list the members of the training, validation and test splits.
struct CustomSplit {
  std::array<std::vector<TableFile>, 3> files;
  std::vector<std::string> columns;
};

struct LabelSpec {
  /// The column of labels. It is empty for link prediction, which has splits but no label.
  std::string column;
  ColumnRole role = ColumnRole::kClassLabel;
  /// The shares of a random split. They are all zero if the type's masks are the splits.
  SplitShares shares = {0.8, 0.1, 0.1};
  /// Whether the description says how to split, with shares or with lists.
  bool asks_for_split = false;
  std::optional<CustomSplit> custom;
  SplitNames split_names = usual_split_names();
  std::optional<std::string> separator;
  /// The names of the classes. If there are none, the classes are found in the data.
  std::vector<std::string> classes;
  /// Whether those are the ones that a model was trained on.
  bool has_trained_classes = false;
  DeclaredValues missing_values;
  /// The other labels, as TYPE:LABEL, that are read from the same column.
  std::vector<std::string> made_from;
  bool wants_counts = false;
};

/// One entry of `nodes` or `edges`.
struct TableSpec {
  /// Where the entry stands in the JSON file, for error messages.
  std::string where;
  /// The node type, or the source type, relation and destination type.
  std::vector<std::string> type;
  /// The columns of ids: one for nodes and two for edges. The list is empty if the rows line up
  /// with those of another table of the same type.
  std::vector<std::string> id_columns;
  std::vector<TableFile> files;
  std::vector<FeatureSpec> features;
  std::vector<LabelSpec> labels;
  /// Columns of 0 and 1. Each becomes a split with the column's name.
  std::vector<std::string> masks;
  /// For edges: the ids that stand for a missing end.
  DeclaredValues missing_values;

  std::string name() const;

  /// Lists every column that the entry uses, once each.
  std::vector<std::string> columns() const;
};

struct GraphSpec {
  std::vector<TableSpec> nodes;
  std::vector<TableSpec> edges;
  bool add_reverse_edges = false;
  ReverseStyle reverse_style = ReverseStyle::kSuffix;
  /// The description itself, in gconstruct's schema.
  Json document;
  /// Keeps the files that came from buckets.
  std::shared_ptr<TableSources> sources;
};

/// The description of the tables that a model was trained on, with all that was fitted to them.
struct FittedDescription {
  std::filesystem::path file;
  /// The model, as the user named it.
  std::string model;
};

/// Reads a description, and checks that every file in it exists and has the columns that it names.
/// It and its files may lie in buckets, and are then downloaded into `scratch_path`. Whatever
/// was `fitted` is filled in, as `take_fitted` says.
GraphSpec read_graph_spec(const std::filesystem::path& file,
                          const std::filesystem::path& scratch_path = {},
                          const std::optional<FittedDescription>& fitted = {});

/// Rejects a description that already has a relation which adding reverse edges would make.
void check_reverse_names(const GraphSpec& spec);

}  // namespace squall
