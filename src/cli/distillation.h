// `distill` teaches a language model to give stored vectors for texts. It is a regression with the
// `lm` encoder, on a graph without edges, and so runs wherever `train` does.
#pragma once

#include "config/job_config.h"
#include "formats/files/files.h"

namespace squall {

/// Replaces the settings about distillation with those of that job.
void describe_distillation(Options& options, JobConfig& config, std::vector<Setting>& settings);

/// Stores the texts as the job's graph, with a partition for each of the `hosts`. No other job
/// replaces them while the result lives.
Descriptor store_distillation_set(const JobConfig& config, int hosts);

/// Writes the best checkpoint in GraphStorm's layout.
void write_student(const JobConfig& config);

}  // namespace squall
