#pragma once

#include "construct/spec.h"
#include "construct/whole_graph.h"

namespace squall {

ColumnData empty_label_column(const LabelSpec& spec);

/// Appends a batch. An empty cell becomes kNoClass or NaN.
void add_labels(const Cells& cells, ColumnData& column);

bool has_label(const ColumnData& column, int64_t row);

/// Notes the least and greatest class among the members of the splits.
void find_class_range(ColumnData& column, std::span<const SplitData> splits);

}  // namespace squall
