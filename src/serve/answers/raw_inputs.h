// Turns the raw features of new nodes and edges into what the model reads.
#pragma once

#include <map>
#include <set>

#include "learn/model/loaded_model.h"
#include "serve/answers/fitted_feature.h"

namespace squall {

class RawInputs {
 public:
  /// Opens the language models that stored features were made with. The `model` must outlive it.
  explicit RawInputs(LoadedModel& model);

  /// Refuses a key that is no column of the type's tables, since a misspelt one would otherwise be
  /// taken for a missing value. One `extra` key may be allowed.
  void check_keys(const ItemType& type, const RawRows& raw, std::string_view extra = {}) const;

  /// These stored columns, end to end.
  Matrix features(const ItemType& type, const std::vector<int>& columns, const RawRows& raw) const;
  /// The vectors of a node type's texts and categories, end to end.
  Matrix encoded(int type, const RawRows& raw) const;

  /// The tables' columns from which the model's inputs of this type are made.
  Words columns_read(const ItemType& type) const;

 private:
  struct OfType {
    /// By stored column, for those that the model reads.
    std::map<int, FittedFeature> features;
    std::set<std::string, std::less<>> keys;
  };

  FittedFeature& add(const ItemType& type, int column, const Json& description,
                     const ModelFiles* files = nullptr);
  Workspace make_workspace() const;

  LoadedModel& model_;
  /// By the type's name.
  std::map<std::string, OfType> types_;
};

}  // namespace squall
