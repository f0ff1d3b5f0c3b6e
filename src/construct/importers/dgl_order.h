#pragma once

#include "construct/importers/dgl_layout.h"
#include "construct/spill/spool.h"

namespace squall {

/// Which original id each partitioned id of one type stands for.
class DglOrder {
 public:
  using AddRow = std::function<void(std::span<const std::byte>)>;

  /// `originals` has each item's original id as an `int64` below `count()`, in the order of the
  /// partitioned ids. `source` names the file that they came from, for error messages.
  DglOrder(Workspace& workspace, Spool originals, std::string source);

  int64_t count() const { return originals_.size_bytes() / 8; }
  const Spool& originals() const { return originals_; }

  /// Puts rows into input order. `fill` must give a row for each item, in the order of the
  /// partitioned ids. Rejects a mapping that has an id twice.
  Spool restore(int64_t row_bytes, const std::function<void(const AddRow&)>& fill) const;

 private:
  Workspace* workspace_;
  Spool originals_;
  std::string source_;
};

/// Reads the order of each type. `kind` is "node" or "edge". If no mapping was saved, the
/// partitioned ids are taken as the original ids.
std::vector<DglOrder> read_dgl_orders(Workspace& workspace, const DglLayout& layout,
                                      const DglItems& items, const std::string& kind);

}  // namespace squall
