// Every dense parameter of a model: its name here, its name in GraphStorm, and how it starts.
#pragma once

#include "config/model_choices.h"
#include "learn/models/spec.h"

namespace squall {

struct Start {
  enum class Kind : uint8_t { kUniform, kNormal, kConstant };
  Kind kind = Kind::kConstant;
  /// The bound of a uniform start, the standard deviation of a normal one, or the constant value.
  double scale = 0;
};

/// How training changes a parameter. A model's buffers hold them in this order.
enum class Learning : uint8_t {
  kTrained,
  /// Batch norm's running statistics.
  kAveraged,
  /// A language model's, which only some steps may train.
  kTuned,
  /// It has no gradient and no moments.
  kFrozen
};

struct ParameterSpec {
  /// The name under which checkpoints store the parameter.
  std::string name;
  std::vector<int64_t> shape;
  Start start;
  /// The parameter's name in GraphStorm's model.bin, if it has one.
  std::string foreign_name;
  bool foreign_is_transposed = false;
  /// For a parameter with a slice for each relation, the relation that each index of its first
  /// dimension stands for. It is empty for any other.
  std::vector<int> relations;
  Learning learning = Learning::kTrained;

  int64_t size() const;
};

/// Lists all of a model's dense parameters, in the order of how they learn.
std::vector<ParameterSpec> parameter_specs(const Schema& schema, const ModelSpec& spec);

ModelPart part_of(std::string_view parameter);

/// The prefixes of the parameters' names in each part of the encoder.
std::string input_scope(const NodeType& type);
std::string edge_input_scope(const Relation& relation);
std::string layer_scope(int layer);
/// The name of the table that has a vector for each value of an input's categories.
std::string category_table(const NodeType& type, const EncodedInput& input);
inline constexpr const char* kConstructScope = "construct/";

/// For each group of a type's features: the name of its projection, and its width. The encoded
/// inputs join the only group or, if there are several, are further groups.
std::vector<std::pair<std::string, int64_t>> feature_projections(const Schema& schema,
                                                                 const ModelSpec& spec, int type);

/// Spells the relation as Python prints its tuple, such as ('author', 'writes', 'paper').
std::string python_name(const Relation& relation);

}  // namespace squall
