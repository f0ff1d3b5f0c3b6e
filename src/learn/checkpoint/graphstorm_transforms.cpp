#include "learn/checkpoint/graphstorm_transforms.h"

#include <cmath>
#include <map>

#include "base/text.h"
#include "graph/fitted_description.h"
#include "learn/checkpoint/run_folder.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// By "TYPE:FEATURE". A feature without a transform has null.
using Transforms = std::map<std::string, Json>;

/// A description may give one item in place of a list of one.
Json list_under(const Json& parent, const char* key) {
  if (!parent.contains(key)) return Json::array();
  return parent.at(key).is_array() ? parent.at(key) : Json::array({parent.at(key)});
}

/// A homogeneous graph's types have lost the names that the description gives them.
std::string type_of(const Json& table, const Schema& schema) {
  if (table.contains("node_type")) {
    return schema.num_node_types() == 1 ? schema.node_types.front().name
                                        : table.at("node_type").get<std::string>();
  }
  return schema.num_relations() == 1 ? schema.relations.front().name
                                     : join(to_words(table.at("relation")), ",");
}

Transforms read_transforms(const fs::path& file, const Schema& schema) {
  Transforms transforms;
  if (!fs::exists(file)) return transforms;
  const Json description = read_json_file(file, "the description");
  try {
    for (const char* kind : {"nodes", "edges"}) {
      for (const Json& table : list_under(description, kind)) {
        for (const Json& feature : list_under(table, "features")) {
          const Json name = feature.value("feature_name", list_under(feature, "feature_col").at(0));
          transforms[type_of(table, schema) + ":" + name.get<std::string>()] =
              feature.value("transform", Json());
        }
      }
    }
  } catch (const Json::exception& error) {
    reject("{} is damaged: {}", file.string(), json_message(error));
  }
  return transforms;
}

/// GraphStorm fits in single precision, and one number may stand for every column.
bool same_numbers(const Json& one, const Json& other) {
  for (size_t i = 0; !one.empty() && !other.empty() && i < std::max(one.size(), other.size());
       ++i) {
    const Json &a = one.at(i % one.size()), &b = other.at(i % other.size());
    if (a == b) continue;
    if (!a.is_number() || !b.is_number() ||
        std::abs(a.get<double>() - b.get<double>()) > 1e-5 * std::abs(a.get<double>())) {
      return false;
    }
  }
  return true;
}

/// By place. A number is spelt in one way, so that 1 is 1.0.
std::map<std::string, std::string> categories_of(const Json& transform) {
  std::map<std::string, std::string> categories;
  if (!transform.contains("mapping")) return categories;
  for (const auto& item : transform.at("mapping").items()) {
    const std::optional<double> number = parse_real(item.key());
    categories[item.value().dump()] = number ? fmt::to_string(*number) : item.key();
  }
  return categories;
}

/// GraphStorm's `bert_hf` always takes the pooler's output.
bool same_text_vectors(const Json& one, const Json& other) {
  const auto facts = [](const Json& json) {
    return Json::array({fs::path(json.value("bert_model", "")).filename(),
                        json.value("max_seq_length", Json()), json.value("pooling", Json("pooler")),
                        json.value("normalize", Json(false))});
  };
  return facts(one) == facts(other);
}

bool same_transform(const Json& one, const Json& other) {
  const auto name_of = [](const Json& json) {
    return json.contains("name") ? json.at("name") : Json("no-op");
  };
  if (name_of(one) != name_of(other) || categories_of(one) != categories_of(other)) return false;
  if (name_of(one) == "bert_hf") return same_text_vectors(one, other);
  return std::ranges::all_of(
      std::array{"min_val", "max_val", "sum", "range", "bucket_cnt", "slide_window_size"},
      [&](const char* key) { return same_numbers(list_under(one, key), list_under(other, key)); });
}

}  // namespace

std::optional<std::string> model_of_padded_tokens(const Manifest& manifest, const NodeType& type) {
  for (const auto& [name, transform] :
       read_transforms(fitted_description_file(manifest), manifest.schema)) {
    if (name.starts_with(type.name + ":") && transform.contains("bert_model") &&
        transform.value("name", Json()) == "tokenize_hf" &&
        transform.at("bert_model").is_string()) {
      return transform.at("bert_model");
    }
  }
  return std::nullopt;
}

void check_graphstorm_transforms(const fs::path& checkpoint, const Manifest& manifest,
                                 const ModelSpec& spec, const ModelParts& parts) {
  const fs::path file = find_run_record(checkpoint, kFittedDescriptionFile);
  if (file.empty()) return;
  const Transforms trained = read_transforms(file, manifest.schema);
  // The columns of an imported graph do not say how they were made, but its description may.
  const Transforms described = read_transforms(fitted_description_file(manifest), manifest.schema);
  const Json used = describe_model(manifest, spec, parts).at("transforms");
  for (const auto& item : used.items()) {
    const std::string& name = item.key();
    if (!trained.contains(name) || (item.value().is_null() && !described.contains(name))) continue;
    if (same_transform(trained.at(name),
                       item.value().is_null() ? described.at(name) : item.value()))
      continue;
    reject(
        "the feature {} was transformed otherwise for GraphStorm's checkpoint {}, so its numbers "
        "would mean something else. Construct this graph from {}{}.",
        quote(name), checkpoint.string(), file.string(),
        item.value().contains("pooling") ? R"(, with "pooling": "pooler" added to the transform)"
                                         : "");
  }
}

}  // namespace squall
