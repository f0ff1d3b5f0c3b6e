// The messages of each kind of layer. Each gives, by node type, the parts whose sum has a row for
// each destination. The encoder adds them up in one pass, with the ReLU if one follows.
#pragma once

#include "engine/supply/wired_sample.h"
#include "learn/fused/state.h"

namespace squall::fused {

using Messages = std::vector<std::vector<Part>>;

/// One relation that has edges in a block.
struct Flow {
  int relation, source_type, dest_type;
  RunWiring runs;
  Wiring into_dests;
  /// The edges' states, if they have features.
  Value edges;

  /// A row for each segment, from one for each destination.
  Value at_segments(Tape& tape, const Value& dests) const {
    return taped::gather(tape, dests, into_dests.reversed());
  }
  /// A row for each edge: its source's, combined with its own state if it has one.
  Value combined(Tape& tape, const Value& sources, EdgeOp op) const;
};

struct LayerInput {
  const WiredBlock& block;
  const States& states;
  std::vector<Flow> flows;
  int64_t out_size;
  bool self_loop;

  Extent dests(int type) const { return block.dests[type].count; }
};

Messages construction_layer(const Pass& pass, const LayerInput& input);
Messages rgcn_layer(const Pass& pass, const LayerInput& input);
Messages sage_layer(const Pass& pass, const LayerInput& input);
Messages rgat_layer(const Pass& pass, const LayerInput& input);
Messages gat_layer(const Pass& pass, const LayerInput& input);
Messages hgt_layer(const Pass& pass, const LayerInput& input);

/// Adds each destination's own state times `weight` to the messages of a type.
void add_self(const Pass& pass, const LayerInput& input, int type, const Value& weight,
              Messages& messages);

}  // namespace squall::fused
