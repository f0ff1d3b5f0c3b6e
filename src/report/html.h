// Markup that can be built only from elements and escaped text.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace squall {

class Html {
 public:
  using Attributes = std::vector<std::pair<const char*, std::string>>;

  Html() = default;
  /// Makes markup from plain text, escaping any character that HTML would act on.
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}

  Html(const char* tag, const Attributes& attributes, const Html& content);

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

  Html& operator+=(const Html& other) {
    markup_ += other.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) { return first += second; }

 private:
  std::string markup_;
};

inline Html element(const char* tag, const Html& content, const std::string& classes = {}) {
  return {tag, classes.empty() ? Html::Attributes() : Html::Attributes{{"class", classes}},
          content};
}

}  // namespace squall
