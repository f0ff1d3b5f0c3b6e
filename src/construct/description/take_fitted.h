#pragma once

#include <set>
#include <string>
#include <utility>

#include "construct/description/json_fields.h"

namespace squall {

/// A label's node type or relation, and its column.
using LabelName = std::pair<std::string, std::string>;

/// Fills in the `description` of new tables, which is in the `file`, with what the `fitted` one of
/// a trained `model` says of its features, its classes and its reverse edges. It rejects a
/// description that says otherwise. Returns the labels that took their classes from the model.
std::set<LabelName> take_fitted(const JsonFields& fitted, const std::string& model,
                                Json& description, const std::string& file);

}  // namespace squall
