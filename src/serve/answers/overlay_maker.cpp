#include "serve/answers/overlay_maker.h"

#include "base/text.h"
#include "engine/output/row_files.h"
#include "learn/checkpoint/graphstorm_checkpoint.h"
#include "learn/checkpoint/stored_settings.h"
#include "serve/protocol/graphstorm_protocol.h"

namespace squall {
namespace {

/// A checkpoint of GraphStorm's has a row for each of this graph's nodes, and for no others.
std::vector<float> mean_of(const Matrix& rows) {
  std::vector<double> sums(rows.width);
  for (int64_t i = 0; i < rows.rows * rows.width; ++i)
    sums[i % rows.width] += rows.data[i] / double(rows.rows);
  return {sums.begin(), sums.end()};
}

std::vector<bool> untrained_relations(const Plan& plan, const Json& subject) {
  const Schema& schema = plan.manifest.schema;
  std::vector<bool> untrained(schema.num_relations());
  if (!subject.contains("unused_by_stage") || plan.model.is_light()) return untrained;
  const Json& unused = subject.at("unused_by_stage");
  for (int stage = 0; unused.is_array() && stage < std::ssize(unused); ++stage) {
    for (const std::string& name : to_words(unused[stage])) {
      const std::optional<int> r = find_named(schema.relations, name);
      const auto uses = [&](const TaskPlan& task) {
        return stage < task.view.stages() && task.view.fanouts[stage][*r] != 0;
      };
      if (r && std::ranges::any_of(plan.tasks, uses)) untrained[*r] = true;
    }
  }
  return untrained;
}

void read_sent_row(const RawRows& raw, int64_t index, const Matrix& rows) {
  const auto row = raw.rows[index]->find(kSentRowFeature);
  if (row == raw.rows[index]->end()) {
    refuse(Fault::kMissingFeature,
           "{}, row {}: its features lack '{}', the learnable row that the model reads", raw.source,
           index + 1, kSentRowFeature);
  }
  if (!row->is_array() || std::cmp_not_equal(row->size(), rows.width) ||
      !std::ranges::all_of(*row, &Json::is_number))
    reject("{}, row {}: '{}' must be a list of {} numbers", raw.source, index + 1, kSentRowFeature,
           rows.width);
  std::ranges::transform(*row, rows.row(index),
                         [](const Json& number) { return number.get<float>(); });
}

}  // namespace

OverlayMaker::OverlayMaker(const LoadedModel& model, const NodeNames& names, const RawInputs& raw)
    : model_(model), names_(names), raw_(raw) {
  const std::filesystem::path& folder = model.config.restore_model_path;
  std::optional<CheckpointInfo> info;
  if (!is_graphstorm_checkpoint(folder)) info = read_checkpoint_info(folder);
  untrained_ = untrained_relations(model.plan, info ? info->run.subject : Json());
  for (int type = 0; const int64_t width : model.plan.model.row_widths) {
    const NodeType& nodes = model.graph.schema().node_types[type];
    std::vector<float>& mean = mean_rows_.emplace_back();
    if (width > 0 && nodes.count() > 0)
      mean = info ? mean_row({folder, info->row_files, nodes.name}, width)
                  : mean_of(model.rows.of(type));
    ++type;
  }
}

Overlay OverlayMaker::make(const Query& query) const {
  Overlay overlay(model_.graph);
  overlay.stands_alone = query.ask == Ask::kInvoke;
  blaming(Fault::kBadGraph, [&] {
    add_nodes(query, overlay);
    add_edges(query, overlay);
  });
  return overlay;
}

Matrix OverlayMaker::rows_of(int type, const RawRows& raw, bool are_sent) const {
  const Matrix rows = Matrix::allocate(std::ssize(raw.rows), model_.plan.model.row_widths[type]);
  if (rows.width == 0) return rows;
  if (!are_sent && (mean_rows_[type].empty() || model_.config.new_nodes == NewNodes::kRefuse)) {
    reject("{} would need learnable rows, and {}", raw.source,
           mean_rows_[type].empty() ? "the type has none to take the mean of"
                                    : "the server's new_nodes is refuse");
  }
  for (int64_t i = 0; i < rows.rows; ++i) {
    if (are_sent) read_sent_row(raw, i, rows);
    if (!are_sent) std::ranges::copy(mean_rows_[type], rows.row(i));
  }
  return rows;
}

void OverlayMaker::add_nodes(const Query& query, Overlay& overlay) const {
  const Schema& schema = model_.graph.schema();
  std::map<int, RawRows> by_type;
  for (const SentNode& node : query.nodes) {
    const int type = named_node_type(schema, node.type);
    NewNodeRows& added = overlay.nodes[type];
    const std::string& name = schema.node_types[type].input_name;
    if (!overlay.stands_alone && names_.is_stored(type, node.id))
      reject("the graph has the {} node {} already. Send only new ones under 'nodes'.", quote(name),
             quote(node.id));
    if (!added.places.emplace(node.id, added.ids.size()).second)
      reject("the request has the {} node {} twice", quote(name), quote(node.id));
    added.ids.push_back(node.id);
    by_type[type].rows.push_back(&node.features);
  }
  for (auto& [type, raw] : by_type) {
    const NodeType& info = schema.node_types[type];
    raw.source = fmt::format("the request's {} nodes", quote(info.input_name));
    raw_.check_keys(info, raw, overlay.stands_alone ? kSentRowFeature : "");
    NewNodeRows& added = overlay.nodes[type];
    added.features = raw_.features(info, model_.plan.model.features[type], raw);
    added.rows = rows_of(type, raw, overlay.stands_alone);
    added.encoded = raw_.encoded(type, raw);
  }
}

void OverlayMaker::require_trained(int relation) const {
  if (!untrained_[relation]) return;
  reject(
      "the model was trained without messages on {}, so new edges there would pass through "
      "untrained weights",
      quote(model_.graph.schema().relations[relation].name));
}

void OverlayMaker::add_edges(const Query& query, Overlay& overlay) const {
  const Schema& schema = model_.graph.schema();
  for (const SentEdge& edge : query.edges) {
    const int r = named_relation(schema, edge.relation);
    const Relation& info = schema.relations[r];
    const int reverse = info.reverse.value_or(r);
    if (is_added_reverse(schema, r)) {
      reject("the server adds the edges of {} itself. Send each edge once, in {}.",
             quote(info.name), quote(schema.relations[reverse].name));
    }
    require_trained(r);
    const GlobalId source = names_.find(overlay, info.source_type, edge.source, Fault::kBadGraph),
                   dest = names_.find(overlay, info.dest_type, edge.dest, Fault::kBadGraph);
    const int64_t row = std::ssize(overlay.relations[r].raw);
    overlay.relations[r].raw.push_back(&edge.features);
    overlay.relations[r].edges.push_back({dest, source, /*is_copy=*/false, row});
    if (!holds_both_ways(schema, r) && !is_added_reverse(schema, reverse)) continue;
    require_trained(reverse);
    overlay.relations[reverse].edges.push_back({source, dest, reverse == r, row});
  }
  for (int r = 0; r < schema.num_relations(); ++r) {
    NewEdgeRows& added = overlay.relations[r];
    if (added.edges.empty()) continue;
    const Relation& info = schema.relations[r];
    std::ranges::sort(added.edges, {}, [](const NewEdge& edge) {
      return std::tuple(edge.dest, edge.is_copy, edge.row);
    });
    for (const NewEdge& edge : added.edges) overlay.entered[info.dest_type].push_back(edge.dest);
    const RawRows raw{fmt::format("the request's {} edges", quote(info.input_name)), added.raw};
    raw_.check_keys(info, raw);
    added.features = raw_.features(info, model_.plan.model.edge_features[r], raw);
  }
  for (Buffer<GlobalId>& nodes : overlay.entered) std::ranges::sort(nodes);
}

}  // namespace squall
