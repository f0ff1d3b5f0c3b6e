#include "graph/manifest.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "formats/files/encoding.h"
#include "formats/files/json.h"
#include "graph/list_place.h"

namespace squall {
namespace {

constexpr std::string_view kFormat = "squall-graph";
constexpr std::array<std::string_view, 8> kRoles = {
    "feature", "class_label", "regression_label", "hard_negatives",
    "tokens",  "categories",  "dgl_id",           "table_row"};
// Far above any real graph, and low enough that sums of counts cannot overflow.
constexpr int64_t kMostItems = int64_t{1} << 44;

/// It is text, since many readers of JSON round a number of 64 bits.
void put_content_hash(const std::optional<uint64_t>& hash, Json& json) {
  if (hash) json["content_hash"] = fmt::format("{:016x}", *hash);
}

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
    if (!column.class_names.empty()) entry["class_names"] = column.class_names;
    if (!column.transform.empty()) entry["transform"] = parse_json(column.transform, column.name);
    if (const auto [items, longest, bound] = column.lists; column.holds_lists())
      entry["lists"] = {{"items", items}, {"longest", longest}, {"bound", bound}};
    if (!column.made_from.empty()) entry["made_from"] = column.made_from;
    if (!column.joins.empty()) entry["joins"] = column.joins;
    if (column.not_finite > 0) entry["not_finite"] = column.not_finite;
    put_content_hash(column.content_hash, entry);
    json["columns"].push_back(entry);
  }
  for (const SplitInfo& split : type.splits) {
    json["splits"].push_back({{"name", split.name}, {"count", split.count}});
    put_content_hash(split.content_hash, json["splits"].back());
  }
  return json;
}

class ManifestParser {
 public:
  explicit ManifestParser(const std::filesystem::path& file) { manifest_.path = file; }

  Manifest parse(const Json& json) {
    manifest_.version = json.at("version");
    manifest_.name = json.at("graph_name");
    manifest_.identity = json.at("identity");
    check((manifest_.name + manifest_.identity).find('/') == std::string::npos, "graph_name");
    manifest_.part_method = json.at("part_method");
    manifest_.num_parts = static_cast<int>(field(json, "num_parts", 1, kMostParts));
    manifest_.cut_edges = field(json, "cut_edges", 0, INT64_MAX);
    manifest_.train_items = counts(json, "train_items", manifest_.num_parts);
    manifest_.keeps_repeats = json.value("keeps_repeats", false);
    Schema& schema = manifest_.schema;
    for (const Json& entry : json.at("node_types")) {
      schema.node_types.push_back({item_type(entry), entry.at("text_ids"), entry.at("ids_hash")});
      check(is_type_name(schema.node_types.back().name) &&
                is_type_name(schema.node_types.back().input_name),
            "name");
    }
    for (const Json& entry : json.at("relations")) {
      schema.relations.push_back(relation(entry, std::ssize(json.at("relations"))));
    }
    check(!schema.relations.empty(), "relations");
    for (const Relation& forward : schema.relations) {
      if (!forward.reverse) continue;
      const Relation& backward = schema.relations[*forward.reverse];
      check(backward.source_type == forward.dest_type &&
                backward.dest_type == forward.source_type && backward.count() == forward.count(),
            "reverse");
    }
    return manifest_;
  }

 private:
  void check(bool holds, std::string_view name) const {
    if (!holds) reject("{} is damaged: '{}' is out of range", manifest_.path.string(), name);
  }

  int64_t integer(const Json& json, const char* name, int64_t least, int64_t most) const {
    check(json.is_number_integer() && json.get<int64_t>() >= least && json.get<int64_t>() <= most,
          name);
    return json;
  }

  int64_t field(const Json& json, const char* name, int64_t least, int64_t most) const {
    return integer(json.at(name), name, least, most);
  }

  std::vector<int64_t> counts(const Json& json, const char* name, int64_t size) const {
    std::vector<int64_t> all;
    for (const Json& count : json.at(name)) all.push_back(integer(count, name, 0, kMostItems));
    check(std::ssize(all) == size, name);
    return all;
  }

  std::optional<uint64_t> content_hash(const Json& json) const {
    if (!json.contains("content_hash")) return std::nullopt;
    const std::string digits = json.at("content_hash");
    const char* const end = std::to_address(digits.end());
    uint64_t hash = 0;
    check(std::from_chars(digits.data(), end, hash, 16).ptr == end, "content_hash");
    return hash;
  }

  ColumnInfo column(const Json& json) const {
    const auto* role = std::ranges::find(kRoles, json.at("role").get<std::string>());
    check(role != kRoles.end(), "role");
    const auto dtype = find_dtype(json.at("dtype").get<std::string>());
    check(dtype.has_value(), "dtype");
    ColumnInfo column{json.at("name"), static_cast<ColumnRole>(role - kRoles.begin()),
                      dtype.value_or(DType::kFloat32), field(json, "width", 1, INT32_MAX)};
    if (column.role == ColumnRole::kClassLabel) {
      check(column.dtype == DType::kInt32, "dtype");
      column.least_class = integer(json.at("classes").at(0), "classes", INT32_MIN, INT32_MAX);
      column.greatest_class = integer(json.at("classes").at(1), "classes", INT32_MIN, INT32_MAX);
      if (json.contains("class_names")) json.at("class_names").get_to(column.class_names);
    } else if (column.role != ColumnRole::kFeature) {
      const bool holds_ids = column.role != ColumnRole::kRegressionLabel;
      check(column.dtype == (holds_ids ? DType::kInt64 : DType::kFloat32), "dtype");
    }
    if (column.holds_lists()) {
      const Json& lists = json.at("lists");
      column.lists = {field(lists, "items", 0, kMostItems),
                      field(lists, "longest", 0, ListPlace::kLongest),
                      field(lists, "bound", 1, 1 << 24)};
      check(column.width == 1 && json.at("transform").is_object(), "transform");
    }
    if (json.contains("transform")) column.transform = json.at("transform").dump();
    if (json.contains("made_from")) json.at("made_from").get_to(column.made_from);
    if (json.contains("joins")) json.at("joins").get_to(column.joins);
    if (json.contains("not_finite")) column.not_finite = field(json, "not_finite", 0, INT64_MAX);
    column.content_hash = content_hash(json);
    return column;
  }

  ItemType item_type(const Json& json) const {
    ItemType type{json.at("name"), json.at("input_name"),
                  counts(json, "part_offsets", manifest_.num_parts + 1)};
    check(type.part_offsets[0] == 0 && std::ranges::is_sorted(type.part_offsets), "part_offsets");
    for (const Json& entry : json.at("columns")) type.columns.push_back(column(entry));
    for (const Json& entry : json.at("splits")) {
      type.splits.push_back(
          {entry.at("name"), field(entry, "count", 0, type.count()), content_hash(entry)});
    }
    return type;
  }

  Relation relation(const Json& json, int64_t relations) const {
    const int last_type = manifest_.schema.num_node_types() - 1;
    Relation relation{item_type(json), static_cast<int>(field(json, "source_type", 0, last_type)),
                      static_cast<int>(field(json, "dest_type", 0, last_type))};
    check(std::ranges::none_of(relation.columns, &ColumnInfo::holds_lists), "role");
    relation.input_count = field(json, "input_count", 0, relation.count());
    relation.content_hash = content_hash(json);
    if (json.contains("dgl_id")) relation.dgl_id = field(json, "dgl_id", 0, INT32_MAX);
    if (json.contains("reverse")) relation.reverse = field(json, "reverse", 0, relations - 1);
    for (const std::string& name : {relation.name, relation.input_name}) {
      const std::vector<std::string> parts = split(name, ",");
      check(parts.size() == 3 && std::ranges::all_of(parts, is_type_name), "name");
    }
    return relation;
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
  return parse_manifest(read_text_file(file, "part_config"), file);
}

Manifest parse_manifest(std::string_view text, const std::filesystem::path& file) {
  const Json json = parse_json(text, "part_config " + file.string());
  if (json.contains("node_map")) {
    reject("{} describes DGL partitions. Convert them with 'squall import'.", file.string());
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
               {"version", manifest.version},
               {"graph_name", manifest.name},
               {"identity", manifest.identity},
               {"part_method", manifest.part_method},
               {"num_parts", manifest.num_parts},
               {"cut_edges", manifest.cut_edges},
               {"train_items", manifest.train_items},
               {"keeps_repeats", manifest.keeps_repeats},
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
    if (relation.dgl_id) entry["dgl_id"] = *relation.dgl_id;
    if (relation.reverse) entry["reverse"] = *relation.reverse;
    put_content_hash(relation.content_hash, entry);
    json["relations"].push_back(entry);
  }
  // The fitted description repeats the mappings, and both must stay small enough to be read.
  constexpr size_t kLargestBytes = 48 << 20;
  if (json.dump(2, ' ', false, Json::error_handler_t::replace).size() > kLargestBytes) {
    reject(
        "the names of the graph's categories and classes take over {}. Make a node type of a "
        "column with very many values, or give it a 'mapping' of those that matter.",
        format_bytes(kLargestBytes));
  }
  write_json_file(manifest.path, json);
}

}  // namespace squall
