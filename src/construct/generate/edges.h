#pragma once

#include <functional>
#include <span>

#include "base/random.h"
#include "construct/generate/shapes.h"

namespace squall {

struct EdgeDraw {
  GraphShape::Edges relation;
  int64_t count;
  double homophily;
  /// Each node's hidden class, below `classes`.
  std::span<const int16_t> source_classes, dest_classes;
  int classes;
  Key key;
};

/// Emits distinct edges without self loops, source by source: `count` of them, or fewer if the
/// graph is too small to hold so many.
void draw_edges(const EdgeDraw& draw, const std::function<void(int64_t, int64_t)>& emit);

}  // namespace squall
