// Which rows of one matrix go into which rows of another, and the way back for their gradients.
#pragma once

#include "engine/program/feeds.h"

namespace squall {

/// Each of the `rows` has the run of positions that `offsets` gives it or, without those, its own
/// position. `simt::Summand` says how `order` and `members` lead from a position to a row.
struct Path {
  Extent rows;
  Region offsets, order, members;
  /// These two are only for runs.
  Extent positions;
  bool may_run_long = false;
};

struct Wiring {
  Path to, back;

  Wiring reversed() const { return {back, to}; }
};

/// Runs of edges, each edge with a source.
struct Runs {
  Extent runs;
  Region offsets;
  /// The source of each edge, among `source_rows`.
  List sources;
  Extent source_rows;
  /// What each run's mean divides by, if that is not its length.
  Region degrees;
  bool may_run_long = true;
};

/// What joins runs, their edges and the edges' sources.
struct RunWiring {
  /// A run takes its sources, a run takes its own edges, and an edge takes its source.
  Wiring from_sources, from_edges, edges_from_sources;
  /// For each edge, its weight in its run's mean, as a float.
  Region shares;

  Extent runs() const { return from_sources.to.rows; }
  Extent edges() const { return from_sources.to.positions; }
};

RunWiring wire_runs(Program& program, const Runs& runs);

/// Row i takes row `picks[i]` of `source_rows`. A row may be picked more than once.
Wiring wire_picks(Program& program, const List& picks, const Extent& source_rows);

/// The same where none is picked twice, and `inverse` is known. Either list has -1 for no row.
inline Wiring wire_pairs(const List& picks, const List& inverse) {
  return {{.rows = picks.count, .members = picks.items},
          {.rows = inverse.count, .members = inverse.items}};
}

/// For each of `source_rows`, the place at which `picks` has it, or -1.
List invert(Program& program, const List& picks, const Extent& source_rows);

/// `count` integers, all equal to `value`.
Region filled(Program& program, const Extent& count, int32_t value);

/// `table[i]` for each i of the list, in 32 or in 64 bits.
template <typename T = int32_t>
List look_up(Program& program, Region table, const List& list) {
  const Region out = program.allocate<T>(list.count.bound);
  program.add(blocks_for_threads(list.count.bound), [=](Access& access) {
    return simt::LookUp<T>{access.read(table), access.read(list.items), access.count(list.count),
                           access.write<T>(out)};
  });
  return {out, list.count};
}

/// Copies a whole region, whose size is a multiple of four bytes.
void copy_region(Program& program, Region from, Region to);

}  // namespace squall
