// Expands host lists in Slurm's notation, in which "node[01-03],gpu7" names four hosts. Commas and
// spaces separate names only outside brackets. The count is checked while a list grows, so a huge
// range is rejected before it fills the memory. Names end up on command lines, so one that starts
// with '-' or holds an unusual character is rejected too.
#include "cluster/hosts/hostlist.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "formats/files/encoding.h"

namespace squall {
namespace {

using Names = std::vector<std::string>;
constexpr int64_t kMostHosts = 65536;

bool is_number(const std::string& text) {
  return !text.empty() && text.size() < 18 &&
         text.find_first_not_of("0123456789") == std::string::npos;
}

void check_count(size_t count) {
  if (count > kMostHosts) reject("it has over {} hosts", kMostHosts);
}

/// Expands the text between one pair of brackets. The numbers of a range are padded with zeros to
/// the width of its first, so "08-10" gives 08, 09 and 10.
Names expand_brackets(std::string_view text) {
  Names numbers;
  for (const std::string& range : split(text, ",")) {
    const Names ends = split(range, "-");
    if (ends.size() > 2 || !std::ranges::all_of(ends, is_number) ||
        std::stoll(ends.front()) > std::stoll(ends.back())) {
      reject("{} is not a number or a rising range such as 01-12", quote(range));
    }
    for (int64_t number = std::stoll(ends.front()); number <= std::stoll(ends.back()); ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
      check_count(numbers.size());
    }
  }
  return numbers;
}

/// Expands a name that may have several pairs of brackets. In the resulting order, the number in
/// the last pair varies fastest, then that in the first pair, then that in the second, and so on.
Names expand_name(std::string_view text) {
  if (text.find_first_of("[]") == std::string_view::npos) return {std::string(text)};
  Names names = {""};
  while (!text.empty()) {
    const size_t open = text.find('['), close = text.find(']');
    if (open == close) reject("{} follows the last brackets", quote(text));
    if (close < open || close == std::string_view::npos) reject("its brackets do not pair up");
    const std::string before(text.substr(0, open));
    const Names numbers = expand_brackets(text.substr(open + 1, close - open - 1));
    text.remove_prefix(close + 1);
    check_count(names.size() * numbers.size());
    Names longer(names.size() * numbers.size());
    for (size_t i = 0; i < names.size(); ++i) {
      for (size_t j = 0; j < numbers.size(); ++j) {
        longer[text.empty() ? i * numbers.size() + j : j * names.size() + i] =
            names[i] + before + numbers[j];
      }
    }
    names = std::move(longer);
  }
  return names;
}

void check_name(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view(".-_@:%").find(char(c)) != std::string_view::npos;
  };
  if (name.starts_with('-') || !std::ranges::all_of(name, allowed)) {
    reject("{} is not a host name or an address", quote(name));
  }
  if (std::ranges::count(name, ':') == 1)
    reject("give the port of {} with --ssh-port", quote(name));
}

Names expand(std::string_view text) {
  Names hosts;
  bool inside = false;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size()) {
      inside = text[at] == '[' || (inside && text[at] != ']');
      if (inside || (text[at] != ',' && std::isspace(static_cast<unsigned char>(text[at])) == 0))
        continue;
    }
    if (at > start)
      std::ranges::move(expand_name(text.substr(start, at - start)), std::back_inserter(hosts));
    check_count(hosts.size());
    start = at + 1;
  }
  if (hosts.empty()) reject("it names no host");
  std::ranges::for_each(hosts, check_name);
  return hosts;
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view text) {
  try {
    return expand(text);
  } catch (const InputError& error) {
    reject("the host list {} is wrong: {}", quote(text), error.what());
  }
}

std::vector<std::string> read_host_file(const std::filesystem::path& file) {
  const std::string text =
      replace_all(with_plain_spaces(read_text_file(file, "ip_config")), "\t", " ");
  Names hosts;
  int number = 0;
  for (const std::string& line : split(text, "\n")) {
    ++number;
    Names words = split(line.substr(0, line.find('#')), " ");
    std::erase(words, "");
    if (words.empty()) continue;
    try {
      if (words.size() > 2 || (words.size() == 2 && !is_number(words[1]))) {
        reject("expected a host, or a host and a port, not {}", quote(line));
      }
      std::ranges::move(expand(words[0]), std::back_inserter(hosts));
    } catch (const InputError& error) {
      reject("{}, line {}: {}", file.string(), number, error.what());
    }
  }
  if (hosts.empty()) reject("ip_config {} names no host", quote(file.string()));
  return hosts;
}

std::vector<int> expand_counts(std::string_view text) {
  std::vector<int> counts;
  for (const std::string& entry : split(text, ",")) {
    const Names parts = split(replace_all(entry, ")", ""), "(x");
    const int64_t count = parse_integer(parts[0]).value_or(0);
    const int64_t times = parts.size() == 1 ? 1 : parse_integer(parts[1]).value_or(0);
    if (std::min(count, times) < 1 || std::max(count, times) > kMostHosts) return {};
    counts.insert(counts.end(), times, static_cast<int>(count));
  }
  return counts;
}

}  // namespace squall
