#include "construct/description/spec.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "construct/description/gsprocessing.h"
#include "construct/description/label_sources.h"
#include "construct/description/live_files.h"
#include "construct/description/table_files.h"
#include "construct/description/take_fitted.h"
#include "formats/tables/reader.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

CustomSplit read_custom_split(const JsonFields& json, size_t id_count, TableSources& sources) {
  json.allow_only({"train", "valid", "test", "column"});
  CustomSplit split{.columns = json.texts("column")};
  const std::array<std::string, 3> keys = {"train", "valid", "test"};
  for (size_t i = 0; i < keys.size(); ++i) {
    split.files[i] = read_split_files(json, keys[i], sources);
    for (TableFile& file : split.files[i]) {
      if (file.format == TableFormat::kJson) {
        file.format = TableFormat::kLines;
      } else if (split.columns.size() == id_count) {
        check_table(file, split.columns);
      } else {
        json.reject_key("column", fmt::format("name the {} of {}",
                                              id_count == 1 ? "id column" : "two id columns",
                                              file.path.string()));
      }
    }
  }
  if (std::ranges::all_of(split.files, [](const auto& files) { return files.empty(); })) {
    reject("{}: name the files of 'train', 'valid' or 'test'", json.where());
  }
  return split;
}

void read_splits(const JsonFields& json, bool on_edges, TableSources& sources, LabelSpec& label) {
  label.asks_for_split = json.has("split_pct") || json.has("custom_split_filenames");
  if (json.has("split_pct")) {
    const std::vector<double> shares = json.numbers("split_pct");
    if (shares.size() != 3 || !std::ranges::all_of(shares, [](double p) { return p >= 0; }) ||
        std::reduce(shares.begin(), shares.end()) > 1 + 1e-6) {
      json.reject_key("split_pct",
                      "give three shares that add up to at most 1, such as [0.8, 0.1, 0.1]");
    }
    std::ranges::copy(shares, label.shares.begin());
  }
  if (json.has("mask_field_names")) {
    const JsonFields::Names names = json.texts("mask_field_names");
    if (names.size() != 3 || std::set(names.begin(), names.end()).size() != 3) {
      json.reject_key("mask_field_names", "give three different names");
    }
    std::ranges::copy(names, label.split_names.begin());
  }
  if (!json.has("custom_split_filenames")) return;
  label.custom =
      read_custom_split(json.object("custom_split_filenames"), on_edges ? 2 : 1, sources);
  if (json.has("split_pct")) {
    log_info("note: {}: as in GraphStorm, custom_split_filenames replaces split_pct", json.where());
  }
}

LabelSpec read_label(const JsonFields& json, bool on_edges, TableSources& sources) {
  json.allow_only({"task_type", "label_col", "split_pct", "custom_split_filenames",
                   "mask_field_names", "label_stats_type", "separator", "classes",
                   "missing_values"});
  JsonFields::Names tasks = {"classification", "regression"};
  if (on_edges) tasks.emplace_back("link_prediction");
  const size_t task = json.choice("task_type", tasks);
  const bool has_classes = task == 0, is_link = task == 2;
  if (!has_classes) json.forbid({"classes"}, "in " + tasks[task]);
  if (is_link) json.forbid({"separator", "missing_values"}, "in " + tasks[task]);
  for (const char* key : {"label_col", "label_stats_type"}) {
    const bool is_used = key == std::string_view("label_col") ? !is_link : has_classes;
    if (is_used || !json.has(key)) continue;
    log_info("note: {}: as in GraphStorm, {} makes no use of {}", json.where(), tasks[task], key);
  }
  LabelSpec label{is_link ? "" : json.text("label_col"),
                  has_classes ? ColumnRole::kClassLabel : ColumnRole::kRegressionLabel};
  label.separator = json.optional_text("separator");
  label.missing_values = read_missing_values(json);
  label.classes = json.spellings("classes");
  if (std::set(label.classes.begin(), label.classes.end()).size() != label.classes.size() ||
      std::ssize(label.classes) > kMostClasses) {
    json.reject_key("classes", fmt::format("name each class once, and at most {}", kMostClasses));
  }
  if (json.has("label_stats_type")) {
    json.choice("label_stats_type", {"frequency_cnt"});
    label.wants_counts = has_classes;
  }
  read_splits(json, on_edges, sources, label);
  return label;
}

/// Several sets of splits may name one label column. It is stored once, so they must read it alike.
void check_shared_labels(const TableSpec& table) {
  for (const LabelSpec& label : table.labels) {
    for (const LabelSpec& other : table.labels) {
      if (label.column.empty() || label.column != other.column) continue;
      if (label.separator != other.separator || label.missing_values != other.missing_values ||
          label.classes != other.classes) {
        reject(
            "{}: two labels read {} with other classes, separator or missing_values. Make "
            "those the same.",
            table.where, quote(label.column));
      }
    }
  }
}

/// A label that does not say how to split gets a random split, unless its type's masks are meant as
/// its splits: one has the name of a split of the label, or marks training rows of no other label.
void defer_to_masks(std::vector<TableSpec>& tables) {
  std::map<std::string, std::set<std::string>> masks, claimed;
  for (const TableSpec& table : tables) {
    masks[table.name()].insert(table.masks.begin(), table.masks.end());
    for (const LabelSpec& label : table.labels) {
      claimed[table.name()].insert(label.split_names.begin(), label.split_names.end());
    }
  }
  for (TableSpec& table : tables) {
    for (LabelSpec& label : table.labels) {
      const auto is_its_split = [&](const std::string& mask) {
        return std::ranges::count(label.split_names, mask) > 0 ||
               (label.split_names == usual_split_names() && !claimed[table.name()].contains(mask) &&
                lower_case(mask).find("train") != std::string::npos);
      };
      if (!label.asks_for_split && std::ranges::any_of(masks[table.name()], is_its_split)) {
        label.shares = {};
      }
    }
  }
}

/// Only a feature and a label of one type may share a name.
void check_names(const std::vector<TableSpec>& tables) {
  std::map<std::string, std::set<std::string>> features, labels, splits;
  for (const TableSpec& table : tables) {
    const std::string type = table.name();
    const auto claim = [&](auto& taken, const std::string& name) {
      if (taken[type].insert(name).second) return;
      reject("{}: {} already has a {}", table.where, quote(type),
             &taken == &splits
                 ? fmt::format("split {}. Give each set of labels its own mask_field_names, and no "
                               "split_pct if 'masks' are its splits.",
                               quote(name))
                 : fmt::format("feature or label {}. Give the feature another feature_name.",
                               quote(name)));
    };
    for (const FeatureSpec& feature : table.features) {
      claim(features, feature.name);
      if (feature.transform == Transform::kHardNegatives) claim(labels, feature.name);
    }
    for (const std::string& mask : table.masks) claim(splits, mask);
    std::set<std::string> own = {""};
    for (const LabelSpec& label : table.labels) {
      if (own.insert(label.column).second) claim(labels, label.column);
      if (!label.custom && label.shares == SplitShares{}) continue;
      for (const std::string& name : label.split_names) claim(splits, name);
    }
  }
}

/// The KEY=VALUE folders that a table's rows were sorted into, in order.
std::vector<fs::path> partitions_of(const TableSpec& table) {
  std::vector<fs::path> folders;
  for (const TableFile& file : table.files) {
    if (!is_partition(file.table_folders)) continue;
    if (folders.empty() || folders.back() != file.table_folders) {
      folders.push_back(file.table_folders);
    }
  }
  if (folders.size() == 1) folders.clear();
  return folders;
}

/// Writing a table into such folders changes the order of its rows.
void check_partitions(const std::vector<TableSpec>& tables) {
  for (const TableSpec& table : tables) {
    if (!table.id_columns.empty()) continue;
    const auto first = std::ranges::find_if(tables, [&](const TableSpec& other) {
      return other.type == table.type && !other.id_columns.empty();
    });
    if (first == tables.end() || partitions_of(*first) == partitions_of(table)) continue;
    reject(
        "{}: it has no ids, and its rows need not line up with those of {}, since the two are not "
        "divided into the same KEY=VALUE folders. Name its id columns.",
        table.where, first->where);
  }
}

/// Tells the files which columns they may lack: those whose gaps are filled wherever they are used.
void note_optional_columns(TableSpec& table) {
  TableSpec strict{.id_columns = table.id_columns, .labels = table.labels, .masks = table.masks};
  for (const FeatureSpec& feature : table.features) {
    if (feature.impute == Impute::kNothing) strict.features.push_back(feature);
  }
  std::vector<std::string> optional;
  std::ranges::set_difference(table.columns(), strict.columns(), std::back_inserter(optional));
  for (TableFile& file : table.files) file.optional_columns = optional;
}

TableSpec read_table_spec(const JsonFields& json, bool edges, TableSources& sources) {
  TableSpec table{json.where()};
  if (edges) {
    json.allow_only({"relation", "source_id_col", "dest_id_col", "format", "files", "features",
                     "labels", "masks", "missing_values"});
    table.missing_values = read_missing_values(json);
    table.type = json.texts("relation");
    if (table.type.size() != 3) json.reject_key("relation", "give [source, name, destination]");
    if (json.has("source_id_col") || json.has("dest_id_col")) {
      table.id_columns = {json.text("source_id_col"), json.text("dest_id_col")};
    }
  } else {
    json.allow_only({"node_type", "node_id_col", "format", "files", "features", "labels", "masks"});
    table.type = {json.text("node_type")};
    if (json.has("node_id_col")) table.id_columns = {json.text("node_id_col")};
  }
  for (const std::string& name : table.type) {
    require_type_name(name, table.where);
  }
  table.files = read_table_files(json, sources);
  table.masks = json.texts("masks");
  for (const JsonFields& item : json.objects("features")) {
    table.features.push_back(read_feature_spec(item, edges));
  }
  for (const JsonFields& item : json.objects("labels")) {
    table.labels.push_back(read_label(item, edges, sources));
  }
  check_shared_labels(table);
  note_optional_columns(table);
  return table;
}

bool is_homogeneous(const GraphSpec& spec) {
  const std::vector<std::string>& relation = spec.edges.front().type;
  return relation[0] == relation[2] &&
         std::ranges::all_of(spec.edges,
                             [&](const auto& table) { return table.type == relation; }) &&
         std::ranges::all_of(spec.nodes,
                             [&](const auto& table) { return table.type[0] == relation[0]; });
}

void check_columns(const TableSpec& table) {
  const std::vector<std::string> columns = table.columns();
  for (const std::string& name : table.files.front().text_columns) {
    if (std::ranges::count(columns, name) > 0) continue;
    reject("{}: format: text_columns: the table uses no column {}. {}", table.where, quote(name),
           offer_names(name, columns));
  }
  if (columns.empty()) return;
  for (const TableFile& file : table.files) check_table(file, columns);
}

/// In gconstruct's schema, whichever it was written in.
Json read_description(const fs::path& file, const std::string& name, std::string_view role) {
  Json document = read_json_file(file, role);
  const JsonFields whole(document, name);
  const bool is_foreign = whole.has("version")
                              ? whole.at("version").dump().starts_with("\"gsprocessing")
                              : whole.has("graph");
  return is_foreign ? from_gsprocessing(whole) : document;
}

void note_trained_classes(const std::set<LabelName>& trained, std::vector<TableSpec>& tables) {
  for (TableSpec& table : tables) {
    for (LabelSpec& label : table.labels)
      label.has_trained_classes = trained.contains({table.name(), label.column});
  }
}

}  // namespace

std::string TableSpec::name() const { return join(type, ","); }

std::vector<std::string> TableSpec::columns() const {
  std::set<std::string> all(id_columns.begin(), id_columns.end());
  all.insert(masks.begin(), masks.end());
  for (const FeatureSpec& feature : features)
    all.insert(feature.columns.begin(), feature.columns.end());
  for (const LabelSpec& label : labels) {
    if (!label.column.empty()) all.insert(label.column);
  }
  return {all.begin(), all.end()};
}

void check_reverse_names(const GraphSpec& spec) {
  std::set<std::string> names;
  for (const TableSpec& table : spec.edges) names.insert(table.name());
  for (const std::string& name : names) {
    const std::string reverse = reverse_name(name, spec.reverse_style);
    if (!names.contains(reverse)) continue;
    reject("--add-reverse-edges would add {}, which the tables already hold", quote(reverse));
  }
}

GraphSpec read_graph_spec(const fs::path& file, const fs::path& scratch_path,
                          const std::optional<FittedDescription>& fitted) {
  GraphSpec spec{.sources = std::make_shared<TableSources>(file, scratch_path)};
  spec.document = read_description(spec.sources->description(), file.string(), "--conf-file");
  const JsonFields json(spec.document, file.string());
  json.allow_only({"version", "nodes", "edges", "is_homogeneous", "add_reverse_edges",
                   "reverse_names", "written_by", "dataset"});
  if (json.has("written_by") && spec.document.size() == 1) {
    reject(
        "{} names no tables: the command that writes them was killed while it put them in place, "
        "or is doing that now. Run it again.",
        file.string());
  }
  std::set<LabelName> trained;
  if (fitted) {
    const std::string name = fitted->file.string();
    const Json earlier = read_description(fitted->file, name, "the model's description");
    trained = take_fitted({earlier, name}, fitted->model, spec.document, file.string());
  }
  spec.add_reverse_edges = json.flag("add_reverse_edges");
  if (json.has("reverse_names")) {
    spec.reverse_style =
        static_cast<ReverseStyle>(json.choice("reverse_names", {"suffix", "prefix"}));
  }
  for (const JsonFields& item : json.objects("nodes")) {
    spec.nodes.push_back(read_table_spec(item, false, *spec.sources));
  }
  for (const JsonFields& item : json.objects("edges")) {
    spec.edges.push_back(read_table_spec(item, true, *spec.sources));
  }
  if (spec.edges.empty()) json.reject_key("edges", "a graph needs at least one table of edges");
  if (json.flag("is_homogeneous") && !is_homogeneous(spec)) {
    json.reject_key("is_homogeneous", "the graph has several node types or relations. Remove it.");
  }
  note_trained_classes(trained, spec.nodes);
  note_trained_classes(trained, spec.edges);
  defer_to_masks(spec.nodes);
  defer_to_masks(spec.edges);
  check_names(spec.nodes);
  check_names(spec.edges);
  check_partitions(spec.nodes);
  check_partitions(spec.edges);
  if (spec.add_reverse_edges) check_reverse_names(spec);
  std::ranges::for_each(spec.nodes, check_columns);
  std::ranges::for_each(spec.edges, check_columns);
  note_label_sources(spec);
  return spec;
}

}  // namespace squall
