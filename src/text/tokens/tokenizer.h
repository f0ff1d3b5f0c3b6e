#pragma once

#include <array>
#include <optional>

#include "text/tokens/steps.h"

namespace squall {

/// Turns text into the tokens that Hugging Face's tokenizer of the same description gives. Any
/// thread may use it.
class Tokenizer {
 public:
  /// Takes the content of a tokenizer.json. It throws an InputError or a Json::exception.
  explicit Tokenizer(const Json& description);

  /// The text must be UTF-8. It is cut so that it has at most `most` tokens, counting the two that
  /// mark its ends.
  std::vector<TokenId> encode(std::string_view text, int64_t most) const;

  TokenId first_token() const { return ends_[0]; }
  TokenId last_token() const { return ends_[1]; }
  /// One more than the greatest id.
  int64_t size() const { return size_; }
  /// Tokenizers that have the same fingerprint give the same tokens for ordinary text.
  const std::string& fingerprint() const { return fingerprint_; }

 private:
  /// A token such as [MASK], which is found before the text is divided into words.
  struct Added {
    std::string text;
    TokenId id;
    bool takes_spaces_before, takes_spaces_after;
  };

  /// By their first byte, the longest first.
  using AddedTokens = std::array<std::vector<Added>, 256>;

  struct Stretch {
    std::string_view text;
    std::optional<TokenId> token;
  };

  static std::vector<Stretch> find_added(const AddedTokens& tokens, std::string_view text);

  TextNormalizer normalize_;
  WordSplitter split_;
  Subwords subwords_;
  AddedTokens in_given_text_, in_normal_text_;
  std::array<TokenId, 2> ends_{};
  bool keeps_end_ = false;
  int64_t size_ = 0;
  std::string fingerprint_;
};

}  // namespace squall
