// The differentiable operations that models are made of in a program. Any of them takes rows where
// they are stored, and first gathers them if its kernel cannot read them there.
#pragma once

#include "engine/program/tape.h"

namespace squall::taped {

/// One addend of a sum. Without wiring, row i goes to row i, and it may have fewer rows.
struct Part {
  Value rows;
  std::optional<Wiring> wiring;
  /// For each edge of the wiring, a weight for each head. Each head gets its own columns.
  Value weights;
  float scale = 1;
  int64_t first_column = 0;
};

enum class Then : bool { kNothing, kRelu };

Value sum(Tape& tape, const Extent& rows, int64_t width, const std::vector<Part>& parts,
          Then then = Then::kNothing);
/// A sum of one part.
Value gather(Tape& tape, const Value& rows, const Wiring& wiring, const Value& weights = {});
/// The same for a wiring without runs. It copies nothing, and leaves the rows where they are.
Value pick_in_place(Tape& tape, const Value& rows, const Wiring& wiring);
Value plain(Tape& tape, const Value& x);
/// A copy that the host can read after a run. An undefined value stays so.
Value keep(Tape& tape, const Value& x);
Value relu(Tape& tape, const Value& x);
Value add(Tape& tape, const Value& a, const Value& b, float scale_of_b = 1);
Value join_columns(Tape& tape, const std::vector<Value>& pieces);
/// One row, as many times as `rows` says.
Value repeat(Tape& tape, const Value& row, const Extent& rows);
Value sum_rows(Tape& tape, const Value& x);
/// Each row of a matrix of fixed size, as a matrix of this width.
std::vector<Value> split_rows(Tape& tape, const Value& x, int64_t width);

/// How a matrix of weights is cut into one for each head.
struct Heads {
  int64_t count = 1;
  enum class Cut : bool { kColumns, kRows } cut = Cut::kColumns;
  bool transposes = false;
};

/// Multiplies each head of x's columns by that head's weights, which have a fixed size.
Value product(Tape& tape, const Value& x, const Value& weights, Heads heads = {});

/// `b` may be narrower than `a`, and then each of its columns serves a group of a's.
Value apply(Tape& tape, simt::Function function, const Value& a, const Value& b = {},
            float constant = 0);
Value multiply(Tape& tape, const Value& a, const Value& b, float scale = 1);
/// Sums each `group` of neighbouring columns.
Value sum_groups(Tape& tape, const Value& x, int64_t group, float scale = 1);
/// `key` holds a Key, and `ids` the original id of each row.
Value drop(Tape& tape, const Value& x, Region key, Region ids, double rate);

/// The next four are the kernels of engine/simt/segments.h. Those that give a row for each edge
/// take the runs' own rows as `queries` and `dests`.
Value edge_dots(Tape& tape, const Value& sources, const Value& queries, const RunWiring& runs);
Value leaky_sums(Tape& tape, const Value& edges, const Value& dests, const RunWiring& runs,
                 float slope);
Value softmax(Tape& tape, const Value& scores, const RunWiring& runs);
enum class Over : bool { kSources, kEdges };
Value maximum(Tape& tape, const Value& rows, const RunWiring& runs, Over over);

}  // namespace squall::taped
