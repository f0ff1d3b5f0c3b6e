#include "formats/tensors/dgl_file.h"
#include "harness.h"

void squall::try_input(std::string_view bytes) {
  // This is how the mark of a file of tensors starts.
  if (bytes.starts_with("\x3f\x44")) return read_numbers(read_dgl_arrays(as_file(bytes)));
  const DglGraph graph = read_dgl_graph(as_file(bytes));
  read_numbers(graph.node_data);
  read_numbers(graph.edge_data);
  graph.for_edges([&](int64_t edge, int64_t source, int64_t dest) {
    ensure(std::min({edge, source, dest}) >= 0 && edge < graph.edges &&
               std::max(source, dest) < graph.nodes,
           "edges are in range");
  });
}
