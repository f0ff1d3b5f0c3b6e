#pragma once

#include <memory>
#include <span>

#include "construct/description/spec.h"
#include "construct/read/id_map.h"

namespace squall {

/// Turns batches of a table's columns into one stored column. While it `needs_survey`, all batches
/// go through `survey`, and then `end_survey` is called. After that, all go through `add`.
class ColumnBuilder {
 public:
  virtual ~ColumnBuilder() = default;

  virtual std::vector<std::string> columns() const = 0;
  virtual bool needs_survey() const = 0;
  virtual void survey(std::span<const Cells> cells) = 0;
  virtual void end_survey() = 0;
  virtual void add(std::span<const Cells> cells) = 0;
  virtual ColumnData finish() = 0;
};

struct NumberRules {
  /// Whether to reject values that are missing or infinite.
  bool validate = true;
  /// Whether the table's format pads short lists with zeros.
  bool padded = false;
};

/// Each builder refers to its spec, and to any `IdMap`, which must outlive it.
std::unique_ptr<ColumnBuilder> number_column(Workspace& workspace, const FeatureSpec& spec,
                                             NumberRules rules);
std::unique_ptr<ColumnBuilder> category_column(Workspace& workspace, const FeatureSpec& spec);
std::unique_ptr<ColumnBuilder> negatives_column(Workspace& workspace, const FeatureSpec& spec,
                                                const IdMap& dests, bool skip_unknown);
std::unique_ptr<ColumnBuilder> label_column(Workspace& workspace, const LabelSpec& spec);

/// Warns of the first two names that differ only in letter case.
void warn_of_twins(std::span<const std::string> names, const std::string& column);

}  // namespace squall
