#pragma once

#include "construct/spec.h"
#include "construct/whole_graph.h"

namespace squall {

struct ReadOptions {
  int64_t seed = 0;
  bool skip_nonexist_edges = false;
  bool no_feature_validate = false;
};

WholeGraph read_graph(const GraphSpec& spec, const ReadOptions& options);

}  // namespace squall
