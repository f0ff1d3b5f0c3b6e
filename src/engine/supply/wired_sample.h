// A sample as a program holds it. It is what `Sample` is on the host, and either the device draws
// it or the host feeds it. A node type or a relation that no seed can reach is absent.
#pragma once

#include "engine/batches/batch.h"
#include "engine/program/tape.h"

namespace squall {

struct DeviceGraph;

/// The sampled edges of one relation in one block.
struct WiredEdges {
  RunWiring runs;
  /// A destination takes its segment, if it has one.
  Wiring into_dests;
  /// If the relation has input features: those, and each edge's original id.
  Value features;
  Region ids;
};

/// The nodes of one type. `originals` are 64 bits each, and are there if dropout needs them.
struct WiredNodes {
  Extent count;
  Region originals;

  explicit operator bool() const { return bool(count.stored); }
};

struct WiredBlock {
  std::vector<WiredNodes> dests;
  std::vector<std::optional<WiredEdges>> relations;
};

struct WiredSample {
  std::vector<WiredBlock> blocks;
  std::vector<WiredNodes> inputs;
  /// Only if the device drew it, by type: the inputs' global ids, and a bound on the inputs of all
  /// ranks together.
  std::vector<Region> nodes;
  std::vector<int64_t> all_ranks;
};

/// What is the same for all the batches of one task or view, on every rank.
struct SampleForm {
  Fanouts fanouts;
  int first_stage = 0, end_stage = 0;
  /// By node type: whether it can have seeds.
  std::vector<bool> seed_types;
  /// By relation.
  FeatureColumns edge_columns;
  /// Whether the host's batches have partial sums, and whether they exclude edges.
  bool partial_sums = false, excludes = false;
  /// Whether the original ids of the destinations and edges are needed, and those of the inputs.
  bool with_dest_ids = false, with_input_ids = false;
  /// Whether other ranks' targets ask for the seeds' embeddings.
  bool serves_targets = false;
  std::function<const Batch&()> batch;

  bool samples(const Schema& schema, int stage, int relation) const {
    return fanouts[stage][relation] != 0 && schema.relations[relation].count() > 0;
  }
  bool may_run_long(int stage, int relation) const {
    const int64_t fanout = fanouts[stage][relation];
    return fanout == kAllNeighbours || fanout > simt::kLongRunEdges;
  }
};

/// The batches need only their seeds.
WiredSample draw_sample(Program& program, Feeds& feeds, const Schema& schema,
                        const DeviceGraph& graph, const SampleForm& form);

WiredSample feed_sample(Program& program, Feeds& feeds, const Schema& schema,
                        const SampleForm& form);

}  // namespace squall
