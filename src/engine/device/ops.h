// The device kernels, as operations on tensors. Each computes what the CPU kernel of the same name
// does, and gives the same bits in every run.
#pragma once

#include "base/random.h"
#include "engine/kernels/adam_step.h"
#include "engine/kernels/mean_project.h"

namespace squall::device_ops {

/// Picks rows from `resident` and `staged` as `elements::GatherRows` describes. Each holds
/// floats or half floats, and one of them may be undefined. `places` is int32.
at::Tensor gather_rows(const at::Tensor& resident, const at::Tensor& staged,
                       const at::Tensor& places);

/// Multiplies two float matrices. With `in_bfloat16` the product is worked out in that type, and
/// then converted back to float.
at::Tensor multiply(const at::Tensor& left, const at::Tensor& right, bool in_bfloat16);

Tensors mean_project(std::span<const Table> tables, std::span<const Term> terms,
                     std::span<const int64_t> output_rows, const at::Tensor& bias,
                     bool in_bfloat16);

at::Tensor dropout_mask(c10::Device device, Key key, std::span<const OriginalId> nodes,
                        int64_t width, double rate);

/// The values that Adam updates, with their first and second moments. All three have one shape.
struct AdamTensors {
  at::Tensor values, first, second;
};

/// Applies Adam to the start of the state: to as many values as `gradient` has.
void adam_dense(const AdamTensors& state, const at::Tensor& gradient, AdamStep step,
                double weight_decay);

/// Returns Adam's step for each count of updates from 1, as a matrix with an `AdamStep` in each
/// row. The last serves all later counts.
at::Tensor adam_steps(c10::Device device, double rate);

/// Applies Adam to the listed `rows` of the state, and advances their counts in `updates`, which is
/// int32. `gradients` has a row for each, and `steps` comes from `adam_steps`.
void adam_rows(const AdamTensors& state, const at::Tensor& updates, std::span<const int32_t> rows,
               const at::Tensor& steps, const at::Tensor& gradients);

}  // namespace squall::device_ops
