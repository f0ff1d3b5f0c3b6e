#include "kernels/dropout.h"

#include "base/parallel.h"

namespace squall {

Matrix dropout_mask(Key key, std::span<const OriginalId> nodes, int64_t width, double rate) {
  // Each draw gives four 16-bit numbers.
  const auto threshold = static_cast<uint64_t>(rate * 65536);
  const std::array<float, 2> factors = {0, static_cast<float>(1 / (1 - rate))};
  Matrix mask = Matrix::allocate(std::ssize(nodes), width);
  parallel_for(mask.rows, 1 << 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Key own = key.with(value(nodes[i]));
      float* row = mask.row(i);
      uint64_t bits = 0;
      for (int64_t j = 0; j < width; ++j, bits >>= 16) {
        if (j % 4 == 0) bits = own.bits(j / 4);
        row[j] = factors[int{(bits & 0xffff) >= threshold}];
      }
    }
  });
  return mask;
}

}  // namespace squall
