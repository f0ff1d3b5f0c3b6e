// Turns a stored graph back into streams in input order. Nodes are found in that order through the
// partitions' directory, which gives the global id for each original id. Edges are stored by
// destination, so an external sort by original id restores their order. Reverse edges that were
// added when the graph was built are not loaded, since their relation's direction implies them. The
// graph is rejected as damaged unless every node and every loaded edge occurs exactly once.
#include "construct/assemble/load_graph.h"

#include "base/text.h"
#include "construct/assemble/part_files.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"
#include "construct/spill/sorter.h"
#include "graph/verify.h"

namespace squall {
namespace {

using Direction = EdgeTable::Direction;

std::span<const std::byte> row_of(const StoredArray& array, int64_t row) {
  return array.mapped().subspan(row * array.row_bytes(), array.row_bytes());
}

class GraphLoader {
 public:
  GraphLoader(Workspace& workspace, const Manifest& manifest)
      : workspace_(workspace), manifest_(manifest), schema_(manifest.schema) {
    for (int part = 0; part < manifest.num_parts; ++part) {
      require_file(manifest.part_file(part), fmt::format("partition {}", part));
      const Partition& partition = partitions_.emplace_back(manifest, part);
      verify_structure(manifest, partition);
      verify_features(schema_, partition);
    }
  }

  WholeGraph load() {
    WholeGraph graph{.keeps_repeats = manifest_.keeps_repeats};
    for (int type = 0; type < schema_.num_node_types(); ++type) graph.nodes.push_back(nodes(type));
    graph.type_starts();
    for (int index = 0; index < schema_.num_relations(); ++index)
      graph.edges.push_back(edges(index));
    for (int index = 0; index < schema_.num_relations(); ++index) {
      if (graph.edges[index].direction != Direction::kReversed) continue;
      graph.edges[index].ends = graph.edges[schema_.relations[index].reverse.value_or(0)].ends;
      require(graph.edges[index].ends != nullptr, schema_.relations[index]);
    }
    for (const Partition& partition : partitions_) partition.file.require_unchanged();
    return graph;
  }

 private:
  void require(bool holds, const ItemType& type) const {
    if (holds) return;
    reject("{} is damaged: its partitions do not hold each item of {} once",
           manifest_.path.string(), quote(type.name));
  }

  void load_splits(const ItemType& type, int64_t count, const auto& items_in, ItemTable& table) {
    for (size_t index = 0; index < type.splits.size(); ++index) {
      const BigArray<bool> members(workspace_, type.count());
      for (const Partition& partition : partitions_) {
        const ItemPart& items = items_in(partition);
        const IdArray& rows = items.splits[index].rows;
        for (int64_t i = 0; i < rows.size(); ++i) members[items.original[rows[i]]] = true;
      }
      SplitWriter writer(workspace_, type.splits[index].name);
      for (int64_t item = 0; item < count; ++item) writer.put(members[item]);
      table.splits.push_back(writer.finish());
    }
  }

  /// Calls `visit(part, row)` for each node in input order, which merges the partitions.
  void for_nodes(int index, const auto& visit) const {
    const NodeType& type = schema_.node_types[index];
    for (const Partition& partition : partitions_) {
      const NodePart& listed = partition.nodes[index];
      for (int64_t i = 0; i < listed.directory.size(); ++i) {
        const int64_t global = listed.directory[i];
        const NodePart& owner = partitions_[part_at(type.part_offsets, global)].nodes[index];
        require(owner.original[global - owner.first] == listed.first + i, type);
        visit(owner, global - owner.first);
      }
    }
    workspace_.advance(double(type.count()) / double(1 + type.columns.size()));
  }

  NodeTable nodes(int index) {
    const NodeType& type = schema_.node_types[index];
    NodeTable table{{type.name, type.input_name}, IdList(workspace_)};
    Buffer<std::byte> spare;
    for_nodes(index, [&](const NodePart& part, int64_t row) {
      if (!type.text_ids) return table.ids.push_back(part.raw.at<int64_t>(row));
      table.ids.push_back(part.text_id(row, spare));
    });
    for (size_t column = 0; column < type.columns.size(); ++column) {
      if (type.columns[column].holds_lists()) {
        ListWriter lists(workspace_);
        for_nodes(index, [&](const NodePart& part, int64_t row) {
          lists.append(part.list(column, row, spare));
        });
        table.columns.push_back(lists.finish(type.columns[column]));
        continue;
      }
      SpoolWriter rows(workspace_);
      for_nodes(index, [&](const NodePart& part, int64_t row) {
        rows.append(row_of(part.columns[column], row));
      });
      table.columns.push_back({type.columns[column], rows.finish()});
    }
    load_splits(
        type, type.count(), [&](const Partition& p) -> auto& { return p.nodes[index]; }, table);
    return table;
  }

  /// Returns a row for each edge whose original id is below `count`, in input order.
  /// `fill(partition, add)` must call `add(edge, row)` for each edge of the partition.
  Spool edge_rows(int index, int64_t count, int64_t row_bytes, const auto& fill) const {
    const Relation& relation = schema_.relations[index];
    RowSorter sorter(workspace_, row_bytes, count, count);
    for (const Partition& partition : partitions_) {
      const IdArray& originals = partition.edges[index].original;
      fill(partition, [&](int64_t edge, std::span<const std::byte> row) {
        if (originals[edge] < count) sorter.add(originals[edge], row);
      });
      workspace_.advance(double(originals.size()) / double(1 + relation.columns.size()));
    }
    SpoolWriter rows(workspace_);
    int64_t next = 0;
    sorter.drain([&](int64_t original, std::span<const std::byte> row) {
      require(original == next++, relation);
      rows.append(row);
    });
    require(next == count, relation);
    return rows.finish();
  }

  Spool ends(int index, int64_t count) const {
    const Relation& relation = schema_.relations[index];
    const BigArray<NodeNumber> originals(workspace_,
                                         schema_.node_types[relation.source_type].count());
    for (const Partition& partition : partitions_) {
      const NodePart& part = partition.nodes[relation.source_type];
      for (int64_t row = 0; row < part.original.size(); ++row) {
        originals[part.first + row] = static_cast<NodeNumber>(part.original[row]);
      }
    }
    return edge_rows(index, count, sizeof(Ends), [&](const Partition& partition, const auto& add) {
      const EdgePart& part = partition.edges[index];
      const IdArray& dests = partition.nodes[relation.dest_type].original;
      part.for_runs([&](int64_t row, EdgeRun run) {
        for (int64_t edge = run.first; edge < run.end; ++edge) {
          const Ends ends{originals[part.sources[edge]], static_cast<NodeNumber>(dests[row])};
          add(edge, std::as_bytes(std::span(&ends, 1)));
        }
      });
    });
  }

  Direction direction_of(int index) const {
    const Relation& relation = schema_.relations[index];
    if (!relation.reverse) return Direction::kForward;
    if (relation.reverse == index) {
      require(relation.count() == 2 * relation.input_count, relation);
      return Direction::kBoth;
    }
    // An added reverse has no input edges, columns or splits. If the relation that it reverses is
    // empty too, only the names tell them apart, and the added one has the longer name.
    const bool is_added = relation.input_count == 0 && relation.columns.empty() &&
                          relation.splits.empty() &&
                          relation.name.size() > schema_.relations[*relation.reverse].name.size();
    return is_added ? Direction::kReversed : Direction::kForward;
  }

  EdgeTable edges(int index) {
    const Relation& relation = schema_.relations[index];
    EdgeTable table{{relation.name, relation.input_name},
                    relation.source_type,
                    relation.dest_type,
                    nullptr,
                    direction_of(index)};
    table.dgl_id = relation.dgl_id;
    if (relation.reverse) table.reverse = schema_.relations[*relation.reverse].name;
    if (table.direction == Direction::kReversed) return table;
    const int64_t count =
        table.direction == Direction::kBoth ? relation.input_count : relation.count();
    table.ends = std::make_shared<Spool>(ends(index, count));
    for (size_t column = 0; column < relation.columns.size(); ++column) {
      const auto fill = [&](const Partition& partition, const auto& add) {
        const StoredArray& rows = partition.edges[index].columns[column];
        for (int64_t edge = 0; edge < rows.rows; ++edge) add(edge, row_of(rows, edge));
      };
      const ColumnInfo& info = relation.columns[column];
      table.columns.push_back(
          {info, edge_rows(index, count, info.width * size_of(info.dtype), fill)});
    }
    load_splits(
        relation, count, [&](const Partition& p) -> auto& { return p.edges[index]; }, table);
    return table;
  }

  Workspace& workspace_;
  const Manifest& manifest_;
  const Schema& schema_;
  std::vector<Partition> partitions_;
};

}  // namespace

WholeGraph load_graph(Workspace& workspace, const Manifest& manifest) {
  double items = 0;
  for (const NodeType& type : manifest.schema.node_types) items += double(type.count());
  for (const Relation& type : manifest.schema.relations) {
    if (type.input_count > 0) items += double(type.count());
  }
  workspace.begin_step("Reading", items);
  return GraphLoader(workspace, manifest).load();
}

}  // namespace squall
