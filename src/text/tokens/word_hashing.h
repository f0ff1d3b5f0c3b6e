#pragma once

#include <span>
#include <string_view>

namespace squall {

/// Fills `vector` with a bag of the text's words, which needs no vocabulary. The text must be
/// UTF-8. Changing this changes every feature that `text_hash` makes.
void hash_words(std::string_view text, std::span<double> vector);

}  // namespace squall
