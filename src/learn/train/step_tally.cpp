#include "learn/train/step_tally.h"

#include <bit>
#include <cmath>
#include <csignal>

namespace squall {
namespace {

using Numbers = std::array<double, sizeof(StepTally) / sizeof(double)>;

}  // namespace

StepTally StepTally::of(const SampleSize& size) {
  return {0,
          double(size.first_layer_dests),
          double(size.edges),
          double(size.segments),
          double(size.inputs),
          double(size.learnable_inputs)};
}

StepTally& StepTally::operator+=(const StepTally& other) {
  auto sums = std::bit_cast<Numbers>(*this);
  std::ranges::transform(sums, std::bit_cast<Numbers>(other), sums.begin(), std::plus());
  return *this = std::bit_cast<StepTally>(sums);
}

StepTally StepTally::summed(Group& group) const {
  StepTally sums{};
  for (const StepTally& rank : group.gather("loss", std::vector{*this})) sums += rank;
  return sums;
}

StepRecord StepTally::record() const {
  const int lesser_signal = warned > 0 ? SIGUSR1 : SIGPIPE * int{cut_off > 0};
  return {.loss = loss,
          .first_layer_dests = std::llround(first_layer_dests),
          .edges = std::llround(edges),
          .segments = std::llround(segments),
          .inputs = std::llround(inputs),
          .learnable_inputs = std::llround(learnable_inputs),
          .bytes_sent = std::llround(bytes_sent),
          .signal = terminated > 0 ? SIGTERM : lesser_signal};
}

}  // namespace squall
