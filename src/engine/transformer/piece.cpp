#include "engine/transformer/piece.h"

#include <algorithm>

namespace squall {

Buffer<int32_t> Piece::positions() const {
  const auto padding = static_cast<int32_t>(model.padding_token);
  Buffer<int32_t> all;
  for (int64_t text = 0; text < texts.size(); ++text) {
    int32_t next = model.counts_from_padding() ? padding + 1 : 0;
    for (const int32_t token : texts[text])
      all.push_back(model.counts_from_padding() && token == padding ? padding : next++);
  }
  return all;
}

Buffer<OriginalId> Piece::token_ids() const {
  Buffer<OriginalId> ids;
  for (int64_t text = 0; text < texts.size(); ++text) {
    const Key key(value(texts.ids[text]));
    for (int64_t i = 0; i < texts.length(text); ++i)
      ids.push_back(static_cast<OriginalId>(key.bits(i)));
  }
  return ids;
}

std::optional<Key> Piece::key_at(Site site, int64_t layer) const {
  const double rate = site == Site::kAttention ? model.attention_dropout : model.dropout;
  const bool is_absent = site == Site::kAfterAttention && model.family == Family::kDistilBert;
  if (!dropout || rate == 0 || is_absent) return std::nullopt;
  return dropout->with(static_cast<uint64_t>(site)).with(layer);
}

int64_t distance_bucket(int64_t distance) {
  // From 8 on, each row starts at the square root of two times the distance of the one before.
  constexpr std::array<int64_t, 15> kStarts = {1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91};
  const int64_t row = std::ranges::upper_bound(kStarts, std::abs(distance)) - kStarts.begin();
  return distance > 0 ? row + std::ssize(kStarts) + 1 : row;
}

}  // namespace squall
