#include "learn/checkpoint/checkpoint.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/output/file_hashes.h"
#include "engine/output/row_files.h"
#include "engine/output/shared_files.h"
#include "formats/arrays/array_file.h"
#include "formats/arrays/array_writer.h"
#include "formats/files/earlier_files.h"
#include "graph/fitted_description.h"
#include "learn/checkpoint/stored_language_models.h"

namespace squall {
namespace fs = std::filesystem;
namespace {

constexpr const char* kRests = "rests/";

fs::path dense_file(const fs::path& folder) { return folder / kDenseFile; }

/// In the order of kKinds.
std::vector<Buffer<float>*> buffers_of(const Learned& learned, bool with_moments) {
  if (learned.optimiser == nullptr || !with_moments) return {&learned.model.values};
  return {&learned.model.values, &learned.optimiser->dense.first, &learned.optimiser->dense.second};
}

TypeRows rows_of(const Graph& graph, int type, const Learned& learned) {
  return {graph, type, learned.rows,
          learned.optimiser == nullptr ? nullptr : &learned.optimiser->rows};
}

/// This and the next return the file's hash.
uint64_t save_dense(const fs::path& folder, const Learned& learned) {
  ArrayWriter file(dense_file(folder));
  file.add("steps", DType::kInt64, 1, std::array{learned.optimiser->dense.steps});
  for (size_t index = 0; const ParameterSpec& parameter : learned.model.parameters()) {
    for (size_t kind = 0;
         Buffer<float>* buffer : buffers_of(learned, parameter.learning != Learning::kFrozen)) {
      file.add(kKinds.at(kind++) + parameter.name, DType::kFloat32, 1,
               learned.model.slice(*buffer, parameter.name));
    }
    if (const int64_t rests = learned.optimiser->dense.rests[index++]; rests > 0)
      file.add(kRests + parameter.name, DType::kInt64, 1, std::array{rests});
  }
  for (size_t index = 0; const ModelFiles& files : learned.model_files)
    add_model_files(file, learned.model.spec().language_models[index++].label, files);
  return file.finish();
}

uint64_t save_all_rows(const fs::path& folder, const Graph& graph, const Learned& learned) {
  ArrayWriter file(rows_file(folder, graph.layout().rank));
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (learned.rows.widths()[type] == 0) continue;
    const std::string& name = graph.schema().node_types[type].name;
    save_rows(file, name, rows_of(graph, type, learned));
    save_raw_ids(file, name, rows_of(graph, type, learned));
  }
  return file.finish();
}

void load_dense(const fs::path& folder, const Learned& learned, const ModelParts& parts) {
  const ArrayFile file(dense_file(folder));
  for (const std::string& name : file.names()) file.verify(name);
  if (learned.optimiser != nullptr)
    learned.optimiser->dense.steps = file.get("steps", DType::kInt64, 1).as<int64_t>()[0];
  for (size_t index = 0; index < learned.model.parameters().size(); ++index) {
    const ParameterSpec& parameter = learned.model.parameters()[index];
    if (!has_part(parts, part_of(parameter.name))) continue;
    const bool was_frozen =
        parameter.learning >= Learning::kTuned && !file.contains(kKinds.at(1) + parameter.name);
    if (learned.optimiser != nullptr) {
      DenseOptimiser& optimiser = learned.optimiser->dense;
      optimiser.rests[index] = was_frozen ? optimiser.steps : 0;
      if (file.contains(kRests + parameter.name))
        optimiser.rests[index] =
            file.get(kRests + parameter.name, DType::kInt64, 1).as<int64_t>()[0];
    }
    for (size_t kind = 0; Buffer<float>* buffer : buffers_of(
                              learned, !was_frozen && parameter.learning != Learning::kFrozen)) {
      const Array stored =
          file.get(kKinds.at(kind++) + parameter.name, DType::kFloat32, parameter.size());
      std::ranges::copy(stored.as<float>(), learned.model.slice(*buffer, parameter.name).begin());
    }
  }
  file.require_unchanged();
}

/// Collective. Returns how many of the type's nodes the checkpoint lacks.
int64_t load_type(const fs::path& folder, const CheckpointInfo& info, Group& group,
                  const TypeRows& rows) {
  const NodeType& type = rows.graph.schema().node_types[rows.type];
  const bool same_order = !has_rows_in_another_order(info.record, type);
  const int64_t own_missing = load_rows(
      {folder, info.row_files, type.name, same_order ? RowKey::kOriginalId : RowKey::kRawId}, rows);
  if (same_order) return 0;
  return static_cast<int64_t>(group.sum("missing rows", {static_cast<double>(own_missing)})[0]);
}

/// Says how many nodes of each type are new, or rejects them if they are more than the job allows.
void account_for_new_nodes(const Schema& schema, std::span<const int64_t> counts,
                           const Restoring& restoring, const fs::path& folder) {
  Words all;
  bool are_too_many = false;
  for (int t = 0; t < schema.num_node_types(); ++t) {
    const NodeType& type = schema.node_types[t];
    if (counts[t] == 0) continue;
    all.push_back(fmt::format("{} of the {} {} nodes", counts[t], type.count(), quote(type.name)));
    are_too_many |= double(counts[t]) > restoring.most_new_share * double(type.count());
  }
  if (are_too_many) {
    reject(
        "the checkpoint {} has no learnable row for {}{}. To give each the mean row of its type, "
        "pass --new-nodes allow.",
        folder.string(), join(all, " and "),
        restoring.most_new_share > 0
            ? ", so this may be another graph, or its ids may be spelt otherwise"
            : ", and new_nodes is refuse");
  }
  for (const std::string& some : all)
    log_info("{} are new, and get the mean of the checkpoint's rows of their type", some);
}

}  // namespace

void save_checkpoint(const fs::path& folder, const Graph& graph, Group& group,
                     const Learned& learned, CheckpointInfo info) {
  graph.require_unchanged();
  StagedFolder staged(group, folder);
  info.files = gather_rows_hashes(group, save_all_rows(staged.path(), graph, learned));
  if (group.rank() == 0) {
    info.files[kDenseFile] = spell_hash(save_dense(staged.path(), learned));
    copy_fitted_description(graph.manifest(), staged.path());
    if (fs::exists(staged.path() / kFittedDescriptionFile))
      info.parts[kFittedDescriptionPart] = {{"required", false}, {"file", kFittedDescriptionFile}};
    if (!learned.model_files.empty()) info.parts[kLanguageModelsPart] = {{"required", true}};
    info.record = describe_model(graph.manifest(), learned.model.spec());
    info.row_files = group.size();
    write_checkpoint_info(staged.path(), info);
  }
  staged.collect(std::array{rows_file(staged.path(), group.rank())});
  if (group.rank() == 0) publish_beside_others(staged.path(), folder, is_checkpoint_file);
}

void update_checkpoint(const fs::path& folder, const RunState& state) {
  CheckpointInfo info = read_checkpoint_info(folder);
  info.run = state;
  write_checkpoint_info(folder, info);
}

CheckpointInfo check_checkpoint(const fs::path& folder, const Manifest& manifest,
                                const ModelSpec& spec, const Restoring& restoring) {
  CheckpointInfo info = read_checkpoint_info(folder);
  check_agreement(info.record, describe_model(manifest, spec, restoring.parts), restoring, folder);
  require_file(dense_file(folder), "the checkpoint file");
  for (int i = 0; i < info.row_files; ++i)
    require_file(rows_file(folder, i), "the checkpoint file");
  check_file_hashes(folder, info.files);
  return info;
}

CheckpointInfo load_checkpoint(const fs::path& folder, const Graph& graph, Group& group,
                               const Learned& learned, const Restoring& restoring) {
  CheckpointInfo info = check_checkpoint(folder, graph.manifest(), learned.model.spec(), restoring);
  load_dense(folder, learned, restoring.parts);
  std::vector<int64_t> new_nodes(graph.schema().num_node_types());
  for (int type = 0; type < graph.schema().num_node_types(); ++type) {
    if (learned.rows.widths()[type] > 0 && has_part(restoring.parts, ModelPart::kRows))
      new_nodes[type] = load_type(folder, info, group, rows_of(graph, type, learned));
  }
  account_for_new_nodes(graph.schema(), new_nodes, restoring, folder);
  return info;
}

}  // namespace squall
