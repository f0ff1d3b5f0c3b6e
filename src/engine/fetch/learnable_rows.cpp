#include "engine/fetch/learnable_rows.h"

#include "base/parallel.h"
#include "engine/kernels/adam.h"

namespace squall {

LearnableRows::LearnableRows(const Graph& graph, const std::vector<int64_t>& widths)
    : values(graph, widths), first(graph, widths), second(graph, widths) {
  for (int type = 0; type < std::ssize(widths); ++type) {
    steps.emplace_back(widths[type] > 0 ? graph.owned_count(type) : 0, 0);
  }
}

void LearnableRows::initialise(const Graph& graph, Key key) const {
  for (int type = 0; type < std::ssize(steps); ++type) {
    const Key type_key = key.with(graph.schema().node_types[type].name);
    const Matrix table = values.of(type);
    parallel_for(std::ssize(steps[type]), 1 << 12, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Key own = type_key.with(value(graph.original_id(type, graph.owned_node(type, i))));
        float* row = table.row(i);
        for (int64_t j = 0; j < table.width; ++j)
          row[j] = static_cast<float>(2 * own.uniform(j) - 1);
      }
    });
  }
}

void LearnableRows::update(int type, std::span<const GlobalId> nodes, const RowView& gradients,
                           double rate) {
  adam_rows({values.of(type).values(), first.of(type).values(), second.of(type).values()},
            steps[type], values.places_of(type, nodes), gradients, rate);
}

}  // namespace squall
