#pragma once

#include "learn/models/parameters.h"

namespace squall {

using Shape = std::vector<int64_t>;

/// How a parameter's first values are drawn. The first three follow Glorot's rule, with or without
/// ReLU's gain. Fans are counted as PyTorch counts them, so a stack of matrices starts smaller than
/// each would alone, as it does in GraphStorm. `kByInputs` is uniform within one over the square
/// root of the number of inputs.
enum class Rule : uint8_t { kReluUniform, kReluNormal, kUniform, kByInputs, kZeros, kOnes };

/// Adds parameters to a list. Each gets two names: Squall's, after `prefix`, and GraphStorm's,
/// after `foreign_prefix`.
struct ParameterScope {
  std::vector<ParameterSpec>& list;
  std::string prefix, foreign_prefix;

  ParameterScope inner(const std::string& name, const std::string& foreign) const {
    return {list, prefix + name, foreign_prefix + foreign};
  }

  ParameterSpec& add(const std::string& name, const std::string& foreign, Shape shape,
                     Rule rule) const;

  /// Adds the parameters of one of PyTorch's Linear modules: `name/weight` and, if `bias` gives a
  /// rule, `name/bias`.
  void linear(const std::string& name, const std::string& foreign, int64_t in, int64_t out,
              Rule weight, std::optional<Rule> bias = {}) const;

  /// Adds the square weights of feed-forward layers, named `ffn/0`, `ffn/1` and so on.
  void ffn(const std::string& foreign, int64_t layers, int64_t width) const;

  void norm(const std::string& name, const std::string& foreign, Norm kind, int64_t width) const;
};

void add_encoder_parameters(const Schema& schema, const ModelSpec& spec,
                            std::vector<ParameterSpec>& list);

std::vector<int> all_relations(const Schema& schema);

}  // namespace squall
