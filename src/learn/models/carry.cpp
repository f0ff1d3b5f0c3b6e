#include "learn/models/carry.h"

#include "learn/models/layers.h"

namespace squall {

at::Tensor Carry::sum(int place, const at::Tensor& part) {
  at::Tensor& all = values_[place];
  all = all.defined() ? all.add(part) : part;
  return all.clone();
}

at::Tensor Carry::max(int place, const at::Tensor& part) {
  at::Tensor& all = values_[place];
  all = all.defined() ? all.maximum(part) : part;
  return all.clone();
}

/// Two softmaxes join by their sums of exponentials (Milakov and Gimelshein, 2018).
at::Tensor Carry::attended(int place, const at::Tensor& part, const at::Tensor& scores) {
  at::Tensor &all = values_[place], &earlier = log_weights_[place];
  const at::Tensor own = scores.logsumexp(0);
  if (all.defined()) {
    const int64_t heads = own.size(0);
    const at::Tensor share = own.sub(earlier).sigmoid().view({1, heads, 1});
    all = by_head(all, heads).lerp(by_head(part, heads), share).flatten(1);
    earlier = earlier.logaddexp(own);
  } else {
    all = part;
    earlier = own;
  }
  return all.clone();
}

}  // namespace squall
