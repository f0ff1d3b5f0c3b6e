#pragma once

#include <optional>
#include "engine/device/rows.h"
#include "engine/fetch/owned_rows.h"
#include "engine/sampling/sampler.h"
#include "engine/sampling/targets.h"

namespace squall {

/// One rank's share of a step, with all that can be prepared before the model is needed.
struct Batch {
  Targets targets;
  /// Carries embeddings from the ranks that compute them to the ranks whose targets need them.
  Route target_route;
  /// The nodes whose embeddings this rank computes.
  AskedNodes seeds;
  /// The key of the draws of neighbours.
  Key key{0};
  /// It stays empty if a device draws it.
  Sample sample;
  /// By node type: a bound on the seeds of all ranks together or, if there is a sample, on their
  /// inputs. Only `Pipeline::bound_all_ranks` sets it.
  std::vector<int64_t> all_ranks;
  /// By node type, a row for each of the sample's inputs. They may be on a device.
  std::vector<Rows> features;
  /// By node type, the original id of each input, if the recipe asks for those.
  std::vector<Buffer<OriginalId>> originals;
  /// Carries the inputs' learnable rows here, and their gradients back. The rows themselves change
  /// in every step, so they are not pulled until the batch is used.
  Route row_route;
  /// The same for the inputs that their owners encode. It is set only if there are any.
  std::optional<Route> encoded_route;
};

/// Who draws a batch's sample.
enum class Drawer : bool { kHost, kDevice };

/// How a batch is made from its targets.
struct BatchRecipe {
  /// By stage. The stages [first_stage, end_stage) are sampled.
  const Fanouts& fanouts;
  int first_stage, end_stage;
  /// The key of the draws of neighbours.
  Key key;
  /// Whether the first stage only averages its inputs, so that other ranks may send their sums.
  bool partial_sums = false;
  bool with_originals = false;
  /// If set, the inputs are these states of the stage before, not features and learnable rows.
  const OwnedRows* states = nullptr;
};

/// The size of a sample as it was drawn, before any partial sums.
struct SampleSize {
  int64_t first_layer_dests = 0, edges = 0, segments = 0, inputs = 0, learnable_inputs = 0;
  /// The inputs whose features are on other hosts, and those of them that are in the cache.
  int64_t remote_inputs = 0, cache_hits = 0;
};

}  // namespace squall
