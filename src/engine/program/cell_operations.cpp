// The operations that work cell by cell.
#include "engine/program/operations.h"

namespace squall::taped {
namespace {

/// A function and its arguments. The result has the shape of `a`, whose data may be absent.
struct Call {
  simt::Function function;
  Value a, b;
  float constant;

  int32_t group() const { return b ? a.width / b.width : 1; }

  Value add(Tape& tape, simt::Wanted wanted, const Value& upstream = {}) const {
    const Value out = tape.matrix(a.rows, a.width);
    tape.program.add(blocks_for_threads(a.rows.bound * a.width), [=, *this](Access& access) {
      return simt::Apply{function,
                         wanted,
                         a.strided(access),
                         b.strided(access),
                         upstream.strided(access),
                         out.strided(access, Touch::kWrite),
                         access.count(a.rows),
                         a.width,
                         group(),
                         constant};
    });
    return out;
  }
};

}  // namespace

Value apply(Tape& tape, simt::Function function, const Value& a, const Value& b, float constant) {
  const Call call{function, plain(tape, a), plain(tape, b), constant};
  const auto backward = [&tape, call](const Value& gradient) {
    tape.add_gradient(call.a, SumTerms::of(call.add(tape, simt::Wanted::kSlopeInA, gradient)));
    if (!call.b) return;
    const Value slopes = call.add(tape, simt::Wanted::kSlopeInB, gradient);
    tape.add_gradient(
        call.b, SumTerms::of(call.group() > 1 ? sum_groups(tape, slopes, call.group()) : slopes));
  };
  return tape.follow(call.add(tape, simt::Wanted::kValue), {call.a, call.b}, backward);
}

Value multiply(Tape& tape, const Value& a, const Value& b, float scale) {
  return apply(tape, simt::Function::kMultiply, a, b, scale);
}

Value sum_groups(Tape& tape, const Value& x, int64_t group, float scale) {
  const Value in = plain(tape, x), out = tape.matrix(x.rows, x.width / group);
  tape.program.add(blocks_for_threads(x.rows.bound * out.width), [=](Access& access) {
    return simt::SumGroups{in.strided(access),          out.strided(access, Touch::kWrite),
                           access.count(in.rows),       out.width,
                           static_cast<int32_t>(group), scale};
  });
  return tape.follow(out, {in}, [&tape, in, scale](const Value& gradient) {
    const Call spread{simt::Function::kRepeat, Value::of({}, in.rows, in.width), gradient, scale};
    tape.add_gradient(in, SumTerms::of(spread.add(tape, simt::Wanted::kValue)));
  });
}

Value drop(Tape& tape, const Value& x, Region key, Region ids, double rate) {
  const Value in = plain(tape, x), out = tape.matrix(x.rows, x.width);
  tape.program.add(blocks_for_threads(x.rows.bound * x.width), [=](Access& access) {
    return simt::Drop{
        in.strided(access),    out.strided(access, Touch::kWrite), access.count(in.rows), in.width,
        access.read<Key>(key), access.read<int64_t>(ids),          DropoutRule(rate)};
  });
  return tape.follow(out, {in}, [=, &tape](const Value& gradient) {
    tape.add_gradient(in, SumTerms::of(drop(tape, gradient, key, ids, rate)));
  });
}

}  // namespace squall::taped
