#include "serve/protocol/fields.h"

#include "base/text.h"

namespace squall {
namespace {

std::string shown(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return quote(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

QueryFields::QueryFields(Json& json, std::string where) : json_(&json), where_(std::move(where)) {
  if (!json.is_object()) reject("{} must be a JSON object, not {}", where_, shown(json));
}

void QueryFields::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : json_->get_ref<const Json::object_t&>()) {
    if (std::ranges::count(keys, key) > 0) continue;
    reject("{} has the unknown key {}. {}", where_, quote(key),
           offer_names(key, std::vector<std::string>(keys.begin(), keys.end())));
  }
}

bool QueryFields::has(const char* key) const {
  const auto found = json_->find(key);
  return found != json_->end() && !found->is_null();
}

Json& QueryFields::at(const char* key) const {
  if (!has(key)) reject("{} lacks '{}'", where_, key);
  return json_->at(key);
}

std::string QueryFields::text(const char* key) const {
  if (!at(key).is_string()) reject_value(key, at(key), "text");
  return at(key).get<std::string>();
}

std::string QueryFields::optional_text(const char* key) const { return has(key) ? text(key) : ""; }

bool QueryFields::flag(const char* key) const {
  if (has(key) && !at(key).is_boolean()) reject_value(key, at(key), "true or false");
  return has(key) && at(key).get<bool>();
}

std::string QueryFields::relation(const char* key) const {
  const Json& value = at(key);
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array() || value.size() != 3 || !std::ranges::all_of(value, &Json::is_string))
    reject_value(key, value, "a source type, a relation's name and a destination type");
  return join(value.get<std::vector<std::string>>(), ",");
}

Json QueryFields::take_features() const {
  if (!has("features")) return Json::object();
  Json& features = at("features");
  if (!features.is_object()) reject_value("features", features, "an object");
  return std::move(features);
}

Json& QueryFields::list(const char* key, int64_t most, std::string_view option) const {
  Json& items = at(key);
  if (!items.is_array()) reject_value(key, items, "a list");
  if (std::cmp_greater(items.size(), most)) {
    refuse(Fault::kTooLarge, "{} has {} {}, and the server's {} is {}", where_, items.size(), key,
           option, most);
  }
  return items;
}

std::vector<QueryFields> QueryFields::objects(const char* key, int64_t most,
                                              std::string_view option) const {
  std::vector<QueryFields> all;
  if (!has(key)) return all;
  for (Json& item : list(key, most, option))
    all.emplace_back(item, fmt::format("{}[{}]", key, all.size()));
  return all;
}

std::string QueryFields::spell_id(const Json& value, const char* key) const {
  if (value.is_number_unsigned()) return std::to_string(value.get<uint64_t>());
  if (value.is_number_integer()) return std::to_string(value.get<int64_t>());
  if (!value.is_string()) reject_value(key, value, "text or a whole number for an id");
  return value.get<std::string>();
}

void QueryFields::reject_value(const char* key, const Json& value, std::string_view wanted) const {
  reject("{}: '{}' needs {}, not {}", where_, key, wanted, shown(value));
}

}  // namespace squall
