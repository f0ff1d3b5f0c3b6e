// Every dense parameter of a model: its name here, its name in GraphStorm, and how it starts.
#pragma once

#include "learn/models/spec.h"

namespace squall {

struct Start {
  enum class Kind : uint8_t { kUniform, kNormal, kConstant };
  Kind kind = Kind::kConstant;
  /// The bound, the deviation or the value.
  double scale = 0;
};

struct ParameterSpec {
  /// Checkpoints store it under this name.
  std::string name;
  std::vector<int64_t> shape;
  Start start;
  /// Its place in GraphStorm's model.bin, if it has one.
  std::string foreign_name;
  bool foreign_is_transposed = false;
  /// If not empty, the relations that its first dimension stands for.
  std::vector<int> relations;
  /// Batch norm's running figures are averaged, not trained.
  bool is_trained = true;

  int64_t size() const;
};

/// Those that are trained come first.
std::vector<ParameterSpec> parameter_specs(const Schema& schema, const ModelSpec& spec);

ModelPart part_of(std::string_view parameter);

/// The starts of parameters' names.
std::string input_scope(const NodeType& type);
std::string edge_input_scope(const Relation& relation);
std::string layer_scope(int layer);
inline constexpr const char* kConstructScope = "construct/";

/// For each group of a type's features: the name of its projection, and its width.
std::vector<std::pair<std::string, int64_t>> feature_projections(const Schema& schema,
                                                                 const ModelSpec& spec, int type);

/// As Python prints the tuple.
std::string python_name(const Relation& relation);

}  // namespace squall
