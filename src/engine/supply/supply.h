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
  /// By node type: whether any host shares its features among its GPUs.
  const std::vector<bool>& shards;
  const OwnedRows& rows;
  Peers& peers;
  /// If this is set, the device draws the samples. Otherwise the host's batches bring them.
  const DeviceGraph* edges = nullptr;
};

/// What the encoder reads for one batch. The lists are by node type, and may have undefined values.
struct Supplied {
  WiredSample sample;
  std::vector<Value> features, rows;
  /// For rows that stay on the host: a gradient for each of `Route::all_asked`. They are set when
  /// the tape is differentiated.
  std::vector<Value> host_gradients;
};

/// Learnable rows, or the states after a stage.
struct RowTables {
  /// It gives the widths, and the rows of any type that is not on the device. Those are copied
  /// there for each batch, which the host must then have drawn.
  const OwnedRows& host;
  /// By node type, and undefined for rows that are not there. A tensor starts with a row for each
  /// node that this rank owns.
  std::vector<at::Tensor> device;

  static RowTables of(const OwnedRows& host, const Resident& resident);
  bool stays_on_host(int type) const { return host.widths()[type] > 0 && !device[type].defined(); }
};

/// The rows of one type that this rank owns and any rank reads, each once, with their gradients.
struct UsedRows {
  List places;
  /// It is set when the tape is differentiated.
  Value gradients;
};

class Supply {
 public:
  /// `feature_widths` are by node type, and zero for no features. Each form is one batch of the
  /// step, and all of them share the tables.
  Supply(Tape& tape, Feeds& feeds, const Sources& sources, std::span<const SampleForm> forms,
         const std::vector<int64_t>& feature_widths, const RowTables& tables);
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
  void add_host_rows(const SampleForm& form, int type, const OwnedRows& host, Supplied& batch);
  std::function<Delivery()> ask_for_rows(const SampleForm& form, int type,
                                         const WiredSample& sample);

  Tape& tape_;
  Feeds& feeds_;
  Sources sources_;
  DeviceRoutes routes_;
};

}  // namespace squall
