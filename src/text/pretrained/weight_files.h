#pragma once

#include <map>

#include "formats/tensors/saved_array.h"
#include "text/pretrained/architecture.h"
#include "text/pretrained/hub.h"

namespace squall {

/// A model's weights as they are saved, in safetensors or PyTorch files. Those of any head on top
/// of the encoder are passed over.
class WeightFiles {
 public:
  /// Reads only the files' indices, and rejects files that lack a weight of the `architecture`.
  WeightFiles(const ModelFolder& folder, Architecture architecture);

  /// As given, but with `has_pooler` set.
  const Architecture& architecture() const { return architecture_; }

  /// Takes a name that `list_weights` gives. A number that is not finite is rejected.
  void read(const std::string& name, std::span<float> values) const;

  /// A hash of all the weights.
  std::string fingerprint() const;

 private:
  Architecture architecture_;
  std::map<std::string, SavedArray> arrays_;
};

}  // namespace squall
