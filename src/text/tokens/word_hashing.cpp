// The hashing trick (Weinberger et al., 2009). A word's hash picks a place and a sign, so words
// that share a place cancel on average. A word that comes n times adds 1 + ln n there, and the
// vector is scaled to length one.
#include "text/tokens/word_hashing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/hash.h"
#include "text/tokens/unicode.h"

namespace squall {

void hash_words(std::string_view text, std::span<double> vector) {
  using namespace unicode;
  const auto is_in_word = [](char32_t c) {
    return (is_letter(c) || is_number(c) || is_mark(c)) && !is_ideograph(c);
  };
  const std::string folded = in_form(Form::kFolded, text);
  std::map<uint64_t, int> counts;
  for (std::string_view rest = folded; !rest.empty();) {
    const Character first = first_of(rest);
    const size_t length = span_of(rest, is_in_word);
    const std::string_view word = length > 0 ? rest.substr(0, length) : first.bytes;
    if (length > 0 || is_ideograph(first.code))
      ++counts[hash_bytes(std::as_bytes(std::span(word)))];
    rest.remove_prefix(word.size());
  }
  std::ranges::fill(vector, 0);
  for (const auto& [hash, count] : counts)
    vector[(hash >> 1) % vector.size()] += (1 + std::log(count)) * (hash % 2 == 0 ? 1 : -1);
  const double length =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (double& value : vector) value = length > 0 ? value / length : 0;
}

}  // namespace squall
