// Ranks nodes without sorting them. Their heats are counted into narrow bands, and within a band
// the node with the lower id counts as the hotter.
#include "engine/batches/slots.h"

#include <numeric>

#include "base/parallel.h"
#include "engine/batches/heat.h"

namespace squall {
namespace {

constexpr int kBands = 1 << 16;

/// Band 0 is the hottest. Floats that are not negative have the same order as their bits.
int band_of(float heat) {
  return kBands - 1 - static_cast<int>(std::bit_cast<uint32_t>(heat) >> 15);
}

}  // namespace

Slots::Slots(const FeatureShares& shares, std::span<const float> heat)
    : is_cold_(shares.cold() > 0) {
  if (!shares.is_split()) return;
  std::vector<int64_t> next_place(kBands);
  for (const float one : heat) ++next_place[band_of(one)];
  std::exclusive_scan(next_place.begin(), next_place.end(), next_place.begin(), int64_t{0});
  words_.assign(divide_up(shares.nodes, 64), Word{});
  std::array<int32_t, 2> next_slot = {0, static_cast<int32_t>(shares.copied)};
  for (int64_t index = 0; index < shares.nodes; ++index) {
    Word& word = words_[index / 64];
    if (index % 64 == 0) word.first = next_slot;
    const int64_t place = next_place[band_of(heat[index])]++;
    if (place >= shares.copied + shares.sharded) continue;
    const int kind = place < shares.copied ? kCopied : kSharded;
    word.bits[kind] |= uint64_t{1} << index % 64;
    ++next_slot[kind];
  }
}

Slots Slots::agreed(const Graph& graph, Group& group, const Fanouts& fanouts, int type,
                    const FeatureShares& shares) {
  const Layout& layout = graph.layout();
  const int first = layout.rank - layout.local_rank();
  std::vector<Message> outgoing(group.size());
  if (layout.rank == first) {
    const Slots own(shares,
                    shares.is_split() ? estimate_heat(graph, fanouts, type) : Buffer<float>());
    for (int local = 0; local < layout.ranks_per_host; ++local)
      outgoing[first + local].put(own.words_);
  }
  Message told = std::move(group.exchange("slots", std::move(outgoing))[first]);
  const std::span<const Word> words = told.take<Word>();
  Slots slots(shares.cold() > 0);
  slots.words_.assign(words.begin(), words.end());
  return slots;
}

}  // namespace squall
