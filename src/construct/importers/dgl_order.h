#pragma once

#include "construct/importers/dgl_layout.h"
#include "construct/spill/spool.h"

namespace squall {

/// Which original id each partitioned id of one type stands for.
class DglOrder {
 public:
  using AddRow = std::function<void(std::span<const std::byte>)>;

  /// `originals` has an `int64` below `count` for each item, and comes from `source`.
  DglOrder(Workspace& workspace, Spool originals, std::string source);

  int64_t count() const { return originals_.size_bytes() / 8; }
  const Spool& originals() const { return originals_; }

  /// Puts rows into input order. `fill` gives one for each item, by partitioned id. Rejects a
  /// mapping that has an id twice.
  Spool restore(int64_t row_bytes, const std::function<void(const AddRow&)>& fill) const;

 private:
  Workspace* workspace_;
  Spool originals_;
  std::string source_;
};

/// For each type. `kind` is "node" or "edge". Without a saved mapping, DGL's order is the original.
std::vector<DglOrder> read_dgl_orders(Workspace& workspace, const DglLayout& layout,
                                      const DglItems& items, const std::string& kind);

}  // namespace squall
