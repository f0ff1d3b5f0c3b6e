// The device kernels, as operations on tensors. Each gives what its namesake among the CPU's
// kernels gives, and the same bits in every run.
#pragma once

#include "base/random.h"
#include "engine/kernels/adam_step.h"
#include "engine/kernels/mean_project.h"

namespace squall::device_ops {

/// `resident` holds floats or halves. See `elements::GatherRows`.
at::Tensor gather_rows(const at::Tensor& resident, const at::Tensor& staged,
                       const at::Tensor& places);

/// A float matrix product, perhaps worked out in bfloat16.
at::Tensor multiply(const at::Tensor& left, const at::Tensor& right, bool in_bfloat16);

Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias,
                     bool in_bfloat16);

at::Tensor dropout_mask(c10::Device device, Key key, std::span<const OriginalId> nodes,
                        int64_t width, double rate);

/// Values and their two moments, in the same shape.
struct AdamTensors {
  at::Tensor values, first, second;
};

/// Updates as many values as there are in `gradient`.
void adam_dense(const AdamTensors& state, const at::Tensor& gradient, AdamStep step,
                double weight_decay);

/// `steps` has one for each of the `rows`.
void adam_rows(const AdamTensors& state, std::span<const int64_t> rows,
               std::span<const AdamStep> steps, const at::Tensor& gradients);

}  // namespace squall::device_ops
