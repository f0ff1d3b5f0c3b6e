// Losses, with their gradients. A warp takes one example. docs/models.md has the formulas.
#pragma once

#include "engine/simt/cells.h"

namespace squall::simt {

SQUALL_DEVICE float softplus(float x) { return greater(x, 0.0F) + log1pf(expf(-fabsf(x))); }

/// A softmax. The greatest value is kept apart, so that a small loss is not lost in rounding.
struct Softmax {
  float most, log_sum;

  SQUALL_DEVICE float log_share(float value) const { return value - most - log_sum; }
};

/// Over `at(i)` for i in [begin, end). The whole warp must call it.
template <typename At>
SQUALL_DEVICE Softmax softmax_over(Thread thread, int32_t begin, int32_t end, const At& at) {
  float most = -INFINITY, sum = 0;
  for (int32_t i = begin + thread.lane(); i < end; i += kWarpThreads) most = greater(most, at(i));
  most = warp_max(thread, most);
  for (int32_t i = begin + thread.lane(); i < end; i += kWarpThreads) sum += expf(at(i) - most);
  return {most, logf(warp_sum(thread, sum))};
}

/// A term of a loss, and its slope.
struct LossTerm {
  float value, slope;
};

enum class LabelLossKind : uint8_t { kCrossEntropy, kMultilabel, kFocal, kMse, kShrinkage };

struct LabelLoss {
  LabelLossKind kind;
  float alpha, gamma;
  /// Either may be absent.
  ConstFloats class_weights, positive_weights;
  /// What the loss is multiplied by.
  ConstFloats scale;
  Strided outputs, labels, gradients;
  Count examples;
  int32_t width;
  Floats losses;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_on_warp(thread, *examples, [&](int64_t row) {
      const auto output = [&](int32_t column) { return outputs(row, column); };
      const bool has_classes = kind == LabelLossKind::kCrossEntropy;
      const Softmax whole = has_classes ? softmax_over(thread, 0, width, output) : Softmax();
      float sum = 0;
      for (int32_t column = thread.lane(); column < width; column += kWarpThreads) {
        const float label = labels(row, has_classes ? 0 : column);
        LossTerm term{0, 0};
        if (label == label) {
          term = has_classes
                     ? class_term(whole.log_share(output(column)), column, static_cast<int>(label))
                     : value_term(output(column), column, label);
        }
        sum += term.value;
        gradients(row, column) = scale[0] * term.slope;
      }
      sum = warp_sum(thread, sum);
      if (thread.lane() == 0) losses[row] = scale[0] * sum;
    });
  }

 private:
  SQUALL_DEVICE LossTerm class_term(float log_share, int32_t column, int32_t label) const {
    const float weight = class_weights ? class_weights[label] : 1;
    return column == label ? LossTerm{-weight * log_share, weight * expm1f(log_share)}
                           : LossTerm{0, weight * expf(log_share)};
  }

  SQUALL_DEVICE LossTerm value_term(float x, int32_t column, float label) const {
    const float gap = x - label;
    if (kind == LabelLossKind::kMse) return {gap * gap, 2 * gap};
    if (kind == LabelLossKind::kShrinkage) {
      const float kept = sigmoid((fabsf(gap) - gamma) * alpha);
      return {gap * gap * kept, gap * kept * (2 + fabsf(gap) * (1 - kept) * alpha)};
    }
    const float if_one = softplus(-x), if_zero = softplus(x), yes = sigmoid(x), no = sigmoid(-x);
    if (kind == LabelLossKind::kMultilabel) {
      const float weight = class_weights ? class_weights[column] : 1;
      const float ones = weight * label * (positive_weights ? positive_weights[column] : 1),
                  zeros = weight * (1 - label);
      return {ones * if_one + zeros * if_zero, zeros * yes - ones * no};
    }
    const float ones = label * expf(-gamma * if_zero) * (alpha >= 0 ? alpha : 1),
                zeros = (1 - label) * expf(-gamma * if_one) * (alpha >= 0 ? 1 - alpha : 1);
    return {ones * if_one + zeros * if_zero,
            zeros * (yes + gamma * no * if_zero) - ones * (no + gamma * yes * if_one)};
  }
};

enum class LinkLossKind : uint8_t { kCrossEntropy, kAdversarial, kContrastive, kBpr };

/// Each link has a run of scores, which starts with its own and goes on with its negatives'.
struct LinkLoss {
  LinkLossKind kind;
  float temperature, margin;
  ConstFloats scale, weights;
  ConstInts offsets;
  Strided scores, gradients;
  Count links;
  Floats losses;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_on_warp(thread, *links, [&](int64_t link) {
      const int32_t first = offsets[link], end = offsets[link + 1];
      const float truth = scores(first, 0) + margin, weight = weights[link];
      const bool contrasts = kind == LinkLossKind::kContrastive;
      const auto heated = [&](int32_t i) {
        return (scores(i, 0) + margin) * (contrasts ? 1 / temperature : temperature);
      };
      const Softmax whole = contrasts || kind == LinkLossKind::kAdversarial
                                ? softmax_over(thread, first + int{!contrasts}, end, heated)
                                : Softmax();
      LossTerm all{0, 0};
      for (int32_t i = first + 1 + thread.lane(); i < end; i += kWarpThreads) {
        const LossTerm term =
            negative_term(scores(i, 0) + margin, truth, weight, expf(whole.log_share(heated(i))));
        gradients(i, 0) = scale[0] * term.slope;
        all = {all.value + term.value, all.slope + term.slope};
      }
      all = {warp_sum(thread, all.value), warp_sum(thread, all.slope)};
      // Where only the differences of scores count, the link's slope balances its negatives'.
      LossTerm own{contrasts ? -weight * whole.log_share(heated(first)) : 0, -all.slope};
      if (!contrasts && kind != LinkLossKind::kBpr)
        own = {weight * softplus(-truth), -weight * sigmoid(-truth)};
      if (thread.lane() != 0) return;
      gradients(first, 0) = scale[0] * own.slope;
      losses[link] = scale[0] * (own.value + all.value);
    });
  }

 private:
  /// `share` is the negative's part of a softmax, for the losses that take one.
  SQUALL_DEVICE LossTerm negative_term(float score, float truth, float weight, float share) const {
    if (kind == LinkLossKind::kContrastive) return {0, weight * share / temperature};
    if (kind == LinkLossKind::kBpr)
      return {weight * softplus(score - truth), weight * sigmoid(score - truth)};
    const float factor = kind == LinkLossKind::kAdversarial ? share : 1;
    return {factor * softplus(score), factor * sigmoid(score)};
  }
};

/// `count` values or, if there are none, the count itself.
struct Addend {
  Count count;
  ConstFloats values;
};

/// One figure of a step's record. It takes one warp.
struct Total {
  DeviceArray<const Addend> addends;
  DeviceArray<double> out;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_on_warp(thread, 1, [&](int64_t /*only*/) {
      double sum = 0;
      for (int32_t i = 0; i < addends.size; ++i) {
        const Addend addend = addends[i];
        if (!addend.values && i % kWarpThreads == thread.lane()) sum += *addend.count;
        for (int32_t j = thread.lane(); addend.values && j < *addend.count; j += kWarpThreads)
          sum += addend.values[j];
      }
      sum = warp_sum(thread, sum);
      if (thread.lane() == 0) out[0] = sum;
    });
  }
};

}  // namespace squall::simt
