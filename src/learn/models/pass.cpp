#include "learn/models/pass.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/zeros.h>

#include "engine/device/ops.h"
#include "engine/kernels/dropout.h"

namespace squall {
namespace {

at::Tensor times(const Pass& pass, const at::Tensor& x, const at::Tensor& weight,
                 const at::Tensor& bias = {}) {
  return pass.state(x).times(x.size(0), weight, bias);
}

}  // namespace

at::Tensor Pass::linear(const std::string& name, const at::Tensor& x) const {
  return times(*this, x, (*this)[name + "/weight"]);
}

at::Tensor Pass::affine(const std::string& name, const at::Tensor& x) const {
  return times(*this, x, (*this)[name + "/weight"], (*this)[name + "/bias"]);
}

at::Tensor Pass::relu(const at::Tensor& x) const { return spec().fused ? fused_relu(x) : x.relu(); }

at::Tensor Pass::zeros(at::IntArrayRef shape) const { return at::zeros(shape, device()); }

at::Tensor Pass::drop(const at::Tensor& x, RowIds ids) const {
  if (!key || spec().dropout == 0) return x;
  return x.mul(x.is_cpu()
                   ? as_tensor(dropout_mask(*key, ids, x.size(1), spec().dropout))
                   : device_ops::dropout_mask(x.device(), *key, ids, x.size(1), spec().dropout));
}

at::Tensor Pass::norm(const std::string& name, Norm kind, const at::Tensor& x) const {
  constexpr double kEpsilon = 1e-5, kMomentum = 0.1;
  if (kind == Norm::kNone || x.size(0) == 0) return x;
  const Pass own = in(name + "/");
  if (kind == Norm::kLayer)
    return at::layer_norm(x, {x.size(1)}, own["weight"], own["bias"], kEpsilon);
  const at::Tensor mean = own["mean"], variance = own["variance"];
  const at::Tensor new_mean = mean.detach().clone(), new_variance = variance.detach().clone();
  const bool learns = key && x.size(0) > 1;
  at::Tensor normed = at::batch_norm(x, own["weight"], own["bias"], new_mean, new_variance, learns,
                                     kMomentum, kEpsilon, false);
  if (!learns) return normed;
  const at::NoGradGuard no_gradients;
  // The running statistics are not changed here. Their change is added to their gradients, and is
  // applied when the model is updated.
  mean.grad().add_(new_mean.sub(mean));
  variance.grad().add_(new_variance.sub(variance));
  return normed;
}

at::Tensor Pass::ffn(int64_t layers, at::Tensor x, std::optional<RowIds> ids) const {
  for (int64_t i = 0; i < layers; ++i) x = relu(times(*this, x, (*this)[fmt::format("ffn/{}", i)]));
  return layers > 0 && ids ? with("ffn").drop(x, *ids) : x;
}

}  // namespace squall
