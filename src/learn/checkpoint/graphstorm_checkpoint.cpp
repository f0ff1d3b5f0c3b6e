#include "learn/checkpoint/graphstorm_checkpoint.h"

#include <fmt/ranges.h>

#include <map>

#include "base/text.h"
#include "engine/fetch/id_index.h"
#include "formats/files/earlier_files.h"
#include "formats/tensors/torch_file.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

using Arrays = std::map<std::string, SavedArray>;

ModelPart foreign_part(std::string_view name) {
  if (name.starts_with("node_embed/_lm_models.")) return ModelPart::kText;
  if (name.starts_with("node_embed/")) return ModelPart::kNodeInput;
  if (name.starts_with("edge_embed/")) return ModelPart::kEdgeInput;
  return name.starts_with("decoder/") ? ModelPart::kDecoder : ModelPart::kGnn;
}

/// GLEM saves each of its two models in a folder. The first has the inputs, which both share.
bool has_two_models(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / "LM" / kGraphStormModelFile, unreadable);
}

fs::path inputs_folder(const fs::path& folder) {
  return has_two_models(folder) ? folder / "LM" : folder;
}

/// Releases before 0.5.1 call the inputs of nodes "embed".
Arrays read_model(const fs::path& folder) {
  Arrays arrays;
  const bool is_glem = has_two_models(folder);
  for (SavedArray& array : read_torch_file(inputs_folder(folder) / kGraphStormModelFile)) {
    std::string name = array.name.starts_with("embed/") ? "node_" + array.name : array.name;
    if (is_glem && name.starts_with("decoder/")) name.insert(name.find('/') + 1, "lm.");
    arrays.emplace(name, std::move(array));
  }
  if (!is_glem) return arrays;
  for (const SavedArray& array : read_torch_file(folder / "GNN" / kGraphStormModelFile))
    arrays.emplace(array.name, array);
  return arrays;
}

/// GraphStorm saves these, and they play no part in its results.
bool is_unused(std::string_view name, const ModelSpec& spec) {
  return name.ends_with(".num_batches_tracked") || name.ends_with("/_dummy") ||
         name.ends_with(".embeddings.position_ids") ||
         (spec.encoder == EncoderKind::kSage && name.find(".fc_edge.") != std::string::npos);
}

void check_dense(const fs::path& folder, Arrays arrays, const Schema& schema, const ModelSpec& spec,
                 const ModelParts& parts) {
  const auto refuse = [&](const std::string& name, const std::string& there,
                          const std::string& here) {
    reject(
        "GraphStorm's checkpoint {} holds another model: {} is {} there, and {} with this config. "
        "Use the model options that it was "
        "trained with, or leave that part out of restore_model_layers.",
        folder.string(), quote(name), there, here);
  };
  for (const ParameterSpec& parameter : parameter_specs(schema, spec)) {
    if (!has_part(parts, part_of(parameter.name))) continue;
    std::vector<int64_t> shape = parameter.shape;
    if (parameter.foreign_is_transposed) std::ranges::reverse(shape);
    const auto found = arrays.extract(parameter.foreign_name);
    if (found && found.mapped().shape == shape) continue;
    refuse(parameter.foreign_name, found ? fmt::to_string(found.mapped().shape) : "absent",
           fmt::to_string(shape));
  }
  for (const auto& [name, array] : arrays) {
    if (has_part(parts, foreign_part(name)) && !is_unused(name, spec))
      refuse(name, fmt::to_string(array.shape), "absent");
  }
}

/// For each of the `relations`, its place among them in DGL's order.
std::vector<int64_t> dgl_places(const Schema& schema, const std::vector<int>& relations) {
  std::vector<std::pair<int, std::vector<std::string>>> keys;
  for (const int r : relations)
    keys.emplace_back(schema.relations[r].dgl_id.value_or(0), split(schema.relations[r].name, ","));
  std::vector<int64_t> places;
  for (const auto& key : keys)
    places.push_back(std::ranges::count_if(keys, [&](const auto& other) { return other < key; }));
  return places;
}

void load_parameter(const SavedArray& array, const ParameterSpec& parameter, const Schema& schema,
                    std::span<float> values) {
  if (!parameter.foreign_is_transposed && parameter.relations.empty())
    return read_floats(array, values);
  std::vector<float> saved(values.size());
  read_floats(array, saved);
  const int64_t rows = parameter.shape[0], width = parameter.size() / rows;
  const std::vector<int64_t> places = dgl_places(schema, parameter.relations);
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t row = places.empty() ? i : places[i];
    for (int64_t j = 0; j < width; ++j)
      values[i * width + j] =
          saved[parameter.foreign_is_transposed ? j * rows + row : row * width + j];
  }
}

int dgl_id_column(const fs::path& folder, const NodeType& type) {
  const auto found = std::ranges::find(type.columns, ColumnRole::kDglId, &ColumnInfo::role);
  if (found != type.columns.end()) return static_cast<int>(found - type.columns.begin());
  reject(
      "GraphStorm's checkpoint {} has learnable rows for {} in the order of DGL's partitions. Use "
      "'squall import' on the partitions that "
      "it was trained on, or leave sparse_embed out of restore_model_layers.",
      folder.string(), quote(type.name));
}

std::vector<SavedArray> row_pieces(const fs::path& folder, const NodeType& type, int64_t width) {
  for (const std::string& name : names_in(inputs_folder(folder) / type.name)) {
    if (!name.starts_with("wg_sparse_emb_part_")) continue;
    reject(
        "{} holds learnable rows in WholeGraph's format (use_wholegraph_embed), which is not read. "
        "Leave sparse_embed out of restore_model_layers, or train without WholeGraph.",
        (inputs_folder(folder) / type.name).string());
  }
  std::vector<SavedArray> pieces;
  int64_t rows = 0;
  for (int index = 0; rows < type.count(); ++index) {
    const fs::path file =
        inputs_folder(folder) / type.name / fmt::format("sparse_emb_{:05}.pt", index);
    require_file(file,
                 fmt::format("the graph has {} {} nodes, and after {} learnable rows the file",
                             type.count(), quote(type.name), rows));
    const std::vector<SavedArray> arrays = read_torch_file(file);
    if (arrays.size() != 1 || arrays[0].width() != width ||
        arrays[0].rows() > type.count() - rows) {
      reject("{} does not hold rows of {} numbers for this graph's {} nodes", file.string(), width,
             quote(type.name));
    }
    rows += pieces.emplace_back(arrays[0]).rows();
  }
  return pieces;
}

void load_rows(const fs::path& folder, const Graph& graph, int type, const OwnedRows& table) {
  const NodeType& info = graph.schema().node_types[type];
  const int column = dgl_id_column(folder, info);
  const int64_t width = table.widths()[type];
  Buffer<int64_t> ids(table.count(type));
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    const auto [partition, row] = graph.locate(type, graph.owned_node(type, i));
    ids[i] = graph.partitions()[partition].nodes[type].columns[column].at<int64_t>(row);
  }
  IdIndex<int64_t> owned;
  owned.add(ids);
  const Matrix run = Matrix::allocate(1 + (1 << 20) / width, width);
  Buffer<int64_t> places;
  int64_t id = 0;
  for (const SavedArray& piece : row_pieces(folder, info, width)) {
    NumberReader reader(piece);
    for (const int64_t end = id + piece.rows(); id < end; ++id) {
      std::generate_n(run.row(std::ssize(places)), width,
                      [&] { return static_cast<float>(reader.next()); });
      if (const auto place = owned.find(id)) places.push_back(*place);
      if (std::ssize(places) == run.rows)
        table.write(type, std::exchange(places, {}), RowView::of(run));
    }
  }
  table.write(type, places, RowView::of(run));
}

}  // namespace

bool is_graphstorm_checkpoint(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(inputs_folder(folder) / kGraphStormModelFile, unreadable) &&
         !fs::exists(folder / kCheckpointInfoFile, unreadable);
}

std::vector<ModelPart> graphstorm_parts(const fs::path& folder) {
  std::vector<ModelPart> parts;
  for (const auto& [name, array] : read_model(folder)) {
    if (!is_unused(name, {})) parts.push_back(foreign_part(name));
  }
  return parts;
}

void check_graphstorm_checkpoint(const fs::path& folder, const Schema& schema,
                                 const ModelSpec& spec, const ModelParts& parts) {
  check_dense(folder, read_model(folder), schema, spec, parts);
  for (int type = 0; has_part(parts, ModelPart::kRows) && type < schema.num_node_types(); ++type) {
    if (spec.row_widths[type] == 0) continue;
    dgl_id_column(folder, schema.node_types[type]);
    row_pieces(folder, schema.node_types[type], spec.row_widths[type]);
  }
}

void load_graphstorm_checkpoint(const fs::path& folder, const Graph& graph, const Learned& learned,
                                const ModelParts& parts) {
  Model& model = learned.model;
  const Arrays arrays = read_model(folder);
  check_dense(folder, arrays, graph.schema(), model.spec(), parts);
  for (const ParameterSpec& parameter : model.parameters()) {
    if (!has_part(parts, part_of(parameter.name))) continue;
    load_parameter(arrays.at(parameter.foreign_name), parameter, graph.schema(),
                   model.slice(model.values, parameter.name));
  }
  for (int type = 0; has_part(parts, ModelPart::kRows) && type < graph.schema().num_node_types();
       ++type) {
    if (model.spec().row_widths[type] > 0) load_rows(folder, graph, type, learned.rows);
  }
}

}  // namespace squall
