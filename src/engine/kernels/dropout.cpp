// Makes dropout masks. A row's mask is drawn from the key and the node's original id alone, so it
// does not depend on the node's place in the batch, on the partitioning or on the thread.
#include "engine/kernels/dropout.h"

#include "base/parallel.h"
#include "engine/kernels/dropout_rule.h"

namespace squall {

Matrix dropout_mask(Key key, std::span<const OriginalId> nodes, int64_t width, double rate) {
  const DropoutRule rule(rate);
  Matrix mask = Matrix::allocate(std::ssize(nodes), width);
  parallel_for(mask.rows, 1 << 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Key own = key.with(value(nodes[i]));
      float* row = mask.row(i);
      uint64_t bits = 0;
      for (int64_t j = 0; j < width; ++j) {
        if (j % DropoutRule::kColumnsInDraw == 0) bits = own.bits(j / DropoutRule::kColumnsInDraw);
        row[j] = rule.factor(bits, j);
      }
    }
  });
  return mask;
}

}  // namespace squall
