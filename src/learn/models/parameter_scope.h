#pragma once

#include "learn/models/parameters.h"

namespace squall {

using Shape = std::vector<int64_t>;

/// Glorot's rule, with the square of the gain. Fans are counted as PyTorch counts them, so a stack
/// of matrices starts smaller than each would alone, as it does in GraphStorm.
enum class Rule : uint8_t { kReluUniform, kReluNormal, kUniform, kByInputs, kZeros, kOnes };

/// Adds parameters to a list, under a prefix here and another in GraphStorm.
struct ParameterScope {
  std::vector<ParameterSpec>& list;
  std::string prefix, foreign_prefix;

  ParameterScope inner(const std::string& name, const std::string& foreign) const {
    return {list, prefix + name, foreign_prefix + foreign};
  }

  ParameterSpec& add(const std::string& name, const std::string& foreign, Shape shape,
                     Rule rule) const;

  /// `name/weight`, and perhaps `name/bias`, for one of PyTorch's Linear modules.
  void linear(const std::string& name, const std::string& foreign, int64_t in, int64_t out,
              Rule weight, std::optional<Rule> bias = {}) const;

  /// `ffn/I`.
  void ffn(const std::string& foreign, int64_t layers, int64_t width) const;

  void norm(const std::string& name, const std::string& foreign, Norm kind, int64_t width) const;
};

void add_encoder_parameters(const Schema& schema, const ModelSpec& spec,
                            std::vector<ParameterSpec>& list);

std::vector<int> all_relations(const Schema& schema);

}  // namespace squall
