// One stored feature, made again from raw values. The builders are construction's own, given the
// transform as it was fitted, so a value becomes the numbers that a rebuilt graph would store.
#pragma once

#include "construct/columns/column_builder.h"
#include "engine/kernels/rows.h"
#include "engine/transformer/token_lists.h"
#include "text/pretrained/model_files.h"

namespace squall {

/// The `features` of some new nodes or edges of one type.
struct RawRows {
  /// Says whose they are, in errors.
  std::string source;
  std::vector<const Json*> rows;
};

class FittedFeature {
 public:
  /// `entry` is the feature's in the graph's description, or null if there is none. `files` are
  /// those of the model's own language model, if that reads the feature.
  FittedFeature(const ColumnInfo& column, Json entry, const ModelFiles* files);
  FittedFeature(FittedFeature&&) noexcept;
  ~FittedFeature();

  const FeatureSpec& spec() const { return spec_; }

  /// Has every request that needs the feature refused, for this reason.
  void rule_out(std::string reason) { problem_ = std::move(reason); }

  /// A feature gives one of these two, with an entry for each row.
  Matrix numbers(Workspace& workspace, const RawRows& raw) const;
  TokenLists lists(Workspace& workspace, const RawRows& raw) const;

 private:
  struct LanguageModel;

  void open_pretrained();
  std::vector<Cells> cells_of(const RawRows& raw) const;
  ColumnData build(Workspace& workspace, const RawRows& raw) const;

  FeatureSpec spec_;
  int64_t width_;
  DType dtype_;
  std::string problem_;
  std::unique_ptr<LanguageModel> language_model_;
};

}  // namespace squall
