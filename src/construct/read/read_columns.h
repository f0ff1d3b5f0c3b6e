// What tables of nodes and of edges have in common.
#pragma once

#include "construct/description/spec.h"
#include "construct/read/id_map.h"
#include "construct/read/scan.h"

namespace squall {

class TextFeatures;

struct ReadOptions {
  int64_t seed = 0;
  bool skip_nonexist_edges = false;
  bool no_feature_validate = false;
  /// It must be set if a feature needs a language model.
  const TextFeatures* texts = nullptr;
};

/// How much reading the table counts for in the workspace's progress.
double reading_work(const TableSpec& table);

/// Runs `stages` over the table, and adds its features, labels and masks to `items`. `dests` is
/// null for nodes.
void read_columns(Workspace& workspace, const TableSpec& table, std::vector<Stage> stages,
                  const ReadOptions& options, const IdMap* dests, ItemTable& items);

void check_row_counts(const TableSpec& table, const ItemTable& items, int64_t count);

using ListedSplits = std::function<std::vector<SplitData>(const SplitNames&, const CustomSplit&)>;

/// Adds the splits of each set of labels in the type's tables, which must all have been read.
/// `edges` is null for nodes, and is otherwise the same table as `items`.
void add_splits(Workspace& workspace, std::span<const TableSpec* const> tables, int64_t count,
                int64_t seed, const ListedSplits& listed, ItemTable& items, const EdgeTable* edges);

}  // namespace squall
