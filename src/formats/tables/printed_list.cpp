#include "formats/tables/printed_list.h"

#include "base/text.h"
#include "formats/files/json.h"

namespace squall {
namespace {

/// In a list, NumPy prints a scalar within its type's name, as in np.float64(0.5).
bool skip_type_name(std::string_view& text) {
  const size_t open = text.starts_with("np.") ? text.find('(') : std::string_view::npos;
  if (open != std::string_view::npos) text.remove_prefix(open + 1);
  return open != std::string_view::npos;
}

bool starts_with_quote(std::string_view text) {
  return text.starts_with('\'') || text.starts_with('"');
}

/// Takes the quoted text off the start of `rest`. Python's escapes are turned into JSON's.
std::optional<std::string> take_quoted(std::string_view& rest) {
  std::string json;
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest.front()) {
      rest.remove_prefix(at + 1);
      if (json.find('\\') == std::string::npos) return json;
      const Json text = Json::parse('"' + json + '"', nullptr, /*allow_exceptions=*/false);
      return text.is_string() ? std::optional(text.get<std::string>()) : std::nullopt;
    }
    if (rest[at] != '\\' || at + 1 == rest.size()) {
      json += rest[at] == '"' ? "\\\"" : rest.substr(at, 1);
    } else {
      ++at;
      json += rest[at] == '\'' ? "'" : rest[at] == 'x' ? "\\u00" : rest.substr(at - 1, 2);
    }
  }
  return std::nullopt;
}

}  // namespace

bool starts_with_text(std::string_view inside) {
  skip_type_name(inside);
  return starts_with_quote(inside);
}

std::optional<std::string_view> inside_brackets(std::string_view text) {
  if (text == "set()") return "";
  const size_t kind = text.size() < 2 ? 3 : std::string_view("[{(").find(text.front());
  if (kind >= 3 || text.back() != std::string_view("]})")[kind]) return std::nullopt;
  const std::string_view inside = trim(text.substr(1, text.size() - 2));
  if (text.front() != '(') return inside;
  if (inside.ends_with(',')) return inside.substr(0, inside.size() - 1);
  const bool is_tuple = inside.empty() || inside.find(", ") != std::string_view::npos ||
                        (starts_with_quote(inside) && inside.find(',') != std::string_view::npos);
  return is_tuple ? std::optional(inside) : std::nullopt;
}

std::optional<std::string_view> inside_list(std::string_view text, std::string_view separator) {
  const auto inside = inside_brackets(text);
  if (!inside || inside->empty() || inside->starts_with("np.") || starts_with_quote(*inside) ||
      parse_real(inside->substr(0, inside->find(separator)))) {
    return inside;
  }
  const bool has_bare_items = trim(separator) == "," && text.front() != '(' &&
                              inside->find(text.back()) >= inside->find(text.front());
  return has_bare_items ? inside : std::nullopt;
}

bool split_list(std::string_view inside, std::string_view separator,
                const std::function<void(std::string_view)>& take) {
  if (trim(separator) == ",") separator = ",";
  std::string_view rest = inside;
  for (bool more = !rest.empty(); more;) {
    const bool has_type = skip_type_name(rest);
    if (starts_with_quote(rest)) {
      const auto item = take_quoted(rest);
      if (!item) return false;
      take(*item);
      if (has_type && rest.starts_with(')')) rest.remove_prefix(1);
      rest = trim(rest);
      more = !rest.empty();
      if (rest.starts_with(separator)) {
        rest = trim(rest.substr(separator.size()));
      } else if (more && !starts_with_quote(rest)) {
        return false;
      }
    } else {
      const size_t end = rest.find(separator);
      const std::string_view item = trim(rest.substr(0, end));
      take(has_type && item.ends_with(')') ? item.substr(0, item.size() - 1) : item);
      more = end != std::string_view::npos;
      if (more) rest = trim(rest.substr(end + separator.size()));
    }
  }
  return true;
}

}  // namespace squall
