#include "graph/manifest.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"

namespace squall {
namespace {

constexpr std::string_view kFormat = "squall-graph";
constexpr std::array<std::string_view, 3> kRoles = {"feature", "class_label", "regression_label"};

Json to_json(const ItemType& type) {
  Json json = {{"name", type.name},
               {"input_name", type.input_name},
               {"part_offsets", type.part_offsets},
               {"columns", Json::array()},
               {"splits", Json::array()}};
  for (const ColumnInfo& column : type.columns) {
    Json entry = {{"name", column.name},
                  {"role", kRoles.at(static_cast<size_t>(column.role))},
                  {"dtype", name_of(column.dtype)},
                  {"width", column.width}};
    if (column.role == ColumnRole::kClassLabel) {
      entry["classes"] = {column.least_class, column.greatest_class};
    }
    if (!column.transform.empty()) entry["transform"] = Json::parse(column.transform);
    json["columns"].push_back(entry);
  }
  for (const SplitInfo& split : type.splits) {
    json["splits"].push_back({{"name", split.name}, {"count", split.count}});
  }
  return json;
}

class ManifestParser {
 public:
  explicit ManifestParser(const std::filesystem::path& file) { manifest_.path = file; }

  Manifest parse(const Json& json) {
    manifest_.name = json.at("graph_name");
    manifest_.identity = json.at("identity");
    check((manifest_.name + manifest_.identity).find('/') == std::string::npos, "graph_name");
    manifest_.part_method = json.at("part_method");
    manifest_.num_parts = json.at("num_parts");
    manifest_.cut_edges = json.at("cut_edges");
    json.at("train_items").get_to(manifest_.train_items);
    check(manifest_.num_parts > 0 && std::ssize(manifest_.train_items) == manifest_.num_parts,
          "num_parts");
    for (const Json& entry : json.at("node_types")) {
      manifest_.schema.node_types.push_back(
          {item_type(entry), entry.at("text_ids"), entry.at("ids_hash")});
    }
    for (const Json& entry : json.at("relations")) {
      const int types = manifest_.schema.num_node_types();
      Relation relation{item_type(entry), index(entry, "source_type", types),
                        index(entry, "dest_type", types), entry.at("input_count")};
      if (entry.contains("reverse")) {
        relation.reverse = index(entry, "reverse", std::ssize(json.at("relations")));
      }
      manifest_.schema.relations.push_back(std::move(relation));
    }
    return manifest_;
  }

 private:
  void check(bool holds, std::string_view field) const {
    if (!holds) reject("{} is damaged: '{}' is out of range", manifest_.path.string(), field);
  }

  int index(const Json& json, const char* field, int64_t bound) const {
    const int64_t number = json.at(field);
    check(number >= 0 && number < bound, field);
    return static_cast<int>(number);
  }

  ColumnInfo column(const Json& json) const {
    const auto* role = std::ranges::find(kRoles, json.at("role").get<std::string>());
    check(role != kRoles.end(), "role");
    const auto dtype = find_dtype(json.at("dtype").get<std::string>());
    check(dtype.has_value(), "dtype");
    ColumnInfo column{json.at("name"), static_cast<ColumnRole>(role - kRoles.begin()),
                      dtype.value_or(DType::kFloat32), json.at("width")};
    check(column.width > 0, "width");
    if (column.role == ColumnRole::kClassLabel) {
      check(column.dtype == DType::kInt32, "dtype");
      column.least_class = json.at("classes").at(0);
      column.greatest_class = json.at("classes").at(1);
    }
    if (json.contains("transform")) column.transform = json.at("transform").dump();
    return column;
  }

  ItemType item_type(const Json& json) const {
    ItemType type{json.at("name"), json.at("input_name"), json.at("part_offsets")};
    check(std::ssize(type.part_offsets) == manifest_.num_parts + 1 && type.part_offsets[0] == 0 &&
              std::ranges::is_sorted(type.part_offsets),
          "part_offsets");
    for (const Json& entry : json.at("columns")) type.columns.push_back(column(entry));
    for (const Json& entry : json.at("splits")) {
      type.splits.push_back({entry.at("name"), entry.at("count")});
      check(type.splits.back().count >= 0 && type.splits.back().count <= type.count(), "count");
    }
    return type;
  }

  Manifest manifest_;
};

}  // namespace

std::string part_file_name(int part) { return fmt::format("part-{:05}.squall", part); }

std::filesystem::path Manifest::data_folder() const {
  return path.parent_path() / (name + "-" + identity);
}

std::filesystem::path Manifest::part_file(int part) const {
  return data_folder() / part_file_name(part);
}

Manifest read_manifest(const std::filesystem::path& file) {
  const Json json = read_json_file(file, "part_config");
  if (json.contains("node_map")) {
    reject("{} describes DGL partitions. Build the graph from its tables with 'squall construct'.",
           file.string());
  }
  if (json.contains("nodes")) {
    reject(
        "{} describes tables. Pass it to 'squall construct --conf-file', and use the JSON file "
        "that this writes as part_config.",
        file.string());
  }
  check_format(json, kFormat, kGraphFormatVersion, file);
  try {
    return ManifestParser(file).parse(json);
  } catch (const Json::exception& error) {
    reject("{} is damaged: {}", file.string(), json_message(error));
  }
}

void write_manifest(const Manifest& manifest) {
  Json json = {{"format", kFormat},
               {"version", kGraphFormatVersion},
               {"graph_name", manifest.name},
               {"identity", manifest.identity},
               {"part_method", manifest.part_method},
               {"num_parts", manifest.num_parts},
               {"cut_edges", manifest.cut_edges},
               {"train_items", manifest.train_items},
               {"node_types", Json::array()},
               {"relations", Json::array()}};
  for (const NodeType& type : manifest.schema.node_types) {
    Json entry = to_json(type);
    entry["text_ids"] = type.text_ids;
    entry["ids_hash"] = type.ids_hash;
    json["node_types"].push_back(entry);
  }
  for (const Relation& relation : manifest.schema.relations) {
    Json entry = to_json(relation);
    entry["source_type"] = relation.source_type;
    entry["dest_type"] = relation.dest_type;
    entry["input_count"] = relation.input_count;
    if (relation.reverse) entry["reverse"] = *relation.reverse;
    json["relations"].push_back(entry);
  }
  write_json_file(manifest.path, json);
}

}  // namespace squall
