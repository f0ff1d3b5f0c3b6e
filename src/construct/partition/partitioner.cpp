// Chooses and runs a method of partitioning. The streaming method is multilevel, with every level
// on disk. It coarsens the graph until it is small enough for METIS, divides that, and on the way
// back balances and refines each level in turn. The METIS method divides the whole graph at once.
// Where METIS cannot be used, the nodes are dealt out at random. Every method then balances the
// loads, and all but the random method refine the cut.
#include "construct/partition/partitioner.h"

#include "base/log.h"
#include "base/text.h"
#include "construct/partition/coarsen.h"
#include "construct/partition/metis.h"
#include "construct/partition/refine.h"

namespace squall {
namespace {

constexpr int64_t kCoarsestArcs = 1 << 20, kCoarsestNodesInPart = 2000;
constexpr int kRefiningPasses = 8, kCoarsestTries = 3;
// Each method's running time, estimated in passes over the finest level. It only scales the
// progress bar.
constexpr std::array kPassesByMethod = {0.0, 40.0, 24.0, 3.0};

void deal_out(int num_parts, Key key, Parts& parts) {
  const Permutation shuffle(key, parts.size());
  for (int64_t node = 0; node < parts.size(); ++node) {
    parts[node] = static_cast<PartIndex>(shuffle(node) % num_parts);
  }
}

class Multilevel {
 public:
  Multilevel(Workspace& workspace, int num_parts) : workspace_(workspace), num_parts_(num_parts) {}

  Parts divide(const Level& level, Key key, bool is_finest) {
    const bool small = level.nodes() <= kCoarsestNodesInPart * num_parts_ &&
                       level.arcs() <= 2 * kCoarsestArcs && !is_finest && fits(level);
    std::optional<Parts> parts = small ? std::nullopt : through_coarser(level, key);
    if (!parts) {
      parts.emplace(workspace_, level.nodes());
      if (!fits(level) || !divide_with_metis(level, num_parts_, kCoarsestTries, key, *parts)) {
        deal_out(num_parts_, key, *parts);
      }
    }
    balance(level, num_parts_, *parts);
    refine(level, num_parts_, kRefiningPasses, key.with("refine"), *parts);
    return std::move(*parts);
  }

 private:
  bool fits(const Level& level) const {
    return fits_metis_indices(level.nodes(), level.arcs()) &&
           metis_bytes(level.nodes(), level.arcs()) <= workspace_.free_bytes();
  }

  /// Divides the level by dividing a coarser one. Returns nothing if coarsening hardly shrinks it.
  std::optional<Parts> through_coarser(const Level& level, Key key) {
    const int64_t wanted_arcs =
        std::min(kCoarsestArcs, workspace_.free_bytes() / 2 / metis_bytes(0, 1));
    const auto [coarse, cluster_of] =
        coarsen(workspace_, level, num_parts_, wanted_arcs, key.with("coarsen"));
    if (coarse.pass_work() >= 0.95 * level.pass_work()) return std::nullopt;
    const Parts coarse_parts = divide(coarse, key.with("coarser"), false);
    Parts parts(workspace_, level.nodes());
    for (int64_t node = 0; node < level.nodes(); ++node)
      parts[node] = coarse_parts[cluster_of[node]];
    return parts;
  }

  Workspace& workspace_;
  int num_parts_;
};

}  // namespace

std::vector<std::string> part_method_names() { return {"auto", "metis", "stream", "random"}; }

PartMethod choose_method(PartMethod asked, int64_t nodes, int64_t edges, int64_t free_bytes) {
  const int64_t bytes = metis_bytes(nodes, 2 * edges);
  const bool indices_fit = fits_metis_indices(nodes, 2 * edges);
  if (asked == PartMethod::kAuto) {
    return indices_fit && bytes <= free_bytes ? PartMethod::kMetis : PartMethod::kStream;
  }
  if (asked == PartMethod::kMetis && !indices_fit) {
    reject("{} nodes and {} edges are too many for METIS's 32 bits. Pass --part-method stream.",
           nodes, edges);
  }
  if (asked == PartMethod::kMetis && bytes > free_bytes) {
    reject(
        "METIS may need {} for this graph, and the memory limit leaves it {}. Pass --part-method "
        "stream, or a higher --memory-limit.",
        format_bytes(bytes), format_bytes(free_bytes));
  }
  return asked;
}

Parts divide(Workspace& workspace, FlatGraph graph, int num_parts, PartMethod method, Key key) {
  if (method == PartMethod::kRandom) {
    graph.edges = 0;
    graph.for_edges = [](const VisitEnds& /*visit*/) {};
  }
  const auto index = static_cast<size_t>(method);
  workspace.begin_step(fmt::format("Partitioning ({})", part_method_names()[index]),
                       kPassesByMethod.at(index) * double(graph.nodes + 2 * graph.edges));
  const Level level = Level::finest(workspace, graph);
  // The graph's functions may own large arrays, which can be freed now that the level is built.
  graph = {};
  if (method == PartMethod::kStream)
    return Multilevel(workspace, num_parts).divide(level, key, true);
  Parts parts(workspace, level.nodes());
  if (!divide_with_metis(level, num_parts, 1, key, parts)) deal_out(num_parts, key, parts);
  balance(level, num_parts, parts);
  if (method == PartMethod::kMetis)
    refine(level, num_parts, kRefiningPasses, key.with("refine"), parts);
  return parts;
}

}  // namespace squall
