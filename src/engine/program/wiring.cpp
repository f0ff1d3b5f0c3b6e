// The way back is always added to the program. Where no gradient takes it, its jobs are dropped.
#include "engine/program/wiring.h"

#include "engine/program/scanning.h"

namespace squall {
namespace {

/// A path from each source to its edges, in rising order.
Path transpose(Program& program, const List& sources, const Extent& source_rows) {
  const int64_t blocks = blocks_for_threads(sources.count.bound);
  const Region lengths = filled(program, source_rows, 0),
               turns = program.allocate(sources.count.bound),
               offsets = program.allocate(source_rows.bound + 1);
  program.add(blocks, [=](Access& access) {
    return simt::TakeTurns{access.read(sources.items), access.count(sources.count),
                           access.write(lengths), access.write(turns)};
  });
  add_scan<simt::RunLengths>(program, {{source_rows.bound, [=](Access& access) {
                                          return simt::RunLengths{access.read(lengths),
                                                                  access.count(source_rows),
                                                                  access.write(offsets)};
                                        }}});
  const auto step = [&]<typename Job>(Region from, auto... more) {
    const Region out = program.allocate(sources.count.bound);
    program.add(blocks, [=](Access& access) {
      return Job{access.read(sources.items),  access.read(offsets), access.read(from),
                 access.count(sources.count), access.write(out),    more...};
    });
    return out;
  };
  const Region placed = step.operator()<simt::PlaceEdges>(turns),
               sorted = step.operator()<simt::SortStretches>(placed),
               merged = step.operator()<simt::MergeStretches>(sorted, simt::kStretchEdges,
                                                              simt::kLongStretchEdges);
  return {.rows = source_rows,
          .offsets = offsets,
          .order = step.operator()<simt::MergeStretches>(merged, simt::kLongStretchEdges,
                                                         simt::kWholeRun),
          .positions = sources.count,
          .may_run_long = true};
}

}  // namespace

RunWiring wire_runs(Program& program, const Runs& runs) {
  const Extent edges = runs.sources.count;
  const Region run_of_edge = program.allocate(edges.bound),
               shares = program.allocate<float>(edges.bound);
  program.add(blocks_for_threads(edges.bound), [=](Access& access) {
    return simt::DescribeEdges{access.read(runs.offsets), access.read(runs.degrees),
                               access.count(runs.runs), access.write(run_of_edge),
                               access.write<float>(shares)};
  });
  const Wiring picks = wire_picks(program, runs.sources, runs.source_rows);
  const Path own{runs.runs, runs.offsets, {}, {}, edges, runs.may_run_long};
  Wiring whole{own, picks.back};
  whole.to.members = runs.sources.items;
  whole.back.members = run_of_edge;
  return {whole, {own, {.rows = edges, .members = run_of_edge}}, picks, shares};
}

Wiring wire_picks(Program& program, const List& picks, const Extent& source_rows) {
  return {{.rows = picks.count, .members = picks.items}, transpose(program, picks, source_rows)};
}

List invert(Program& program, const List& picks, const Extent& source_rows) {
  const Region inverse = filled(program, source_rows, -1);
  program.add(blocks_for_threads(picks.count.bound), [=](Access& access) {
    return simt::Invert{access.read(picks.items), access.count(picks.count), access.write(inverse)};
  });
  return {inverse, source_rows};
}

Region filled(Program& program, const Extent& count, int32_t value) {
  const Region out = program.allocate(count.bound);
  program.add(blocks_for_threads(count.bound), [=](Access& access) {
    return simt::FillInts{access.count(count), value, access.write(out)};
  });
  return out;
}

void copy_region(Program& program, Region from, Region to) {
  const Extent words{from.bytes / int64_t{sizeof(int32_t)}};
  program.add(blocks_for_threads(words.bound), [=](Access& access) {
    return simt::LookUp<int32_t>{access.read(from), {}, access.count(words), access.share(to)};
  });
}

}  // namespace squall
