#include "construct/read/distillation_set.h"

#include "base/text.h"
#include "construct/description/table_files.h"
#include "construct/texts/text_features.h"

namespace squall {

Manifest build_distillation_graph(const DistillationSet& set, const BuildOptions& options) {
  check_build(options);
  const std::string where = "textual_data_path " + set.folder.string();
  GraphSpec spec{.sources = std::make_shared<TableSources>(set.folder / "train",
                                                           options.resources.scratch_path)};
  const auto files_in = [&](const char* split) {
    const Json json = {{"format", {{"name", "parquet"}}}, {"files", set.folder / split}};
    return read_table_files({json, where}, *spec.sources);
  };
  const std::vector<TableFile> training = files_in("train");
  TableSpec& table =
      spec.nodes.emplace_back(TableSpec{.where = where, .type = {"_N"}, .files = training});
  std::ranges::copy(files_in("val"), std::back_inserter(table.files));
  table.features = {{.name = DistillationSet::kTexts,
                     .columns = {DistillationSet::kTexts},
                     .transform = Transform::kTokens,
                     .text = set.text}};
  table.labels = {{.column = DistillationSet::kVectors, .role = ColumnRole::kRegressionLabel}};
  const TextFeatures texts(spec, DeviceChoice::kCpu, /*journal_file=*/"");
  Workspace workspace = open_workspace(options.resources, options.output_dir);
  workspace.begin_step("Reading", reading_work(table));
  int64_t train_count = 0;
  scan(workspace, training,
       std::array{
           Stage{{DistillationSet::kTexts}, [&](auto cells) { train_count += cells[0].size(); }}},
       /*weight=*/0);
  ItemTable items{"_N", "_N"};
  read_columns(workspace, table, {}, {.texts = &texts}, nullptr, items);
  const int64_t count = items.columns.front().rows();
  items.splits = make_splits(workspace, usual_split_names(), count,
                             [&](int64_t row) { return int{row >= train_count}; });
  WholeGraph graph;
  graph.nodes.emplace_back(std::move(items), IdList::counting(workspace, count));
  graph.edges.push_back({{"_N,_E,_N", "_N,_E,_N"}, 0, 0, std::make_shared<Spool>(workspace)});
  return build_graph(workspace, std::move(graph), options, Json::object());
}

}  // namespace squall
