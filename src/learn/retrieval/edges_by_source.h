#pragma once

#include <functional>
#include <ranges>
#include <span>

#include <algorithm>
#include "formats/files/mapping.h"
#include "learn/model/loaded_model.h"

namespace squall {

using EdgeTest = std::function<bool(Graph::Place)>;

/// Those edges of a relation that enter this rank's nodes and pass a test, found by their source.
/// The graph stores edges by destination only. This takes eight bytes for an edge, which the kernel
/// may move to the scratch folder.
class EdgesBySource {
 public:
  /// The destinations of one source, as rising and distinct values of `Graph::owned_index`.
  class Dests {
   public:
    Dests() = default;
    Dests(std::span<const uint64_t> keys, uint64_t start) : keys_(keys), start_(start) {}

    int64_t size() const { return std::ssize(keys_); }
    int64_t operator[](int64_t place) const { return static_cast<int64_t>(keys_[place] - start_); }
    bool contains(int64_t index) const { return std::ranges::binary_search(keys_, start_ + index); }

   private:
    std::span<const uint64_t> keys_;
    uint64_t start_ = 0;
  };

  EdgesBySource(const LoadedModel& model, int relation, const EdgeTest& takes);
  Dests of(GlobalId source) const;

 private:
  /// A key is a source times this, plus a destination.
  uint64_t stride_;
  Mapping memory_;
  std::span<uint64_t> keys_;
};

/// Takes the edges that the model is shown.
EdgeTest shown_edges(const LoadedModel& model, int relation);

}  // namespace squall
