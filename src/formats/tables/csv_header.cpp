// Finds the header of a CSV file that may start with a title or use another separator than was
// declared. Each of the first lines is split with each likely separator, and the first split that
// has all the wanted columns wins. If none has, the split with most of them is returned, so that
// the error can list the columns that the file does have.
#include "formats/tables/csv_header.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

constexpr int kLinesSearched = 50;

CsvHeader split_line(std::string_view text, size_t start, char separator) {
  CsvHeader line{separator, {""}};
  bool quoted = false;
  size_t at = start;
  for (; at < text.size() && (quoted || (text[at] != '\n' && text[at] != '\r')); ++at) {
    std::string& name = line.names.back();
    if (quoted && text.substr(at).starts_with("\"\"")) {
      name += text[at++];
    } else if (text[at] == '"' && (quoted || trim(name).empty())) {
      quoted = !quoted;
    } else if (text[at] == separator && !quoted) {
      line.names.emplace_back();
    } else {
      name += text[at];
    }
  }
  for (std::string& name : line.names) name = std::string(trim(name));
  if (quoted) line.names.resize(1);
  line.end = std::min(text.size(), at + (text.substr(at).starts_with("\r\n") ? 2 : 1));
  return line;
}

}  // namespace

CsvHeader find_csv_header(std::string_view text, const TableFile& file,
                          std::span<const std::string> wanted) {
  if (trim(text).empty()) {
    reject("{} is empty; it needs a header with {}", file.path.string(), join(wanted, ", "));
  }
  const std::string separators = file.separator.value_or(',') + std::string(",;\t|");
  CsvHeader best;
  int64_t best_found = -1;
  size_t start = text.find_first_not_of(" \r\n");
  for (int line = 0; line < kLinesSearched && start < text.size(); ++line) {
    for (const char separator : separators) {
      CsvHeader header = split_line(text, start, separator);
      const int64_t found = std::ranges::count_if(
          wanted, [&](const auto& name) { return find_column(header.names, name).has_value(); });
      if (found == std::ssize(wanted)) return header;
      if (found > best_found) std::tie(best, best_found) = std::pair(std::move(header), found);
    }
    start = std::min(text.find_first_of("\r\n", start), text.size()) + 1;
  }
  return best;
}

}  // namespace squall
