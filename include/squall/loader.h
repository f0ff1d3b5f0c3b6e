#pragma once

#include "squall/graph.h"

namespace squall::api {

template <typename T>
using ByName = std::map<std::string, T>;

/// One layer's edges. Its destinations are the first of its sources, and its sources are the
/// destinations of the layer before.
struct Block {
  /// By node type.
  ByName<int64_t> num_sources, num_dests;
  /// By relation: a row of the edges' sources, then a row of their destinations, which rise.
  ByName<Ids> edges;
  ByName<Floats> edge_features;
};

/// Edges of one relation to score, as places among the seeds.
struct Links {
  /// A row of sources, then a row of destinations.
  Ids edges;
  /// For each edge, a row of false destinations.
  Ids negatives;
};

/// One rank's share of a step. It may be empty.
struct Batch {
  /// The nodes or edges that all ranks have together.
  int64_t global_size = 0;
  /// From the input side.
  std::vector<Block> blocks;
  /// By node type: what the first block reads. The seeds come first.
  ByName<Ids> inputs;
  ByName<int64_t> num_seeds;
  ByName<Floats> features;
  /// For each seed, if asked for.
  std::optional<Floats> labels;
  /// By relation.
  ByName<Links> links;
};

/// How the neighbourhood of a batch's seeds is drawn, and what comes with it.
struct Sampling {
  /// For each layer from the input side, by relation, with "" for all others. -1 takes every edge.
  std::vector<ByName<int64_t>> fanouts;
  /// By node type and by relation: the columns to join.
  ByName<std::vector<std::string>> features, edge_features;
  int64_t seed = 0;
  /// If not empty, the training, validation and test splits of link prediction. Held-out edges and
  /// their reverses then carry no messages.
  std::vector<std::string> link_splits;
  /// Relations that hold one another's edges reversed, besides those that construction added.
  ByName<std::string> reverses;
  /// For a loader that shuffles, by default a quarter of the other hosts' features, up to a tenth
  /// of the memory. Each loader has its own cache.
  std::optional<int64_t> cache_bytes;
  /// A GPU as libtorch names it, such as "cuda:0". All of a batch's arrays but its `inputs` are
  /// then there. Either every rank names one, or none does.
  std::optional<std::string> device;
  /// How much of the features may stay on that GPU, by default half of its free memory. The loaders
  /// of a graph share them, if they agree in this, in `device` and in `features`.
  std::optional<int64_t> resident_bytes;
};

/// Why loaders cannot use this `Sampling::device`. It is empty if they can.
[[gnu::visibility("default")]] std::string why_not_on_device(const std::string& device);

struct Order {
  int64_t global_batch_size = 0;
  /// Otherwise items come in input order, and a node gets the same neighbours each time.
  bool shuffle = true;
};

struct NodeSeeds {
  std::string type;
  /// Without this or `nodes`, every node of the type.
  std::optional<std::string> split;
  /// The ranks' lists are joined, and repeats dropped.
  std::optional<std::vector<int64_t>> nodes;
  std::optional<std::string> label;
};

struct LinkSeeds {
  /// By default, those that have the split.
  std::vector<std::string> relations;
  /// One of `Sampling::link_splits`, which are train_mask, val_mask and test_mask unless given.
  std::string split = "train_mask";
  /// uniform, joint, localuniform or localjoint.
  std::string negative_sampler = "uniform";
  int64_t num_negatives = 16;
  /// Whether a step's own edges, and their reverses, are kept out of its blocks.
  bool exclude_targets = true;
};

/// One pass over a loader, made ahead on a thread of its own. Destroying it leaves the pass,
/// without waiting: on every rank, it then ends before the batch that this rank did not ask for.
class [[gnu::visibility("default")]] Epoch {
 public:
  struct State;
  explicit Epoch(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Epoch(Epoch&&) = default;
  ~Epoch() { leave(); }

  /// Collective. Gives nothing at the end. Arrays on a GPU are ready for work on the calling
  /// thread's current stream in libtorch, and may be let go while such work is still queued.
  std::optional<Batch> next();
  /// Asks for the next batch, and says whether `next` would return at once.
  bool wait(double seconds);
  void leave();

 private:
  std::shared_ptr<State> state_;
};

/// Making one is collective. With the same seed and global batch size, it draws what `squall train`
/// draws, on any number of ranks. Only the local negative samplers depend on the layout.
class [[gnu::visibility("default")]] Loader {
 public:
  /// A node is a seed on the rank that owns it.
  Loader(const Graph& graph, const NodeSeeds& seeds, const Order& order, const Sampling& sampling);
  /// A step's edges are dealt out evenly.
  Loader(const Graph& graph, const LinkSeeds& seeds, const Order& order, const Sampling& sampling);

  /// For one layer of inference: this rank's nodes of a type, in the order of `Graph::nodes`, in
  /// batches that are bounded by their edges.
  static Loader sweep(const Graph& graph, const std::string& type, const Sampling& sampling);

  /// In an epoch. It is the same on every rank.
  int64_t steps() const;

  /// Collective. Leaves the one before, if that is still going.
  Epoch epoch(int64_t number, int64_t first_step = 0);

  struct State;

 private:
  explicit Loader(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

}  // namespace squall::api
