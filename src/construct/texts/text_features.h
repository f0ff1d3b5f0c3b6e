#pragma once

#include "config/device_choices.h"
#include "construct/columns/column_builder.h"

namespace squall {

/// The features of a description that need a language model. Reading the tables only makes their
/// tokens. Embedding takes far longer, so it waits until all tables have proved to be sound.
class TextFeatures {
 public:
  /// Finds and checks every model. The `spec` must outlive this.
  TextFeatures(const GraphSpec& spec, DeviceChoice device, std::filesystem::path journal_file);
  TextFeatures(const TextFeatures&) = delete;
  TextFeatures& operator=(const TextFeatures&) = delete;
  ~TextFeatures();

  std::unique_ptr<ColumnBuilder> builder(Workspace& workspace, const TableSpec& table,
                                         const FeatureSpec& feature) const;

  /// Turns the tokens of the `bert_hf` features into vectors. These are also kept in the journal,
  /// where a later job finds them if this one does not finish.
  void embed(Workspace& workspace, WholeGraph& graph);

  /// Call it once the graph is stored.
  void remove_journal();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace squall
