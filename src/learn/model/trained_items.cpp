// An item is known by a hash of its raw ids, and an edge also by its place among those with the
// same ends, so that a purchase is not taken for its repeat. With a hash of its label, that is its
// mark.
//
// Another graph may use the same ids for other things. So labelled items count as the same only if
// all their labels agree or more do than would by chance, and links only if more of them meet than
// would by chance. A label that is a number counts by its leading bits, which rounding rarely
// changes.
#include "learn/model/trained_items.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "engine/fetch/directory.h"
#include "engine/fetch/id_index.h"
#include "learn/model/held_out.h"
#include "learn/models/parameter_scope.h"

namespace squall {
namespace {

/// The most items that a task's sample has, and the fewest for one of its relations.
constexpr int64_t kSampled = 1024, kLeastSampled = 16;
/// A mark has 44 bits of the ids' hash, 8 of the place among parallel edges and 12 of the label's.
constexpr int kLabelShift = 12;
constexpr uint64_t kLabelBits = 0xfff, kMostRepeats = 0xff, kLowBits = 0xfffff;
constexpr size_t kDigits = 16;

/// The items of one type, and the column of their labels unless they are links.
struct Sampled {
  TypeIndex type;
  std::optional<int> labels;

  std::string label_name(const Schema& schema) const {
    return labels ? type.in(schema).columns[labels.value_or(0)].name : "";
  }
};

std::vector<Sampled> types_of(const TaskPlan& task, const std::vector<int>& relations) {
  std::vector<Sampled> types;
  for (const int relation : relations) types.push_back({TypeIndex::edges(relation)});
  if (!task.config.on_links() && task.label_column)
    types.push_back({target_of(task), task.label_column});
  return types;
}

int64_t earlier_parallels(const Graph& graph, int relation, Graph::Place place) {
  const EdgePart& edges = graph.partitions()[place.partition].edges[relation];
  int64_t count = 0;
  for (int64_t edge = edges.into(edges.dest_row(place.row)).first; edge < place.row; ++edge)
    count += int{edges.sources[edge] == edges.sources[place.row]};
  return count;
}

/// Collective. Hashes the raw ids of this host's items.
std::vector<uint64_t> hash_ids(const Graph& graph, Group& group, TypeIndex type,
                               std::span<const Item> items) {
  std::vector<uint64_t> hashes(items.size());
  const auto add = [&](int node_type, const auto& node_of) {
    Buffer<GlobalId> nodes;
    for (const Item& item : items) nodes.push_back(node_of(item.place));
    NodeIndex index;
    const Buffer<LocalId> places = index.add(nodes);
    NodeSet distinct = graph.no_nodes();
    distinct[node_type] = std::move(index).release();
    const RawIds ids = find_raw_ids(graph, group, distinct)[node_type];
    for (size_t i = 0; i < items.size(); ++i) {
      const std::string id = ids.spell(places[i]);
      hashes[i] = hash_bytes(std::as_bytes(std::span(id)), hashes[i]);
    }
  };
  if (!type.is_relation) {
    add(type.index, [&](Graph::Place place) {
      return GlobalId{graph.partitions()[place.partition].nodes[type.index].first + place.row};
    });
    return hashes;
  }
  const Relation& info = graph.schema().relations[type.index];
  add(info.source_type, [&](Graph::Place at) { return ends_of(graph, type.index, at).source; });
  add(info.dest_type, [&](Graph::Place at) { return ends_of(graph, type.index, at).dest; });
  return hashes;
}

uint64_t hash_label(const Graph& graph, const Sampled& sampled, Graph::Place place) {
  constexpr int kDroppedBits = 20;
  const StoredArray& labels =
      sampled.type.in(graph.partitions()[place.partition]).columns[sampled.labels.value_or(0)];
  if (labels.dtype == DType::kFloat32)
    return Key(0).bits(std::bit_cast<uint32_t>(labels.at<float>(place.row * labels.width)) >>
                       kDroppedBits);
  Buffer<std::byte> spare;
  return hash_bytes(labels.read(place.row, spare));
}

uint64_t mark_of(const Graph& graph, const Sampled& sampled, Graph::Place place, uint64_t ids) {
  const int64_t repeat =
      sampled.type.is_relation ? earlier_parallels(graph, sampled.type.index, place) : 0;
  const uint64_t label = sampled.labels ? hash_label(graph, sampled, place) : 0;
  return (ids & ~kLowBits) | (std::min<uint64_t>(repeat, kMostRepeats) << kLabelShift) |
         (label & kLabelBits);
}

/// Collective. Returns the marks in order, as hexadecimal digits.
std::string draw_sample(const Graph& graph, Group& group, const HiddenEdges& hidden,
                        const Sampled& sampled, const ItemSet& members, int64_t most) {
  std::vector<Item> own;
  const Permutation order(Key(0).with("trained"), members.count());
  for (int64_t i = 0; i < std::min(most, members.count()); ++i) {
    if (!is_my_turn(graph, i)) continue;
    std::ranges::copy(members.range(order(i), order(i) + 1), std::back_inserter(own));
  }
  std::erase_if(own, [&](const Item& item) {
    return (sampled.type.is_relation && hidden.holds_out(sampled.type.index, item.place)) ||
           (sampled.labels &&
            !is_labelled(graph, sampled.type, sampled.labels.value_or(0), item.place));
  });
  std::vector<uint64_t> marks = hash_ids(graph, group, sampled.type, own);
  for (size_t i = 0; i < own.size(); ++i)
    marks[i] = mark_of(graph, sampled, own[i].place, marks[i]);
  marks = group.gather("trained items", marks);
  std::ranges::sort(marks);
  std::string digits;
  for (const uint64_t mark : marks) digits += fmt::format("{:016x}", mark);
  return digits;
}

/// The marks of the samples that bear on these items, in order. Whatever was learned of an edge
/// says that it exists.
std::vector<uint64_t> marks_for(const Json& trained, const Schema& schema, const Sampled& sampled) {
  std::vector<uint64_t> marks;
  for (const Json& entry : trained) {
    if (!entry.is_object() || entry.value("items", Json()) != sampled.type.in(schema).name)
      continue;
    if (sampled.labels && entry.value("label", Json()) != sampled.label_name(schema)) continue;
    const Json sample = entry.value("sample", Json());
    const std::string digits = sample.is_string() ? sample.get<std::string>() : "";
    for (size_t at = 0; at + kDigits <= digits.size(); at += kDigits)
      std::from_chars(&digits[at], &digits[at] + kDigits, marks.emplace_back(), 16);
  }
  std::ranges::sort(marks);
  return marks;
}

/// Collective.
bool holds_trained(const Graph& graph, Group& group, const Sampled& sampled, const ItemSet& members,
                   std::span<const uint64_t> marks) {
  constexpr int64_t kItems = 1 << 16;
  std::vector<double> with_label(kLabelBits + 1);
  for (const uint64_t mark : marks) ++with_label[mark & kLabelBits];
  // The last counts the marks with each met item's label, so that it is a whole number too.
  double met = 0, agreeing = 0, alike = 0;
  for (int64_t first = 0; first < members.count(); first += kItems) {
    std::vector<Item> own = members.range(first, first + kItems);
    std::erase_if(own, [&](const Item& item) { return !is_my_turn(graph, item.ordinal); });
    const std::vector<uint64_t> ids = hash_ids(graph, group, sampled.type, own);
    for (size_t i = 0; i < own.size(); ++i) {
      const auto has = [&](uint64_t mark, uint64_t ignored) {
        return std::ranges::binary_search(marks, mark & ~ignored, {},
                                          [&](uint64_t other) { return other & ~ignored; });
      };
      // Counting parallel edges takes a scan, which few items need.
      if (!has(ids[i], kLowBits)) continue;
      const uint64_t mark = mark_of(graph, sampled, own[i].place, ids[i]);
      if (!has(mark, kLabelBits)) continue;
      ++met;
      agreeing += int{has(mark, 0)};
      alike += with_label[mark & kLabelBits];
    }
  }
  const std::vector<double> sums = group.sum("trained items met", {met, agreeing, alike});
  if (sums[0] == 0) return false;
  if (sampled.labels) {
    const double expected = sums[2] / static_cast<double>(marks.size());
    const double spread = std::sqrt(expected * (1 - expected / sums[0]));
    return sums[1] == sums[0] || sums[1] > expected + 3.5 * spread + 1;
  }
  const Schema& schema = graph.schema();
  const Relation& info = schema.relations[sampled.type.index];
  const double by_chance = static_cast<double>(marks.size()) *
                           static_cast<double>(members.count()) /
                           static_cast<double>(schema.node_types[info.source_type].count()) /
                           static_cast<double>(schema.node_types[info.dest_type].count());
  return sums[0] > by_chance + 5 * std::sqrt(by_chance);
}

}  // namespace

Json sample_trained_items(const Plan& plan, const Graph& graph, Group& group,
                          const HiddenEdges& hidden, Json earlier) {
  const Schema& schema = graph.schema();
  Json all = earlier.is_array() ? std::move(earlier) : Json::array();
  for (const TaskPlan& task : plan.tasks) {
    const std::vector<Sampled> types = types_of(task, task.train_relations);
    for (const Sampled& sampled : types) {
      const ItemType& type = sampled.type.in(schema);
      const ItemSet members = type.splits.empty() && sampled.type.is_relation
                                  ? ItemSet::all(graph, group, sampled.type)
                                  : ItemSet::split(graph, sampled.type, task.mask(Split::kTrain));
      const int64_t most = std::max(kLeastSampled, kSampled / std::ssize(types));
      const Json entry = {{"items", type.name},
                          {"label", sampled.label_name(schema)},
                          {"sample", draw_sample(graph, group, hidden, sampled, members, most)}};
      if (std::find(all.begin(), all.end(), entry) == all.end()) all.push_back(entry);
    }
  }
  return all;
}

void check_hidden_splits(const Plan& plan, const Graph& graph, Group& group, const Json& trained) {
  if (plan.config.allow_leaks) return;
  for (const TaskPlan& task : plan.tasks) {
    for (const Sampled& sampled : types_of(task, all_relations(graph.schema()))) {
      const std::vector<uint64_t> marks = marks_for(trained, graph.schema(), sampled);
      for (const std::string& name : plan.config.answer.hide_splits) {
        if (!sampled.type.is_relation || marks.empty() ||
            !holds_trained(graph, group, sampled, ItemSet::split(graph, sampled.type, name), marks))
          continue;
        reject(
            "hide_splits: the split {} of {} holds edges that the model was trained on, as happens "
            "when a random split is drawn again, so they cannot count as unknown. Use the graph "
            "that it was trained on, or give allow_leaks.",
            name, quote(sampled.type.in(graph.schema()).name));
      }
    }
  }
}

std::optional<std::string> find_trained_items(const Plan& plan, const Graph& graph, Group& group,
                                              const Json& trained) {
  for (const TaskPlan& task : plan.tasks) {
    for (const Sampled& sampled : types_of(task, task.eval_relations)) {
      const std::vector<uint64_t> marks = marks_for(trained, graph.schema(), sampled);
      for (const Split split : {Split::kTest, Split::kValidation}) {
        const std::string& name = task.mask(split);
        const bool is_scored =
            task.eval_count(split) > 0 && (plan.trains() || split == Split::kTest);
        if (!is_scored || marks.empty() || name == task.mask(Split::kTrain) ||
            !holds_trained(graph, group, sampled, ItemSet::split(graph, sampled.type, name),
                           marks)) {
          continue;
        }
        return fmt::format(
            "the split {} of {} holds {} that the model was trained on, as happens when a random "
            "split is drawn again (allow_leaks scores them all the same)",
            name, quote(sampled.type.in(graph.schema()).name),
            sampled.type.is_relation ? "edges" : "nodes");
      }
    }
  }
  return std::nullopt;
}

}  // namespace squall
