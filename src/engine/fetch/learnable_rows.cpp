#include "engine/fetch/learnable_rows.h"

#include "base/parallel.h"
#include "engine/kernels/adam.h"

namespace squall {

RowOptimiser::RowOptimiser(const Graph& graph, const std::vector<int64_t>& widths)
    : first(graph, widths), second(graph, widths) {
  for (int type = 0; type < std::ssize(widths); ++type) {
    steps.emplace_back(widths[type] > 0 ? graph.owned_count(type) : 0, 0);
  }
}

void initialise_rows(const Graph& graph, Key key, const OwnedRows& rows) {
  for (int type = 0; type < std::ssize(rows.widths()); ++type) {
    const Key type_key = key.with(graph.schema().node_types[type].name);
    const Matrix table = rows.of(type);
    if (table.width == 0) continue;
    parallel_for(table.rows, 1 << 12, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Key own = type_key.with(value(graph.original_id(type, graph.owned_node(type, i))));
        float* row = table.row(i);
        for (int64_t j = 0; j < table.width; ++j)
          row[j] = static_cast<float>(2 * own.uniform(j) - 1);
      }
    });
  }
}

void RowOptimiser::update(const OwnedRows& rows, int type, std::span<const GlobalId> nodes,
                          const RowView& gradients, double rate) {
  adam_rows({rows.of(type).values(), first.of(type).values(), second.of(type).values()},
            steps[type], rows.places_of(type, nodes), gradients, rate);
}

}  // namespace squall
