#include "construct/description/json_fields.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace squall {

JsonFields::JsonFields(const Json& json, std::string where)
    : json_(&json), where_(std::move(where)) {
  if (!json.is_object()) reject("{}: expected an object, not {}", where_, quote(json.dump()));
}

void JsonFields::reject_key(const std::string& key, std::string_view problem) const {
  reject("{}: {}: {}", where_, key, problem);
}

void JsonFields::reject_value(const std::string& key, std::string_view wanted) const {
  reject_key(key, fmt::format("expected {}, not {}", wanted, quote(at(key).dump())));
}

JsonFields::Names JsonFields::keys() const {
  Names names;
  for (const auto& item : json_->items()) names.push_back(item.key());
  return names;
}

void JsonFields::allow_only(const Names& keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::find(keys, key) == keys.end()) {
      reject("{}: unknown key {}. {}", where_, quote(key), offer_names(key, keys));
    }
  }
}

void JsonFields::forbid(const Names& keys, std::string_view reason) const {
  for (const std::string& key : keys) {
    if (has(key)) reject_key(key, fmt::format("it has no effect {}. Remove it.", reason));
  }
}

bool JsonFields::has(const std::string& key) const {
  return json_->contains(key) && !json_->at(key).is_null();
}

const Json& JsonFields::at(const std::string& key) const {
  if (!has(key)) reject("{}: the key {} is missing", where_, quote(key));
  return json_->at(key);
}

bool JsonFields::flag(const std::string& key) const {
  if (!has(key)) return false;
  const std::string word = lower_case(at(key).is_string() ? text(key) : at(key).dump());
  if (word != "true" && word != "false") reject_value(key, "true or false");
  return word == "true";
}

std::string JsonFields::text(const std::string& key) const {
  if (!at(key).is_string() || at(key).get<std::string>().empty()) reject_value(key, "text");
  return at(key);
}

std::optional<std::string> JsonFields::optional_text(const std::string& key) const {
  return has(key) ? std::optional(text(key)) : std::nullopt;
}

std::optional<double> JsonFields::optional_number(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  if (numbers(key).size() != 1) reject_value(key, "a number");
  return numbers(key).front();
}

int64_t JsonFields::integer(const std::string& key, int64_t least, int64_t most) const {
  const auto number = parse_real(at(key).is_string() ? text(key) : at(key).dump());
  if (!number || *number != std::trunc(*number) || *number < double(least) ||
      *number > double(most))
    reject_value(key, fmt::format("a whole number from {} to {}", least, most));
  return static_cast<int64_t>(*number);
}

JsonFields JsonFields::object(const std::string& key) const {
  return {at(key), where_ + ": " + key};
}

std::vector<std::pair<std::string, int64_t>> JsonFields::integers(int64_t least,
                                                                  int64_t most) const {
  std::vector<std::pair<std::string, int64_t>> all;
  for (const auto& [key, value] : json_->items()) {
    const bool in_range = value.is_number_integer() && value >= least && value <= most;
    all.emplace_back(key, in_range ? value.get<int64_t>() : integer(key, least, most));
  }
  return all;
}

size_t JsonFields::choice(const std::string& key, const Names& choices) const {
  const std::string name = lower_case(trim(text(key)));
  const auto found = std::ranges::find(choices, name);
  if (found != choices.end()) return found - choices.begin();
  reject_key(key, fmt::format("{} is unknown. {}", quote(text(key)), offer_names(name, choices)));
}

std::vector<const Json*> JsonFields::items(const std::string& key) const {
  if (!has(key)) return {};
  if (!at(key).is_array()) return {&at(key)};
  std::vector<const Json*> all;
  for (const Json& item : at(key)) all.push_back(&item);
  return all;
}

JsonFields::Names JsonFields::texts(const std::string& key) const {
  Names all;
  for (const Json* item : items(key)) {
    if (!item->is_string()) reject_value(key, "text or a list of texts");
    all.push_back(*item);
  }
  return all;
}

JsonFields::Names JsonFields::spellings(const std::string& key) const {
  Names all;
  for (const Json* item : items(key)) {
    if (item->is_structured() || item->is_null()) reject_value(key, "texts or numbers");
    all.push_back(item->is_string() ? item->get<std::string>() : item->dump());
  }
  return all;
}

std::vector<std::vector<double>> JsonFields::number_lists(const std::string& key) const {
  std::vector<std::vector<double>> all;
  for (const Json* item : items(key)) {
    if (!item->is_array() || !std::ranges::all_of(*item, &Json::is_number)) {
      reject_value(key, "lists of numbers");
    }
    all.push_back(item->get<std::vector<double>>());
  }
  return all;
}

std::vector<double> JsonFields::numbers(const std::string& key) const {
  std::vector<double> all;
  for (const Json* item : items(key)) {
    const auto number = parse_real(item->is_string() ? item->get<std::string>() : item->dump());
    if (!number || !std::isfinite(*number)) reject_value(key, "numbers");
    all.push_back(*number);
  }
  return all;
}

std::vector<JsonFields> JsonFields::objects(const std::string& key) const {
  std::vector<JsonFields> all;
  for (const Json* item : items(key)) {
    all.emplace_back(*item, fmt::format("{}: {}[{}]", where_, key, all.size()));
  }
  return all;
}

}  // namespace squall
