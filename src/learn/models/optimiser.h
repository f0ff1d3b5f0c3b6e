#pragma once

#include "engine/fetch/learnable_rows.h"
#include "learn/models/model.h"

namespace squall {

class DeviceMoments;

/// The numbers [first, end) of a model's buffers, and their learning rate. Zero leaves them as they
/// are.
struct Stretch {
  int64_t first, end;
  double rate;
  /// The index of the one parameter that it is or lies in, if it does not span several.
  std::optional<size_t> parameter;
};

/// Adam's state for a model's dense parameters, in buffers that are laid out like the model's.
class DenseOptimiser {
 public:
  /// Has the model keep gradients from now on.
  explicit DenseOptimiser(Model& model);
  DenseOptimiser(const DenseOptimiser&) = delete;
  DenseOptimiser& operator=(const DenseOptimiser&) = delete;
  ~DenseOptimiser();

  /// Copies the moments to the model's device, if it has moved to one. From then on, `first` and
  /// `second` are only those of the last `download`.
  void follow_model();
  void download();
  const DeviceMoments* on_device() const { return on_device_.get(); }

  /// Takes one step of Adam, after which the gradients are zero. Where a parameter is averaged, its
  /// "gradient" is the sum of the changes that the `ranks` want, and it moves by their mean.
  void update(std::span<const Stretch> stretches, double weight_decay, int ranks);

  Buffer<float> first, second;
  int64_t steps = 0;
  /// By parameter: how many of those steps it has not taken part in.
  std::vector<int64_t> rests;

 private:
  Model& model_;
  std::unique_ptr<DeviceMoments> on_device_;
};

/// All the state that training keeps beside a model. Inference has none of it.
struct Optimiser {
  Optimiser(Model& model, const OwnedRows& rows) : dense(model), rows(rows) {}

  DenseOptimiser dense;
  RowOptimiser rows;
};

}  // namespace squall
