// What a checkpoint records of its model and of the graph that it was trained on.
//
// The model's spec is written as the options that would make it again, with names for choices and
// types. An option is listed only if it matters to this model, and always in one spelling. So two
// records can be compared key by key, and a difference can be reported under the key to change.
#pragma once

#include "config/model_choices.h"
#include "formats/files/json.h"
#include "graph/manifest.h"
#include "learn/models/spec.h"

namespace squall {

/// A part of the encoder, under the name that `restore_model_layers` and the record give it.
struct NamedPart {
  const char* name;
  ModelPart part;
};
inline constexpr std::array<NamedPart, 5> kEncoderParts = {{{"dense_embed", ModelPart::kNodeInput},
                                                            {"sparse_embed", ModelPart::kRows},
                                                            {"lm", ModelPart::kText},
                                                            {"edge_embed", ModelPart::kEdgeInput},
                                                            {"gnn", ModelPart::kGnn}}};

/// The fields `model`, `parameters`, `rows`, `transforms`, `joins` and `graph` of checkpoint.json.
/// The transforms and joins are those of the features that the `parts` read.
Json describe_model(const Manifest& manifest, const ModelSpec& spec,
                    const ModelParts& parts = kWholeModel);

/// One of the spec's values, as the words that would set its option.
std::vector<std::string> to_words(const Json& value);

}  // namespace squall
