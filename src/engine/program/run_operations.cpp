// The operations that work along runs of edges.
#include "engine/program/operations.h"

namespace squall::taped {
namespace {

/// Adds the jobs that do some work on each column of each run. They share what they write.
template <typename Make>
void add_for_runs(Tape& tape, const RunWiring& runs, int32_t width, Make make) {
  using Work = std::invoke_result_t<Make, Access&>;
  const Path path = runs.from_sources.to;
  const auto cells = [=](Access& access) {
    return simt::SegmentCells{access.read(path.offsets), access.count(path.rows), width};
  };
  const int64_t blocks = blocks_for_threads(path.rows.bound * width);
  tape.program.add(blocks, [=](Access& access) {
    return simt::AlongShortRuns<Work>{cells(access), make(access)};
  });
  if (!path.may_run_long) return;
  tape.program.add(blocks, [=](Access& access) {
    return simt::AlongLongRuns<Work>{cells(access), make(access)};
  });
}

}  // namespace

Value edge_dots(Tape& tape, const Value& sources, const Value& queries, const RunWiring& runs) {
  const Wiring wiring = runs.from_sources;
  const Value own = plain(tape, queries),
              out = tape.matrix(runs.edges(), queries.width / sources.width);
  tape.program.add(blocks_for_threads(out.rows.bound * out.width), [=](Access& access) {
    return simt::EdgeDots{sources.stored(access),
                          own.strided(access),
                          out.strided(access, Touch::kWrite),
                          access.read(wiring.to.members),
                          access.read(wiring.back.members),
                          access.count(out.rows),
                          sources.width,
                          out.width};
  });
  return tape.follow(out, {sources, own}, [=, &tape](const Value& gradient) {
    tape.add_gradient(own, {sources, wiring.to, gradient});
    tape.add_gradient(sources, {own, wiring.back, gradient, /*joins_heads=*/true});
  });
}

Value leaky_sums(Tape& tape, const Value& edges, const Value& dests, const RunWiring& runs,
                 float slope) {
  const Value ours = plain(tape, edges), theirs = plain(tape, dests);
  const auto add_job = [=, &tape](const Value& upstream, const Value& of_dests) {
    const Value out = tape.matrix(ours.rows, ours.width);
    add_for_runs(tape, runs, ours.width, [=](Access& access) {
      return simt::LeakySums{slope,
                             ours.strided(access),
                             theirs.strided(access),
                             upstream.strided(access),
                             out.strided(access, Touch::kShare),
                             of_dests.strided(access, Touch::kShare)};
    });
    return out;
  };
  return tape.follow(add_job({}, {}), {ours, theirs}, [=, &tape](const Value& gradient) {
    const Value of_dests = tape.matrix(theirs.rows, theirs.width);
    tape.add_gradient(ours, SumTerms::of(add_job(gradient, of_dests)));
    tape.add_gradient(theirs, SumTerms::of(of_dests));
  });
}

Value softmax(Tape& tape, const Value& scores, const RunWiring& runs) {
  const auto add_job = [=, &tape](const Value& in, const Value& upstream) {
    const Value out = tape.matrix(in.rows, in.width);
    add_for_runs(tape, runs, in.width, [=](Access& access) {
      return simt::SegmentSoftmax{in.strided(access), upstream.strided(access),
                                  out.strided(access, Touch::kShare)};
    });
    return out;
  };
  const Value in = plain(tape, scores), out = add_job(in, {});
  return tape.follow(out, {in}, [=, &tape](const Value& gradient) {
    tape.add_gradient(in, SumTerms::of(add_job(out, gradient)));
  });
}

Value maximum(Tape& tape, const Value& rows, const RunWiring& runs, Over over) {
  const Value in = plain(tape, rows);
  const Wiring picks =
      over == Over::kSources ? runs.edges_from_sources : Wiring{{runs.edges()}, {runs.edges()}};
  const auto add_job = [=, &tape](const Extent& count, const Value& upstream) {
    const Value out = tape.matrix(count, in.width);
    add_for_runs(tape, runs, in.width, [=](Access& access) {
      return simt::SegmentMax{access.read(picks.to.members), in.strided(access),
                              upstream.strided(access), out.strided(access, Touch::kShare)};
    });
    return out;
  };
  return tape.follow(add_job(runs.runs(), {}), {in}, [=, &tape](const Value& gradient) {
    tape.add_gradient(in, {add_job(runs.edges(), gradient), picks.back});
  });
}

}  // namespace squall::taped
