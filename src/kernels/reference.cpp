#include "kernels/reference.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "kernels/segment_ops.h"

namespace squall::reference {

at::Tensor segment_mean(const at::Tensor& table, const Segments& segments, int64_t rows) {
  std::vector<LocalId> dests;
  for (int64_t i = 0; i < segments.size(); ++i)
    dests.resize(segments.offsets[i + 1], segments.rows[i]);
  const at::Tensor index = index_tensor(dests);
  const at::Tensor messages = table.index_select(0, index_tensor(segments.sources));
  const at::Tensor degrees = at::zeros({rows, 1}).index_add(0, index, at::ones({index.size(0), 1}));
  return at::zeros({rows, table.size(1)}).index_add(0, index, messages).div(degrees.clamp_min(1));
}

at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count) {
  const at::Tensor others =
      table.index_select(0, index_tensor(candidates)).view({anchors.size(0), count, table.size(1)});
  if (pairing == Pairing::kDot) return others.mul(anchors.unsqueeze(1)).sum(2);
  const at::Tensor gaps = others.sub(anchors.unsqueeze(1));
  if (pairing == Pairing::kComplex)
    return gaps.unflatten(2, {2, table.size(1) / 2}).norm(2, 2).sum(2).neg();
  return gaps.norm(pairing == Pairing::kManhattan ? 1 : 2, 2).neg();
}

namespace {

at::Tensor sources_of(const at::Tensor& table, const Segments& segments) {
  return table.index_select(0, index_tensor(segments.sources));
}

at::Tensor sum_of(const at::Tensor& edges, const Segments& segments) {
  return at::zeros({segments.size(), edges.size(1)})
      .index_add(0, segment_of_edges(segments), edges);
}

at::Tensor max_of(const at::Tensor& edges, const Segments& segments) {
  const at::Tensor index = segment_of_edges(segments).unsqueeze(1).expand_as(edges);
  return edges.new_full({segments.size(), edges.size(1)}, -INFINITY)
      .scatter_reduce(0, index, edges, "amax");
}

at::Tensor softmax(const at::Tensor& scores, const SharedSegments& segments) {
  const at::Tensor index = segment_of_edges(*segments);
  const at::Tensor powers =
      scores.sub(max_of(scores.detach(), *segments).index_select(0, index)).exp();
  return powers.div(sum_of(powers, *segments).index_select(0, index));
}

at::Tensor weighted_sum(const at::Tensor& table, const at::Tensor& weights,
                        const SharedSegments& segments) {
  const at::Tensor factors = weights.repeat_interleave(table.size(1) / weights.size(1), 1);
  return sum_of(sources_of(table, *segments).mul(factors), *segments);
}

at::Tensor dots(const at::Tensor& table, const at::Tensor& queries, int64_t heads,
                const SharedSegments& segments) {
  const at::Tensor products =
      sources_of(table, *segments).mul(queries.index_select(0, segment_of_edges(*segments)));
  return products.unflatten(1, {heads, table.size(1) / heads}).sum(2);
}

at::Tensor max(const at::Tensor& table, const SharedSegments& segments) {
  return max_of(sources_of(table, *segments), *segments);
}

}  // namespace
}  // namespace squall::reference

const squall::SegmentOps& squall::reference_segment_ops() {
  static constexpr SegmentOps kOps{reference::softmax, reference::weighted_sum, reference::dots,
                                   reference::max};
  return kOps;
}
