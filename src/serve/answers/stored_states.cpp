#include "serve/answers/stored_states.h"

#include "base/log.h"
#include "base/text.h"
#include "learn/infer/embedder.h"

namespace squall {
namespace {

std::vector<bool> only(int type, const Schema& schema) {
  std::vector<bool> types(schema.num_node_types());
  types[type] = true;
  return types;
}

}  // namespace

std::optional<View> embedding_view(const LoadedModel& model, int type) {
  const std::vector<DepthGroup> groups =
      group_by_depth(model.depths, model.plan.view, only(type, model.graph.schema()));
  return groups.empty() ? std::nullopt : std::optional(groups.front().view);
}

std::vector<bool> types_answered(const LoadedModel& model, const TaskPlan& task) {
  const Schema& schema = model.graph.schema();
  if (task.predicts_labels()) return task.types_read(schema);
  std::vector<bool> types(schema.num_node_types());
  for (int type = 0; task.config.on_links() && type < schema.num_node_types(); ++type)
    types[type] = model.depths[type] >= task.view.stages();
  return types;
}

StoredStates::StoredStates(LoadedModel& model) : model_(model) {
  const Schema& schema = model.graph.schema();
  for (int type = 0; type < schema.num_node_types(); ++type) {
    if (const std::optional<View> view = embedding_view(model, type))
      want(*view, only(type, schema));
  }
  for (const TaskPlan& task : model.plan.tasks) want(task.view, types_answered(model, task));
  tables_.sort([](const Table& a, const Table& b) { return a.view.stages() < b.view.stages(); });
  check_room();
  log_info("Computing the states of the stored nodes, which take {}", format_bytes(bytes()));
  for (Table& table : tables_) compute(table);
}

/// Views that give the same states have the same form.
View StoredStates::normal_form(View view) const {
  view.layerwise = true;
  view.skip_last_self = view.skip_last_self && view.stages() == model_.plan.model.stages();
  return view;
}

std::optional<View> StoredStates::first_stage_of(const View& view) const {
  // LightGCN's states change even where no new edge enters, with the degrees of their sources.
  if (view.stages() < 2 || model_.plan.model.is_light()) return std::nullopt;
  return normal_form({.fanouts = {view.fanouts.front()}});
}

const StoredStates::Table* StoredStates::find(const View& view) const {
  const auto found = std::ranges::find(tables_, normal_form(view), &Table::view);
  return found == tables_.end() ? nullptr : &*found;
}

void StoredStates::want(const View& view, const std::vector<bool>& types) {
  if (std::ranges::count(types, true) == 0) return;
  if (const std::optional<View> first = first_stage_of(view))
    want(*first, types_by_stage(model_, view, types).front());
  if (find(view) == nullptr) tables_.push_back({normal_form(view), types});
  std::vector<bool>& held = std::ranges::find(tables_, normal_form(view), &Table::view)->types;
  for (size_t type = 0; type < types.size(); ++type) held[type] = held[type] || types[type];
}

int64_t StoredStates::bytes() const {
  int64_t floats = 0;
  for (const Table& table : tables_) {
    for (int type = 0; type < std::ssize(table.types); ++type) {
      if (table.types[type])
        floats +=
            model_.graph.host_count(type) * model_.plan.model.width_after(table.view.stages());
    }
  }
  return floats * int64_t{sizeof(float)};
}

void StoredStates::check_room() const {
  const MemoryPlan& memory = model_.memory;
  const auto others = static_cast<int64_t>(memory.total() - memory.in_memory.layers);
  const bool is_on_disk = memory.reads_ahead || memory.rows_on_disk || memory.layers_on_disk;
  // Without a limit, the graph's pages count as free, since the kernel can drop them.
  if (!is_on_disk && bytes() + (model_.config.memory_limit ? others : 0) <= memory.limit_bytes)
    return;
  const auto& [graph, rows, layers] = memory.on_disk;
  reject(
      "serve keeps the graph and the states of all its nodes in memory, which takes about {}, and "
      "{} {}. Use a larger machine, or write the answers ahead with infer.",
      format_bytes(bytes() + others + static_cast<int64_t>(graph + rows)),
      model_.config.memory_limit ? "memory_limit is" : "this machine has free",
      format_bytes(memory.limit_bytes));
}

void StoredStates::compute(Table& table) {
  const View& view = table.view;
  const std::vector<std::vector<bool>> needed = types_by_stage(model_, view, table.types);
  const std::optional<View> first = first_stage_of(view);
  const StageStates* previous = first ? find(*first)->states.get() : nullptr;
  for (int stage = first ? 1 : 0; stage < std::ssize(needed); ++stage) {
    table.states = compute_stage(model_, view, stage, needed[stage], previous);
    previous = table.states.get();
  }
}

const OwnedRows& StoredStates::last(const View& view) const {
  const Table* table = find(view);
  ensure(table != nullptr, "the view's embeddings are stored");
  return table->states->host;
}

const OwnedRows* StoredStates::first(const View& view) const {
  const std::optional<View> first = first_stage_of(view);
  return first ? &last(*first) : nullptr;
}

}  // namespace squall
