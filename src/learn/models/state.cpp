#include "learn/models/state.h"

#include <ATen/ops/zeros.h>

#include "engine/device/ops.h"
#include "engine/kernels/mean_project.h"

namespace squall {
namespace {

/// Returns the first `count` states times `weight`, plus `bias`, straight from the stored rows. If
/// `weight` is undefined, only the factors' own projections are applied.
at::Tensor project_first(std::span<const Factor> factors, int64_t count, const at::Tensor& weight,
                         const at::Tensor& bias) {
  const auto selves = std::make_shared<Segments>(Segments::identity(count));
  std::vector<Table> tables;
  std::vector<Term> terms;
  for (const Factor& factor : factors) {
    terms.push_back({static_cast<int>(tables.size()), selves,
                     weight.defined() ? factor.fold(weight) : factor.projection, 0});
    tables.push_back(factor.table);
  }
  return mean_project(tables, terms, {&count, 1},
                      bias.defined() ? bias : at::zeros({terms[0].weight.size(1)}))[0];
}

}  // namespace

bool State::is_projected() const {
  return products_ == Products::kFused && !values_.defined() && !factors_.empty() &&
         factors_[0].projection.defined();
}

at::Tensor State::multiply(const at::Tensor& rows, const at::Tensor& weight) const {
  return device_ops::multiply(rows, weight, products_ == Products::kBfloat16);
}

const std::vector<Factor>& State::factors() const {
  if (factors_.empty() && values_.defined()) factors_.push_back({Table::of(values_)});
  return factors_;
}

const at::Tensor& State::values() const {
  if (is_projected()) values_ = project_first(factors_, factors_[0].table.size(), {}, {});
  if (values_.defined()) return values_;
  for (const auto& [table, projection] : factors_) {
    at::Tensor term = table.values();
    if (projection.defined()) term = multiply(term, projection);
    values_ = values_.defined() ? values_.add(term) : term;
  }
  return values_;
}

at::Tensor State::first(int64_t count) const {
  return is_projected() ? project_first(factors_, count, {}, {}) : values().narrow(0, 0, count);
}

at::Tensor State::times(int64_t count, const at::Tensor& weight, const at::Tensor& bias) const {
  if (products_ == Products::kFused) return project_first(factors(), count, weight, bias);
  const at::Tensor product = multiply(first(count), weight);
  return bias.defined() ? product.add(bias) : product;
}

}  // namespace squall
