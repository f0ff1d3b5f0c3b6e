#include "cli/rank_order.h"

#include <map>

#include "base/error.h"
#include "base/text.h"

namespace squall {
namespace {

constexpr std::string_view kEndOfFields = "--";
constexpr const char* kInvariant = "a rank is started by its launcher";

/// The one list of the fields, for writing and for reading.
void for_each_field(RankOrder& order, const auto& visit) {
  RankPlace& place = order.place;
  visit("rank", place.layout.rank);
  visit("hosts", place.layout.hosts);
  visit("ranks_per_host", place.layout.ranks_per_host);
  visit("first_address", place.first_address);
  visit("port", place.port);
  visit("address", place.address);
  visit("token", place.token);
  visit("secret", place.secret);
  visit("attempt", place.attempt);
  visit("cores", place.cores);
  visit("gpu", place.device);
  visit("command", order.command);
  visit("graph", order.graph);
  visit("on_terminal", order.on_terminal);
  visit("metrics_file", order.metrics_file);
  visit("store_variables", order.store_variables);
  visit("found_models", order.found_models);
}

std::string spell(const std::string& text) { return text; }
std::string spell(int number) { return std::to_string(number); }
std::string spell(std::optional<int> number) { return number ? spell(*number) : ""; }
std::string spell(Command command) { return std::string(name_of(command, kCommandNames)); }

void read(const std::string& text, std::string& field) { field = text; }
void read(const std::string& text, int& field) { field = std::stoi(text); }
void read(const std::string& text, bool& field) { field = std::stoi(text) != 0; }
void read(const std::string& text, std::optional<int>& field) {
  if (!text.empty()) field = std::stoi(text);
}
void read(const std::string& text, Command& field) {
  const size_t index = std::ranges::find(kCommandNames, text) - kCommandNames.begin();
  ensure(index < kCommandNames.size(), kInvariant);
  field = static_cast<Command>(index);
}

std::pair<std::string, std::string> name_and_value(const std::string& word) {
  const size_t equals = word.find('=');
  ensure(equals != std::string::npos, kInvariant);
  return {word.substr(0, equals), word.substr(equals + 1)};
}

}  // namespace

Words to_arguments(RankOrder order) {
  Words words;
  for_each_field(order, [&](std::string_view name, const auto& field) {
    words.push_back(fmt::format("{}={}", name, spell(field)));
  });
  words.emplace_back(kEndOfFields);
  for (const Setting& setting : effective_settings(order.settings)) {
    for (const std::string& value : setting.values) words.push_back(setting.name + "=" + value);
  }
  return words;
}

RankOrder parse_rank_order(std::span<const std::string> arguments) {
  const auto end = std::ranges::find(arguments, kEndOfFields);
  ensure(end != arguments.end(), kInvariant);
  std::map<std::string, std::string> fields;
  for (const std::string& word : std::span(arguments.begin(), end))
    fields.insert(name_and_value(word));
  RankOrder order;
  for_each_field(order, [&](const std::string& name, auto& field) {
    ensure(fields.contains(name), kInvariant);
    read(fields[name], field);
  });
  for (const std::string& word : std::span(end + 1, arguments.end())) {
    auto [name, value] = name_and_value(word);
    if (order.settings.empty() || order.settings.back().name != name)
      order.settings.push_back({name, {}, name});
    order.settings.back().values.push_back(std::move(value));
  }
  return order;
}

}  // namespace squall
