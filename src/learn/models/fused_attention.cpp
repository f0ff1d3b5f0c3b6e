// Expresses GAT, RGAT and HGT as terms of the `attend_project` kernel. All that these layers do to
// a source before scoring or summing it is linear. So the input projection, the layer's weights and
// the relation's matrices are multiplied together into one matrix for the keys and one for the
// values, and the kernel applies those to the stored rows.
#include "learn/models/fused_attention.h"

#include <cmath>
#include <map>

#include "engine/kernels/attend_project.h"
#include "learn/models/layers.h"

namespace squall {
namespace {

/// Runs the kernel with a term for each relation that has edges. `make(relation, dests)` returns
/// the term's keys, queries, values and bias as they would apply to states, and any input
/// projection is folded in here. `dests` is what `of_dests` returned for the relation's destination
/// type.
Tensors fused_messages(const Pass& pass, const LayerInput& input, Scoring scoring,
                       const std::function<at::Tensor(int)>& of_dests,
                       const std::function<AttentionTerm(int, const at::Tensor&)>& make) {
  const Schema& schema = pass.model.schema();
  std::map<int, std::pair<int, Factor>> sources;
  Tensors dests(schema.num_node_types());
  std::vector<Table> tables;
  std::vector<AttentionTerm> terms;
  for (int r = 0; r < schema.num_relations(); ++r) {
    if (input.block.relations[r].size() == 0) continue;
    const Relation& relation = schema.relations[r];
    if (!sources.contains(relation.source_type)) {
      const State& state = input.states[relation.source_type];
      // The kernel's work for each head grows with the width of a row, so stored rows that are much
      // wider than the states are projected first.
      const bool as_stored = state.factors().size() == 1 &&
                             state.factors()[0].table.rows->width <= 2 * pass.spec().hidden_size;
      const Factor factor = as_stored ? state.factors()[0] : Factor{Table::of(state.values())};
      sources[relation.source_type] = {static_cast<int>(tables.size()), factor};
      tables.push_back(factor.table);
    }
    if (!dests[relation.dest_type].defined())
      dests[relation.dest_type] = of_dests(relation.dest_type);
    const auto& [table, factor] = sources[relation.source_type];
    const AttentionTerm term = make(r, dests[relation.dest_type]);
    terms.push_back({table, borrow(input.block.relations[r]), relation.dest_type,
                     factor.fold(term.keys), term.queries, factor.fold(term.values), term.bias});
  }
  return attend_project(scoring, pass.spec().attention_heads, tables, terms, input.dest_counts(),
                        input.out_size);
}

}  // namespace

bool attends_fused(const Pass& pass, const LayerInput& input) {
  int64_t relations = 0, segments = 0;
  for (const Segments& edges : input.block.relations) {
    relations += int{edges.size() > 0};
    segments += edges.size();
  }
  // Each relation costs the fused kernel a product of weights and a pass over all destinations.
  // That does not pay if there are many relations and each reaches few of the destinations.
  return pass.spec().fused && pass.carry == nullptr && !pass.spec().has_edge_features() &&
         (relations <= 16 || 8 * segments >= relations * input.block.num_dests());
}

Tensors fused_gat_messages(const Pass& pass, const LayerInput& input,
                           const std::function<Pass(int)>& of_relation) {
  return fused_messages(
      pass, input, Scoring::kAdditive, [&](int type) { return input.dest_states(type); },
      [&](int relation, const at::Tensor& dests) {
        const Pass own = of_relation(relation);
        const at::Tensor weight = own["project/weight"];
        return AttentionTerm{.keys = head_dots(weight, own["source_attention"]),
                             .queries = pass.state(dests).times(
                                 dests.size(0), head_dots(weight, own["dest_attention"])),
                             .values = weight};
      });
}

Tensors fused_hgt_messages(const Pass& pass, const LayerInput& input,
                           const std::function<at::Tensor(int)>& queries_of) {
  const Schema& schema = pass.model.schema();
  // The keys' bias adds the same to all of a segment's scores, which a softmax ignores.
  return fused_messages(
      pass, input, Scoring::kDot, queries_of, [&](int r, const at::Tensor& queries) {
        const Relation& relation = schema.relations[r];
        const Pass source = pass.in(schema.node_types[relation.source_type].name + "/");
        const Pass own = pass.in(relation.name + "/");
        const at::Tensor attention = own["attention"], message = own["message"];
        const at::Tensor scale = own["prior"].div(std::sqrt(attention.size(1))).view({-1, 1, 1});
        return AttentionTerm{
            .keys = head_products(source["key/weight"], attention.mul(scale)),
            .queries = queries,
            .values = head_products(source["value/weight"], message),
            .bias = head_products(source["value/bias"].unsqueeze(0), message).squeeze(0)};
      });
}

}  // namespace squall
