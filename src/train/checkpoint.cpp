#include "train/checkpoint.h"

#include <array>

#include "base/array_file.h"
#include "base/array_writer.h"
#include "store/id_index.h"
#include "train/shared_files.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

/// The values, then Adam's two moments.
constexpr std::array<const char*, 3> kKinds = {"values/", "first/", "second/"};

std::array<Buffer<float>*, 3> buffers_of(Model& model) {
  return {&model.values, &model.first, &model.second};
}

std::array<Matrix, 3> tables_of(const LearnableRows& rows, int type) {
  return {rows.values.of(type), rows.first.of(type), rows.second.of(type)};
}

Buffer<OriginalId> owned_originals(const Graph& graph, int type) {
  Buffer<OriginalId> originals(graph.owned_count(type));
  for (int64_t i = 0; i < std::ssize(originals); ++i) {
    originals[i] = graph.original_id(type, graph.owned_node(type, i));
  }
  return originals;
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

void save_rows(const fs::path& folder, const Graph& graph, const LearnableRows& rows) {
  ArrayWriter file(rows_file(folder, graph.layout().rank));
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    const int64_t width = rows.values.widths()[type];
    if (width == 0) continue;
    const std::string& name = graph.schema().node_types[type].name;
    file.add("original/" + name, DType::kInt64, 1, owned_originals(graph, type));
    file.add("steps/" + name, DType::kInt32, 1, rows.steps[type]);
    for (size_t kind = 0; kind < kKinds.size(); ++kind) {
      file.add(kKinds[kind] + name, DType::kFloat32, width, tables_of(rows, type)[kind].values());
    }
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

/// Copies the file's rows of the `owned` nodes, and returns how many there were.
int64_t load_rows(const ArrayFile& file, const std::string& name, const IdIndex<OriginalId>& owned,
                  std::span<const Matrix> tables, std::span<int32_t> steps) {
  const auto originals = file.get("original/" + name, DType::kInt64, -1).as<OriginalId>();
  const int64_t count = std::ssize(originals), width = tables.front().width;
  const auto stored_steps = file.get("steps/" + name, DType::kInt32, count).as<int32_t>();
  std::vector<std::span<const float>> stored;
  for (size_t kind = 0; kind < tables.size(); ++kind) {
    stored.push_back(file.get(kKinds.at(kind) + name, DType::kFloat32, count, width).as<float>());
  }
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto row = owned.find(originals[i]);
    if (!row) continue;
    ++found;
    if (tables.size() > 1) steps[*row] = stored_steps[i];
    for (size_t kind = 0; kind < tables.size(); ++kind) {
      std::copy_n(&stored[kind][i * width], width, tables[kind].row(*row));
    }
  }
  return found;
}

}  // namespace

void save_checkpoint(const fs::path& folder, const Graph& graph, Group& group, Learned learned,
                     const RunState& state) {
  StagedFolder staged(group, folder);
  save_rows(staged.path(), graph, learned.rows);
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
    const std::string& name = graph.schema().node_types[type].name;
    const std::array<Matrix, 3> tables = tables_of(learned.rows, type);
    IdIndex<OriginalId> owned;
    owned.add(owned_originals(graph, type));
    int64_t found = 0;
    for (int i = 0; i < row_files; ++i) {
      found += load_rows(ArrayFile(rows_file(folder, i)), name, owned,
                         std::span(tables).first(kinds), learned.rows.steps[type]);
    }
    if (found != graph.owned_count(type)) {
      reject("the checkpoint {} is damaged: it does not hold one row for each '{}' node",
             folder.string(), name);
    }
  }
}

}  // namespace squall
