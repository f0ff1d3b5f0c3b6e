// Supplies a program with all that an encoder reads: samples, features and learnable rows.
#pragma once

#include "engine/batches/resident.h"
#include "engine/supply/deliveries.h"
#include "engine/supply/wired_sample.h"

namespace squall {

/// Where a rank's programs find their data. All of it must outlive them.
struct Sources {
  const Graph& graph;
  const Resident& resident;
  Peers& peers;
  /// If this is set, the device draws the samples. Otherwise the host's batches bring them.
  const DeviceGraph* edges = nullptr;
};

/// What the encoder reads for one batch. The lists are by node type, and may have undefined values.
struct Supplied {
  WiredSample sample;
  std::vector<Value> features, rows;
};

/// The rows of one type that this rank owns and any rank reads, each once, with their gradients.
struct UsedRows {
  List places;
  /// It is set when the tape is differentiated.
  Value gradients;
};

class Supply {
 public:
  /// By node type, `feature_widths` are zero for no features, and `tables` are undefined for no
  /// rows. A table starts with a row for each node that this rank owns, and is as wide as its last
  /// dimension. Each form is one batch of the step, and all of them share the tables.
  Supply(Tape& tape, Feeds& feeds, const Sources& sources, std::span<const SampleForm> forms,
         const std::vector<int64_t>& feature_widths, const std::vector<at::Tensor>& tables);
  Supply(const Supply&) = delete;
  Supply& operator=(const Supply&) = delete;

  /// Takes the embeddings of a batch's seeds to the ranks whose targets need them.
  Value to_targets(const SampleForm& form, int type, const Value& embeddings) const;

  /// By form.
  std::vector<Supplied> batches;
  /// By node type.
  std::vector<UsedRows> used;

 private:
  /// What is left to do once the routes have been counted.
  using Later = std::vector<std::function<void()>>;

  void add_features(const SampleForm& form, int type, int64_t width, Supplied& batch, Later& later);
  void add_rows(std::span<const SampleForm> forms, int type, const at::Tensor& table, Later& later);
  std::function<Delivery()> ask_for_rows(const SampleForm& form, int type,
                                         const WiredSample& sample);

  Tape& tape_;
  Feeds& feeds_;
  Sources sources_;
  DeviceRoutes routes_;
};

}  // namespace squall
