#include "formats/tables/source.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

std::string simplified(std::string_view name) {
  std::string simple = replace_all(lower_case(name), "\u00a0", "");
  std::erase_if(simple, [](char c) { return c == ' ' || c == '\t' || c == '_' || c == '-'; });
  return simple;
}

std::vector<int> matches(std::span<const std::string> header, std::string_view name) {
  std::vector<int> exact, loose;
  const std::string simple = simplified(name);
  for (int i = 0; i < std::ssize(header); ++i) {
    if (header[i] == name) exact.push_back(i);
    if (simplified(header[i]) == simple) loose.push_back(i);
  }
  return exact.empty() ? loose : exact;
}

}  // namespace

std::optional<int> find_column(std::span<const std::string> header, std::string_view name) {
  const std::vector<int> found = matches(header, name);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<int> require_columns(const TableFile& file, std::span<const std::string> header,
                                 std::span<const std::string> names) {
  std::vector<int> places;
  for (const std::string& name : names) {
    const std::vector<int> found = matches(header, name);
    if (found.empty()) {
      reject("{} has no column {}. {}", file.path.string(), quote(name), offer_names(name, header));
    }
    if (found.size() > 1) {
      reject("{} has {} columns named {}; rename all but one", file.path.string(), found.size(),
             quote(name));
    }
    places.push_back(found.front());
  }
  return places;
}

}  // namespace squall
