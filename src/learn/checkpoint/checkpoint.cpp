#include "learn/checkpoint/checkpoint.h"

#include <array>

#include "formats/arrays/array_file.h"
#include "formats/arrays/array_writer.h"
#include "engine/output/row_files.h"
#include "engine/output/shared_files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

std::array<Buffer<float>*, 3> buffers_of(Model& model) {
  return {&model.values, &model.first, &model.second};
}

void save_dense(const fs::path& folder, Model& model) {
  ArrayWriter file(dense_file(folder));
  file.add("steps", DType::kInt64, 1, std::array{model.steps});
  for (const ParameterSpec& parameter : model.parameters()) {
    for (size_t kind = 0; kind < kKinds.size(); ++kind) {
      file.add(kKinds[kind] + parameter.name, DType::kFloat32, 1,
               model.slice(*buffers_of(model)[kind], parameter.name));
    }
  }
  file.finish();
}

void save_all_rows(const fs::path& folder, const Graph& graph, const LearnableRows& rows) {
  ArrayWriter file(rows_file(folder, graph.layout().rank));
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (rows.values.widths()[type] > 0)
      save_rows(file, graph.schema().node_types[type].name, graph, type, rows);
  }
  file.finish();
}

void load_dense(const fs::path& folder, Model& model, const ModelParts& parts, size_t kinds) {
  const ArrayFile file(dense_file(folder));
  for (const std::string& name : file.names()) file.verify(name);
  if (kinds > 1) model.steps = file.get("steps", DType::kInt64, 1).as<int64_t>()[0];
  for (const ParameterSpec& parameter : model.parameters()) {
    for (size_t kind = 0; kind < kinds && has_part(parts, part_of(parameter.name)); ++kind) {
      const Array stored =
          file.get(kKinds[kind] + parameter.name, DType::kFloat32, parameter.size());
      std::ranges::copy(stored.as<float>(),
                        model.slice(*buffers_of(model)[kind], parameter.name).begin());
    }
  }
}

}  // namespace

void save_checkpoint(const fs::path& folder, const Graph& graph, Group& group, Learned learned,
                     const RunState& state) {
  StagedFolder staged(group, folder);
  save_all_rows(staged.path(), graph, learned.rows);
  if (group.rank() == 0) {
    save_dense(staged.path(), learned.model);
    write_checkpoint_info(staged.path(), graph.schema(), learned.model.spec(), state, group.size());
  }
  staged.collect(std::array{rows_file(staged.path(), group.rank())});
  if (group.rank() == 0) publish_folder(staged.path(), folder);
}

void load_checkpoint(const fs::path& folder, const Graph& graph, Learned learned,
                     const ModelParts& parts, bool with_optimiser) {
  const int row_files = check_checkpoint(folder, graph.schema(), learned.model.spec(), parts);
  const size_t kinds = with_optimiser ? kKinds.size() : 1;
  load_dense(folder, learned.model, parts, kinds);
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (learned.rows.values.widths()[type] == 0 || !has_part(parts, ModelPart::kRows)) continue;
    load_rows({folder, row_files, graph.schema().node_types[type].name}, graph, type, learned.rows,
              with_optimiser);
  }
}

}  // namespace squall
