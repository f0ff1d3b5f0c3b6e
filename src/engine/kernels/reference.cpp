#include "engine/kernels/reference.h"

#include <ATen/ops/cat.h>

#include "engine/kernels/segment_ops.h"

namespace squall::reference {
namespace {

at::Tensor score_rows(Pairing pairing, const at::Tensor& anchors, const at::Tensor& others) {
  if (pairing == Pairing::kDot) return others.mul(anchors.unsqueeze(1)).sum(2);
  const at::Tensor gaps = others.sub(anchors.unsqueeze(1));
  if (pairing == Pairing::kComplex)
    return gaps.unflatten(2, {2, others.size(2) / 2}).norm(2, 2).sum(2).neg();
  return gaps.norm(pairing == Pairing::kManhattan ? 1 : 2, 2).neg();
}

at::Tensor sum_of(const at::Tensor& edges, const Segments& segments) {
  return edges.new_zeros({segments.size(), edges.size(1)})
      .index_add(0, segment_of_edges(segments, edges.device()), edges);
}

at::Tensor max_of(const at::Tensor& edges, const Segments& segments) {
  const at::Tensor index = segment_of_edges(segments, edges.device()).unsqueeze(1).expand_as(edges);
  return edges.new_full({segments.size(), edges.size(1)}, -INFINITY)
      .scatter_reduce(0, index, edges, "amax");
}

at::Tensor softmax(const at::Tensor& scores, const SharedSegments& segments) {
  const at::Tensor index = segment_of_edges(*segments, scores.device());
  const at::Tensor powers =
      scores.sub(max_of(scores.detach(), *segments).index_select(0, index)).exp();
  return powers.div(sum_of(powers, *segments).index_select(0, index));
}

at::Tensor weighted_sum(const at::Tensor& table, const at::Tensor& weights,
                        const SharedSegments& segments) {
  const int64_t heads = weights.size(1);
  const at::Tensor sources =
      select_rows(table, segments->sources).unflatten(1, {heads, table.size(1) / heads});
  return sum_of(sources.mul(weights.unsqueeze(2)).flatten(1), *segments);
}

at::Tensor dots(const at::Tensor& table, const at::Tensor& queries, int64_t heads,
                const SharedSegments& segments) {
  const at::Tensor products =
      select_rows(table, segments->sources)
          .mul(queries.index_select(0, segment_of_edges(*segments, table.device())));
  return products.unflatten(1, {heads, table.size(1) / heads}).sum(2);
}

at::Tensor max(const at::Tensor& table, const SharedSegments& segments) {
  return max_of(select_rows(table, segments->sources), *segments);
}

}  // namespace

at::Tensor segment_means(const at::Tensor& table, const Segments& segments) {
  Buffer<float> degrees;
  for (int64_t i = 0; i < segments.size(); ++i)
    degrees.push_back(static_cast<float>(segments.degree(i)));
  return sum_of(select_rows(table, segments.sources), segments)
      .div(send_to<float>(table.device(), degrees).unsqueeze(1));
}

at::Tensor pair_scores(Pairing pairing, const at::Tensor& anchors, const at::Tensor& table,
                       std::span<const LocalId> candidates, int64_t count) {
  constexpr int64_t kFloatsAtOnce = 1 << 25;
  const int64_t width = table.size(1);
  Tensors scores;
  for (const at::Tensor& run : anchors.split(1 + kFloatsAtOnce / (1 + count * width))) {
    const at::Tensor others = select_rows(table, candidates.first(run.size(0) * count));
    candidates = candidates.subspan(others.size(0));
    scores.push_back(score_rows(pairing, run, others.view({run.size(0), count, width})));
  }
  return at::cat(scores);
}

}  // namespace squall::reference

const squall::SegmentOps& squall::reference_segment_ops() {
  static constexpr SegmentOps kOps{reference::softmax, reference::weighted_sum, reference::dots,
                                   reference::max};
  return kOps;
}
