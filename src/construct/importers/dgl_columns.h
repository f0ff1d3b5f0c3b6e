#pragma once

#include <map>

#include "formats/tensors/saved_array.h"
#include "formats/files/json.h"
#include "construct/importers/dgl_order.h"
#include "construct/assemble/whole_graph.h"

namespace squall {

/// DGL stores features, labels and splits alike. This tells them apart: by gconstruct's description
/// of the tables where there is one, and otherwise by their names and shapes.
class DglColumns {
 public:
  /// `tables` is the description's list of nodes or of edges, or null.
  DglColumns(Workspace& workspace, const DglItems& items, Json tables);

  /// `dest_order` is for a relation, whose hard negatives are partitioned ids.
  void read(int type, const DglOrder& order, const DglOrder* dest_order, ItemTable& table) const;

 private:
  using Pieces = std::vector<SavedArray>;

  ColumnData read_column(const std::string& name, const Pieces& pieces,
                         const DglOrder& order) const;

  Workspace& workspace_;
  const DglItems& items_;
  Json tables_;
  /// For each type, by name: the arrays of the partitions that have rows.
  std::vector<std::map<std::string, Pieces>> arrays_;
};

}  // namespace squall
