#pragma once

#include <span>

#include "construct/spec.h"
#include "construct/whole_graph.h"

namespace squall {

/// Turns batches of a table's columns into one stored feature. If it `needs_fitting`, every batch
/// goes through `fit` before the first goes through `add`.
class FeatureBuilder {
 public:
  /// `validate` rejects values that are missing or infinite.
  FeatureBuilder(FeatureSpec spec, bool validate);

  const FeatureSpec& spec() const { return spec_; }
  bool needs_fitting() const;
  void fit(std::span<const Cells> cells);
  void add(std::span<const Cells> cells);
  ColumnData finish() { return std::move(column_); }

 private:
  Numbers read_numbers(std::span<const Cells> cells);
  Numbers read_column(const Cells& cells, int64_t& width) const;
  std::vector<std::string> categories_in(std::string_view cell) const;
  void settle(const Cells& cells);
  void settle_bounds(const Cells& cells);
  void add_categories(const Cells& cells);
  void store(const Numbers& numbers, const Cells& cells);

  FeatureSpec spec_;
  bool validate_;
  bool settled_ = false;
  /// Of each input column. Zero until a value has been seen.
  std::vector<int64_t> widths_;
  std::vector<double> least_, greatest_;
  std::map<std::string, int64_t> categories_;
  ColumnData column_;
};

}  // namespace squall
