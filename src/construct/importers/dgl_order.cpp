// Undoes DGL's renumbering. DGL can save the original id of each item, either in one mapping file
// or in a file for each partition. Rows that arrive in DGL's order are sorted externally by those
// ids, which also checks that no id is repeated. If no ids were saved, DGL's order is kept.
#include "construct/importers/dgl_order.h"

#include "base/log.h"
#include "base/text.h"
#include "construct/spill/sorter.h"
#include "formats/tensors/dgl_file.h"
#include "formats/tensors/torch_file.h"

namespace squall {
namespace fs = std::filesystem;

DglOrder::DglOrder(Workspace& workspace, Spool originals, std::string source)
    : workspace_(&workspace), originals_(std::move(originals)), source_(std::move(source)) {}

Spool DglOrder::restore(int64_t row_bytes, const std::function<void(const AddRow&)>& fill) const {
  RowSorter sorter(*workspace_, row_bytes, count(), count());
  SpoolReader originals(originals_);
  fill([&](std::span<const std::byte> row) { sorter.add(originals.take<int64_t>(), row); });
  SpoolWriter rows(*workspace_);
  int64_t next = 0;
  sorter.drain([&](int64_t original, std::span<const std::byte> row) {
    if (original != next++) reject("{} is damaged: it does not have each id once", source_);
    rows.append(row);
  });
  return rows.finish();
}

std::vector<DglOrder> read_dgl_orders(Workspace& workspace, const DglLayout& layout,
                                      const DglItems& items, const std::string& kind) {
  fs::path source = layout.file.parent_path() / (kind + "_mapping.pt");
  std::vector<SavedArray> arrays;
  if (fs::exists(source)) {
    arrays = read_torch_file(source);
  } else {
    for (const fs::path& graph : layout.graph_files) {
      const fs::path file = graph.parent_path() / fmt::format("orig_{}ids.dgl", kind.front());
      if (!fs::exists(file)) continue;
      source = file;
      std::ranges::move(read_dgl_arrays(file), std::back_inserter(arrays));
    }
  }
  const bool is_saved = fs::exists(source);
  if (!is_saved)
    log_info("note: there is no {}, so {}s keep DGL's partitioned ids", source.string(), kind);
  std::vector<DglOrder> orders;
  for (const DglItems::Type& type : items.types) {
    SpoolWriter originals(workspace);
    int64_t count = 0;
    for (; !is_saved && count < type.count(); ++count) originals.put(count);
    for (const SavedArray& array : arrays) {
      if (items.types.size() > 1 && replace_all(array.name, ":", ",") != type.name) continue;
      count += array.rows();
      if (count > type.count()) break;
      NumberReader ids(array);
      for (int64_t left = array.rows(); left > 0; --left)
        originals.put(ids.next_below(type.count()));
    }
    if (count != type.count()) {
      reject("{} has {} ids for {}, and the graph has {}", source.string(), count, quote(type.name),
             type.count());
    }
    orders.emplace_back(workspace, originals.finish(), source.string());
  }
  return orders;
}

}  // namespace squall
