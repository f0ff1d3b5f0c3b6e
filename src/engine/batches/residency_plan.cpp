// Decides from counts alone what stays on the GPUs.
//
// Learnable rows come first, a whole type at a time, because a row that stays on the host crosses
// the bus twice in a step. The edges come next, but only if everything then fits, since sampling on
// the device is of no use while the host must supply some inputs. Features get the rest. They are
// copied to every GPU if they fit. Otherwise a host's GPUs share one table, and the room that is
// left holds copies of the hottest rows. If even one table is too large, the coldest rows stay out.
//
// Where room is short, the types divide it by the numbers of edges that leave them. What a small
// type cannot use goes to the others.
#include "engine/batches/residency_plan.h"

#include <cmath>

#include "base/parallel.h"
#include "base/text.h"

namespace squall {
namespace {

constexpr int64_t kFloatBytes = 4, kIndexBytes = 4, kOffsetBytes = 8;
/// Slots, rows and nodes on a device have 32-bit numbers.
constexpr int64_t kMostRows = INT32_MAX;

int64_t most_on_a_host(const Manifest& manifest, const NodeType& type, int hosts) {
  int64_t most = 0;
  for (int host = 0; host < hosts; ++host)
    most = std::max(most, manifest.count_on_host(type, host, hosts));
  return most;
}

int64_t edge_bytes(const Schema& schema, const FeatureColumns& edge_columns) {
  int64_t bytes = 0;
  for (const NodeType& type : schema.node_types) bytes += kIndexBytes * type.count();
  for (int r = 0; r < schema.num_relations(); ++r) {
    const Relation& relation = schema.relations[r];
    const int64_t edges = relation.count(), width = feature_width(relation, edge_columns[r]);
    bytes += kOffsetBytes * schema.node_types[relation.dest_type].count() + kIndexBytes * edges +
             divide_up(edges, 8);
    if (width > 0) bytes += (kFloatBytes * width + kIndexBytes) * edges;
  }
  return bytes;
}

/// By node type, a rough measure of how often samples read it.
std::vector<double> demand_for_types(const Schema& schema, const Fanouts& fanouts) {
  std::vector<double> demand;
  for (const NodeType& type : schema.node_types) demand.push_back(1 + double(type.count()));
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (passes_messages(fanouts, r))
      demand[schema.relations[r].source_type] += double(schema.relations[r].count());
  }
  return demand;
}

FeatureShares all_copied(FeatureShares shares) {
  shares.copied = std::min(shares.nodes, kMostRows);
  shares.sharded = 0;
  return shares;
}

/// Holds `count` nodes once on a host.
FeatureShares held_once(FeatureShares shares, int64_t count, int gpus) {
  (gpus > 1 ? shares.sharded : shares.copied) = std::min({count, shares.nodes, kMostRows});
  return shares;
}

/// Turns as many sharded rows into copies as `room` more bytes on each GPU allow.
FeatureShares with_copies(FeatureShares shares, int64_t room, int gpus) {
  // A split needs the table of slots, and its rounding may cost one row.
  const int64_t rows = (room - kIndexBytes * shares.nodes) / shares.row_bytes() - 1;
  shares.copied = std::clamp<int64_t>(rows * gpus / (gpus - 1), 0, shares.sharded - 1);
  shares.sharded -= shares.copied;
  return shares;
}

/// Improves on the plan's features with `room` more bytes. A type becomes its `best` if its part of
/// the room allows that, and otherwise what `within(shares, bytes)` gives.
void spend(ResidencyPlan& plan, const std::vector<double>& demand, int64_t room, const auto& best,
           const auto& within) {
  const auto cost = [&](int type, const FeatureShares& better) {
    return better.gpu_bytes(plan.gpus) - plan.features[type].gpu_bytes(plan.gpus);
  };
  std::vector<int> types;
  for (int type = 0; type < std::ssize(plan.features); ++type) {
    if (plan.features[type].nodes > 0) types.push_back(type);
  }
  std::ranges::stable_sort(types, {}, [&](int type) {
    return double(cost(type, best(plan.features[type]))) / demand[type];
  });
  double waiting = 0;
  for (const int type : types) waiting += demand[type];
  for (const int type : types) {
    const int64_t part =
        std::min<int64_t>(room, std::llround(double(room) * (demand[type] / waiting)));
    FeatureShares better = best(plan.features[type]);
    if (cost(type, better) > part) better = within(plan.features[type], part);
    room -= cost(type, better);
    waiting -= demand[type];
    plan.features[type] = better;
  }
}

}  // namespace

int64_t FeatureShares::gpu_bytes(int gpus) const {
  const int64_t slots = is_split() && cold() == 0 ? nodes : 0;
  return (copied + divide_up(sharded, gpus)) * row_bytes() + slots * kIndexBytes;
}

FeatureShares FeatureShares::on_host(int64_t host_nodes) const {
  FeatureShares own = *this;
  own.nodes = std::min(nodes, host_nodes);
  own.copied = std::min(copied, own.nodes);
  own.sharded = std::min(sharded, own.nodes - own.copied);
  return own;
}

int64_t ResidencyPlan::gpu_bytes() const {
  int64_t bytes = row_bytes + edge_bytes;
  for (const FeatureShares& shares : features) bytes += shares.gpu_bytes(gpus);
  return bytes;
}

bool are_halves(const ItemType& type, const std::vector<int>& columns) {
  return !columns.empty() && std::ranges::all_of(columns, [&](int column) {
    return type.columns[column].dtype == DType::kFloat16;
  });
}

ResidencyPlan plan_residency(const Manifest& manifest, const Layout& layout,
                             const InputColumns& columns, const std::vector<int64_t>& row_widths,
                             const Residency& residency, bool has_ring) {
  const Schema& schema = manifest.schema;
  ResidencyPlan plan{.gpus = residency.reaches_peers && has_ring ? layout.ranks_per_host : 1};
  bool can_number = true;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    const int64_t nodes = most_on_a_host(manifest, type, layout.hosts),
                  width = feature_width(type, columns.nodes[t]);
    plan.features.push_back(
        {width > 0 ? nodes : 0, width,
         residency.features == Precision::kHalf || are_halves(type, columns.nodes[t])});
    can_number = can_number && type.count() <= kMostRows;

    const int64_t values = kFloatBytes * row_widths[t],
                  each = residency.with_moments && values > 0 ? 3 * values + kIndexBytes : values,
                  owned = divide_up(nodes, layout.ranks_per_host);
    const bool holds = each > 0 && residency.bytes > 0 && owned <= kMostRows &&
                       plan.row_bytes + owned * each <= residency.bytes;
    plan.holds_rows.push_back(holds);
    plan.row_bytes += holds ? owned * each : 0;
    plan.host_row_bytes += nodes * each;
    plan.held_row_bytes += holds ? nodes * each : 0;
  }

  const int gpus = plan.gpus;
  const auto all_once = [&](const FeatureShares& one) { return held_once(one, one.nodes, gpus); };
  ResidencyPlan once = plan;
  std::ranges::transform(plan.features, once.features.begin(), all_once);
  const std::vector<double> demand = demand_for_types(schema, residency.fanouts);
  if (once.gpu_bytes() > residency.bytes) {
    spend(plan, demand, residency.bytes - plan.gpu_bytes(), all_once,
          [&](const FeatureShares& one, int64_t room) {
            return held_once(one, room / one.row_bytes() * gpus, gpus);
          });
    return plan;
  }

  plan = std::move(once);
  if (residency.wants_edges && layout.hosts == 1 && can_number &&
      plan.held_row_bytes == plan.host_row_bytes) {
    const int64_t bytes = edge_bytes(schema, columns.edges);
    plan.holds_edges = plan.gpu_bytes() + bytes <= residency.bytes;
    plan.edge_bytes = plan.holds_edges ? bytes : 0;
  }
  if (gpus > 1) {
    spend(plan, demand, residency.bytes - plan.gpu_bytes(), all_copied,
          [&](const FeatureShares& one, int64_t room) { return with_copies(one, room, gpus); });
  }
  return plan;
}

std::string describe(const ResidencyPlan& plan) {
  int64_t copied = 0, sharded = 0, cold = 0;
  for (const FeatureShares& shares : plan.features) {
    copied += shares.copied * shares.row_bytes();
    sharded += shares.sharded * shares.row_bytes();
    cold += shares.cold() * shares.row_bytes();
  }
  const int64_t held = plan.held_row_bytes + copied + sharded,
                all = plan.host_row_bytes + copied + sharded + cold;
  std::vector<std::string> parts;
  const auto add = [&](int64_t bytes, const std::string& what) {
    if (bytes > 0) parts.push_back(fmt::format("{} {}", format_bytes(bytes), what));
  };
  add(plan.row_bytes, "of learnable rows");
  add(plan.edge_bytes, "of edges");
  add(copied, sharded + cold > 0 ? "of the hottest features" : "of features");
  add(divide_up(sharded, plan.gpus),
      fmt::format("of one table of features, of {}, that {} GPUs share", format_bytes(sharded),
                  plan.gpus));
  std::string text =
      fmt::format("GPU memory holds {}% of a host's {} of features and learnable rows",
                  all == 0 ? 100 : 100 * held / all, format_bytes(all));
  if (!parts.empty()) text += fmt::format(". Each GPU has {}", join(parts, "; "));
  return text;
}

}  // namespace squall
