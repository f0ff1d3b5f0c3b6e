#include "report/html.h"

#include <fmt/format.h>

namespace squall {

Html::Html(std::string_view text) {
  for (const char letter : text) {
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      markup_ += fmt::format("&#{};", int{letter});
    } else {
      markup_ += letter == 0 ? ' ' : letter;
    }
  }
}

Html::Html(const char* tag, const Attributes& attributes, const Html& content)
    : markup_(fmt::format("<{}", tag)) {
  for (const auto& [name, value] : attributes)
    markup_ += fmt::format(" {}=\"{}\"", name, Html(value).markup_);
  markup_ += fmt::format(">{}</{}>", content.markup_, tag);
}

}  // namespace squall
