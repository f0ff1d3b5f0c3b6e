// Reads the objects of a request. Each error says where in the request it lies.
#pragma once

#include <initializer_list>

#include "serve/protocol/query.h"

namespace squall {

/// A null counts as absent.
class QueryFields {
 public:
  /// Refuses anything but an object. The `json` must outlive this.
  QueryFields(Json& json, std::string where);

  void allow_only(std::initializer_list<std::string_view> keys) const;

  bool has(const char* key) const;
  Json& at(const char* key) const;
  std::string text(const char* key) const;
  /// An absent key gives empty text, or false.
  std::string optional_text(const char* key) const;
  bool flag(const char* key) const;
  std::string id(const char* key) const { return spell_id(at(key), key); }
  /// A relation, as "source,name,destination" or as a list of those three.
  std::string relation(const char* key) const;
  /// Moves the object under `features` out.
  Json take_features() const;

  /// Refuses a list of more than `most` items, which the `option` limits.
  Json& list(const char* key, int64_t most, std::string_view option) const;
  /// The same for a list of objects. An absent key gives none.
  std::vector<QueryFields> objects(const char* key, int64_t most, std::string_view option) const;

  /// `value` is an id that stands under `key`, or in a list there.
  std::string spell_id(const Json& value, const char* key) const;
  [[noreturn]] void reject_value(const char* key, const Json& value, std::string_view wanted) const;

 private:
  Json* json_;
  std::string where_;
};

}  // namespace squall
