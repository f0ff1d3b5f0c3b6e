#pragma once

#include "engine/batches/pipeline.h"
#include "learn/checkpoint/checkpoint.h"
#include "learn/inputs/input_encoders.h"
#include "learn/memory/memory_plan.h"
#include "learn/models/encoder.h"
#include "learn/plan/trained_depth.h"

namespace squall {

class DeviceData;
struct SampleForm;

/// A model on a graph, as one rank holds it: its weights, its learnable rows and the pipeline that
/// feeds it. That is all that embedding, predicting and scoring need. It has no optimiser state,
/// which training keeps beside it in a TrainingRun.
///
/// Another thread may read `plan`, `graph`, `key` and `hidden`, and make batches with `pipeline`.
struct LoadedModel {
  /// Collective. Opens the graph, and gives the dense parameters their initial values. Follow it
  /// with `take_weights` or `load`.
  LoadedModel(const Plan& plan, Group& group, const Layout& layout, const DeviceRequest& request);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();

  bool leads() const { return graph.layout().rank == 0; }

  /// Collective. Takes the parts that the plan restores, and starts the others afresh. If the whole
  /// model is restored, an `optimiser` gets its state too.
  void take_weights(Optimiser* optimiser = nullptr);

  /// Collective. Only rank 0's `folder` counts. A checkpoint of GraphStorm's has no info to give.
  std::optional<CheckpointInfo> load(const std::filesystem::path& folder,
                                     const Restoring& restoring, Optimiser* optimiser = nullptr);

  /// Collective. Moves the weights and the inputs to the device, if there is one. Until then the
  /// CPU computes.
  void move_to_device();
  /// What is trained on a device reaches `dense` and `rows` only by a download, and changes to
  /// those reach the device only by an upload.
  void download();
  void upload();

  /// Collective. What the encoder reads for a batch that has been fetched, outside training. Its
  /// learnable rows are taken from `states` instead, if those are given.
  EncoderInputs inputs_of(Batch& batch, const OwnedRows* states = nullptr);

  /// Collective. The encoder's `degrees` for such a batch.
  std::vector<RowView> degrees_of(const Batch& batch) const;
  /// Does what `cache_lm_embed` asks for, before the first step. Not collective.
  void use_cached_texts(bool with_tuned);

  /// Whether other ranks may send sums in place of a stage's inputs. The GPUs of one host do not,
  /// so that their results are the same whoever draws the samples.
  bool sends_sums(int stage) const {
    return plan.model.only_averages(stage) && (!fused || graph.layout().hosts > 1);
  }
  /// Where the layers of inference go.
  RowHome home_of_layers() const;
  /// How a fused program takes the batches of a recipe.
  SampleForm sample_form(const BatchRecipe& recipe, std::vector<bool> seed_types) const;

  const Plan& plan;
  const JobConfig& config;
  /// The group of the thread that computes with the model.
  Group& group;
  /// Null for the CPU.
  const std::unique_ptr<Device> device;
  const MemoryPlan memory;
  /// Reads all that stays on disk.
  const std::shared_ptr<Disk> disk = std::make_shared<Disk>();
  const Graph graph;
  const Key key;
  const HiddenEdges hidden;
  Model dense;
  const OwnedRows rows;
  /// Only for LightGCN: how many edges that carry messages enter each owned node, by relation.
  const std::optional<OwnedRows> degrees;
  Pipeline pipeline;
  InputEncoders encoders;
  /// Only rank 0 has these, for its checkpoints: the files of each language model.
  std::vector<ModelFiles> model_files;
  /// It is set once the model has moved to a device that runs it as fused programs.
  std::unique_ptr<DeviceData> fused;
  ClassNames class_names;
  /// What the restored weights were trained on, as `sample_trained_items` gave it, or null.
  Json trained_before;
  /// How many stages embed each node type in the results.
  Depths depths;

 private:
  void take_class_names(ClassNames learned);
};

}  // namespace squall
