#pragma once

#include <cstdint>
#include <optional>

#include "formats/tables/cells.h"
#include "construct/assemble/whole_graph.h"

namespace squall {

/// The cells as ids. In a file without types, ids that are all plain integers count as integers:
/// `7` is one, and `007` is not.
RawIds read_ids(const Cells& cells);

/// Numbers the raw ids of one node type in the order in which they are added. An integer and its
/// decimal text are the same id.
class IdMap {
 public:
  explicit IdMap(Workspace& workspace)
      : workspace_(&workspace), ids_(workspace), slots_(workspace) {}

  /// The ids are distinct.
  IdMap(Workspace& workspace, IdList ids);

  int64_t size() const { return ids_.size(); }
  const IdList& ids() const { return ids_; }
  IdList take_ids() { return std::move(ids_); }

  /// Adds those that are new, and returns the first row that was not.
  std::optional<int64_t> add(const RawIds& ids);

  /// Each id's number, or kNoNode. Failing an exact match, `7.0` finds `7`, and text finds the same
  /// text in another Unicode form.
  Buffer<NodeNumber> find(const RawIds& ids) const;

  /// The same ids as integers, if each is one but for a ".0". A data frame writes a column of
  /// integers like that once it has held a missing value.
  std::optional<IdMap> without_points() const;

  /// The same ids, numbered in rising order.
  IdMap sorted() const;

 private:
  /// The slot that holds the id, or the empty one where it would go.
  template <typename Id>
  uint32_t& slot_of(Id id) const;
  template <typename Id>
  bool add_one(Id id);
  NodeNumber find_integer(int64_t id) const;
  NodeNumber find_text(std::string_view id) const;
  void make_room(int64_t count);

  Workspace* workspace_;
  IdList ids_;
  /// One more than an id's number. Empty while the ids count up.
  BigArray<uint32_t> slots_;
};

}  // namespace squall
