#pragma once

#include "learn/models/model.h"
#include "engine/batches/input_store.h"
#include "learn/checkpoint/checkpoint_info.h"
#include "learn/plan/plan.h"

namespace squall {

/// What the launcher decides for a rank.
struct RankSetup {
  Layout layout;
  Meeting meeting;
  int threads = 1;
  std::optional<int> gpu;
  /// How many times the job has been restarted.
  int attempt = 0;
  bool on_terminal = false;
};

/// What one rank holds for the length of a job. The prefetch thread reads only `plan`, `graph`,
/// `key`, `hidden`, `cache`, `global_batch_size` and the features of `inputs`, which do not change.
struct Job {
  /// Collective. The model is resumed, restored or new, in that order of preference.
  Job(const Plan& plan, const RankSetup& setup, const World& world);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// The training thread's.
  Group& group() const { return world.training(); }
  bool leads() const { return graph.layout().rank == 0; }

  /// Collective. Only rank 0's `folder` counts. Gives the state that was saved with the model.
  std::optional<RunState> load(const std::filesystem::path& folder,
                               const ModelParts& parts = kWholeModel);

  /// Moves the model and the inputs to the device, if there is one. Until then the CPU computes.
  void move_to_device();
  /// What is trained on a device reaches `model` and `rows` only by a download, and changes to
  /// those reach it only by an upload.
  void download();
  void upload();

  const RankSetup setup;
  const Plan& plan;
  const JobConfig& config;
  const World& world;
  /// Null for the CPU.
  const std::unique_ptr<Device> device;
  const Graph graph;
  const Key key;
  const HiddenEdges hidden;
  Model model;
  LearnableRows rows;
  /// Filled before the first step.
  FeatureCache cache;
  std::unique_ptr<InputStore> inputs =
      std::make_unique<InputStore>(graph, plan.model.features, cache, rows);
  MetricsFile metrics;
  int64_t global_batch_size;
  /// Where training starts.
  RunState start;
  ClassNames class_names;

 private:
  bool resume();
  void restore();
};

}  // namespace squall
