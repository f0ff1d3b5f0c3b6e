// Turns lists of raw ids into splits. Each item first gets a bit for every split that lists it, and
// then joins the earliest of them. Nodes are simply looked up. Edges are listed by their ends and
// have no index, so the lists are joined with the edges by an external sort. A listed pair selects
// every edge that has those ends.
#include "construct/read/listed_splits.h"

#include <bit>

#include "base/log.h"
#include "base/text.h"
#include "construct/spill/sorter.h"
#include "formats/tables/reader.h"

namespace squall {
namespace {

/// Receives a split's number, a batch of ids for each id column, and cells through which an error
/// can name the file and the row.
using TakeIds = std::function<void(int, const std::vector<RawIds>&, const Cells&)>;

std::vector<RawIds> read_json_lines(const Cells& cells, size_t id_count) {
  std::vector<RawIds> ids(id_count, RawIds{.is_text = true});
  const Texts lines = cells.texts();
  for (int64_t row = 0; row < lines.size(); ++row) {
    Json item = Json::parse(lines[row], nullptr, /*allow_exceptions=*/false);
    if (!item.is_array()) item = Json::array({std::move(item)});
    const auto is_id = [](const Json& id) { return id.is_string() || id.is_number(); };
    if (item.size() != id_count || !std::ranges::all_of(item, is_id)) {
      cells.reject_row(
          row, fmt::format("expected {}, not {}",
                           id_count == 1 ? R"(one id such as 12 or "a")" : "[source, destination]",
                           quote(lines[row])));
    }
    for (size_t i = 0; i < id_count; ++i) {
      ids[i].texts.push_back(item[i].is_string() ? item[i].get<std::string>() : item[i].dump());
    }
  }
  return ids;
}

void read_listed(const CustomSplit& custom, size_t id_count, const TakeIds& take) {
  for (int split = 0; split < 3; ++split) {
    for (const TableFile& file : custom.files[split]) {
      const bool is_json = file.format == TableFormat::kLines;
      read_table({&file, 1}, is_json ? std::vector<std::string>{""} : custom.columns,
                 [&](const TableBatch& batch) {
                   std::vector<RawIds> ids;
                   for (const Cells& cells : batch.cells) {
                     is_json ? void(ids = read_json_lines(cells, id_count))
                             : ids.push_back(read_ids(cells));
                   }
                   take(split, ids, batch.cells.front());
                 });
    }
  }
}

/// `listed` has a bit for each split that lists the item.
std::vector<SplitData> earliest_splits(Workspace& workspace, const SplitNames& names,
                                       const BigArray<uint8_t>& listed, const std::string& type) {
  const auto overlaps =
      std::ranges::count_if(listed, [](uint8_t bits) { return std::popcount(bits) > 1; });
  if (overlaps > 0) {
    log_warning("{} items of {} are listed in two splits; each stays in the earlier one", overlaps,
                quote(type));
  }
  return make_splits(workspace, names, listed.size(),
                     [&](int64_t item) { return std::countr_zero(listed[item]); });
}

/// Matches listed pairs with edges by sorting both together on their ends. The sort is stable and
/// the pairs are added first, so each pair comes just before the edges that it selects.
class EdgeJoin {
 public:
  EdgeJoin(Workspace& workspace, const EdgeTable& edges, EndMaps ids)
      : edges_(edges),
        dest_count_(ids.dests.size()),
        sorter_(workspace, uint64_t{dest_count_} * ids.sources.size(), 2 * edges.stored()),
        listed_(workspace, edges.stored()) {}

  void list(int split, Ends ends) {
    const int64_t number = listings_++;
    if (ends.source == kNoNode || ends.dest == kNoNode) {
      first_unmatched_ = std::min(first_unmatched_, number);
    } else {
      sorter_.add({key_of(ends), ~(4 * number + split)});
    }
  }

  const BigArray<uint8_t>& join() {
    int64_t edge = 0;
    edges_.ends->for_batches<Ends>([&](std::span<const Ends> batch) {
      for (const Ends& ends : batch) sorter_.add({key_of(ends), edge++});
    });
    uint64_t key = 0;
    uint8_t splits = 0;
    int64_t waiting = INT64_MAX;
    sorter_.drain([&](std::span<const Entry> sorted) {
      for (const Entry& entry : sorted) {
        if (std::exchange(key, entry.key) != entry.key) {
          first_unmatched_ = std::min(first_unmatched_, std::exchange(waiting, INT64_MAX));
          splits = 0;
        }
        if (entry.value >= 0) {
          listed_[entry.value] = splits;
          waiting = INT64_MAX;
        } else {
          splits |= 1 << ~entry.value % 4;
          waiting = std::min(waiting, ~entry.value / 4);
        }
      }
    });
    first_unmatched_ = std::min(first_unmatched_, waiting);
    return listed_;
  }

  /// The number of the first listed pair that is no edge, or INT64_MAX.
  int64_t first_unmatched() const { return first_unmatched_; }

 private:
  struct Entry {
    uint64_t key;
    /// An edge's number or, for a listed pair, ~(4 * the pair's number + its split), which is
    /// negative.
    int64_t value;
  };
  uint64_t key_of(Ends ends) const { return uint64_t{ends.source} * dest_count_ + ends.dest; }

  const EdgeTable& edges_;
  NodeNumber dest_count_;
  RecordSorter<Entry> sorter_;
  BigArray<uint8_t> listed_;
  int64_t listings_ = 0, first_unmatched_ = INT64_MAX;
};

}  // namespace

std::vector<SplitData> listed_node_splits(Workspace& workspace, const SplitNames& names,
                                          const CustomSplit& custom, const std::string& type,
                                          const IdMap& ids) {
  const BigArray<uint8_t> listed(workspace, ids.size());
  read_listed(custom, 1, [&](int split, const std::vector<RawIds>& batch, const Cells& cells) {
    const Buffer<NodeNumber> nodes = ids.find(batch[0]);
    for (int64_t row = 0; row < std::ssize(nodes); ++row) {
      if (nodes[row] == kNoNode) {
        cells.reject_row(
            row, fmt::format("there is no {} node {}", quote(type), quote(batch[0].spell(row))));
      }
      listed[nodes[row]] |= 1 << split;
    }
  });
  return earliest_splits(workspace, names, listed, type);
}

std::vector<SplitData> listed_edge_splits(Workspace& workspace, const SplitNames& names,
                                          const CustomSplit& custom, const EdgeTable& edges,
                                          EndMaps ids, bool skip_unknown) {
  EdgeJoin join(workspace, edges, ids);
  read_listed(custom, 2, [&](int split, const std::vector<RawIds>& batch, const Cells& /*cells*/) {
    const Buffer<NodeNumber> sources = ids.sources.find(batch[0]), dests = ids.dests.find(batch[1]);
    for (size_t row = 0; row < sources.size(); ++row) join.list(split, {sources[row], dests[row]});
  });
  const BigArray<uint8_t>& listed = join.join();
  if (int64_t row = join.first_unmatched(); row != INT64_MAX && !skip_unknown) {
    read_listed(custom, 2,
                [&](int /*split*/, const std::vector<RawIds>& batch, const Cells& cells) {
                  if (row < cells.size()) {
                    cells.reject_row(
                        row, fmt::format("there is no {} edge from {} to {}", quote(edges.name),
                                         quote(batch[0].spell(row)), quote(batch[1].spell(row))));
                  }
                  row -= cells.size();
                });
  }
  return earliest_splits(workspace, names, listed, edges.name);
}

}  // namespace squall
