#include "engine/output/row_files.h"

#include "formats/arrays/array_file.h"
#include "engine/fetch/id_index.h"
#include "learn/checkpoint/checkpoint_info.h"

namespace squall {
namespace {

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

/// Copies the file's rows of the `owned` nodes, and returns how many there were.
int64_t copy_rows(const ArrayFile& file, const std::string& name, const IdIndex<OriginalId>& owned,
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

void save_rows(ArrayWriter& file, const std::string& name, const Graph& graph, int type,
               const LearnableRows& rows) {
  file.add("original/" + name, DType::kInt64, 1, owned_originals(graph, type));
  file.add("steps/" + name, DType::kInt32, 1, rows.steps[type]);
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    const Matrix table = tables_of(rows, type)[kind];
    file.add(kKinds[kind] + name, DType::kFloat32, table.width, table.values());
  }
}

void load_rows(const StoredRows& stored, const Graph& graph, int type, LearnableRows& rows,
               bool with_optimiser) {
  const std::array<Matrix, 3> tables = tables_of(rows, type);
  IdIndex<OriginalId> owned;
  owned.add(owned_originals(graph, type));
  int64_t found = 0;
  for (int i = 0; i < stored.files; ++i) {
    found +=
        copy_rows(ArrayFile(rows_file(stored.folder, i)), stored.name, owned,
                  std::span(tables).first(with_optimiser ? tables.size() : 1), rows.steps[type]);
  }
  if (found != graph.owned_count(type)) {
    reject("the checkpoint {} is damaged: it does not hold one row for each '{}' node",
           stored.folder.string(), graph.schema().node_types[type].name);
  }
}

}  // namespace squall
