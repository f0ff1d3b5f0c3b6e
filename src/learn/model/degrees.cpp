#include "learn/model/degrees.h"

namespace squall {

std::optional<OwnedRows> count_degrees(const Plan& plan, const Graph& graph,
                                       const HiddenEdges& hidden) {
  if (!plan.model.is_light()) return std::nullopt;
  const Schema& schema = graph.schema();
  std::vector<int64_t> widths(schema.num_node_types()), columns;
  for (const Relation& relation : schema.relations) columns.push_back(widths[relation.dest_type]++);
  OwnedRows degrees(graph, widths);
  for (int r = 0; r < schema.num_relations(); ++r) {
    const auto uses = [r](const TaskPlan& task) { return passes_messages(task.view.fanouts, r); };
    if (std::ranges::none_of(plan.tasks, uses)) continue;
    const int type = schema.relations[r].dest_type;
    const Matrix counts = degrees.of(type);
    for (int64_t index = 0; index < counts.rows; ++index) {
      const auto [partition, row] = graph.locate(type, graph.owned_node(type, index));
      const EdgeRun run = graph.partitions()[partition].edges[r].into(row);
      int64_t count = 0;
      for (int64_t edge = run.first; edge < run.end; ++edge)
        count += int{!hidden.hides(r, {partition, edge})};
      counts.row(index)[columns[r]] = static_cast<float>(count);
    }
  }
  return degrees;
}

}  // namespace squall
