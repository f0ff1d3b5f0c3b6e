// The steps of a tokenizer. Each is made from its entry in Hugging Face's tokenizer.json, and adds
// what decides its results to `facts`, in one spelling. An entry of a kind that none of the known
// families of models uses is rejected by name.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/json.h"

namespace squall {

using TokenId = int32_t;

using TextNormalizer = std::function<std::string(std::string_view text)>;
TextNormalizer make_normalizer(const Json& entry, std::string& facts);

/// Divides a stretch of text into words. `is_first` is set for the stretch that starts the text.
using WordSplitter = std::function<std::vector<std::string>(std::string_view text, bool is_first)>;
WordSplitter make_word_splitter(const Json& entry, std::string& facts);

struct Subwords {
  /// Appends the tokens of one word.
  std::function<void(std::string_view word, std::vector<TokenId>& tokens)> split;
  /// One more than the greatest id.
  int64_t size = 0;
};
Subwords make_subwords(const Json& entry, std::string& facts);

/// Rejects an id that no vocabulary could have.
TokenId to_token_id(const Json& number);

[[noreturn]] void reject_step(std::string_view what, const Json& kind);

}  // namespace squall
