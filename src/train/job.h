#pragma once

#include "models/model.h"
#include "store/learnable_rows.h"
#include "train/metrics_file.h"
#include "train/plan.h"

namespace squall {

/// What one rank holds for the length of a job. The prefetch thread reads only `plan`, `graph`,
/// `key` and `hidden`, which do not change.
struct Job {
  /// Collective. The model is the checkpoint's if the plan has one, and new otherwise.
  Job(const Plan& plan, const Layout& layout, const World& world);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// The training thread's.
  Group& group() const { return world.training(); }
  bool leads() const { return graph.layout().rank == 0; }

  const Plan& plan;
  const JobConfig& config;
  const World& world;
  const Graph graph;
  const Key key;
  const HiddenEdges hidden;
  Model model;
  LearnableRows rows;
  MetricsFile metrics;
};

}  // namespace squall
