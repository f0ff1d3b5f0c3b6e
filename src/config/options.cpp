#include "config/options.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/uris.h"

namespace squall {
namespace {

bool contains(const Words& words, const std::string& word) {
  return std::ranges::find(words, word) != words.end();
}

std::optional<bool> parse_boolean(const std::string& text) {
  const std::string word = lower_case(trim(text));
  if (contains({"true", "yes", "on", "1"}, word)) return true;
  if (contains({"false", "no", "off", "0"}, word)) return false;
  return std::nullopt;
}

bool to_boolean(const std::string& text) {
  if (const auto flag = parse_boolean(text)) return *flag;
  reject("{} is neither true nor false", quote(text));
}

void check_range(const std::string& text, double number, Range range) {
  if (number < range.least || (range.open_below && number == range.least)) {
    reject("{} is too small; it must be {} {}", quote(text),
           range.open_below ? "above" : "at least", range.least);
  }
  if (number > range.most || (range.open_above && number == range.most)) {
    reject("{} is too large; it must be {} {}", quote(text), range.open_above ? "below" : "at most",
           range.most);
  }
}

double to_real(const std::string& text, Range range) {
  const auto number = parse_real(plain_number(text));
  if (!number || !std::isfinite(*number)) reject("{} is not a number such as 0.5", quote(text));
  check_range(text, *number, range);
  return *number;
}

int64_t to_integer(const std::string& text, Range range) {
  std::optional<int64_t> number = parse_integer(plain_number(text));
  const auto real = parse_real(plain_number(text));
  if (!number && real && std::abs(*real) < 1e15 && *real == std::floor(*real)) {
    number = static_cast<int64_t>(*real);
  }
  if (!number) reject("{} is not a whole number", quote(text));
  check_range(text, static_cast<double>(*number), range);
  return *number;
}

std::string to_path(const std::string& text) {
  if (is_uri(text)) {
    std::string uri = plain_uri(text);
    if (uri.find('?') == std::string::npos) return uri;
    reject("a URI takes no settings after a '?'. Give them in the environment.");
  }
  // No shell expands the ~ of a path in a config file.
  const char* home = std::getenv("HOME");
  if (home != nullptr && (text == "~" || text.starts_with("~/"))) return home + text.substr(1);
  return lower_case(text) == "none" ? "" : text;
}

std::string describe(Range range) {
  Words bounds;
  if (std::isfinite(range.least))
    bounds.push_back(fmt::format("{} {}", range.open_below ? "above" : "at least", range.least));
  if (std::isfinite(range.most))
    bounds.push_back(fmt::format("{} {}", range.open_above ? "below" : "at most", range.most));
  if (bounds.size() == 2 && !range.open_below && !range.open_above)
    return fmt::format("{} to {}", range.least, range.most);
  return join(bounds, " and ");
}

}  // namespace

std::string plain_number(std::string_view text) {
  const std::string typed = replace_all(replace_all(text, "\u2212", "-"), "\u2013", "-");
  const auto is_digit = [&](size_t at) {
    return at < typed.size() && std::isdigit(static_cast<unsigned char>(typed[at])) != 0;
  };
  std::string plain;
  for (size_t at = 0; at < typed.size(); ++at) {
    if (typed[at] != '_' || !is_digit(at - 1) || !is_digit(at + 1)) plain += typed[at];
  }
  return plain;
}

bool same_value(const std::string& a, const std::string& b) {
  const auto number = parse_real(plain_number(a));
  return lower_case(trim(a)) == lower_case(trim(b)) ||
         (number && number == parse_real(plain_number(b))) ||
         (parse_boolean(a).has_value() && parse_boolean(a) == parse_boolean(b));
}

bool Option::is_neutral(const Words& values) const {
  return same_value(join(values, " "), neutral_value);
}

std::string Option::flag() const { return "--" + replace_all(name, "_", "-"); }

Option& Option::required() {
  is_required = true;
  return by_default("");
}

Option& Option::positional() {
  takes_many = form == Form::kList;
  form = Form::kPositional;
  return required();
}

std::vector<Setting> effective_settings(std::span<const Setting> settings) {
  std::vector<Setting> effective;
  for (const Setting& setting : settings) {
    std::erase_if(effective, [&](const Setting& earlier) { return earlier.name == setting.name; });
    if (!setting.values.empty()) effective.push_back(setting);
  }
  return effective;
}

void require_option(bool given, std::string_view what, std::string_view why) {
  if (!given) reject("{} is required {}. Give it in the config or as a flag.", what, why);
}

Option& Option::by_default(std::string text) {
  default_value = std::move(text);
  return *this;
}

Option& Options::declare(std::string name, std::string value_name, std::string default_value,
                         std::string help, const std::function<void(const std::string&)>& assign) {
  ensure(find(name) == nullptr, "an option is declared once");
  Option& option = options_.emplace_back(std::move(name), section_, std::move(help),
                                         std::move(value_name), std::move(default_value));
  option.neutral_value = option.default_value;
  option.assign = [assign](const Words& values) {
    if (values.size() > 1) reject("it takes one value, not the list {}", quote(join(values, " ")));
    assign(values.front());
  };
  return option;
}

Option& Options::declare_number(std::string name, std::string value_name, std::string default_value,
                                Range range, std::string help,
                                const std::function<void(const std::string&)>& assign) {
  Option& option = declare(std::move(name), std::move(value_name), std::move(default_value),
                           std::move(help), assign);
  option.limits = describe(range);
  return option;
}

Option& Options::add(std::string name, int64_t& target, Range range, std::string help) {
  return declare_number(
      std::move(name), "INT", std::to_string(target), range, std::move(help),
      [&target, range](const std::string& text) { target = to_integer(text, range); });
}

Option& Options::add(std::string name, std::optional<int64_t>& target, Range range,
                     std::string help) {
  return declare_number(
      std::move(name), "INT", "", range, std::move(help),
      [&target, range](const std::string& text) { target = to_integer(text, range); });
}

Option& Options::add(std::string name, double& target, Range range, std::string help) {
  return declare_number(
      std::move(name), "NUMBER", fmt::format("{}", target), range, std::move(help),
      [&target, range](const std::string& text) { target = to_real(text, range); });
}

Option& Options::add(std::string name, std::optional<double>& target, Range range,
                     std::string help) {
  return declare_number(
      std::move(name), "NUMBER", "", range, std::move(help),
      [&target, range](const std::string& text) { target = to_real(text, range); });
}

Option& Options::add(std::string name, bool& target, std::string help) {
  Option& option = declare(std::move(name), "BOOL", target ? "true" : "false", std::move(help),
                           [&target](const std::string& text) { target = to_boolean(text); });
  option.form = Option::Form::kBoolean;
  return option;
}

Option& Options::add(std::string name, std::optional<bool>& target, std::string help) {
  Option& option = declare(std::move(name), "BOOL", "", std::move(help),
                           [&target](const std::string& text) { target = to_boolean(text); });
  option.neutral_value = "false";
  option.form = Option::Form::kBoolean;
  return option;
}

Option& Options::add(std::string name, std::string& target, std::string help) {
  return declare(std::move(name), "TEXT", target, std::move(help),
                 [&target](const std::string& text) { target = trim(text); });
}

Option& Options::add(std::string name, std::filesystem::path& target, std::string help) {
  Option& option = declare(std::move(name), "PATH", target, std::move(help),
                           [&target](const std::string& text) { target = to_path(text); });
  if (target.empty()) option.neutral_value = "none";
  return option;
}

Option& Options::add(std::string name, Words& target, std::string help) {
  Option& option = declare(std::move(name), "LIST", join(target, " "), std::move(help), {});
  option.form = Option::Form::kList;
  option.assign = [&target](const Words& values) { target = values; };
  return option;
}

Option& Options::add_bytes(std::string name, std::optional<int64_t>& target,
                           int64_t least_mebibytes, std::string help) {
  const auto assign = [&target, least_mebibytes](const std::string& text) {
    target = parse_bytes(plain_number(text));
    if (target && *target >= least_mebibytes << 20) return;
    reject("{} is not a size{}, such as 512M or 2G", quote(text),
           least_mebibytes > 0 ? fmt::format(" of at least {}M", least_mebibytes) : "");
  };
  Option& option = declare(std::move(name), "SIZE", "", std::move(help), assign);
  if (least_mebibytes > 0) option.limits = fmt::format("at least {}M", least_mebibytes);
  return option;
}

Option& Options::add_choice(std::string name, const Words& choices, size_t initial,
                            std::string help, const std::function<void(size_t)>& assign) {
  return declare(std::move(name), join(choices, "|"), choices.at(initial), std::move(help),
                 [choices, assign](const std::string& text) {
                   const auto found =
                       std::ranges::find(choices, lower_case(trim(text)), lower_case);
                   if (found == choices.end()) {
                     reject("{} is unknown. {}", quote(text), offer_names(text, choices));
                   }
                   assign(found - choices.begin());
                 });
}

void Options::unneeded(const Words& names, const std::string& reason) {
  for (const std::string& name : names) {
    Option& option = declare(name, "", "", reason, {});
    option.support = Option::Support::kUnneeded;
    option.assign = [](const Words& /*values*/) {};
  }
}

Option& Options::later(std::string name, const Words& harmless) {
  Option& option = declare(std::move(name), "", join(harmless, " or "), "", {});
  option.support = Option::Support::kLater;
  option.assign = [harmless](const Words& values) {
    const std::string text = join(values, " ");
    if (lower_case(text) == "none") return;
    if (std::ranges::none_of(harmless, [&](const auto& word) { return same_value(text, word); })) {
      reject("{} is not supported yet. Leave the option out{}.", quote(text),
             harmless.empty() ? "" : ", or give " + harmless.front());
    }
  };
  return option;
}

Option* Options::find(std::string_view name) {
  const auto found = std::ranges::find(options_, name, &Option::name);
  return found == options_.end() ? nullptr : &*found;
}

const Option& Options::resolve(std::string_view written, bool is_flag, const std::string& context) {
  std::string name = replace_all(written, "-", "_");
  if (aliases_.contains(name)) name = aliases_[name];
  if (old_.contains(name)) name = old_[name];
  if (const Option* option = find(name)) {
    const bool old = old_.contains(replace_all(written, "-", "_"));
    if (old || (!is_flag && written.find('-') != std::string_view::npos)) {
      old_used_[std::string(written)] = name;
    }
    return *option;
  }
  Words names, longer;
  for (const Option& option : options_) {
    names.push_back(is_flag ? option.flag() : option.name);
    if (is_flag && option.name.starts_with(name)) longer.push_back(option.flag());
  }
  if (longer.size() == 1) return *find(replace_all(longer.front().substr(2), "-", "_"));
  const std::string shown = (is_flag ? "--" : "") + std::string(written);
  if (!longer.empty()) reject("{} could mean any of {}", quote(shown), join(longer, ", "));
  const auto nearest = nearest_name(shown, names);
  reject("{}unknown {} {}. {}", context, is_flag ? "flag" : "key", quote(shown),
         nearest ? fmt::format("Did you mean {}?", quote(*nearest)) : "--help lists the options.");
}

std::vector<Setting> Options::read_words(const Words& words, const std::string& where) {
  std::vector<Setting> settings;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      reject("{}: {} is not of the form key=value", where, quote(word));
    const std::string& name = resolve(word.substr(0, equals), false, where + ": ").name;
    const auto index = find_named(settings, name);
    Setting& setting =
        index ? settings[*index] : settings.emplace_back(name, Words(), where + ": " + name);
    setting.values.push_back(word.substr(equals + 1));
  }
  return settings;
}

void Options::apply(std::span<const Setting> settings) {
  for (const Setting& setting : effective_settings(settings)) {
    Option* option = find(setting.name);
    ensure(option != nullptr, "a setting names a declared option");
    try {
      if (option->value_name == "PATH") require_local(setting.values.front(), "it");
      option->assign(setting.values);
    } catch (const InputError& error) {
      reject("{}: {}", setting.where, error.what());
    }
    option->given = true;
  }
}

void Options::check_required() const {
  for (const Option& option : options_) {
    if (!option.is_required || option.given) continue;
    reject("{} is required: {} ({})",
           option.form == Option::Form::kPositional ? option.name : option.flag(), option.help,
           option.value_name);
  }
}

void Options::log_remarks() const {
  for (const auto& [old, name] : old_used_) {
    log_warning("{} is an old spelling, and is read as {}", quote(old), quote(name));
  }
  std::map<std::string, Words> by_reason;
  for (const Option& option : options_) {
    if (option.given && option.support == Option::Support::kUnneeded) {
      by_reason[option.help].push_back(option.name);
    }
  }
  for (const auto& [reason, names] : by_reason) {
    log_info("note: ignoring {}. {}", join(names, ", "), reason);
  }
}

}  // namespace squall
