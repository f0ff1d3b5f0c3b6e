#pragma once

#include <array>

#include "base/random.h"
#include "construct/assemble/whole_graph.h"

namespace squall {

/// For training, validation and test.
using SplitNames = std::array<std::string, 3>;
using SplitShares = std::array<double, 3>;
SplitNames usual_split_names();

class SplitWriter {
 public:
  SplitWriter(Workspace& workspace, std::string name)
      : name_(std::move(name)), members_(workspace) {}

  void put(bool is_member) {
    members_.put(is_member);
    count_ += int{is_member};
  }
  SplitData finish() { return {name_, count_, members_.finish()}; }

 private:
  std::string name_;
  int64_t count_ = 0;
  SpoolWriter members_;
};

/// Three splits of `count` items. `split_of` is asked for each item in order, and gives 0, 1, 2 or,
/// for none of them, anything else.
std::vector<SplitData> make_splits(Workspace& workspace, const SplitNames& names, int64_t count,
                                   const std::function<int(int64_t)>& split_of);

/// Which of three random splits each of `count` items is in, or 3. Shares are rounded down.
class RandomSplit {
 public:
  RandomSplit(const SplitShares& shares, int64_t count, Key key);
  int operator()(int64_t item) const;

 private:
  Permutation shuffle_;
  std::array<int64_t, 3> ends_{};
};

/// With `labels`, it takes only items that have one.
std::vector<SplitData> random_splits(Workspace& workspace, const SplitNames& names,
                                     const SplitShares& shares, int64_t count,
                                     const ColumnData* labels, Key key);

/// The key for random splits of a type.
Key split_key(int64_t seed, const ItemTable& items, const SplitNames& names);

bool has_label(const ColumnInfo& labels, std::span<const std::byte> row);

/// Notes the least and greatest class among the members of the splits. Returns the first of them
/// that has no label, and its split.
std::optional<std::pair<int64_t, std::string>> survey_labels(ColumnData& labels,
                                                             std::span<const SplitData> splits);

/// For labels that have no splits of their own. Negative classes count as missing.
void survey_labels(ColumnData& labels, const ItemTable& items);

}  // namespace squall
