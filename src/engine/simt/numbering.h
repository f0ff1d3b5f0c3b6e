// Numbers nodes in the order in which they first appear, as `NodeIndex` does on the host.
//
// Each node has a cell in a hash table. All of a node's appearances offer it their positions, and
// the least stays, whichever thread comes first. The appearances that find their own position there
// are the first ones, and a scan counts those off. A number is less than any position, so the nodes
// that have one keep it when further lists are added.
#pragma once

#include "base/random.h"
#include "engine/simt/threads.h"

namespace squall::simt {

inline constexpr uint32_t kEmptyCell = ~0U, kFirstPosition = 1U << 31;

/// Both arrays start as `kEmptyCell`. Without `keys`, a node's cell is its id.
struct NodeTable {
  DeviceArray<uint32_t> keys, cells;

  SQUALL_DEVICE int32_t claim(int32_t node) const {
    if (!keys) return node;
    const auto mask = static_cast<uint32_t>(keys.size - 1);
    for (uint32_t at = mix(node) & mask;; at = (at + 1) & mask) {
      const uint32_t found = atomic_swap_if(keys[at], kEmptyCell, node);
      if (found == kEmptyCell || found == static_cast<uint32_t>(node))
        return static_cast<int32_t>(at);
    }
  }
};

/// Starts a numbering with nodes that are distinct.
struct NumberDistinct {
  NodeTable table;
  ConstInts list;
  Count count;
  Ints nodes;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) {
      nodes[i] = list[i];
      table.cells[table.claim(list[i])] = static_cast<uint32_t>(i);
    });
  }
};

struct OfferPositions {
  NodeTable table;
  ConstInts list;
  Count count;
  uint32_t first_position;
  /// The cell of each appearance.
  Ints cells;

  SQUALL_DEVICE void operator()(Thread thread) const {
    for_each_item(thread, *count, [&](int64_t i) {
      const int32_t cell = cells[i] = table.claim(list[i]);
      atomic_min(table.cells[cell], first_position + static_cast<uint32_t>(i));
    });
  }
};

/// Items of a scan: whether each appearance is a node's first. Writing a number into a cell changes
/// no other appearance's answer, since neither the number nor the first position is theirs.
struct FirstAppearances {
  NodeTable table;
  ConstInts list, cells;
  Count count;
  uint32_t first_position;
  /// How many of `nodes` were there before, and how many are once this list has been added.
  Count known;
  Ints nodes, total;

  SQUALL_DEVICE int32_t size() const { return *count; }
  SQUALL_DEVICE uint64_t value(int32_t i) const {
    return table.cells[cells[i]] == first_position + i ? 1 : 0;
  }
  SQUALL_DEVICE void put(int32_t i, uint64_t before, uint64_t is_first) const {
    if (is_first == 0) return;
    const auto number = static_cast<int32_t>(*known + before);
    nodes[number] = list[i];
    table.cells[cells[i]] = number;
  }
  SQUALL_DEVICE void finish(uint64_t added) const {
    total[0] = static_cast<int32_t>(*known + added);
  }
};

}  // namespace squall::simt
