#include "learn/fused/state.h"

namespace squall::fused {

Value total(Tape& tape, const Extent& rows, int64_t width, const std::vector<Part>& parts,
            Then then) {
  const bool is_ready = parts.size() == 1 && then == Then::kNothing && !parts[0].wiring &&
                        parts[0].scale == 1 && parts[0].rows.rows == rows &&
                        parts[0].rows.row_stride > 0;
  return is_ready ? parts[0].rows : taped::sum(tape, rows, width, parts, then);
}

const std::vector<Value>& State::gathered(Tape& tape, const Extent& count) const {
  for (const std::vector<Value>& tables : gathered_) {
    if (tables.front().rows == count) return tables;
  }
  std::vector<Value>& tables = gathered_.emplace_back();
  for (const Factor& factor : factors_)
    tables.push_back(taped::plain(tape, factor.table.first(count)));
  return tables;
}

Value State::values(Tape& tape) const {
  if (!values_) values_ = first(tape, count());
  return values_;
}

Value State::first(Tape& tape, const Extent& count) const {
  if (values_) return values_.first(count);
  if (!factors_.front().projection) return factors_.front().table.first(count);
  std::vector<Part> parts;
  for (const Value& table : gathered(tape, count))
    parts.push_back({taped::product(tape, table, factors_[parts.size()].projection)});
  return total(tape, count, parts[0].rows.width, parts);
}

std::vector<Part> State::times(Tape& tape, const Extent& count, const Value& weight) const {
  std::vector<Part> parts;
  for (const Value& table : gathered(tape, count))
    parts.push_back({taped::product(tape, table, factors_[parts.size()].fold(tape, weight))});
  return parts;
}

Value State::affine(Tape& tape, const Extent& count, const Value& weight, const Value& bias,
                    Then then) const {
  std::vector<Part> parts = times(tape, count, weight);
  if (bias) parts.push_back({taped::repeat(tape, bias, count)});
  return total(tape, count, weight.width, parts, then);
}

}  // namespace squall::fused
