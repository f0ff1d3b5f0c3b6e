#pragma once

#include <filesystem>

#include "formats/tensors/saved_array.h"
#include "construct/assemble/whole_graph.h"

namespace squall {

/// A matrix of numbers in any of the forms that data sets come in.
struct NumberRows {
  /// Takes whole rows.
  using Visit = std::function<void(std::span<const double> values, int64_t width)>;

  std::string place;
  std::function<void(const Visit&)> read;
};

/// Rejects a row that is too long to be meant.
int64_t row_width(const SavedArray& array);

/// The workspace's progress counts the array's bytes.
NumberRows rows_of(Workspace& workspace, const SavedArray& array);

/// Lines of numbers between commas, with no header. The progress counts the file's bytes.
NumberRows rows_of_csv(Workspace& workspace, const std::filesystem::path& file);

}  // namespace squall
