// The encoders of texts and categories. A node's owner runs them, on its own host's tokens, and
// only the vectors travel. So a node is encoded once in a step, however many ranks and tasks read
// it.
#pragma once

#include <map>

#include "engine/device/rows.h"
#include "learn/inputs/text_table.h"
#include "learn/models/model.h"

namespace squall {

/// How a training step treats the language models that are tuned.
struct Tuning {
  Key key;
  /// How many nodes of each type, over all ranks, get dropout and gradients. -1 is all.
  int64_t nodes = 0;
  /// For the states that the backward pass would otherwise make again.
  int64_t room_bytes = 0;
};

class InputEncoders {
 public:
  /// The graph and the model must outlive it.
  InputEncoders(const Graph& graph, Model& model, const RowHome& home);

  /// Collective. The vectors that a route asks for, by node type, with no dropout or gradients.
  std::vector<Rows> pull(Group& group, const Route& route);

  /// Call it when the language models that are tuned have changed.
  void forget_tuned();

  /// Makes the vectors of all this rank's texts, and keeps them in files of the `folder`. Those
  /// that an earlier job left there are taken as they are. The model's host buffer must be up to
  /// date.
  void fill_from_cache(const std::filesystem::path& folder, bool with_tuned);

  Transformer transformer(int language_model) const;

  /// While it is set, a text's vector is random numbers that depend only on its node. A device's
  /// first step can then be repeated on the CPU, which would take minutes with a language model.
  bool uses_stand_ins = false;

 private:
  friend class EncodedStep;

  TextTable& table(int type, const EncodedInput& input) { return tables_.at({type, input.column}); }

  const Graph& graph_;
  Model& model_;
  /// Whether the CPU's own kernels run, which a device's checks do not change.
  bool fused_;
  /// By type and column.
  std::map<std::pair<int, int>, TextTable> tables_;
};

/// The vectors that the routes of one step ask this rank for. Its functions are collective.
class EncodedStep {
 public:
  /// Without `tuning`, nothing gets a gradient. The routes must outlive it.
  EncodedStep(InputEncoders& encoders, Group& group, std::vector<const Route*> routes,
              std::optional<Tuning> tuning);

  /// It is the same on every rank. Not collective.
  bool wants_gradients() const { return wants_gradients_; }

  /// By node type, the vectors that this rank asked for along one of the routes.
  std::vector<Rows> pull(size_t route) const;

  /// Sends their gradients back.
  void push(size_t route, std::vector<Rows> gradients);

  /// Adds to the gradients of the encoders' weights. Not collective.
  void backward();

 private:
  /// The gradients that one encoder takes: some columns of some rows of a type.
  struct Pending {
    int type;
    int64_t column, width;
    Buffer<LocalId> places;
    std::function<void(const RowView&)> backward;
  };

  void encode(int type, std::span<const GlobalId> nodes, std::optional<Tuning>& tuning);
  std::vector<bool> choose_tuned(int type, std::span<const GlobalId> nodes,
                                 const Tuning& tuning) const;
  RowView stand_ins(int type, const EncodedInput& input, std::span<const GlobalId> nodes) const;

  InputEncoders& encoders_;
  Group& group_;
  std::vector<const Route*> routes_;
  /// By route: its nodes and, by type, their places among those of all the routes.
  std::vector<AskedNodes> asked_;
  std::vector<std::vector<Buffer<LocalId>>> places_;
  /// By type.
  std::vector<Matrix> vectors_, gradients_;
  std::vector<Pending> pending_;
  bool wants_gradients_ = false;
};

}  // namespace squall
