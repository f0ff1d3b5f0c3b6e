#include "construct/assemble/edits.h"

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"

namespace squall {
namespace {

using Direction = EdgeTable::Direction;

SplitShares shares_of(const GraphEdits& edits) {
  const double train = edits.train_pct.value_or(0.8), validation = edits.val_pct.value_or(0.1);
  return {train, validation, std::max(0.0, 1 - train - validation)};
}

template <typename Table>
Table& table_named(std::vector<Table>& tables, std::string_view written, std::string_view flag) {
  const std::string name = join(split(written, ","), ",");
  for (Table& table : tables) {
    if (table.name == name || table.input_name == name) return table;
  }
  reject("{}: the graph has no {}. {}", flag, quote(name), offer_names(name, names_of(tables)));
}

ColumnData* first_labels(ItemTable& items) {
  const auto found = std::ranges::find_if(items.columns, [](const ColumnData& column) {
    return column.info.role == ColumnRole::kClassLabel ||
           column.info.role == ColumnRole::kRegressionLabel;
  });
  return found == items.columns.end() ? nullptr : &*found;
}

class Editor {
 public:
  Editor(Workspace& workspace, const GraphEdits& edits, int64_t seed, WholeGraph& graph)
      : workspace_(workspace), edits_(edits), seed_(seed), graph_(graph) {}

  void run() {
    const auto [nodes, node_labels] =
        target(graph_.nodes, edits_.target_ntype, "--target-ntype", edits_.nlabel_field,
               "--nlabel-field", edits_.ntask_type);
    const auto [edges, edge_labels] =
        target(graph_.edges, edits_.target_etype, "--target-etype", edits_.elabel_field,
               "--elabel-field", edits_.etask_type);
    if (edits_.generate_new_node_split) {
      if (nodes == nullptr) reject("--generate-new-node-split needs --target-ntype");
      split_at_random(*nodes, nodes->ids.size(), node_labels);
    }
    if (edits_.generate_new_edge_split) {
      if (edges == nullptr) reject("--generate-new-edge-split needs --target-etype");
      split_at_random(with_own_edges(*edges), edges->stored(), edge_labels);
    }
    for (const std::string& name : words(edits_.target_etypes)) {
      EdgeTable& links = with_own_edges(table_named(graph_.edges, name, "--target-etypes"));
      edits_.inductive_split ? split_by_source(links)
                             : split_at_random(links, links.stored(), nullptr);
    }
    if (edits_.train_graph_only) keep_training_edges();
    if (!edits_.retain_etypes.empty()) retain_relations();
    if (!edits_.no_split) return;
    for (NodeTable& table : graph_.nodes) table.splits.clear();
    for (EdgeTable& table : graph_.edges) table.splits.clear();
  }

 private:
  /// Splits the arguments at spaces, because GraphStorm takes several relations in one argument.
  static std::vector<std::string> words(const std::vector<std::string>& arguments) {
    std::vector<std::string> all = split(join(arguments, " "), " ");
    std::erase(all, "");
    return all;
  }

  static EdgeTable& with_own_edges(EdgeTable& edges) {
    if (edges.direction != Direction::kReversed) return edges;
    reject("{} only reverses {}, so name that one", quote(edges.name),
           quote(edges.reverse.value_or("")));
  }

  /// Returns the target table and its labels, either of which may be null. The table is the one
  /// that `name` or `field` names, or else the only one with labels. `field` has the form
  /// TYPE:COLUMN.
  template <typename Table>
  std::pair<Table*, ColumnData*> target(std::vector<Table>& tables, const std::string& name,
                                        std::string_view flag, const std::string& field,
                                        std::string_view field_flag, GraphEdits::Task task) {
    Table* table = name.empty() ? nullptr : &table_named(tables, name, flag);
    if (field.empty()) {
      if (table == nullptr && std::ranges::count_if(tables, first_labels) == 1) {
        table = &*std::ranges::find_if(tables, first_labels);
      }
      return {table, table == nullptr ? nullptr : first_labels(*table)};
    }
    const std::vector<std::string> parts = split(field, ":");
    if (parts.size() != 2) reject("{}: expected TYPE:COLUMN, not {}", field_flag, quote(field));
    Table& labelled = table_named(tables, parts[0], field_flag);
    if (table != nullptr && table != &labelled)
      reject("{} and {} name different types", flag, field_flag);
    ColumnData* labels = labelled.column(parts[1]);
    if (labels == nullptr) reject("{}: {} has no {}", field_flag, quote(parts[0]), quote(parts[1]));
    const bool classes = task == GraphEdits::Task::kClassification;
    make_labels(workspace_, *labels,
                classes ? ColumnRole::kClassLabel : ColumnRole::kRegressionLabel, field_flag);
    survey_labels(*labels, labelled);
    return {&labelled, labels};
  }

  static void replace_splits(ItemTable& items, std::vector<SplitData> splits) {
    std::erase_if(items.splits, [&](const SplitData& old) { return find_named(splits, old.name); });
    std::ranges::move(splits, std::back_inserter(items.splits));
  }

  void split_at_random(ItemTable& items, int64_t count, ColumnData* labels) {
    const SplitNames names = usual_split_names();
    replace_splits(items, random_splits(workspace_, names, shares_of(edits_), count, labels,
                                        split_key(seed_, items, names)));
    if (labels != nullptr) survey_labels(*labels, items);
  }

  /// Splits the source nodes at random, and puts each edge in its source's split. If both ends have
  /// one type, a training edge whose destination is not a training node is put in no split, so that
  /// training never touches a held-out node.
  void split_by_source(EdgeTable& edges) {
    const SplitNames names = usual_split_names();
    const NodeTable& sources = graph_.nodes[edges.source_type];
    const RandomSplit split_of(shares_of(edits_), sources.ids.size(),
                               split_key(seed_, sources, names));
    SpoolReader rows(*edges.ends);
    replace_splits(edges, make_splits(workspace_, names, edges.stored(), [&](int64_t /*edge*/) {
                     const auto [source, dest] = rows.take<Ends>();
                     const int split = split_of(source);
                     const bool leaks =
                         split == 0 && edges.source_type == edges.dest_type && split_of(dest) != 0;
                     return leaks ? -1 : split;
                   }));
  }

  void keep_training_edges() {
    for (EdgeTable& edges : graph_.edges) {
      const auto index = find_named(edges.splits, kTrainSplit);
      if (!index) continue;
      SpoolWriter copy(workspace_);
      edges.splits[*index].members.for_batches(1, [&](auto bytes) { copy.append(bytes); });
      const Spool kept = copy.finish();
      keep_edges(workspace_, kept, edges);
      if (!edges.reverse || edges.reverse == edges.name) continue;
      EdgeTable& other = table_named(graph_.edges, *edges.reverse, "");
      if (other.direction == Direction::kReversed) {
        other.ends = edges.ends;
      } else {
        keep_edges(workspace_, kept, other);
      }
    }
  }

  void retain_relations() {
    std::set<std::string> kept;
    for (const std::string& name : words(edits_.retain_etypes)) {
      kept.insert(table_named(graph_.edges, name, "--retain-etypes").name);
    }
    std::erase_if(graph_.edges, [&](const EdgeTable& edges) { return !kept.contains(edges.name); });
    for (EdgeTable& edges : graph_.edges) {
      if (!edges.reverse || kept.contains(*edges.reverse)) continue;
      SpoolWriter own(workspace_);
      edges.for_edges([&](std::span<const Ends> batch) { own.append(std::as_bytes(batch)); });
      edges.ends = std::make_shared<Spool>(own.finish());
      edges.direction = Direction::kForward;
      edges.reverse.reset();
    }
  }

  Workspace& workspace_;
  const GraphEdits& edits_;
  int64_t seed_;
  WholeGraph& graph_;
};

}  // namespace

void GraphEdits::check() const {
  const SplitShares shares = shares_of(*this);
  if (shares[0] + shares[1] > 1 + 1e-9) {
    reject("--train-pct {} and --val-pct {} add up to more than 1", shares[0], shares[1]);
  }
  if (inductive_split && target_etypes.empty()) reject("--inductive-split needs --target-etypes");
  const bool splits = generate_new_node_split || generate_new_edge_split || !target_etypes.empty();
  if (splits && no_split) reject("--no-split would remove the split that the other flags ask for");
  if (splits || (!train_pct && !val_pct)) return;
  log_info(
      "note: the graph keeps its splits. --train-pct and --val-pct apply with --target-etypes, "
      "--generate-new-node-split or --generate-new-edge-split.");
}

void edit_graph(Workspace& workspace, const GraphEdits& edits, int64_t seed, WholeGraph& graph) {
  Editor(workspace, edits, seed, graph).run();
}

}  // namespace squall
