#pragma once

#include "engine/program/wiring.h"

namespace squall {

/// Numbers nodes of one type in a program, in the order in which they first appear.
class Numbering {
 public:
  /// Ids are below `ids`, and no more than `most` of them will be distinct.
  Numbering(Program& program, int64_t ids, int64_t most);

  /// Only as the first call, and only for nodes that are distinct.
  void start(const List& distinct);
  /// Takes the lists in turn, and gives the number of each of their items.
  std::vector<List> add(const std::vector<List>& lists);

  /// The nodes so far, in the order of their numbers.
  List nodes() const { return nodes_; }

 private:
  Program& program_;
  int64_t most_;
  Region keys_, cells_;
  List nodes_;
};

}  // namespace squall
