// Learnable rows in a checkpoint's files. Each rank writes its own rows with their ids, and on
// loading looks for its own nodes in every file, so the two layouts need not be the same.
#pragma once

#include <array>

#include "engine/fetch/learnable_rows.h"
#include "formats/arrays/array_writer.h"

namespace squall {

/// How the names of arrays start: for the values, and then for Adam's two moments.
inline constexpr std::array<const char*, 3> kKinds = {"values/", "first/", "second/"};

std::filesystem::path rows_file(const std::filesystem::path& folder, int index);

/// This rank's learnable rows of one node type.
struct TypeRows {
  const Graph& graph;
  int type;
  const OwnedRows& values;
  /// If this is null, only the values are loaded. Saving needs it.
  RowOptimiser* optimiser;
};

/// Adds the rows, their original ids and Adam's state to the file, under `name`.
void save_rows(ArrayWriter& file, const std::string& name, const TypeRows& rows);
/// Adds the raw id of each of those rows.
void save_raw_ids(ArrayWriter& file, const std::string& name, const TypeRows& rows);

/// Original ids are quicker to look up, but hold only for tables with the same ids in the same
/// order.
enum class RowKey : bool { kOriginalId, kRawId };

struct StoredRows {
  std::filesystem::path folder;
  int files;
  std::string name;
  RowKey key = RowKey::kOriginalId;
};

/// The mean of the stored rows, which are `width` wide: the row of a node that they lack. It has
/// the same bits however the rows are ordered and divided among the files. It reads them all, and
/// rejects a type that has none.
std::vector<float> mean_row(const StoredRows& stored, int64_t width);

/// Takes this rank's rows from whichever files have them. Returns how many of its nodes have none.
/// Those get the `mean_row`, and their optimiser's state is left as it is. That is possible only by
/// raw id: by original id, such files are rejected as damaged.
int64_t load_rows(const StoredRows& stored, const TypeRows& rows);

}  // namespace squall
