#pragma once

#include "engine/transformer/piece.h"
#include "learn/models/model.h"

namespace squall {

/// For each list of categories, the mean of their rows in the parameter `table`. An empty list
/// gives zeros.
TextVectors category_vectors(Model& model, const std::string& table, TokenLists lists);

}  // namespace squall
