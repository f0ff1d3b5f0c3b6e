#include "kernels/reference.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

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

at::Tensor pair_dots(const at::Tensor& anchors, const at::Tensor& table,
                     std::span<const LocalId> candidates, int64_t count) {
  const at::Tensor others = table.index_select(0, index_tensor(candidates));
  return others.view({anchors.size(0), count, table.size(1)}).mul(anchors.unsqueeze(1)).sum(2);
}

}  // namespace squall::reference
