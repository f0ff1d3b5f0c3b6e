// The rank_gauss transform, which replaces each value by the inverse error function of its rank in
// its column, scaled to lie between -1 and 1. Two external sorts find the ranks: the first orders
// the cells by value, and the second puts their ranks back in the cells' order. Equal values are
// ranked in row order. With `uniquify`, a sort by hash first finds the distinct rows, and only
// those are ranked, so equal rows get equal results.
#include "construct/read/rank_gauss.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/hash.h"
#include "construct/spill/sorter.h"

namespace squall {
namespace {

/// Inverts the error function by Newton's method on log(erfc(x)). That function is concave, so the
/// method converges from any start.
double inverse_erf(double y) {
  const double target = std::log1p(-std::abs(y));
  double x = std::sqrt(-target) * 0.9;
  for (int step = 0; step < 20; ++step) {
    const double tail = std::erfc(x);
    const double move =
        (std::log(tail) - target) * tail / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
    x += move;
    if (std::abs(move) < 1e-9) break;
  }
  return std::copysign(x, y);
}

/// Maps a double to an integer key that sorts in the same order, with NaN last.
uint64_t ordered_bits(double x) {
  const auto bits = std::bit_cast<uint64_t>(x + 0.0);
  if (std::isnan(x)) return UINT64_MAX;
  return x < 0 ? ~bits : bits | uint64_t{1} << 63;
}

Spool rank_all(Workspace& workspace, const FeatureSpec& spec, const Spool& rows, int64_t width) {
  struct Keyed {
    uint64_t key, value;
  };
  const int64_t cells = rows.size_bytes() / int64_t{sizeof(double)}, count = cells / width;
  uint64_t least = UINT64_MAX, greatest = 0;
  rows.for_batches<double>([&](std::span<const double> values) {
    for (const double x : values) {
      least = std::min(least, ordered_bits(x));
      greatest = std::max(greatest, ordered_bits(x));
    }
  });
  RecordSorter<Keyed> by_value(workspace, greatest - std::min(least, greatest), cells);
  uint64_t cell = 0;
  rows.for_batches<double>([&](std::span<const double> values) {
    for (const double x : values) by_value.add({ordered_bits(x) - least, cell++});
  });
  RecordSorter<Keyed> by_cell(workspace, cells, cells);
  std::vector<uint64_t> ranks(width);
  by_value.drain([&](std::span<const Keyed> sorted) {
    for (const Keyed& item : sorted) by_cell.add({item.value, ranks[item.value % width]++});
  });
  SpoolWriter ranked(workspace);
  by_cell.drain([&](std::span<const Keyed> sorted) {
    for (const Keyed& item : sorted) {
      const double share = count == 1 ? 0 : 2 * double(item.value) / double(count - 1) - 1;
      const double value = inverse_erf(std::clamp(share, spec.epsilon - 1, 1 - spec.epsilon));
      alignas(double) std::array<std::byte, sizeof(double)> stored{};
      from_doubles({&value, 1}, spec.dtype, stored.data());
      ranked.append(std::span(stored).first(size_of(spec.dtype)));
    }
  });
  return ranked.finish();
}

Spool rank_distinct(Workspace& workspace, const FeatureSpec& spec, const Spool& rows,
                    int64_t width) {
  const int64_t row_bytes = width * int64_t{sizeof(double)}, count = rows.size_bytes() / row_bytes;
  RowSorter by_hash(workspace, row_bytes + 8, UINT64_MAX, count);
  SpoolReader reader(rows);
  std::vector<double> record(width + 1);
  for (int64_t row = 0; row < count; ++row) {
    // Adding zero turns -0 into 0.
    for (int64_t j = 0; j < width; ++j) record[j] = reader.take<double>() + 0.0;
    record[width] = std::bit_cast<double>(row);
    const auto bytes = std::as_bytes(std::span(record));
    by_hash.add(hash_bytes(bytes.first(row_bytes)), bytes);
  }
  // `distinct` gets each distinct row once. `uses` gets an entry for every row, in the same order:
  // the row's number, and whether it differs from the row before.
  SpoolWriter distinct(workspace), uses(workspace);
  std::vector<std::byte> last;
  by_hash.drain([&](uint64_t /*hash*/, std::span<const std::byte> bytes) {
    const bool is_new = !std::ranges::equal(last, bytes.first(row_bytes));
    if (is_new) {
      last.assign(bytes.begin(), bytes.begin() + row_bytes);
      distinct.append(last);
    }
    uses.append(bytes.last(8));
    uses.put(is_new);
  });
  const Spool ranked = rank_all(workspace, spec, distinct.finish(), width), used = uses.finish();
  const int64_t ranked_bytes = width * size_of(spec.dtype);
  RowSorter by_row(workspace, ranked_bytes, count, count);
  SpoolReader next_ranked(ranked), next_use(used);
  std::span<const std::byte> values;
  for (int64_t i = 0; i < count; ++i) {
    const auto row = next_use.take<uint64_t>();
    if (next_use.take<bool>()) values = next_ranked.next(ranked_bytes);
    by_row.add(row, values);
  }
  SpoolWriter result(workspace);
  by_row.drain([&](uint64_t /*row*/, std::span<const std::byte> bytes) { result.append(bytes); });
  return result.finish();
}

}  // namespace

Spool rank_gauss(Workspace& workspace, const FeatureSpec& spec, const Spool& rows, int64_t width) {
  return (spec.uniquify ? rank_distinct : rank_all)(workspace, spec, rows, width);
}

}  // namespace squall
