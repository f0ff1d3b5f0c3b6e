#include "construct/assemble/edits.h"

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "construct/assemble/class_markers.h"
#include "construct/assemble/reshape.h"
#include "construct/assemble/splits.h"
#include "construct/assemble/training_edges.h"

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

/// Splits the arguments at spaces, because GraphStorm takes several relations in one argument. An
/// argument with only one relation's commas is left whole, since its names may hold spaces.
std::vector<std::string> relations_in(const std::vector<std::string>& arguments) {
  std::vector<std::string> all;
  for (const std::string& argument : arguments) {
    if (std::ranges::count(argument, ',') == 2) {
      all.push_back(argument);
    } else {
      std::ranges::copy(split(argument, " "), std::back_inserter(all));
    }
  }
  std::erase(all, "");
  return all;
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
    const bool lone = edits_.has_lone_shares();
    const bool on_nodes = edits_.generate_new_node_split ||
                          (lone && !(edits_.target_ntype + edits_.nlabel_field).empty());
    const bool on_edges = edits_.generate_new_edge_split ||
                          (lone && !(edits_.target_etype + edits_.elabel_field).empty());
    if (on_nodes) {
      if (nodes == nullptr) reject("--generate-new-node-split needs --target-ntype");
      split_at_random(*nodes, node_labels);
    }
    if (on_edges) {
      if (edges == nullptr) reject("--generate-new-edge-split needs --target-etype");
      split_edges_at_random(with_own_edges(*edges), edge_labels);
    }
    if (lone && !on_nodes && !on_edges) split_the_only_target();
    split_links();
    if (edits_.train_graph_only) {
      const auto trains = [](const EdgeTable& table) {
        return table.split(kTrainSplit) != nullptr;
      };
      if (std::ranges::none_of(graph_.edges, trains))
        reject("--train-graph-only: no relation has a {}. Add --target-etypes.", kTrainSplit);
      keep_training_edges(workspace_, graph_);
    }
    if (!edits_.retain_etypes.empty()) retain_relations();
    if (!edits_.no_split) return;
    for (NodeTable& table : graph_.nodes) table.splits.clear();
    for (EdgeTable& table : graph_.edges) table.splits.clear();
  }

 private:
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
    clear_class_marker(workspace_, *labels);
    survey_labels(*labels, labelled.splits);
    edited_.insert(labelled.name);
    return {&labelled, labels};
  }

  void replace_splits(ItemTable& items, std::vector<SplitData> splits) {
    std::erase_if(items.splits, [&](const SplitData& old) { return find_named(splits, old.name); });
    std::ranges::move(splits, std::back_inserter(items.splits));
    for (ColumnData& column : items.columns) {
      if (column.info.role == ColumnRole::kClassLabel) survey_labels(column, items.splits);
    }
  }

  void split_at_random(NodeTable& nodes, const ColumnData* labels) {
    const SplitNames names = usual_split_names();
    replace_splits(nodes, random_splits(workspace_, names, shares_of(edits_), nodes.ids.size(),
                                        labels, split_key(seed_, nodes, names)));
    edited_.insert(nodes.name);
  }

  void split_at_random(EdgeTable& edges, const ColumnData* labels) {
    const SplitNames names = usual_split_names();
    replace_splits(edges, random_edge_splits(workspace_, names, shares_of(edits_), edges, labels,
                                             split_key(seed_, edges, names)));
    edited_.insert(edges.name);
  }

  void split_edges_at_random(EdgeTable& edges, const ColumnData* labels) {
    split_at_random(edges, labels);
    split_reverse_alike(edges);
  }

  /// A reverse with splits of its own would otherwise train on the edges that are now held out.
  void split_reverse_alike(const EdgeTable& edges) {
    if (!edges.reverse || edges.reverse == edges.name) return;
    EdgeTable& other = table_named(graph_.edges, *edges.reverse, "");
    if (other.splits.empty()) return;
    std::vector<SplitData> copies;
    for (const std::string& name : usual_split_names()) {
      const SplitData& split = *edges.split(name);
      SpoolWriter members(workspace_);
      split.members.for_batches(1, [&](auto bytes) { members.append(bytes); });
      copies.push_back({name, split.count, members.finish()});
    }
    replace_splits(other, std::move(copies));
  }

  void split_the_only_target() {
    const auto is_target = [](ItemTable& table) {
      return first_labels(table) != nullptr || !table.splits.empty();
    };
    const int64_t targets = std::ranges::count_if(graph_.nodes, is_target) +
                            std::ranges::count_if(graph_.edges, is_target);
    if (targets != 1) {
      reject(
          "--train-pct and --val-pct draw a new split, and {} of the graph's types have labels or "
          "splits. Say what to split, with --target-ntype, --target-etype or --target-etypes.",
          targets);
    }
    for (NodeTable& nodes : graph_.nodes) {
      if (is_target(nodes)) split_at_random(nodes, first_labels(nodes));
    }
    for (EdgeTable& edges : graph_.edges) {
      if (is_target(edges)) split_edges_at_random(edges, first_labels(edges));
    }
    log_info("note: {} gets a new random split, for --train-pct or --val-pct",
             quote(*edited_.begin()));
  }

  void split_links() {
    std::vector<EdgeTable*> targets;
    std::set<int> source_types;
    for (const std::string& name : relations_in(edits_.target_etypes)) {
      targets.push_back(&with_own_edges(table_named(graph_.edges, name, "--target-etypes")));
      source_types.insert(targets.back()->source_type);
    }
    for (EdgeTable* links : targets) {
      edits_.inductive_split ? split_by_source(*links, source_types.contains(links->dest_type))
                             : split_edges_at_random(*links, nullptr);
    }
  }

  RandomSplit split_of_nodes(int type) const {
    const NodeTable& nodes = graph_.nodes[type];
    return {shares_of(edits_), nodes.ids.size(), split_key(seed_, nodes, usual_split_names())};
  }

  /// Splits the source nodes at random, and puts each edge in its source's split. If the nodes of
  /// the destination's type are split too, a training edge whose destination is not a training node
  /// is put in no split, so that training never touches a held-out node.
  void split_by_source(EdgeTable& edges, bool dests_are_split) {
    const RandomSplit source_split = split_of_nodes(edges.source_type),
                      dest_split = split_of_nodes(edges.dest_type);
    SpoolReader rows(*edges.ends);
    const auto split_of = [&](int64_t /*edge*/) {
      const auto [source, dest] = rows.take<Ends>();
      const int split = source_split(source);
      return split == 0 && dests_are_split && dest_split(dest) != 0 ? -1 : split;
    };
    replace_splits(edges, make_splits(workspace_, usual_split_names(), edges.stored(), split_of));
    edited_.insert(edges.name);
    split_reverse_alike(edges);
  }

  void retain_relations() {
    std::set<std::string> kept;
    for (const std::string& name : relations_in(edits_.retain_etypes)) {
      kept.insert(table_named(graph_.edges, name, "--retain-etypes").name);
    }
    for (const EdgeTable& edges : graph_.edges) {
      if (kept.contains(edges.name) || !edited_.contains(edges.name)) continue;
      reject("--retain-etypes leaves out {}, which other flags split or label", quote(edges.name));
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
  /// The types that have been given new splits or labels.
  std::set<std::string> edited_;
};

}  // namespace

bool GraphEdits::has_lone_shares() const {
  return (train_pct || val_pct) && !generate_new_node_split && !generate_new_edge_split &&
         target_etypes.empty();
}

void GraphEdits::check() const {
  const SplitShares shares = shares_of(*this);
  if (shares[0] + shares[1] > 1 + 1e-9) {
    reject("--train-pct {} and --val-pct {} add up to more than 1", shares[0], shares[1]);
  }
  if (inductive_split && target_etypes.empty()) reject("--inductive-split needs --target-etypes");
  const bool on_nodes = generate_new_node_split || has_lone_shares(),
             on_edges = generate_new_edge_split || has_lone_shares();
  if (no_split && (on_nodes || on_edges || !target_etypes.empty()))
    reject("--no-split would remove the split that the other flags ask for");
  if (!target_ntype.empty() && !on_nodes && nlabel_field.empty())
    reject("--target-ntype has no effect without --generate-new-node-split or --nlabel-field");
  if (!target_etype.empty() && !on_edges && elabel_field.empty()) {
    reject(
        "--target-etype has no effect without --generate-new-edge-split or --elabel-field. For "
        "link prediction, the flag is --target-etypes.");
  }
}

void GraphEdits::check_names(const std::vector<std::string>& node_types,
                             std::vector<std::string> relations,
                             const std::vector<std::string>& columns) const {
  std::set<std::string> possible(node_types.begin(), node_types.end());
  relations.emplace_back("_N,_E,_N");
  for (const std::string& name : relations) {
    possible.insert({name, split(name, ",").front(), split(name, ",").back(),
                     reverse_name(name, ReverseStyle::kSuffix),
                     reverse_name(name, ReverseStyle::kPrefix)});
  }
  relations.pop_back();
  const auto require = [&](std::string_view written, std::string_view flag, const auto& offered) {
    const std::string name = join(split(split(written, ":").front(), ","), ",");
    if (name.empty() || possible.contains(name)) return;
    reject("{}: the graph has no {}. {}", flag, quote(name), offer_names(name, offered));
  };
  require(target_ntype, "--target-ntype", node_types);
  require(nlabel_field, "--nlabel-field", node_types);
  require(target_etype, "--target-etype", relations);
  require(elabel_field, "--elabel-field", relations);
  for (const std::string& name : relations_in(target_etypes))
    require(name, "--target-etypes", relations);
  for (const std::string& name : relations_in(retain_etypes))
    require(name, "--retain-etypes", relations);
  for (const auto& [field, flag] :
       {std::pair(nlabel_field, "--nlabel-field"), std::pair(elabel_field, "--elabel-field")}) {
    const std::vector<std::string> parts = split(field, ":");
    if (parts.size() != 2 || std::ranges::count(columns, parts[1]) > 0) continue;
    reject("{}: {} has no {}. {}", flag, quote(parts[0]), quote(parts[1]),
           offer_names(parts[1], columns));
  }
}

void edit_graph(Workspace& workspace, const GraphEdits& edits, int64_t seed, WholeGraph& graph) {
  Editor(workspace, edits, seed, graph).run();
}

}  // namespace squall
