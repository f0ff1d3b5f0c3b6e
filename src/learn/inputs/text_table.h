#pragma once

#include "engine/fetch/owned_rows.h"
#include "engine/transformer/transformer.h"
#include "learn/models/spec.h"

namespace squall {

class VectorJournal;

/// The vectors of one text, for the nodes that this rank owns. Each is made when it is first asked
/// for, and is kept until the language model changes.
class TextTable {
 public:
  /// The graph and the spec must outlive it.
  TextTable(const Graph& graph, const ModelSpec& spec, int type, const EncodedInput& input,
            const RowHome& home);

  /// The nodes must be distinct. The rows stay valid until the next call.
  RowView read(const Transformer& transformer, std::span<const GlobalId> nodes);

  /// Makes all of them now, or takes them from the journal. See `VectorJournal::encode`.
  void fill(const Transformer& transformer, VectorJournal& journal, const std::string& recipe);

  void forget() { ++version_; }

 private:
  using Advance = std::function<void(int64_t)>;
  void make(std::span<const GlobalId> nodes,
            const std::function<Matrix(const TokenLists&, const Advance&)>& encode);

  const Graph& graph_;
  const ModelSpec& spec_;
  int type_;
  const EncodedInput& input_;
  OwnedRows rows_;
  /// A row is up to date if it has the table's version.
  Buffer<uint32_t> versions_;
  uint32_t version_ = 1;
};

}  // namespace squall
